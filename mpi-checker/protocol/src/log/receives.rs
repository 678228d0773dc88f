//! Puts a rank's receives into the order in which they took their messages.
//!
//! MPI gives the messages of one channel to receives in the order in which those were posted. A receive's channel is
//! known for sure only once it completes, so a completed receive is held back while an earlier one that could have
//! taken the same message is still pending.

use crate::descriptor::{Descriptor, Payload};
use crate::record::{Channel, Pattern, Rank, Record, Terms};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receive<D = Rc<Descriptor>> {
    pub pattern: Pattern,
    /// `None` for a message that a matching probe has set aside.
    pub payload: Option<Payload<D>>,
}

enum Slot {
    Pending(Receive),
    Completed(Channel, Payload, Terms),
    Void,
}

#[derive(Default)]
pub(crate) struct Receives {
    /// Those since the last settlement, in order.
    recent: VecDeque<Slot>,
    /// How many there were before those.
    settled: u64,
    /// Those that were pending then and still are.
    old: FxHashMap<u64, Receive>,
    old_by_pattern: FxHashMap<Pattern, BTreeSet<u64>>,
    /// The completed ones that have not been passed on, by their number.
    held: FxHashMap<Channel, BTreeMap<u64, (Payload, Terms)>>,
    held_count: usize,
    /// Whether an old one has ended since the last settlement.
    may_release: bool,
}

impl Receives {
    pub fn len(&self) -> usize {
        self.recent.len() + self.old.len() + self.held_count
    }

    /// Returns its number.
    #[inline]
    pub fn post(&mut self, receive: Option<Receive>) -> u64 {
        self.recent.push_back(receive.map_or(Slot::Void, Slot::Pending));
        self.settled + self.recent.len() as u64 - 1
    }

    pub fn pending_mut(&mut self, number: u64) -> Option<&mut Receive> {
        match number.checked_sub(self.settled) {
            Some(index) => match self.recent.get_mut(index as usize)? {
                Slot::Pending(receive) => Some(receive),
                _ => None,
            },
            None => self.old.get_mut(&number),
        }
    }

    /// Ends a pending receive. `outcome` says which message it took, if any.
    #[inline]
    pub fn end(&mut self, number: u64, outcome: impl FnOnce(Receive) -> Option<(Channel, Payload, Terms)>) {
        let Some(index) = number.checked_sub(self.settled) else { return self.end_old(number, outcome) };
        let Some(slot) = self.recent.get_mut(index as usize) else { return };
        *slot = match std::mem::replace(slot, Slot::Void) {
            Slot::Pending(receive) => outcome(receive)
                .map_or(Slot::Void, |(channel, payload, terms)| Slot::Completed(channel, payload, terms)),
            ended => ended,
        };
    }

    #[inline(never)]
    fn end_old(&mut self, number: u64, outcome: impl FnOnce(Receive) -> Option<(Channel, Payload, Terms)>) {
        let Some(receive) = self.old.remove(&number) else { return };
        if self.old_by_pattern.get_mut(&receive.pattern).is_some_and(|all| all.remove(&number) && all.is_empty()) {
            self.old_by_pattern.remove(&receive.pattern);
        }
        if let Some((channel, payload, terms)) = outcome(receive) {
            self.hold(channel, number, (payload, terms));
        }
        self.may_release = true;
    }

    fn hold(&mut self, channel: Channel, number: u64, receive: (Payload, Terms)) {
        self.held.entry(channel).or_default().insert(number, receive);
        self.held_count += 1;
    }

    /// The first old receive that accepts a channel's messages.
    #[inline]
    fn rival(old_by_pattern: &FxHashMap<Pattern, BTreeSet<u64>>, channel: Channel) -> Option<u64> {
        (!old_by_pattern.is_empty()).then_some(())?;
        channel.patterns().iter().filter_map(|pattern| old_by_pattern.get(pattern)?.first().copied()).min()
    }

    /// Passes on the receives whose place on their channel is certain.
    #[inline]
    pub fn settle(&mut self, rank: Rank, mut file: impl FnMut(Channel, Record)) {
        let record = |number, (payload, terms)| Record { rank, repeats: 1, number, payload, terms };
        if std::mem::take(&mut self.may_release) {
            self.held.retain(|&channel, held| {
                let rival = Self::rival(&self.old_by_pattern, channel).unwrap_or(u64::MAX);
                while let Some(first) = held.first_entry().filter(|first| *first.key() < rival) {
                    file(channel, record(*first.key(), first.remove()));
                    self.held_count -= 1;
                }
                !held.is_empty()
            });
        }
        let mut run: Option<(Channel, Record)> = None;
        while let Some(slot) = self.recent.pop_front() {
            let number = self.settled;
            self.settled += 1;
            match slot {
                Slot::Void => {}
                Slot::Pending(receive) => {
                    self.old_by_pattern.entry(receive.pattern).or_default().insert(number);
                    self.old.insert(number, receive);
                }
                Slot::Completed(channel, payload, terms) if Self::rival(&self.old_by_pattern, channel).is_some() => {
                    self.hold(channel, number, (payload, terms));
                }
                Slot::Completed(channel, payload, terms) => {
                    let next = record(number, (payload, terms));
                    if !run.as_mut().is_some_and(|(own, run)| *own == channel && run.absorb(&next)) {
                        run.replace((channel, next)).into_iter().for_each(|(channel, run)| file(channel, run));
                    }
                }
            }
        }
        run.into_iter().for_each(|(channel, run)| file(channel, run));
    }

    /// A pending receive that holds back many others. It has surely been matched, since they took messages that it
    /// accepts.
    pub fn obstacle(&self) -> Option<u64> {
        const MANY: usize = 1024;
        let longest = (self.held_count >= MANY).then(|| self.held.iter().max_by_key(|(_, held)| held.len()))??;
        Self::rival(&self.old_by_pattern, *longest.0)
    }

    /// After a settlement: those that have not been passed on, in their order, and whether each is pending.
    pub fn unsettled(&self) -> Vec<(u64, Receive, bool)> {
        let pending = self.old.iter().map(|(&number, receive)| (number, receive.clone(), true));
        let held = self.held.iter().flat_map(|(channel, held)| {
            let receive =
                |payload: &Payload| Receive { pattern: channel.patterns()[0], payload: Some(payload.clone()) };
            held.iter().map(move |(&number, (payload, _))| (number, receive(payload), false))
        });
        let mut all: Vec<_> = pending.chain(held).collect();
        all.sort_unstable_by_key(|&(number, ..)| number);
        all
    }
}
