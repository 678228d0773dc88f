//! Clang's own driver and code generator in this process, with hooks where the toolchain steps in.
//!
//! Clang reads the command line, so `-E`, `-M`, `-x`, linking and the rest are Clang's by construction. Only a job
//! that generates code calls the [`Hooks`], and each such job has a process, hence the hooks' state, to itself.

mod ffi;
mod stack;

use std::ffi::{OsString, c_void};
use std::path::PathBuf;
use std::ptr::NonNull;

use inkwell::context::Context;
use inkwell::module::Module;

pub use ffi::{hook_pipeline, keep_line_tables_only, run};
pub use stack::run_on_large_stack;

/// Why a hook failed. It is shown as the compiler's own error, and the job leaves no output file.
pub type Error = Box<dyn std::error::Error>;

/// A job that generates code from source.
pub struct Job {
    /// The `-cc1` command line, without the program.
    pub arguments: Vec<OsString>,
    pub input: PathBuf,
    pub is_c: bool,
    /// Whether the user asked for more than line tables.
    pub wants_full_debug_info: bool,
}

/// Who generates a unit's code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generator {
    /// [`Hooks::translate`] is asked first.
    Ours,
    Clang,
}

/// The steps of one job, in their order.
pub trait Hooks {
    fn begin(&mut self, job: &Job) -> Result<Generator, Error>;

    /// Turns the tree of the `clang::CompilerInstance`, which is free of errors, into code. `None` leaves it to Clang.
    fn translate<'c>(&mut self, compiler: NonNull<c_void>, context: &'c Context) -> Result<Option<Module<'c>>, Error>;

    /// Receives the host compiler's unoptimised code, with full debug information.
    fn instrument<'c>(&mut self, context: &'c Context, module: &Module<'c>) -> Result<(), Error>;

    /// Receives the code of either origin at the end of the optimiser's pipeline.
    fn optimized<'c>(&mut self, context: &'c Context, module: &Module<'c>) -> Result<(), Error>;

    /// Runs once everything else has succeeded.
    fn finish(&mut self) -> Result<(), Error>;
}
