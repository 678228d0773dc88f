//! The MPI checker, in layers. Each knows only those to its left, and `tests/layers.rs` keeps it so.
//!
//! ```text
//! host ← calls ← model ← checks ← dispatch
//!                      ↖ ranks  ↙
//!                      ↖ races  ↙
//! ```
//!
//! [`host`] is the process around us, `calls` turns an intercepted call's words into typed arguments, and the `model`
//! follows what each call does. The `checks` read the model and report, and `ranks` logs what concerns other ranks.
//! `races` also hears of the program's own loads and stores. `dispatch` leads each call through all of them.

#![deny(unsafe_code)]

mod calls;
mod checks;
mod dispatch;
pub mod host;
mod model;
mod races;
mod ranks;
#[cfg(test)]
mod testing;

pub use calls::{Words, words};
pub use dispatch::{
    Binding, Entry, GpuCall, intercept, intercept_gpu, note_library_thread, on_exit, starts_library_threads,
};
pub use dispatch::{ThreadEvent, follows_threads, note_thread_event, starts_checked_thread};
