//! Puts a rank's receives into the order in which they took their messages.
//!
//! MPI gives the messages of one channel to receives in the order in which those were posted. A receive's channel is
//! known for sure only once it completes, so a completed receive is held back while an earlier one that could have
//! taken the same message is still pending.

use crate::descriptor::{Descriptor, Payload};
use crate::record::{Channel, Pattern, Rank, Record, Terms};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receive<D = Rc<Descriptor>> {
    pub pattern: Pattern,
    /// `None` for a message that a matching probe has set aside.
    pub payload: Option<Payload<D>>,
}

struct Slot {
    receive: Receive,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Pending,
    /// It has a payload, and its pattern is the channel of its message.
    Completed(Terms),
    Void,
}

impl Slot {
    /// Whether both have completed, and one record can stand for them.
    #[inline(always)]
    fn is_repeated_by(&self, next: &Self) -> bool {
        let (Some(own), Some(other)) = (&self.receive.payload, &next.receive.payload) else { return false };
        self.receive.pattern == next.receive.pattern
            && Rc::ptr_eq(&own.descriptor, &other.descriptor)
            && own.count == other.count
            && matches!((self.stage, next.stage), (Stage::Completed(own), Stage::Completed(other)) if own == other)
    }
}

#[derive(Default)]
pub(crate) struct Receives {
    /// Those since the last settlement, in order.
    recent: Vec<Slot>,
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
    #[inline(always)]
    pub fn post(&mut self, pattern: Pattern, payload: Option<Payload>) -> u64 {
        self.recent
            .extend(std::iter::once_with(|| Slot { receive: Receive { pattern, payload }, stage: Stage::Pending }));
        self.settled + self.recent.len() as u64 - 1
    }

    pub fn pending_mut(&mut self, number: u64) -> Option<&mut Receive> {
        match number.checked_sub(self.settled) {
            Some(index) => match self.recent.get_mut(index as usize)? {
                Slot { receive, stage: Stage::Pending } => Some(receive),
                _ => None,
            },
            None => self.old.get_mut(&number),
        }
    }

    /// Ends a pending receive. If it took a message, `outcome` narrows its pattern to that and returns the terms.
    #[inline(always)]
    pub fn end(&mut self, number: u64, outcome: impl FnOnce(&mut Receive) -> Option<Terms>) {
        let Some(index) = number.checked_sub(self.settled) else { return self.end_old(number, outcome) };
        if let Some(Slot { receive, stage: stage @ Stage::Pending }) = self.recent.get_mut(index as usize) {
            *stage = outcome(receive).map_or(Stage::Void, Stage::Completed);
        }
    }

    #[inline(never)]
    fn end_old(&mut self, number: u64, outcome: impl FnOnce(&mut Receive) -> Option<Terms>) {
        let Some(mut receive) = self.old.remove(&number) else { return };
        if self.old_by_pattern.get_mut(&receive.pattern).is_some_and(|all| all.remove(&number) && all.is_empty()) {
            self.old_by_pattern.remove(&receive.pattern);
        }
        if let Some((terms, (channel, payload))) =
            outcome(&mut receive).zip(receive.pattern.channel().zip(receive.payload))
        {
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
        let mut recent = std::mem::take(&mut self.recent);
        for run in recent.chunk_by(Slot::is_repeated_by) {
            let (Slot { receive, stage }, first) = (&run[0], self.settled);
            self.settled += run.len() as u64;
            match (*stage, receive.pattern.channel(), &receive.payload) {
                (Stage::Pending, ..) => {
                    self.old_by_pattern.entry(receive.pattern).or_default().insert(first);
                    self.old.insert(first, receive.clone());
                }
                (Stage::Completed(terms), Some(channel), Some(payload)) => {
                    match Self::rival(&self.old_by_pattern, channel) {
                        Some(_) => (first..self.settled)
                            .for_each(|number| self.hold(channel, number, (payload.clone(), terms))),
                        None => file(
                            channel,
                            Record { repeats: run.len() as u32, ..record(first, (payload.clone(), terms)) },
                        ),
                    }
                }
                _ => {}
            }
        }
        recent.clear();
        self.recent = recent;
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
