//! Clang's own driver and code generator in this process, with hooks where the toolchain steps in.
//!
//! Clang reads the command line, so `-E`, `-M`, `-x`, linking and the rest are Clang's by construction. Only a job
//! that generates code calls the [`Hooks`], and each such job has a process, hence the hooks' state, to itself.

mod ffi;
mod stack;

use std::ffi::{OsString, c_void};
use std::fmt::Display;
use std::ptr::NonNull;

use inkwell::context::Context;
use inkwell::module::Module;
use typeart_hosted_marks as _;

pub use ffi::{hook_pipeline, keep_line_tables_only, run};
pub use stack::run_on_large_stack;

/// Why a hook failed. It is shown as the compiler's own error, and the job leaves no output file.
pub type Error = Box<dyn std::error::Error>;

/// Ends the process with an error that no compiler can show as its own.
pub fn fail(error: impl Display) -> ! {
    eprintln!("typeart: error: {error}");
    stack::exit_now(1)
}

/// A job that generates code from source.
pub struct Job {
    /// The `-cc1` command line, without the program.
    pub arguments: Vec<OsString>,
    pub is_c: bool,
    /// `-fwrapv`
    pub signed_arithmetic_wraps: bool,
    /// Whether the user asked for more than line tables.
    pub wants_full_debug_info: bool,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Plan {
    /// Whether [`Hooks::translate`] is asked before Clang generates code.
    pub tries_source_route: bool,
    /// Whether Clang's code keeps the signs and conversions that overflow traps need.
    pub marks_arithmetic: bool,
}

/// The steps of one job, in their order.
pub trait Hooks {
    fn begin(&mut self, job: &Job) -> Result<Plan, Error>;

    /// Turns the tree of the `clang::CompilerInstance`, which is free of errors, into code. `None` leaves it to Clang.
    fn translate<'c>(&mut self, compiler: NonNull<c_void>, context: &'c Context) -> Result<Option<Module<'c>>, Error>;

    /// Receives the host compiler's unoptimised code, with full debug information.
    fn instrument(&mut self, module: &Module) -> Result<(), Error>;

    /// Receives the code of either origin at the end of the optimiser's pipeline.
    fn optimized(&mut self, module: &Module) -> Result<(), Error>;

    /// Runs once everything else has succeeded.
    fn finish(&mut self) -> Result<(), Error>;
}
