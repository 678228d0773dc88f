//! Pairs other ranks' records with our own. On one channel the n-th of theirs belongs to the n-th of ours.

use crate::fault::Fault;
use crate::record::{Channel, ContextId, Lane, Pattern, Rank, Record};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

/// Only messages that nobody receives pile up so far.
const MOST_RECORDS: usize = 1 << 19;
const MOST_LOST_PATTERNS: usize = 256;
const MOST_TROUBLED_CONTEXTS: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Side {
    Ours,
    Theirs,
}

/// The records of the side that is ahead. Most queues have one, and that needs no allocation.
struct Queue {
    side: Side,
    first: Record,
    #[allow(clippy::box_collection, reason = "a small queue is quicker to move")]
    rest: Option<Box<VecDeque<Record>>>,
}

impl Queue {
    fn records(&self) -> impl Iterator<Item = &Record> {
        std::iter::once(&self.first).chain(self.rest.iter().flat_map(|rest| rest.iter()))
    }
}

/// The last collective of a context about which we disagree with another rank.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Dispute {
    pub number: u64,
    /// The ranks are out of step, so what follows would only repeat the finding.
    pub is_final: bool,
}

/// What can no longer be matched.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Gaps {
    lost: FxHashSet<Pattern>,
    pub disputes: FxHashMap<ContextId, Dispute>,
    pub has_given_up: bool,
}

impl Gaps {
    #[inline(always)]
    fn covers(&self, channel: Channel) -> bool {
        (self.has_given_up || self.has_lost_any() || channel.tag().is_none()) && self.search(channel)
    }

    fn search(&self, channel: Channel) -> bool {
        self.has_given_up
            || match channel.lane {
                Lane::Tag(_) => self.has_lost_any() && channel.patterns().iter().any(|lost| self.lost.contains(lost)),
                Lane::Window => true,
                _ => self.disputes.get(&channel.context).is_some_and(|dispute| dispute.is_final),
            }
    }

    /// Whether any message that the pattern accepts is.
    pub fn is_lost(&self, pattern: Pattern) -> bool {
        self.has_given_up || self.lost.iter().any(|lost| lost.meets(pattern))
    }

    #[inline]
    pub fn has_lost_any(&self) -> bool {
        !self.lost.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Matching {
    queues: FxHashMap<Channel, Queue>,
    records: usize,
    pub gaps: Gaps,
    pub faults: Vec<Fault>,
}

impl Matching {
    pub fn with_gaps(gaps: Gaps) -> Self {
        Self { gaps, ..Self::default() }
    }

    #[inline]
    pub fn file(&mut self, channel: Channel, side: Side, mut record: Record) {
        let Self { queues, records, gaps, faults } = self;
        if gaps.covers(channel) {
            return;
        }
        match queues.entry(channel) {
            Entry::Vacant(entry) => drop(entry.insert(Queue { side, first: record, rest: None })),
            Entry::Occupied(mut entry) if entry.get().side == side => {
                let Queue { first, rest, .. } = entry.get_mut();
                if rest.as_mut().and_then(|rest| rest.back_mut()).unwrap_or(first).absorb(&record) {
                    return;
                }
                rest.get_or_insert_default().push_back(record);
            }
            Entry::Occupied(mut entry) => loop {
                let queue = entry.get_mut();
                pair(channel, side, &mut record, &mut queue.first, gaps, faults);
                if queue.first.repeats == 0 {
                    *records -= 1;
                    match queue.rest.as_mut().and_then(|rest| rest.pop_front()) {
                        Some(next) => queue.first = next,
                        None if record.repeats == 0 => return drop(entry.remove()),
                        None => break (queue.side, queue.first) = (side, record),
                    }
                }
                if record.repeats == 0 {
                    return;
                }
            },
        }
        *records += 1;
        if *records > MOST_RECORDS || gaps.lost.len() + gaps.disputes.len() > MOST_TROUBLED_CONTEXTS {
            (*queues, *records, *gaps) = (FxHashMap::default(), 0, Gaps { has_given_up: true, ..Gaps::default() });
        }
    }

    pub fn lose(&mut self, pattern: Pattern) {
        let Gaps { lost, has_given_up, .. } = &mut self.gaps;
        // A program may lose a receive with a new tag in every step.
        let pattern =
            if lost.len() < MOST_LOST_PATTERNS { pattern } else { Pattern { source: None, tag: None, ..pattern } };
        if !*has_given_up && lost.insert(pattern) {
            self.queues.retain(|&channel, _| !pattern.accepts(channel));
            self.records = self.queues.values().map(|queue| queue.records().count()).sum();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// The records that none of the other side's has met, each channel's in their order.
    pub fn unmatched(&self) -> impl Iterator<Item = (Channel, Side, &Record)> {
        let open = self.queues.iter().filter(|&(&channel, _)| !self.gaps.covers(channel));
        open.flat_map(|(&channel, queue)| queue.records().map(move |record| (channel, queue.side, record)))
    }

    /// When this rank has made its last call: the collectives that the rank before it has called, and it has not.
    pub fn skipped_collectives(&self, own: Rank) -> impl Iterator<Item = Fault> {
        let is_skipped = |&(&channel, queue): &(&Channel, &Queue)| {
            (channel.lane, queue.side) == (Lane::Ring, Side::Theirs) && !self.gaps.covers(channel)
        };
        self.queues.iter().filter(is_skipped).map(move |(_, queue)| Fault::skipped(&queue.first, own))
    }
}

/// Uses up at least one of the two.
#[inline]
fn pair(
    channel: Channel,
    side: Side,
    new: &mut Record,
    waiting: &mut Record,
    gaps: &mut Gaps,
    faults: &mut Vec<Fault>,
) {
    // Blocks are numbered by their collective. One without a partner has been reported on the ring.
    if channel.lane == Lane::Blocks && waiting.number != new.number {
        let gap = waiting.number.abs_diff(new.number);
        let behind = if waiting.number < new.number { waiting } else { new };
        return behind.advance(gap.min(behind.repeats.into()) as u32);
    }
    let times = waiting.repeats.min(new.repeats);
    let (ours, theirs) = if side == Side::Ours { (&*new, &*waiting) } else { (&*waiting, &*new) };
    if let Some(fault) = Fault::between(channel.lane, theirs, ours).filter(|_| !gaps.covers(channel)) {
        let is_final = fault.is_out_of_step();
        if channel.tag().is_none() && fault.is_error() {
            gaps.disputes.insert(channel.context, Dispute { number: ours.number + u64::from(times) - 1, is_final });
        }
        faults.push(Fault { times: if is_final { 1 } else { times.into() }, ..fault });
    }
    waiting.advance(times);
    new.advance(times);
}
