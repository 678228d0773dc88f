//! Plays out which of the known messages a rank's pending receives will get.
//!
//! A receive from any source may have a choice, and then it is not known what is left for later ones. In doubt a
//! receive counts as served and a message as received, so that nothing is wrongly said to be stuck.

use crate::books::{Books, Pattern, Receive};
use crate::claim::{Channel, Claim, ContextId, Lane, Rank, Terms};
use crate::fault::Fault;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

pub(crate) struct Forecast {
    /// The messages that no receive is bound to take.
    left: FxHashMap<Channel, VecDeque<Claim>>,
    /// How many receives with each pattern have taken one of those messages, we cannot say which.
    undecided: FxHashMap<Pattern, u64>,
    /// The receives for which there is no message.
    starved: FxHashSet<u64>,
    /// The messages that a matching probe has taken and no receive has been given.
    set_aside: Vec<(Channel, Claim)>,
    /// The receives that are too short for their message.
    overrun: FxHashSet<u64>,
    pub faults: Vec<Fault>,
}

impl Forecast {
    pub fn new(books: &Books) -> Self {
        let messages = books.channels.unmet().filter(|(channel, _)| matches!(channel.lane, Lane::Tag(_)));
        let left = messages.map(|(channel, claims)| (channel, claims.clone())).collect();
        let (undecided, starved, set_aside, overrun, faults) = Default::default();
        let mut forecast = Self { left, undecided, starved, set_aside, overrun, faults };
        books.unpaired().into_iter().for_each(|(number, receive)| forecast.serve(books, number, receive));
        forecast
    }

    fn candidates(&self, pattern: Pattern) -> Vec<Channel> {
        match pattern.channel() {
            Some(channel) => self.left.contains_key(&channel).then_some(channel).into_iter().collect(),
            None => self.left.keys().copied().filter(|&channel| pattern.accepts(channel)).collect(),
        }
    }

    fn is_contested(&self, channel: Channel) -> bool {
        self.undecided.keys().any(|pattern| pattern.accepts(channel))
    }

    fn serve(&mut self, books: &Books, number: u64, Receive { pattern, load }: Receive) {
        let candidates = self.candidates(pattern);
        let Some(&first) = candidates.iter().min_by_key(|channel| self.left[channel][0].number) else {
            self.starved.insert(number);
            return;
        };
        let has_choice = candidates.iter().any(|&channel| channel.peer != first.peer || self.is_contested(channel));
        if has_choice || books.channels.is_lost(pattern) {
            let messages: u64 =
                candidates.iter().flat_map(|channel| &self.left[channel]).map(|claim| claim.repeats).sum();
            let taken = self.undecided.entry(pattern).or_default();
            if *taken < messages {
                *taken += 1;
            } else {
                self.starved.insert(number);
            }
            return;
        }
        let Some(claims) = self.left.get_mut(&first) else { return };
        if let Some(load) = load {
            if load.bytes().is_some_and(|room| Some(room) < claims[0].load.bytes()) {
                self.overrun.insert(number);
            }
            let ours = Claim { load, terms: Terms::Received { bytes: None, has_failed: true }, number, repeats: 1 };
            self.faults.extend(Fault::between(first.lane, [(first.peer, &claims[0]), (books.rank, &ours)]));
        } else if books.pending.contains_key(&number) {
            self.set_aside.push((first, Claim { repeats: 1, ..claims[0].clone() }));
        }
        claims[0].advance(1);
        claims.pop_front_if(|claim| claim.repeats == 0);
        if claims.is_empty() {
            self.left.remove(&first);
        }
    }

    pub fn is_starved(&self, receive: u64) -> bool {
        self.starved.contains(&receive)
    }

    pub fn is_overrun(&self, receive: u64) -> bool {
        self.overrun.contains(&receive)
    }

    pub fn has_message_for(&self, pattern: Pattern) -> bool {
        !self.candidates(pattern).is_empty()
    }

    /// The messages that no receive can take.
    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, &Claim)> {
        let certain = self.left.iter().filter(|&(&channel, _)| !self.is_contested(channel));
        let left = certain.flat_map(|(&channel, claims)| claims.iter().map(move |claim| (channel, claim)));
        left.chain(self.set_aside.iter().map(|(channel, claim)| (*channel, claim)))
    }

    pub fn is_unreceived(&self, peer: Rank, context: ContextId, tag: i32, number: u64) -> bool {
        let channel = Channel { peer, context, lane: Lane::Tag(tag) };
        let is_among = |claim: &Claim| (claim.number..claim.number + claim.repeats).contains(&number);
        let is_left = self.left.get(&channel).is_some_and(|claims| claims.iter().any(is_among));
        (is_left && !self.is_contested(channel))
            || self.set_aside.iter().any(|(own, claim)| *own == channel && is_among(claim))
    }
}
