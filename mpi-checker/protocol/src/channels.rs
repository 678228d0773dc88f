//! Pairs another rank's claims with our own. On one channel the n-th of theirs belongs to the n-th of ours.

use crate::books::Pattern;
use crate::claim::{Channel, Claim, ContextId, Lane, Rank};
use crate::fault::{Fault, Side};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// Only messages that nobody receives pile up so far.
const MOST_CLAIMS: usize = 1 << 19;
const MOST_LOST_PATTERNS: usize = 256;
const MOST_TROUBLED_CONTEXTS: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Whose {
    Ours,
    Theirs,
}

/// The claims of the side that is ahead.
#[derive(Clone, Serialize, Deserialize)]
struct Queue {
    whose: Whose,
    claims: VecDeque<Claim>,
}

/// The last collective of a context about which we disagree with another rank.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Dispute {
    number: u64,
    /// The ranks are out of step, so what follows would only repeat the finding.
    is_final: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Channels {
    queues: FxHashMap<Channel, Queue>,
    claims: usize,
    /// The messages that can no longer be paired.
    lost: FxHashSet<Pattern>,
    disputes: FxHashMap<ContextId, Dispute>,
    pub has_given_up: bool,
    #[serde(skip)]
    pub faults: Vec<Fault>,
}

impl Channels {
    pub fn file(&mut self, own_rank: Rank, channel: Channel, whose: Whose, mut claim: Claim) {
        if self.is_closed(channel) {
            return;
        }
        let mut queue = self.queues.remove(&channel).unwrap_or(Queue { whose, claims: VecDeque::new() });
        while let Some(waiting) = queue.claims.front_mut().filter(|_| queue.whose != whose && claim.repeats > 0) {
            // Blocks are numbered by their collective. One without a partner has been reported on the ring.
            if channel.lane == Lane::Blocks && waiting.number != claim.number {
                let gap = waiting.number.abs_diff(claim.number);
                let behind = if waiting.number < claim.number { &mut *waiting } else { &mut claim };
                behind.advance(gap.min(behind.repeats));
            } else {
                let times = waiting.repeats.min(claim.repeats);
                let (ours, theirs) = if whose == Whose::Ours { (&claim, &*waiting) } else { (&*waiting, &claim) };
                self.judge(own_rank, channel, [theirs, ours], times);
                waiting.advance(times);
                claim.advance(times);
            }
            if waiting.repeats == 0 {
                queue.claims.pop_front();
                self.claims -= 1;
            }
        }
        if claim.repeats > 0 {
            queue.whose = whose;
            queue.claims.push_back(claim);
            self.claims += 1;
        }
        if !queue.claims.is_empty() {
            self.queues.insert(channel, queue);
        }
        if self.claims > MOST_CLAIMS || self.lost.len() + self.disputes.len() > MOST_TROUBLED_CONTEXTS {
            *self = Self { has_given_up: true, faults: std::mem::take(&mut self.faults), ..Self::default() };
        }
    }

    fn is_closed(&self, channel: Channel) -> bool {
        match channel.lane {
            Lane::Tag(_) => {
                self.has_given_up
                    || (self.has_lost_any()
                        && Pattern::all_for(channel).iter().any(|pattern| self.lost.contains(pattern)))
            }
            _ => self.has_given_up || self.disputes.get(&channel.context).is_some_and(|dispute| dispute.is_final),
        }
    }

    fn judge(&mut self, own_rank: Rank, channel: Channel, [theirs, ours]: [&Claim; 2], times: u64) {
        if self.is_closed(channel) {
            return;
        }
        let Some(fault) = Fault::between(channel.lane, [(channel.peer, theirs), (own_rank, ours)]) else { return };
        let is_final = fault.is_out_of_step();
        if !matches!(channel.lane, Lane::Tag(_)) && fault.is_error() {
            self.disputes.insert(channel.context, Dispute { number: ours.number + times - 1, is_final });
        }
        self.faults.push(Fault { times: if is_final { 1 } else { times }, ..fault });
    }

    pub fn lose(&mut self, pattern: Pattern) {
        // A program may lose a receive with a new tag in every step.
        let pattern =
            if self.lost.len() < MOST_LOST_PATTERNS { pattern } else { Pattern { source: None, tag: None, ..pattern } };
        if !self.has_given_up && self.lost.insert(pattern) {
            self.queues.retain(|&channel, _| !pattern.accepts(channel));
            self.claims = self.queues.values().map(|queue| queue.claims.len()).sum();
        }
    }

    /// Whether any message that the pattern accepts is.
    pub fn is_lost(&self, pattern: Pattern) -> bool {
        self.has_given_up || self.lost.iter().any(|lost| lost.meets(pattern))
    }

    pub fn has_lost_any(&self) -> bool {
        !self.lost.is_empty()
    }

    pub fn has_disputes(&self) -> bool {
        !self.disputes.is_empty()
    }

    /// Whether a disagreement may be what keeps this collective from ending.
    pub fn is_disputed(&self, context: ContextId, number: u64) -> bool {
        self.disputes.get(&context).is_some_and(|dispute| dispute.is_final || dispute.number == number)
    }

    /// Other ranks' claims that none of ours has met, each channel's in their order.
    pub fn unmet(&self) -> impl Iterator<Item = (Channel, &VecDeque<Claim>)> {
        let theirs =
            self.queues.iter().filter(|(channel, queue)| queue.whose == Whose::Theirs && !self.is_closed(**channel));
        theirs.map(|(&channel, queue)| (channel, &queue.claims))
    }

    /// At the end: the collectives that the rank before us has called and we have not.
    pub fn report_skipped_collectives(&mut self, own_rank: Rank) {
        let skipped = self.unmet().filter(|(channel, _)| channel.lane == Lane::Ring);
        let fault = |(channel, claims): (Channel, &VecDeque<Claim>)| {
            Fault::skipped(Side::of(channel.peer, &claims[0]), own_rank)
        };
        let faults: Vec<_> = skipped.map(fault).collect();
        self.faults.extend(faults);
    }
}
