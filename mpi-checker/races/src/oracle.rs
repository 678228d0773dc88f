//! Compares the replay with a naive oracle on generated programs. The oracle builds the whole graph of what happens
//! before what, and tries every pair of accesses.

use crate::schedule::Schedule;
use crate::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeSet;
use typeart_mpi_protocol::{ContextId, Stack};

const RANKS: u32 = 3;
const WINDOW: ContextId = ContextId(7);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Load,
    Store,
    Get,
    Put,
    Add,
    Multiply,
    FetchAndAdd,
}

/// The program is one interleaving of these, each by a rank's thread.
#[derive(Clone, Copy, Debug)]
enum Action {
    /// The target, the first of its ints, and how many.
    Access(Operation, u32, u64, u64),
    Flush(u32),
    FlushLocal(u32),
    /// Takes the lock on a target, if it is free, or gives it back.
    ToggleLock(u32, bool),
    Send(u32),
    /// The oldest message that has been sent to this rank.
    Receive,
    Barrier,
    Broadcast,
    Fence,
    /// An access epoch with one put, on a target that posts and waits at once.
    Epoch(u32, u64),
    JoinThreads,
}

fn actions() -> impl Strategy<Value = Vec<(u32, u16, Action)>> {
    use Operation::*;
    let operation = prop::sample::select(&[Load, Store, Get, Put, Add, Multiply, FetchAndAdd][..]);
    let action = prop_oneof![
        8 => (operation, 0..RANKS, 0..3u64, 1..3u64).prop_map(|(it, target, first, count)| Action::Access(it, target, first, count)),
        4 => (0..RANKS).prop_map(Action::Flush),
        1 => (0..RANKS).prop_map(Action::FlushLocal),
        4 => (0..RANKS, any::<bool>()).prop_map(|(target, is_exclusive)| Action::ToggleLock(target, is_exclusive)),
        3 => (0..RANKS).prop_map(Action::Send),
        3 => Just(Action::Receive),
        1 => Just(Action::Barrier),
        1 => Just(Action::Broadcast),
        1 => Just(Action::Fence),
        1 => (0..RANKS, 0..3u64).prop_map(|(target, first)| Action::Epoch(target, first)),
        2 => Just(Action::JoinThreads),
    ];
    prop::collection::vec((0..RANKS, prop_oneof![4 => Just(0u16), 1 => Just(1)], action), 1..50)
}

struct Made {
    operation: Operation,
    rank: u32,
    target: u32,
    ints: std::ops::Range<u64>,
    lock: Option<bool>,
    start: usize,
    end: Option<usize>,
}

/// Runs a program, and makes both its trace and its graph.
#[derive(Default)]
struct Run {
    segments: [Segment; RANKS as usize],
    /// For each node, all that precede it.
    before: Vec<BTreeSet<usize>>,
    last: [[Option<usize>; 2]; RANKS as usize],
    accesses: Vec<Made>,
    messages: Vec<(u32, usize)>,
    /// The rank, the target, and whether it is exclusive.
    locks: Vec<(u32, u32, bool)>,
    /// The target, whether it was exclusive, and the node.
    unlocks: Vec<(u32, bool, usize)>,
    /// For each rank, the nodes that have completed accesses. Its later flushes wait for the same, on any thread.
    completions: [Vec<usize>; RANKS as usize],
}

type Who = (u32, u16);

impl Run {
    fn step(&mut self, (rank, thread): Who, step: Step, after: &[usize]) -> usize {
        let (node, last) = (self.before.len(), &mut self.last[rank as usize][usize::from(thread)]);
        let direct = after.iter().copied().chain(last.replace(node));
        self.before.push(direct.flat_map(|it| self.before[it].iter().copied().chain([it])).collect());
        self.segments[rank as usize].events.push(Event { time: 10_000 * (node as u64 + 1), thread, step });
        node
    }

