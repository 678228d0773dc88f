//! What a blocked rank waits for, as it tells an inquest.

use crate::books::{Books, Pattern};
use crate::claim::{ContextId, Rank, Site};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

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
    /// Nothing, for a message that the program has given MPI a buffer for.
    Buffered {
        to: Rank,
        context: ContextId,
    },
    /// Met without any other rank.
    Nothing,
    /// It may be met at any time, or never.
    Unknown,
}

/// The ranks of a group, in its order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Members {
    /// The ranks from 0 up to this one.
    Below(Rank),
    Listed(Arc<[Rank]>),
}

impl Members {
    pub fn new(ranks: Vec<Rank>) -> Self {
        if ranks.iter().copied().eq(0..ranks.len() as Rank) {
            Self::Below(ranks.len() as Rank)
        } else {
            Self::Listed(ranks.into())
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Rank> {
        match self {
            Self::Below(size) => Rank::try_from(index).ok().filter(|rank| rank < size),
            Self::Listed(ranks) => ranks.get(index).copied(),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Below(size) => *size as usize,
            Self::Listed(ranks) => ranks.len(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> {
        (0..).map_while(|index| self.get(index))
    }
}

/// One thread's blocking call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocked {
    pub call: String,
    pub site: Site,
    pub needs: Vec<Need>,
    /// Whether one of the needs is enough.
    pub any: bool,
}

/// A rank none of whose threads can go on by itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub books: Books,
    pub threads: Vec<Blocked>,
    /// All members of the contexts that are waited in, and those of them that can send to this rank.
    pub contexts: FxHashMap<ContextId, [Members; 2]>,
}

impl Snapshot {
    pub fn rank(&self) -> Rank {
        self.books.rank
    }
}

impl Books {
    /// The context that a need lies in.
    pub fn context_of(&self, need: Need) -> Option<ContextId> {
        match need {
            Need::Receive(number) => Some(self.pending.get(&number)?.pattern.context),
            Need::Probe(Pattern { context, .. }) | Need::Send { context, .. } | Need::Collective { context, .. } => {
                Some(context)
            }
            Need::Buffered { .. } | Need::Nothing | Need::Unknown => None,
        }
    }
}
