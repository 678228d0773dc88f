//! `rma-race`: which accesses to windows conflict, with nothing to order them? Safe Rust that calls no MPI.
//!
//! ```text
//! each rank: steps → segments → files        one analyst: files → replay in the order of time → history → races
//! ```
//!
//! The [`Replay`] gives each thread a vector clock whose entries are times. A clock also has a *horizon*, before which
//! everything counts as known. Raising that stands in for whatever is not modelled or not kept, so each such gap can hide
//! a race but never invent one, and clocks have a bounded size.

#![forbid(unsafe_code)]

mod clock;
mod files;
mod history;
#[cfg(test)]
mod oracle;
mod race;
mod replay;
mod schedule;
mod trace;

pub use files::{Analyst, Backlog, segment_name};
pub use race::Race;
pub use replay::Replay;
pub use trace::*;
