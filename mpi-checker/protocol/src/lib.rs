//! Do the ranks agree, and can they go on? Safe Rust that does no I/O and calls no MPI.
//!
//! Each rank keeps [`Books`] of what it has sent, received and called collectively. What it sends is also written into
//! a letter to the other rank, which pairs it with its own side and yields a [`Fault`] where the two differ. Letters
//! travel late and in bulk, so nothing here ever makes a call wait. When ranks have stalled, an [`Inquest`] takes a
//! [`Snapshot`] of each, delivers the letters that are still on their way, and works out who waits for whom.
//!
//! Ranks are always those of `MPI_COMM_WORLD`.

#![forbid(unsafe_code)]

mod books;
mod channels;
mod claim;
mod fault;
mod forecast;
mod inquest;
mod letters;
mod signature;
#[cfg(test)]
mod simulation;
mod waits;

pub use books::{Arrival, Books, Pattern};
pub use claim::{ContextId, Lane, Load, Origin, Rank, Site, Terms};
pub use fault::{Fault, Side};
pub use inquest::{Inquest, Standstill};
pub use letters::Parcel;
pub use signature::TypeSignature;
pub use waits::{Blocked, Members, Need, Snapshot};
