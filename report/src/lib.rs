//! Findings as data, from the rank that makes one to the page that shows it.
//!
//! Inside a checked process, the MPI checker and the runtime hand each [`Finding`] to the [`sink`], which appends it
//! to that process's [`journal`]. Code addresses stay addresses there: reading debug information is left to the
//! `typeart` command, so that it costs the ranks nothing. It uses `merge` and `show`, behind the feature `reader`.

mod check;
mod finding;
pub mod journal;
mod last_state;
mod launched;
mod settings;
pub mod sink;

#[cfg(feature = "reader")]
pub mod merge;
#[cfg(feature = "reader")]
pub mod show;

pub use check::{Check, CheckSet, Severity, UnknownCheck};
pub use finding::{Cell, Finding, Frame, Location, Picture, Place, Related, Strip, Wait};
pub use last_state::{Cause, LastState};
pub use launched::{Launched, batch_job, is_in_unnamed_world};
pub use settings::{Settings, variable};

/// The exit status of a run in which an error was found.
pub const ERRORS_FOUND: u8 = 66;
/// The exit status of a run that found no error, but may have missed one.
pub const INCOMPLETE: u8 = 67;
