//! What each step does to the clocks, and to the accesses that are under way.

use crate::clock::{Clock, Timeline};
use crate::history::{Completed, History, Started};
use crate::{Access, Completion, Event, Meeting, Race, Site, Step, Targets, Time};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::rc::Rc;
use typeart_mpi_protocol::{ContextId, Position, Rank};

const MOST_MEETINGS: usize = 1 << 17;
const MOST_SIGNALS: usize = 1 << 16;
const MOST_UNDER_WAY: usize = 1 << 20;
const MOST_STRETCHES: usize = 1 << 20;
/// An atomic on more bytes than this counts as one on all of its target's.
const WIDEST_FLAG: u64 = 64;

/// Follows the steps of all ranks, in an order in which they can have happened.
#[derive(Default)]
pub struct Replay {
    ranks: FxHashMap<Rank, Process>,
    sites: FxHashSet<Rc<Site>>,
    /// With how many members have closed each.
    windows: FxHashMap<ContextId, (Members, usize)>,
    meetings: FxHashMap<Meeting, Attendance>,
    /// What unlocks and atomic writes have left behind, and when that was last forgotten.
    signals: FxHashMap<Signal, Clock>,
    signals_forgotten: Time,
    histories: FxHashMap<Rank, History>,
    stretches: usize,
    under_way: usize,
    /// All ranks have met since, and had no access under way.
    settled: Time,
    /// How far the clocks of two hosts may differ.
    pub(crate) skew: Time,
    seen: FxHashSet<[*const Site; 2]>,
    pub races: Vec<Race>,
    /// Whether accesses were forgotten that might still have raced.
    pub has_lost_accesses: bool,
}

#[derive(Default)]
struct Process {
    sites: Vec<Rc<Site>>,
    threads: Vec<Thread>,
    points: [Clock; 3],
    /// Whether each is exclusive.
    locks: FxHashMap<Targets, bool>,
    /// By window, target, whether it fetches, and start.
    under_way: BTreeMap<Slot, UnderWay>,
    requests: FxHashMap<u32, Slot>,
    /// By window: what the threads knew that have completed accesses. Another's flush then finds those gone.
    completions: FxHashMap<u64, Clock>,
}

/// Each one's rank and base.
type Members = FxHashMap<Position, (Rank, u64)>;
type Slot = (u64, Position, bool, Time);

#[derive(Default)]
struct Thread {
    clock: Rc<Clock>,
    fetched: Vec<Signal>,
    last_fetch: Option<Slot>,
    /// The window on which it has just completed accesses.
    completed: Option<u64>,
}

struct UnderWay {
    access: Started,
    owner: Rank,
    base: u64,
    spans: Vec<(u64, u64)>,
}

struct Attendance {
    clock: Clock,
    givers: u32,
    takers: u32,
    since: Time,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Signal {
    /// Of an exclusive lock or a shared one.
    Unlock(Targets, bool),
    /// Four bytes of a rank's memory, by their address.
    Word(Rank, u64),
    AnyWord(Rank),
    WideWrite(Rank),
}

impl UnderWay {
    /// The first is what an atomic write leaves behind, and the second what an atomic read takes in.
    fn signals(&self) -> [Vec<Signal>; 2] {
        let (any, wide) = (Signal::AnyWord(self.owner), Signal::WideWrite(self.owner));
        match self.spans[..] {
            [(start, end)] if end - start <= WIDEST_FLAG => {
                let words = (start / 4..end.div_ceil(4)).map(|word| Signal::Word(self.owner, word));
                [any, wide].map(|other| words.clone().chain([other]).collect())
            }
            _ => [vec![any, wide], vec![any]],
        }
    }
}

impl Replay {
    pub(crate) fn add_sites(&mut self, rank: Rank, sites: Vec<Site>) {
        for site in sites {
            let site = self.sites.get(&site).cloned().unwrap_or_else(|| Rc::new(site));
            self.sites.insert(site.clone());
            self.process(rank).sites.push(site);
        }
    }

