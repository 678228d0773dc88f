//! Where a rank stood when it died, was stopped or aborted.

use crate::Place;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastState {
    pub cause: Cause,
    /// Where the thread stood.
    pub place: Place,
    /// The latest MPI call, as `MPI_Recv(source 1, tag 0)`, and where it was made.
    pub last_call: Option<(String, Place)>,
    /// Whether that call had not returned.
    pub in_call: bool,
    /// The calls whose requests were not complete.
    pub pending: Vec<(String, Place)>,
    /// So many more were pending.
    pub pending_omitted: u64,
}

/// Why a rank did not end normally. The most telling come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It raised this signal itself, as by a bad access.
    Signal(i32),
    /// It called `MPI_Abort` with this code.
    Abort(i32),
    /// It was sent this signal.
    Stopped(i32),
}
