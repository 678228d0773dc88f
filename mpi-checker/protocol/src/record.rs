//! What one rank says about one of its calls, and how the other side's is found.

use crate::descriptor::{Descriptor, Payload, hash};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// A rank in `MPI_COMM_WORLD`.
pub type Rank = u32;

/// A rank among all members of a context. An intercommunicator's two groups follow each other.
pub type Position = u32;

/// Names a communicator, window or file alike on all its members, and on no other rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContextId(pub u64);

impl ContextId {
    pub const WORLD: Self = Self(0);
    /// The parent of each rank's `MPI_COMM_SELF`.
    pub const SELF: Self = Self(1);
    /// The parent of those whose members have agreed on a number.
    pub const AGREED: Self = Self(2);
    /// All ranks, with `MPI_Finalize` as the only collective.
    pub const FINALIZE: Self = Self(3);

    #[must_use]
    pub fn child(self, distinction: impl Hash) -> Self {
        Self(hash((self, distinction)))
    }
}

/// One rank's place in a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub id: ContextId,
    pub own: Position,
    pub size: u32,
    /// The first of the positions that a rank argument counts, and their number.
    pub partners: (Position, u32),
}

impl Context {
    /// That of an intracommunicator.
    pub fn new(id: ContextId, own: Position, size: u32) -> Self {
        Self { id, own, size, partners: (0, size) }
    }

    /// `None` if the argument names no rank.
    #[inline]
    pub fn partner(&self, rank: i64) -> Option<Position> {
        u32::try_from(rank).ok().filter(|&rank| rank < self.partners.1).map(|rank| self.partners.0 + rank)
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.partners.1 != self.size
    }

    /// The members before and after this one in a ring of all, unless it is alone.
    #[inline]
    pub fn ring(&self) -> Option<[Position; 2]> {
        let next = if self.own + 1 == self.size { 0 } else { self.own + 1 };
        (self.size > 1).then(|| [self.own.checked_sub(1).unwrap_or(self.size - 1), next])
    }
}

/// A sequence of calls that two ranks make in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lane {
    /// Messages with this tag.
    Tag(i32),
    /// All collectives. Each rank is compared with the one before it, so that all agree if all pairs do.
    Ring,
    /// What one rank gives another in those collectives where that may differ from pair to pair.
    Blocks,
    /// One-sided accesses, which have no other side. Their number is their offset in the window.
    Window,
}

/// A lane from one member of a context to this rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Channel {
    pub context: ContextId,
    pub source: Position,
    pub lane: Lane,
}

impl Hash for Channel {
    /// One word, since this is done twice for each message.
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.context.0 ^ (u64::from(self.source) << 32 | u64::from(self.tag().unwrap_or(-1) as u32)));
    }
}

impl Channel {
    #[inline]
    pub fn tag(self) -> Option<i32> {
        if let Lane::Tag(tag) = self.lane { Some(tag) } else { None }
    }

    /// Those that accept its messages.
    pub fn patterns(self) -> [Pattern; 4] {
        let (context, source, tag) = (self.context, Some(self.source), self.tag());
        [(source, tag), (None, tag), (source, None), (None, None)].map(|(source, tag)| Pattern { context, source, tag })
    }
}

/// The messages that a receive or probe accepts. `None` is the wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pattern {
    pub context: ContextId,
    pub source: Option<Position>,
    pub tag: Option<i32>,
}

impl Pattern {
    pub(crate) fn accepts(self, channel: Channel) -> bool {
        channel.tag().is_some() && self.meets(channel.patterns()[0])
    }

    /// Whether some message fits both.
    pub(crate) fn meets(self, other: Self) -> bool {
        self.context == other.context
            && self.source.zip(other.source).is_none_or(|(own, other)| own == other)
            && self.tag.zip(other.tag).is_none_or(|(own, other)| own == other)
    }

    /// Its only channel, if it has no wildcard.
    #[inline]
    pub(crate) fn channel(self) -> Option<Channel> {
        Some(Channel { context: self.context, source: self.source?, lane: Lane::Tag(self.tag?) })
    }

    #[inline]
    pub fn has_wildcard(self) -> bool {
        self.channel().is_none()
    }
}

/// What a record says beyond its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terms {
    Plain,
    /// A message that lies in the buffer that the program has attached.
    Buffered,
    /// A receive for which MPI has reported an error, or that has yet to complete.
    MayBeTruncated,
    /// A receive that got so many bytes.
    Received(u64),
    Rooted(Position),
    /// A hash of each rank's share, on which all must agree.
    Shares(u64),
    /// A hash of the other arguments on which all must agree.
    Settings(u64),
}

/// Equal calls of one rank that follow each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record<D = Rc<Descriptor>> {
    pub rank: Rank,
    pub repeats: u32,
    /// The first one's place among the sends to its rank, the receives, or the collectives of its context.
    pub number: u64,
    pub payload: Payload<D>,
    pub terms: Terms,
}

impl<D> Record<D> {
    #[inline]
    pub fn advance(&mut self, calls: u32) {
        (self.number, self.repeats) = (self.number + u64::from(calls), self.repeats - calls);
    }

    pub fn numbers(&self) -> std::ops::Range<u64> {
        self.number..self.number + u64::from(self.repeats)
    }

    pub fn with<E>(&self, descriptor: E) -> Record<E> {
        let Self { rank, repeats, number, terms, .. } = *self;
        Record { rank, repeats, number, terms, payload: Payload { descriptor, count: self.payload.count } }
    }
}

impl Record {
    /// Takes in the record that follows it, if that is a repeat.
    #[inline]
    pub fn absorb(&mut self, next: &Self) -> bool {
        let is_repeat = Rc::ptr_eq(&self.payload.descriptor, &next.payload.descriptor)
            && (self.payload.count, self.terms, self.numbers().end) == (next.payload.count, next.terms, next.number)
            && self.repeats < 1 << 30;
        self.repeats += if is_repeat { next.repeats } else { 0 };
        is_repeat
    }
}