    pub(crate) fn has_given(&self, meeting: Meeting, givers: u32) -> bool {
        self.meetings.get(&meeting).is_some_and(|attendance| attendance.givers >= givers)
    }

    fn process(&mut self, rank: Rank) -> &mut Process {
        self.ranks.entry(rank).or_default()
    }

    fn thread(&mut self, rank: Rank, thread: u16) -> &mut Thread {
        let (threads, thread) = (&mut self.process(rank).threads, usize::from(thread));
        threads.resize_with(threads.len().max(thread + 1), Thread::default);
        &mut threads[thread]
    }

    /// `now` is the event's time, or later if its rank had to wait for its turn.
    pub(crate) fn apply(&mut self, rank: Rank, Event { time, thread, step }: Event, now: Time) {
        let (at, anybody) = (At { rank, thread, time }, now.max(time + self.skew));
        match step {
            Step::Open { window, position, base } => {
                _ = self.windows.entry(window).or_default().0.insert(position, (rank, base))
            }
            Step::Close(window) => {
                self.process(rank).completions.remove(&window.0);
                self.close(window);
            }
            Step::Access(access) => _ = self.start(at, access),
            Step::Complete(targets, completion) => self.complete_all(at, targets, completion),
            Step::Posted(request) => match self.thread(rank, thread).last_fetch.take() {
                Some(slot) => _ = self.process(rank).requests.insert(request, slot),
                None => _ = self.process(rank).requests.remove(&request),
            },
            Step::CompleteRequest(request) => {
                let process = self.process(rank);
                if let Some(slot) = process.requests.remove(&request) {
                    let access = process.under_way.remove(&slot);
                    self.follow_completions(at, slot.0, access.is_some());
                    access.into_iter().for_each(|access| self.complete(at, access, false));
                }
            }
            Step::Fetched => {
                let fetched = std::mem::take(&mut self.thread(rank, thread).fetched);
                self.observe(at, &fetched);
                if let Some(window) = self.thread(rank, thread).completed.take() {
                    self.note_completion(at, window);
                }
            }
            Step::Locked(targets @ (window, target), is_exclusive) => {
                self.process(rank).locks.insert(targets, is_exclusive);
                let rivals = [
                    Signal::Unlock(targets, true),
                    Signal::Unlock(targets, false),
                    Signal::Unlock((window, None), false),
                ];
                self.observe(at, &rivals[..if is_exclusive && target.is_some() { 3 } else { 1 }]);
            }
            Step::Unlocking(targets @ (window, _)) => match self.process(rank).locks.get(&targets) {
                Some(true) => self.signal(at, &[Signal::Unlock(targets, true), Signal::Unlock((window, None), true)]),
                Some(false) => self.signal(at, &[Signal::Unlock(targets, false)]),
                None => {}
            },
            Step::Unlocked(targets) => _ = self.process(rank).locks.remove(&targets),
            Step::Give(meeting, takers) => _ = self.give(at, meeting, takers),
            Step::Deliver(meeting, target) => {
                self.give(at, meeting, 1).learn((Timeline::Deliveries(rank, target), time))
            }
            Step::Take { meeting, givers, .. } => self.take(at, meeting, givers, anybody),
            Step::Signal(point) => {
                let own = self.knowledge(at);
                self.process(rank).points[point as usize].join(&own);
            }
            Step::Await(point) => {
                let others = self.process(rank).points[point as usize].clone();
                self.clock(at).join(&others);
            }
            Step::AwaitThreads => {
                for thread in 0..self.process(rank).threads.len() as u16 {
                    let other = self.knowledge(At { thread, ..at });
                    self.clock(at).join(&other);
                }
            }
            Step::AwaitAnybody => self.clock(at).raise_horizon(anybody),
        }
    }

    fn clock(&mut self, at: At) -> &mut Clock {
        Rc::make_mut(&mut self.thread(at.rank, at.thread).clock)
    }

