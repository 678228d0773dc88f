//! Plays out which of the known messages a rank's pending receives will get.
//!
//! A receive from any source may have a choice, and then it is not known what is left for later ones. In doubt a
//! receive counts as served and a message as received, so that nothing is wrongly said to be stuck.

use crate::fault::Fault;
use crate::log::matching::{Matching, Side};
use crate::log::receives::Receive;
use crate::record::{Channel, ContextId, Lane, Pattern, Position, Rank, Record, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeSet, VecDeque};

/// The messages that one pattern accepts.
#[derive(Default)]
struct Candidates {
    /// The first of each channel: its source, number and tag.
    heads: BTreeSet<(Position, u64, i32)>,
    messages: u64,
    /// How many receives with this pattern have taken one, we cannot say which.
    undecided: u64,
}

#[derive(Default)]
pub(crate) struct Forecast {
    /// The messages that no receive is bound to take.
    left: FxHashMap<Channel, VecDeque<Record>>,
    candidates: FxHashMap<Pattern, Candidates>,
    /// The tags of the undecided receives in each context.
    contested: FxHashMap<ContextId, FxHashSet<Option<i32>>>,
    /// The receives for which there is no message.
    pub starved: FxHashSet<u64>,
    /// The receives that are too short for their message.
    pub overrun: FxHashSet<u64>,
    /// The messages that a matching probe has taken and no receive has been given, by channel and number.
    set_aside: FxHashMap<(Channel, u64), Record>,
    pub faults: Vec<Fault>,
}

impl Forecast {
    /// `receives` are in their order, each with its number and whether it is pending.
    pub fn new(rank: Rank, matching: &Matching, receives: &[(u64, Receive, bool)]) -> Self {
        let mut forecast = Self::default();
        for (channel, _, record) in matching.unmatched().filter(|&(_, side, _)| side == Side::Theirs) {
            let Some(tag) = channel.tag() else { continue };
            let queue = forecast.left.entry(channel).or_default();
            for pattern in channel.patterns() {
                let candidates = forecast.candidates.entry(pattern).or_default();
                candidates.heads.extend(queue.is_empty().then_some((channel.source, record.number, tag)));
                candidates.messages += u64::from(record.repeats);
            }
            queue.push_back(record.clone());
        }
        for (number, receive, is_pending) in receives {
            let taken = forecast.serve(*number, receive.pattern, matching.gaps.is_lost(receive.pattern));
            let Some((channel, message)) = taken else { continue };
            let Some(payload) = receive.payload.clone() else {
                forecast.set_aside.insert((channel, message.number), message);
                continue;
            };
            if *is_pending && payload.bytes().is_some_and(|room| Some(room) < message.payload.bytes()) {
                forecast.overrun.insert(*number);
            }
            let terms = if *is_pending { Terms::MayBeTruncated } else { Terms::Plain };
            let ours = Record { rank, repeats: 1, number: *number, payload, terms };
            forecast.faults.extend(Fault::between(channel.lane, &message, &ours));
        }
        forecast
    }

    fn is_contested(&self, context: ContextId, tag: Option<i32>) -> bool {
        self.contested.get(&context).is_some_and(|tags| tag.is_none() || tags.contains(&tag) || tags.contains(&None))
    }

    /// Returns the message, if it is certain which the receive takes.
    fn serve(&mut self, number: u64, pattern: Pattern, is_lost: bool) -> Option<(Channel, Record)> {
        let is_uncertain = is_lost || self.is_contested(pattern.context, pattern.tag);
        let Some(candidates) = self.candidates.get_mut(&pattern).filter(|them| them.undecided < them.messages) else {
            self.starved.insert(number);
            return None;
        };
        let (&(source, first, tag), &(last_source, ..)) = candidates.heads.first().zip(candidates.heads.last())?;
        if is_uncertain || source != last_source {
            candidates.undecided += 1;
            self.contested.entry(pattern.context).or_default().insert(pattern.tag);
            return None;
        }
        let channel = Channel { context: pattern.context, source, lane: Lane::Tag(tag) };
        let queue = self.left.get_mut(&channel)?;
        let message = Record { repeats: 1, ..queue.front()?.clone() };
        queue[0].advance(1);
        queue.pop_front_if(|record| record.repeats == 0);
        for pattern in channel.patterns() {
            let candidates = self.candidates.get_mut(&pattern)?;
            candidates.heads.remove(&(source, first, tag));
            candidates.heads.extend(queue.front().map(|next| (source, next.number, tag)));
            candidates.messages -= 1;
        }
        Some((channel, message))
    }

    pub fn has_message_for(&self, pattern: Pattern) -> bool {
        self.candidates.get(&pattern).is_some_and(|candidates| candidates.messages > 0)
    }

    /// The messages that no receive can take.
    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, &Record)> {
        let certain = self.left.iter().filter(|(channel, _)| !self.is_contested(channel.context, channel.tag()));
        let left = certain.flat_map(|(&channel, records)| records.iter().map(move |record| (channel, record)));
        left.chain(self.set_aside.iter().map(|(&(channel, _), record)| (channel, record)))
    }

    pub fn is_unreceived(&self, channel: Channel, number: u64) -> bool {
        let first_left = self.left.get(&channel).and_then(VecDeque::front);
        (first_left.is_some_and(|first| first.number <= number) && !self.is_contested(channel.context, channel.tag()))
            || self.set_aside.contains_key(&(channel, number))
    }
}
