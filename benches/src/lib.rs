//! What the benchmarks share. `docs/performance.md` has their method and figures.

pub mod compare;
pub mod programs;
pub mod toolchain;

use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Ends a benchmark's `main`, saying what went wrong.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
