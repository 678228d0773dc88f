//! The checks on MPI calls. This crate is built once; what differs between MPI libraries is behind [`Library`].
//!
//! Every intercepted call arrives at [`intercept`] as an array of machine words. `entry` decides whether it is the
//! program's call, and `checker` shows it to each check before and after MPI runs it. A check is a module whose `plan`
//! works out from the table, once for each procedure, which steps it needs there.

mod arguments;
mod between;
mod buffers;
mod call;
mod checker;
mod communicators;
mod datatypes;
mod entry;
mod epochs;
mod findings;
mod handles;
mod library;
mod mpi_memory;
mod objects;
mod operations;
mod operators;
mod order;
mod process;
mod reductions;
mod repeats;
mod runtime;

pub use between::{ErrorClass, Messenger, Status, before_fatal_error, last_words};
pub use entry::{Binding, Entry, as_checker, intercept, is_intercepting, running_call};
pub use library::{Constants, Description, Group, Handle, Library, Neighbours, ThreadLevel, World};
pub use operators::Operator;
pub use process::loaded_objects;
pub use reductions::Arithmetic;

use std::sync::{Mutex, MutexGuard, PoisonError};

use typeart_report::{Check, sink};

/// Whether any of these checks is switched on.
fn is_selected(checks: &[Check]) -> bool {
    checks.iter().any(|&check| sink::settings().checks.contains(check))
}

/// No lock is held across a call into MPI, which may run callbacks that call us again.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