    /// All that precedes this moment.
    fn knowledge(&mut self, at: At) -> Clock {
        let mut clock = Clock::clone(&self.thread(at.rank, at.thread).clock);
        clock.learn((at.timeline(), at.time));
        clock
    }

    fn close(&mut self, window: ContextId) {
        let (members, closed) = self.windows.entry(window).or_default();
        *closed += 1;
        if *closed >= members.len() {
            self.windows.remove(&window);
        }
    }

    fn give(&mut self, at: At, meeting: Meeting, takers: u32) -> &mut Clock {
        if self.meetings.len() >= MOST_MEETINGS {
            let middle = median(self.meetings.values().map(|attendance| attendance.since));
            self.meetings.retain(|_, attendance| attendance.since > middle);
        }
        let (own, new) =
            (self.knowledge(at), Attendance { clock: Clock::default(), givers: 0, takers, since: at.time });
        let attendance = self.meetings.entry(meeting).or_insert(new);
        attendance.givers += 1;
        attendance.clock.join(&own);
        &mut attendance.clock
    }

    fn take(&mut self, at: At, meeting: Meeting, givers: u32, anybody: Time) {
        let Some(mut attendance) = self.meetings.remove(&meeting) else { return self.clock(at).raise_horizon(anybody) };
        self.clock(at).join(&attendance.clock);
        if attendance.givers < givers {
            self.clock(at).raise_horizon(anybody);
        } else if givers as usize >= self.ranks.len() && self.under_way == 0 {
            self.settled = self.settled.max(attendance.since);
        }
        attendance.takers = attendance.takers.saturating_sub(1);
        self.meetings.extend((attendance.takers > 0).then_some((meeting, attendance)));
    }

    fn signal(&mut self, at: At, signals: &[Signal]) {
        if self.signals.len() >= MOST_SIGNALS {
            self.signals.clear();
            self.signals_forgotten = at.time + self.skew;
        }
        let own = self.knowledge(at);
        signals.iter().for_each(|&signal| self.signals.entry(signal).or_default().join(&own));
    }

    /// Which lock or write came first shows only in their times, and those of two hosts do not tell.
    fn observe(&mut self, at: At, signals: &[Signal]) {
        if signals.is_empty() {
            return;
        }
        let mut clock = std::mem::take(self.clock(at));
        clock.raise_horizon(if self.skew > 0 { at.time + self.skew } else { self.signals_forgotten });
        signals.iter().filter_map(|signal| self.signals.get(signal)).for_each(|other| clock.join(other));
        *self.clock(at) = clock;
    }

    fn start(&mut self, at: At, Access { site, window, target, mut spans, kind }: Access) -> Option<()> {
        let &(owner, base) = self.windows.get(&window)?.0.get(&target)?;
        spans.iter_mut().for_each(|span| *span = (base.saturating_add(span.0), base.saturating_add(span.1)));
        spans.retain(|(start, end)| start < end);
        let clock = self.thread(at.rank, at.thread).clock.clone();
        let process = self.ranks.get(&at.rank)?;
        // The memory that the program accesses may lie in several windows.
        let is_on_owner = |&(window, target): &Targets| {
            target.is_none_or(|target| {
                self.windows.get(&window).and_then(|it| it.0.get(&target)).is_some_and(|it| it.0 == owner)
            })
        };
        let lock = match kind.is_remote {
            true => [Some(target), None].iter().find_map(|&target| process.locks.get(&(window, target)).copied()),
            false => process.locks.iter().filter(|(targets, _)| is_on_owner(targets)).map(|(_, &it)| it).max(),
        };
        let (site, start, At { rank, thread, time }) =
            (process.sites.get(site as usize)?.clone(), spans.first()?.0, at);
        let access =
            UnderWay { access: Started { site, rank, thread, time, clock, kind, lock, start }, owner, base, spans };
        if kind.atomic.is_some() && kind.writes {
            self.signal(at, &access.signals()[0]);
        }
        self.under_way += 1;
        if !kind.is_remote || self.under_way > MOST_UNDER_WAY {
            self.has_lost_accesses |= kind.is_remote;
            self.complete(at, access, false);
            return Some(());
        }
        let (process, slot) = (self.process(rank), (window.0, target, kind.fetches, time));
        process.under_way.insert(slot, access);
        self.thread(rank, thread).last_fetch = kind.fetches.then_some(slot);
        Some(())
    }

