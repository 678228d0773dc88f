//! What a rank has not got settled, and what it waits for. Its size depends on the rank's own peers alone.

use crate::descriptor::{Descriptor, Payload, Stack};
use crate::log::CallLog;
use crate::log::batches::Batch;
use crate::log::matching::{Gaps, Side};
use crate::log::receives::Receive;
use crate::record::{Channel, Context, ContextId, Pattern, Position, Rank, Record};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// Something that must happen for a call to return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    /// A message for the receive with this number.
    Receive(u64),
    Probe(Pattern),
    /// A receive for a message. Unless it `is_synchronous`, MPI may buffer the message instead.
    Send {
        to: Rank,
        context: ContextId,
        own: Position,
        tag: i32,
        number: u64,
        is_synchronous: bool,
    },
    /// The other members. Unless it `is_synchronous`, MPI may do without some of them.
    Collective {
        context: ContextId,
        number: u64,
        is_synchronous: bool,
    },
    /// The lock on one target of a window, or on all.
    Lock {
        context: ContextId,
        target: Option<Position>,
        is_exclusive: bool,
    },
    /// So many calls of `MPI_Win_post` for this rank.
    Post {
        context: ContextId,
        target: Rank,
        count: u64,
    },
    /// So many calls of `MPI_Win_complete` for this rank.
    Complete {
        context: ContextId,
        origin: Rank,
        count: u64,
    },
    /// Nothing, for a message that the program has given MPI a buffer for.
    Buffered {
        to: Rank,
        context: ContextId,
        own: Position,
    },
    /// Met without any other rank.
    Nothing,
    /// It may be met at any time, or never.
    Unknown,
}

/// One thread's blocking call, or the calls that it polls with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocked {
    pub call: String,
    pub stack: Stack,
    pub needs: Vec<Need>,
    /// Whether one of the needs is enough.
    pub any: bool,
}

/// Why a rank might go on although nothing that it waits for happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    Polls,
    /// A signal handler could wake one of its threads.
    Signals,
}

/// How often a rank has named another in `MPI_Win_post` and has ended an epoch on it with `MPI_Win_complete`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct EpochCounts {
    pub posts: u64,
    pub completes: u64,
}

/// Where a rank stands in one of its contexts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub context: Context,
    /// How many collectives it has entered.
    pub entered: u64,
    /// The locks that it holds or has asked for: on which target, or on all, and whether exclusively.
    pub locks: Vec<(Option<Position>, bool)>,
    pub epochs: FxHashMap<Rank, EpochCounts>,
}

impl Membership {
    pub fn new(context: Context, entered: u64) -> Self {
        Self { context, entered, locks: Vec::new(), epochs: FxHashMap::default() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) rank: Rank,
    /// Empty unless no thread of the rank can go on by itself.
    pub threads: Vec<Blocked>,
    pub doubt: Option<Doubt>,
    pub memberships: Vec<Membership>,
    /// The largest transfer so far, which says how long one may take.
    pub most_bytes: u64,
    pub(crate) descriptors: FxHashMap<u64, Rc<Descriptor>>,
    pub(crate) undelivered: Vec<Batch>,
    /// How many batches it has written to each rank, and read from each.
    pub(crate) written: Vec<(Rank, u64)>,
    pub(crate) read: FxHashMap<Rank, u64>,
    pub(crate) unmatched: Vec<(Channel, Side, Record<u64>)>,
    /// With their numbers, and whether each is pending.
    pub(crate) receives: Vec<(u64, Receive<u64>, bool)>,
    pub(crate) gaps: Gaps,
}

impl Snapshot {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_else(|error| unreachable!("snapshots can be encoded: {error}"))
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

impl CallLog {
    /// The log must have been settled. The caller adds what the rank waits for.
    pub fn snapshot(&self, memberships: Vec<Membership>) -> Snapshot {
        let mut descriptors = FxHashMap::default();
        let mut id_of = |descriptor: &Rc<Descriptor>| descriptors.entry(descriptor.id).or_insert(descriptor.clone()).id;
        let undelivered = self.outbox.undelivered();
        undelivered.iter().flat_map(|batch| &batch.descriptors).for_each(|descriptor| _ = id_of(descriptor));
        let unmatched = self.matching.unmatched();
        let unmatched = unmatched
            .map(|(channel, side, record)| (channel, side, record.with(id_of(&record.payload.descriptor))))
            .collect();
        let receives =
            self.receives.unsettled().into_iter().map(|(number, Receive { pattern, payload }, is_pending)| {
                let payload =
                    payload.map(|Payload { descriptor, count }| Payload { descriptor: id_of(&descriptor), count });
                (number, Receive { pattern, payload }, is_pending)
            });
        Snapshot {
            rank: self.rank,
            threads: Vec::new(),
            doubt: None,
            memberships,
            most_bytes: 0,
            receives: receives.collect(),
            descriptors,
            undelivered,
            written: self.outbox.written(),
            read: self.inbox.read_so_far(),
            unmatched,
            gaps: self.matching.gaps.clone(),
        }
    }
}
