//! The checks on MPI calls. This crate is built once; what differs between MPI libraries is behind [`Library`].
//!
//! Every intercepted call arrives at [`intercept`] as an array of machine words. `entry` decides whether it is the
//! program's call, and `checker` shows it to each check before and after MPI runs it. A check is a module with a
//! `Plan`, worked out once for each procedure from the table, that says what it needs from the call.

mod buffers;
mod call;
mod checker;
mod communicators;
mod datatypes;
mod entry;
mod findings;
mod handles;
mod library;
mod lifetime;
mod mpi_memory;
mod process;
mod reductions;
mod runtime;

pub use entry::{Binding, Entry, intercept};
pub use library::{Constants, Description, Group, Handle, Library, Neighbours};
pub use process::loaded_objects;
pub use reductions::Arithmetic;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock is held across a call into MPI, which may run callbacks that call us again.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