    fn follow_completions(&mut self, at: At, window: u64, completes: bool) {
        self.thread(at.rank, at.thread).completed = completes.then_some(window);
        let process = self.process(at.rank);
        if let Some(others) = process.completions.get(&window).filter(|_| process.threads.len() > 1).cloned() {
            self.clock(at).join(&others);
        }

        if completes {
            self.note_completion(at, window);
        }
    }

    fn note_completion(&mut self, at: At, window: u64) {
        let own = self.knowledge(at);
        self.process(at.rank).completions.entry(window).or_default().join(&own);
    }

    fn complete_all(&mut self, at: At, (window, target): Targets, completion: Completion) {
        let only_fetches = completion == Completion::AtOrigin;
        let first = (window.0, target.unwrap_or(0), only_fetches, 0);
        let last = (window.0, target.unwrap_or(Position::MAX), true, Time::MAX);
        let under_way = &mut self.process(at.rank).under_way;
        let ended: Vec<_> = under_way.extract_if(first..=last, |slot, _| slot.2 || !only_fetches).collect();
        self.follow_completions(at, window.0, !ended.is_empty());
        for (_, access) in ended {
            let is_delivered = completion == Completion::AtTarget && !access.access.kind.fetches;
            self.complete(at, access, is_delivered);
        }
    }

    fn complete(&mut self, at: At, access: UnderWay, is_delivered: bool) {
        self.under_way -= 1;
        if access.access.kind.atomic.is_some() && access.access.kind.fetches {
            let [_, fetched] = access.signals();
            self.thread(at.rank, at.thread).fetched.extend(fetched);
        }
        let UnderWay { access, owner, base, spans } = access;
        let timeline = if is_delivered { Timeline::Deliveries(at.rank, owner) } else { at.timeline() };
        let (new, history) =
            (Rc::new(Completed { access, end: (timeline, at.time) }), self.histories.entry(owner).or_default());
        self.stretches -= history.len();
        for span in spans {
            history.add(span, &new, |old, (start, end)| {
                let mut sites = [&old.access.site, &new.access.site].map(Rc::as_ptr);
                sites.sort();
                if self.seen.insert(sites) {
                    self.races.push(Race::new([&old.access, &new.access], owner, (start - base, end - base)));
                }
            });
        }
        self.stretches += history.len();
        self.has_lost_accesses |= history.forgotten.take().is_some_and(|time| time > self.settled);
        if self.stretches > MOST_STRETCHES {
            let until = median(self.histories.values().flat_map(History::ages)).max(self.settled);
            self.has_lost_accesses |= until > self.settled;
            self.histories.values_mut().for_each(|history| history.forget_until(until));
            self.stretches = self.histories.values().map(History::len).sum();
        }
    }

    /// The traces have ended, and the accesses that are still under way never complete.
    pub(crate) fn finish(&mut self) {
        let ranks: Vec<_> = self.ranks.keys().copied().collect();
        for rank in ranks {
            for access in std::mem::take(&mut self.process(rank).under_way).into_values() {
                self.complete(At { rank, thread: access.access.thread, time: Time::MAX }, access, false);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct At {
    rank: Rank,
    thread: u16,
    time: Time,
}

impl At {
    fn timeline(self) -> Timeline {
        Timeline::Thread(self.rank, self.thread)
    }
}

fn median(times: impl Iterator<Item = Time>) -> Time {
    let mut times: Vec<_> = times.collect();
    let middle = times.len() / 2;
    *times.select_nth_unstable(middle).1
}
