//! Do the ranks agree, and can they go on? Safe Rust that calls no MPI and opens no file.
//!
//! ```text
//! log → exchange of batches → matching        while ranks run
//! log → snapshot → files → analysis           when they have stalled or are dying
//! trace → files → prediction                  when all have reached MPI_Finalize
//! ```
//!
//! Each rank writes its sends, receives and collectives into a [`CallLog`]. What concerns another rank travels there
//! in batches, late and in bulk, and is matched with that rank's side, so nothing ever makes a call wait. What has not
//! been matched yet makes up a [`Snapshot`], and an [`Analysis`] is a pure function of snapshots.
//!
//! A [`Rank`] counts in `MPI_COMM_WORLD`, and a [`Position`] in one communicator. No rank keeps a list of members.

#![forbid(unsafe_code)]

mod analysis;
mod descriptor;
mod fault;
pub mod files;
mod log;
mod prediction;
mod record;
mod signature;
mod snapshot;
#[cfg(test)]
mod testing;

pub use analysis::{Analysis, Standstill};
pub use descriptor::{Descriptor, Payload, Stack};
pub use fault::Fault;
pub use log::{Arrival, CallLog, Packet, RemoteAccess};
pub use prediction::{Departure, Prediction, Trace, Traced};
pub use record::{Context, ContextId, Lane, Pattern, Position, Rank, Terms};
pub use signature::TypeSignature;
pub use snapshot::{Blocked, Doubt, EpochCounts, Membership, Need, Snapshot};