    fn take(&mut self, who: Who, meeting: usize, given: &[usize]) -> usize {
        self.step(
            who,
            Step::Take { meeting: Meeting::of(meeting), givers: given.len() as u32, is_certain: false },
            given,
        )
    }

    fn give(&mut self, who: Who, takers: u32) -> usize {
        self.step(who, Step::Give(Meeting::of(self.before.len()), takers), &[])
    }

    fn barrier(&mut self) {
        let meeting = self.before.len();
        let given: Vec<_> =
            (0..RANKS).map(|rank| self.step((rank, 0), Step::Give(Meeting::of(meeting), RANKS), &[])).collect();
        (0..RANKS).for_each(|rank| _ = self.take((rank, 0), meeting, &given));
    }

    fn lock(&self, rank: u32, target: u32) -> Option<bool> {
        self.locks.iter().find(|lock| (lock.0, lock.1) == (rank, target)).map(|lock| lock.2)
    }

    fn access(&mut self, who @ (rank, _): Who, operation: Operation, target: u32, ints: std::ops::Range<u64>) {
        use Operation::*;
        let (is_remote, sites) = (!matches!(operation, Load | Store), &mut self.segments[rank as usize].sites);
        let stack: Stack = typeart_report::Place {
            location: None,
            stack: vec![typeart_report::Frame { address: self.accesses.len() as u64, ..Default::default() }],
        }
        .into();
        sites.push(Site { call: is_remote.then(|| format!("{operation:?}")), stack });
        let atomic = Atomic { element: Some((0, 4)), operator: Some(u64::from(operation == Multiply)) };
        let kind = Kind {
            is_remote,
            writes: !matches!(operation, Load | Get),
            fetches: matches!(operation, Get | FetchAndAdd),
            atomic: matches!(operation, Add | Multiply | FetchAndAdd).then_some(atomic),
        };
        let (site, spans) = (sites.len() as u32 - 1, vec![(4 * ints.start, 4 * ints.end)]);
        let start = self.step(who, Step::Access(Access { site, window: WINDOW, target, spans, kind }), &[]);
        let (lock, end) = (self.lock(rank, target), (!is_remote).then_some(start));
        self.accesses.push(Made { operation, rank, target, ints, lock, start, end });
    }

    fn flush(&mut self, who: Who, target: Option<u32>, completion: Completion) -> usize {
        let earlier = self.completions[who.0 as usize].clone();
        self.step(who, Step::Complete((WINDOW, target), completion), &earlier)
    }

    fn complete(&mut self, who: Who, target: Option<u32>, completion: Completion) {
        let node = self.flush(who, target, completion);
        let mut seen = Vec::new();
        for at in 0..self.accesses.len() {
            let own = &self.accesses[at];
            let fetches = matches!(own.operation, Operation::Get | Operation::FetchAndAdd);
            if own.end.is_none()
                && own.rank == who.0
                && target.is_none_or(|it| it == own.target)
                && (fetches || completion == Completion::Whole)
            {
                let is_seen = |it: &&Made| own.operation == Operation::FetchAndAdd && is_atomic(it) && overlap(own, it);
                seen.extend(self.accesses.iter().filter(is_seen).map(|it| it.start));
                self.accesses[at].end = Some(node);
            }
        }
        let fetched = self.step(who, Step::Fetched, &seen);
        self.completions[who.0 as usize].extend(self.accesses.iter().any(|it| it.end == Some(node)).then_some(fetched));
    }

