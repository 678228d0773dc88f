//! What a rank writes down. A step that lets others go on is written before its call, and one that has waited after it.

use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use typeart_mpi_protocol::{ContextId, Position, Rank, Stack};

/// Nanoseconds on the clock of a rank's host. They rise strictly within a rank.
pub type Time = u64;

/// The next part of one rank's trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment {
    /// Those that are new. A rank numbers its sites from 0 on.
    pub sites: Vec<Site>,
    pub events: Vec<Event>,
    /// No later segment has an event before this.
    pub until: Time,
    pub is_last: bool,
    /// Equal for ranks that read one clock.
    pub host: u64,
    /// What that clock showed when the ranks had just met.
    pub met: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The procedure, or nothing for a load or store.
    pub call: Option<String>,
    pub stack: Stack,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub time: Time,
    /// A rank numbers its threads from 0 on.
    pub thread: u16,
    pub step: Step,
}

/// Names one message, collective or pair of epochs alike on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Meeting(u64);

impl Meeting {
    pub fn of(what: impl Hash) -> Self {
        Self(hash(what))
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A window, and one of its members or else all.
pub type Targets = (ContextId, Option<Position>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Offsets in this rank's part of the window count from the address `base`.
    Open {
        window: ContextId,
        position: Position,
        base: u64,
    },
    Close(ContextId),
    Access(Access),
    Complete(Targets, Completion),
    /// This thread's last access has a request, with this number.
    Posted(u32),
    /// That completes an access only if it fetches.
    CompleteRequest(u32),
    /// What this thread's completed atomics have fetched is there.
    Fetched,
    /// The lock, exclusive or not, is held from now on. MPI may take it late, so this is repeated as accesses complete.
    Locked(Targets, bool),
    Unlocking(Targets),
    Unlocked(Targets),
    /// So many will take what this thread has done.
    Give(Meeting, u32),
    /// The same, for the target that waits for the accesses of a [`Completion::AtTarget`].
    Deliver(Meeting, Rank),
    /// Takes what so many have given. If it `is_certain` that they do, that may be later than this step.
    Take {
        meeting: Meeting,
        givers: u32,
        is_certain: bool,
    },
    /// Leaves what this thread has done for those of its rank that await the same point.
    Signal(ThreadPoint),
    Await(ThreadPoint),
    /// This thread may have waited for any other of its rank.
    AwaitThreads,
    /// It may have waited for anybody.
    AwaitAnybody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ThreadPoint {
    Fork,
    /// A team's barriers alternate, so that a slow thread does not take in the fast ones' arrival at the next.
    EvenBarrier,
    OddBarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Completion {
    Whole,
    /// Only of the accesses that fetch.
    AtOrigin,
    /// The same, and the others are complete for whoever takes their [`Step::Deliver`].
    AtTarget,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub site: u32,
    pub window: ContextId,
    pub target: Position,
    /// The start and the end of each stretch, as offsets.
    pub spans: Vec<(u64, u64)>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind {
    /// A one-sided call's access to its target lasts until it is completed. Any other is over at once.
    pub is_remote: bool,
    pub writes: bool,
    /// It reads, and the origin gets the result.
    pub fetches: bool,
    pub atomic: Option<Atomic>,
}

/// Where a field is absent, it goes with any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Atomic {
    /// The class and the size of the elements.
    pub element: Option<(u8, u8)>,
    pub operator: Option<u64>,
}
