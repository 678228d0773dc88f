//! The completed accesses to one rank's memory, by address.

use crate::clock::{Clock, Moment, Timeline};
use crate::{Kind, Site, Time};
use std::collections::BTreeMap;
use std::rc::Rc;
use typeart_mpi_protocol::Rank;

/// For one byte. With more, one that the newest follows gives way, or else the oldest.
const MOST_ACCESSES: usize = 64;

/// An access from its start on.
#[derive(Clone)]
pub struct Started {
    /// Equal sites are one object.
    pub site: Rc<Site>,
    pub rank: Rank,
    pub thread: u16,
    pub time: Time,
    pub clock: Rc<Clock>,
    pub kind: Kind,
    /// Whether the lock that its rank holds on the target, if any, is exclusive.
    pub lock: Option<bool>,
    /// The address of its first byte.
    pub start: u64,
}

pub struct Completed {
    pub access: Started,
    pub end: Moment,
}

impl Completed {
    fn precedes(&self, Started { rank, thread, time, clock, .. }: &Started) -> bool {
        (self.end.0 == Timeline::Thread(*rank, *thread) && self.end.1 <= *time) || clock.knows(self.end)
    }

    fn races_with(&self, other: &Self) -> bool {
        self.access.conflicts_with(&other.access) && !self.precedes(&other.access) && !other.precedes(&self.access)
    }

    /// Whether whatever races with the earlier one from now on also races with this, and would be reported alike.
    fn replaces(&self, earlier: &Self) -> bool {
        let (own, other) = (&self.access, &earlier.access);
        let is_exact = own.kind.atomic.is_none() || own.is_aligned_with(other);
        (Rc::ptr_eq(&own.site, &other.site) && (own.rank, own.kind, own.lock) == (other.rank, other.kind, other.lock))
            && is_exact
            && (earlier.end.0 == self.end.0 || earlier.precedes(own))
    }
}

impl Started {
    fn is_aligned_with(&self, other: &Self) -> bool {
        let element = self.kind.atomic.and_then(|atomic| atomic.element);
        element.is_none_or(|(_, size)| self.start.abs_diff(other.start).is_multiple_of(size.into()))
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let is_one_rank = self.rank == other.rank;
        let is_atomic = self.kind.atomic.zip(other.kind.atomic).is_some_and(|(own, others)| {
            let elements = own.element.zip(others.element);
            // MPI keeps the accumulates of one origin in order.
            elements.is_none_or(|(own, others)| own == others && self.is_aligned_with(other))
                && (is_one_rank || own.operator.zip(others.operator).is_none_or(|(own, others)| own == others))
        });
        let is_locked_out = !is_one_rank && self.lock.zip(other.lock).is_some_and(|(own, others)| own || others);
        // A race between the loads and stores of two threads has nothing to do with MPI.
        let is_ours = !is_one_rank || self.site.call.is_some() || other.site.call.is_some();
        (self.kind.writes || other.kind.writes) && !is_atomic && !is_locked_out && is_ours
    }
}

/// Bytes that have the same history.
#[derive(Clone)]
struct Stretch {
    end: u64,
    /// Oldest first.
    accesses: Vec<Rc<Completed>>,
}

#[derive(Default)]
pub struct History {
    /// By their start. None overlap.
    stretches: BTreeMap<u64, Stretch>,
    /// The latest end of an access that there was no room for.
    pub forgotten: Option<Time>,
}

impl History {
    pub fn len(&self) -> usize {
        self.stretches.len()
    }

    /// `report` is given each earlier access that races with this one, and the bytes where it has been found.
    pub fn add(
        &mut self,
        (start, end): (u64, u64),
        new: &Rc<Completed>,
        mut report: impl FnMut(&Completed, (u64, u64)),
    ) {
        self.split_at(start);
        self.split_at(end);
        let (mut next, mut gaps, mut pieces) = (start, Vec::new(), 0);
        for (&first, stretch) in self.stretches.range_mut(start..end) {
            gaps.extend((next < first).then_some((next, first)));
            (next, pieces) = (stretch.end, pieces + 1);
            let accesses = &mut stretch.accesses;
            let rivals = accesses.iter().filter(|old| !Rc::ptr_eq(old, new) && old.races_with(new));
            rivals.for_each(|old| report(old, (first, next)));
            accesses.retain(|old| !new.replaces(old));
            if accesses.len() >= MOST_ACCESSES {
                let ordered = accesses.iter().position(|old| old.precedes(&new.access));
                let dropped = accesses.remove(ordered.unwrap_or(0));
                self.forgotten = self.forgotten.max(ordered.is_none().then_some(dropped.end.1));
            }
            accesses.push(new.clone());
        }
        gaps.extend((next < end).then_some((next, end)));
        pieces += gaps.len();
        self.stretches
            .extend(gaps.into_iter().map(|(first, end)| (first, Stretch { end, accesses: vec![new.clone()] })));
        if pieces > 1 {
            self.coalesce(start, end);
        }
    }

    fn split_at(&mut self, address: u64) {
        if let Some((_, stretch)) = self.stretches.range_mut(..address).next_back().filter(|(_, it)| it.end > address) {
            let rest = stretch.clone();
            stretch.end = address;
            self.stretches.insert(address, rest);
        }
    }

    /// The stretches between the two addresses have no gap.
    fn coalesce(&mut self, start: u64, end: u64) {
        let (mut absorbed, mut stretches) = (Vec::new(), self.stretches.range_mut(start..end));
        let Some((_, mut last)) = stretches.next() else { return };
        for (&first, stretch) in stretches {
            if last.accesses.iter().map(Rc::as_ptr).eq(stretch.accesses.iter().map(Rc::as_ptr)) {
                last.end = stretch.end;
                absorbed.push(first);
            } else {
                last = stretch;
            }
        }
        absorbed.iter().for_each(|first| drop(self.stretches.remove(first)));
    }

    /// The time of each stretch's latest access.
    pub fn ages(&self) -> impl Iterator<Item = Time> {
        self.stretches.values().filter_map(|stretch| stretch.accesses.iter().map(|access| access.end.1).max())
    }

    pub fn forget_until(&mut self, time: Time) {
        self.stretches.retain(|_, stretch| {
            stretch.accesses.retain(|access| access.end.1 > time);
            !stretch.accesses.is_empty()
        });
    }
}