    fn toggle_lock(&mut self, who @ (rank, _): Who, target: u32, is_exclusive: bool) {
        let targets = (WINDOW, Some(target));
        if let Some(was_exclusive) = self.lock(rank, target) {
            self.complete(who, Some(target), Completion::Whole);
            let node = self.step(who, Step::Unlocking(targets), &[]);
            self.step(who, Step::Unlocked(targets), &[]);
            self.unlocks.push((target, was_exclusive, node));
            self.locks.retain(|lock| (lock.0, lock.1) != (rank, target));
        } else if !self.locks.iter().any(|lock| lock.1 == target && (lock.2 || is_exclusive)) {
            let rivals = self.unlocks.iter().filter(|it| it.0 == target && (it.1 || is_exclusive));
            let rivals: Vec<_> = rivals.map(|it| it.2).collect();
            self.step(who, Step::Locked(targets, is_exclusive), &rivals);
            self.locks.push((rank, target, is_exclusive));
        }
    }

    fn epoch(&mut self, who: Who, target: u32, first: u64) {
        self.complete(who, None, Completion::Whole);
        let post = self.give((target, 0), 1);
        self.take(who, post, &[post]);
        self.access(who, Operation::Put, target, first..first + 1);
        let meeting = self.flush(who, None, Completion::AtTarget);
        self.completions[who.0 as usize].push(meeting);
        let delivery = self.step(who, Step::Deliver(Meeting::of(meeting), target), &[]);
        let wait = self.take((target, 0), meeting, &[delivery]);
        self.accesses.last_mut().unwrap().end = Some(wait);
    }

    fn act(&mut self, who @ (rank, _): Who, action: Action) {
        match action {
            Action::Access(operation, target, first, count) => {
                self.access(who, operation, target, first..first + count)
            }
            Action::Flush(target) => self.complete(who, Some(target), Completion::Whole),
            Action::FlushLocal(target) => self.complete(who, Some(target), Completion::AtOrigin),
            Action::ToggleLock(target, is_exclusive) => self.toggle_lock(who, target, is_exclusive),
            Action::Send(to) => {
                let node = self.give(who, 1);
                self.messages.push((to, node));
            }
            Action::Receive => {
                let message = self.messages.iter().position(|it| it.0 == rank).map(|at| self.messages.remove(at));
                message.into_iter().for_each(|(_, node)| _ = self.take(who, node, &[node]));
            }
            Action::Barrier => self.barrier(),
            Action::Broadcast => {
                let node = self.give(who, RANKS - 1);
                (0..RANKS).filter(|&other| other != rank).for_each(|other| _ = self.take((other, 0), node, &[node]));
            }
            Action::Fence => {
                (0..RANKS).for_each(|rank| self.complete((rank, 0), None, Completion::Whole));
                self.barrier();
            }
            Action::Epoch(target, first) => self.epoch(who, target, first),
            Action::JoinThreads => {
                let others: Vec<_> = self.last[rank as usize].into_iter().flatten().collect();
                self.step(who, Step::AwaitThreads, &others);
            }
        }
    }

    fn of(actions: &[(u32, u16, Action)]) -> Self {
        let mut run = Self::default();
        (0..RANKS)
            .for_each(|rank| _ = run.step((rank, 0), Step::Open { window: WINDOW, position: rank, base: 4096 }, &[]));
        run.barrier();
        actions.iter().for_each(|&(rank, thread, action)| run.act((rank, thread), action));
        run
    }

    fn races_by_oracle(&self) -> BTreeSet<[u64; 2]> {
        use Operation::*;
        let precedes = |one: &Made, other: &Made| one.end.is_some_and(|end| self.before[other.start].contains(&end));
        let is_race = |one: &Made, other: &Made| {
            let both = |is: &dyn Fn(Operation) -> bool| is(one.operation) && is(other.operation);
            let is_one_rank = one.rank == other.rank;
            let are_atomic = is_atomic(one)
                && is_atomic(other)
                && (is_one_rank || (one.operation == Multiply) == (other.operation == Multiply));
            let is_excused = both(&|it| matches!(it, Load | Get))
                || are_atomic
                || (is_one_rank && both(&|it| matches!(it, Load | Store)))
                || (!is_one_rank && one.lock.zip(other.lock).is_some_and(|(one, other)| one || other));
            overlap(one, other) && !is_excused && !precedes(one, other) && !precedes(other, one)
        };
        let pairs = (0..self.accesses.len()).flat_map(|other| (0..other).map(move |one| [one, other]));
        pairs
            .filter(|&[one, other]| is_race(&self.accesses[one], &self.accesses[other]))
            .map(|it| it.map(|at| at as u64))
            .collect()
    }

