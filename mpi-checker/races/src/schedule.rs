//! Merges the ranks' traces by time. A step that takes what has not been given yet waits a while for its turn.

use crate::{Event, Meeting, Replay, Segment, Step, Time};
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};
use typeart_mpi_protocol::Rank;

const SECOND: Time = 1_000_000_000;
/// How far two hosts' clocks may drift apart, beyond what they differed by at the start.
const DRIFT: Time = SECOND / 100;
/// Two readings of one clock may be equal.
const RESOLUTION: Time = 2_000;
const PATIENCE_IF_CERTAIN: Time = 3600 * SECOND;

/// It holds at most one segment of each rank.
#[derive(Default)]
pub struct Schedule {
    pub replay: Replay,
    traces: FxHashMap<Rank, Trace>,
    /// Each rank whose trace has not ended, at the time of its next turn.
    turns: BTreeSet<(Time, Rank)>,
    /// With the number of givers that they wait for.
    waiting: FxHashMap<Meeting, (u32, Vec<Rank>)>,
    /// The first host, whether there is another, and the earliest and the latest time of meeting.
    hosts: Option<(u64, bool, Time, Time)>,
}

#[derive(Default)]
struct Trace {
    events: VecDeque<Event>,
    until: Time,
    is_whole: bool,
    turn: Time,
    is_waiting: bool,
}

impl Schedule {
    /// Takes the first segment of a rank, or the one that [`Self::run`] has asked for.
    pub fn add(&mut self, rank: Rank, Segment { sites, events, until, is_last, host, met }: Segment) {
        let (first, differ, earliest, latest) = self.hosts.get_or_insert((host, false, met, met));
        (*differ, *earliest, *latest) = (*differ || host != *first, met.min(*earliest), met.max(*latest));
        self.replay.skew = if *differ { DRIFT + 2 * (*latest - *earliest) } else { 0 };
        self.replay.add_sites(rank, sites);
        let trace = self.traces.entry(rank).or_default();
        (trace.events, trace.until, trace.is_whole) = (events.into(), until, is_last);
        let turn = trace.turn;
        self.set_turn(rank, turn);
    }

    /// The turn of the rank's next event, but no earlier than `earliest`.
    fn set_turn(&mut self, rank: Rank, earliest: Time) {
        let Some(trace) = self.traces.get_mut(&rank) else { return };
        self.turns.remove(&(trace.turn, rank));
        trace.turn = trace.events.front().map_or(trace.until, |event| event.time).max(earliest);
        self.turns.extend((!trace.is_whole || !trace.events.is_empty()).then_some((trace.turn, rank)));
    }

    /// Goes on until it needs a rank's next segment. `None` when all traces have ended, or wait for one that has not
    /// begun and may yet, unless `all_have_begun`.
    pub fn run(&mut self, all_have_begun: bool) -> Option<Rank> {
        loop {
            let &(now, rank) = self.turns.first()?;
            let trace = self.traces.get_mut(&rank)?;
            if trace.is_waiting && !all_have_begun && trace.events.front()?.time + PATIENCE_IF_CERTAIN <= now {
                return None;
            }
            let Some(event) = trace.events.pop_front() else { return Some(rank) };
            let has_waited = std::mem::take(&mut trace.is_waiting);
            let given = match event.step {
                Step::Take { meeting, givers, is_certain }
                    if !has_waited && !self.replay.has_given(meeting, givers) =>
                {
                    let patience = if is_certain { PATIENCE_IF_CERTAIN } else { self.replay.skew + RESOLUTION };
                    let deadline = event.time + patience;
                    trace.is_waiting = true;
                    trace.events.push_front(event);
                    self.waiting.entry(meeting).or_insert((givers, Vec::new())).1.push(rank);
                    self.set_turn(rank, deadline.max(now));
                    continue;
                }
                Step::Take { meeting, .. } => {
                    if let Some((_, ranks)) = self.waiting.get_mut(&meeting) {
                        ranks.retain(|&other| other != rank);
                        ranks.is_empty().then(|| self.waiting.remove(&meeting));
                    }
                    None
                }
                Step::Give(meeting, _) | Step::Deliver(meeting, _) => Some(meeting),
                _ => None,
            };
            self.replay.apply(rank, event, now);
            self.set_turn(rank, now);
            let is_ready =
                |meeting: &Meeting| self.waiting.get(meeting).is_some_and(|it| self.replay.has_given(*meeting, it.0));
            let woken = given.filter(is_ready).and_then(|meeting| self.waiting.remove(&meeting));
            woken.into_iter().flat_map(|(_, ranks)| ranks).for_each(|rank| self.set_turn(rank, now));
        }
    }
}