    /// Each rank's clock is off by its offset, and its trace comes in segments of so many events.
    fn races_by_replay(&self, offsets: [u64; 3], length: usize) -> BTreeSet<[u64; 2]> {
        let cut = |(whole, offset): (&Segment, u64)| {
            let events: Vec<_> = whole.events.iter().map(|it| Event { time: it.time + offset, ..it.clone() }).collect();
            let part = |events: &[Event]| Segment {
                events: events.to_vec(),
                until: events[events.len() - 1].time,
                host: offset,
                met: offset,
                ..Segment::default()
            };
            let mut parts: Vec<_> = events.chunks(length).map(part).collect();
            (parts[0].sites, parts.last_mut().unwrap().is_last) = (whole.sites.clone(), true);
            parts.into_iter()
        };
        let (mut schedule, mut parts) =
            (Schedule::default(), self.segments.iter().zip(offsets).map(cut).collect::<Vec<_>>());
        (0..RANKS).for_each(|rank| schedule.add(rank, parts[rank as usize].next().unwrap()));
        while let Some(rank) = schedule.run(true) {
            schedule.add(rank, parts[rank as usize].next().unwrap());
        }
        schedule.replay.finish();
        let pair = |race: &Race| {
            let [one, other] = race.parties.each_ref().map(|party| party.site.stack.place().stack[0].address);
            [one.min(other), one.max(other)]
        };
        schedule.replay.races.iter().map(pair).collect()
    }
}

fn is_atomic(access: &Made) -> bool {
    matches!(access.operation, Operation::Add | Operation::Multiply | Operation::FetchAndAdd)
}

fn overlap(one: &Made, other: &Made) -> bool {
    one.target == other.target && one.ints.start < other.ints.end && other.ints.start < one.ints.end
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_replay_finds_exactly_the_oracles_races(actions in actions(), length in 1..40usize) {
        let run = Run::of(&actions);
        prop_assert_eq!(run.races_by_replay([0; 3], length), run.races_by_oracle());
    }

    #[test]
    fn hosts_whose_clocks_differ_invent_no_race(actions in actions(), offsets in [0..300_000u64, 0..300_000, 0..300_000]) {
        let run = Run::of(&actions);
        prop_assert!(run.races_by_replay(offsets, 7).is_subset(&run.races_by_oracle()));
    }
}

#[test]
fn a_fence_epoch_is_judged_across_hosts() {
    let put = |rank| (rank, 0, Action::Access(Operation::Put, 2, 0, 1));
    let run = Run::of(&[put(0), (0, 0, Action::Fence), put(1), put(2), (0, 0, Action::Fence)]);
    assert_eq!(run.races_by_replay([900_000, 0, 400_000], 3), BTreeSet::from([[1, 2]]));
}

#[test]
fn a_window_waits_for_a_member_whose_trace_comes_late() {
    let put = |rank| (rank, 0, Action::Access(Operation::Put, 2, 0, 1));
    let (mut run, mut schedule) = (Run::of(&[put(0), put(1)]), Schedule::default());
    for step in run.segments.iter_mut().flat_map(|segment| &mut segment.events).map(|event| &mut event.step) {
        if let Step::Take { is_certain, .. } = step {
            *is_certain = true;
        }
    }
    for (rank, segment) in (0..).zip(run.segments) {
        schedule.add(rank, Segment { is_last: true, ..segment });
        assert_eq!(schedule.run(false), None);
    }
    schedule.replay.finish();
    assert_eq!(schedule.replay.races.len(), 1);
}
