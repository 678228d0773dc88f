//! Holds the predictions against a search of all schedules of small programs.

use super::*;
use crate::files::MemoryFolder;
use crate::testing::{RANKS, payload, seeded, world};
use crate::{CallLog, ContextId, Pattern, Payload};
use proptest::prelude::*;
use std::collections::HashSet;
use typeart_report::Check;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Send { message: usize, to: usize, tag: i32, count: u64 },
    Receive { receive: usize, source: Option<usize>, tag: Option<i32>, count: u64 },
    AwaitSend(usize),
    AwaitReceive(usize),
    Barrier,
}

type Program = [Vec<Call>; RANKS];

/// Each message has a receive that fits it. Each call has a random time, and its wait follows at once or later.
fn programs() -> impl Strategy<Value = Program> {
    let side = || (0..RANKS, 0..8u8, prop_oneof![3 => Just(0), 1 => 0..6u8]);
    let wildcards = (prop::bool::weighted(0.4), prop::bool::weighted(0.2));
    let messages = prop::collection::vec((side(), side(), 0..2, 1..3u64, wildcards), 1..5);
    (messages, prop::option::of([0..8u8, 0..8, 0..8])).prop_map(|(messages, barrier)| {
        let mut timed: [Vec<(u8, Call)>; RANKS] = Default::default();
        for (message, ((from, sent, send_lasts), (to, posted, receive_lasts), tag, count, (any_source, any_tag))) in
            messages.into_iter().enumerate()
        {
            timed[from].extend([
                (sent, Call::Send { message, to, tag, count }),
                (sent + send_lasts, Call::AwaitSend(message)),
            ]);
            let receive = Call::Receive {
                receive: message,
                source: (!any_source).then_some(from),
                tag: (!any_tag).then_some(tag),
                count,
            };
            timed[to].extend([(posted + 1, receive), (posted + 1 + receive_lasts, Call::AwaitReceive(message))]);
        }
        barrier.into_iter().flatten().zip(&mut timed).for_each(|(time, calls)| calls.push((time, Call::Barrier)));
        timed.map(|mut calls| {
            calls.sort_by_key(|&(time, _)| time);
            calls.into_iter().map(|(_, call)| call).collect()
        })
    })
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct State {
    next: [usize; RANKS],
    /// For each receive, its message.
    taken: [Option<usize>; 4],
}

#[derive(Default)]
struct Schedules {
    /// The end of one that does no harm.
    harmless: Option<State>,
    can_hang_unbuffered: bool,
    can_hang_buffered: bool,
    can_truncate: bool,
}

/// The matches that MPI may make next, each with whether it truncates.
fn matches(program: &Program, state: &State) -> Vec<(usize, usize, bool)> {
    let begun = |rank: usize| program[rank][..state.next[rank]].iter().copied();
    let mut found = Vec::new();
    for (rank, from) in (0..RANKS).flat_map(|rank| (0..RANKS).map(move |from| (rank, from))) {
        let takes = |receive: &Call, send: &Call| match (*receive, *send) {
            (Call::Receive { receive, source, tag: wanted, count: room }, Call::Send { message, to, tag, count }) => {
                let is_open = state.taken[receive].is_none() && !state.taken.contains(&Some(message));
                (is_open && to == rank && source.is_none_or(|it| it == from) && wanted.is_none_or(|it| it == tag))
                    .then_some((receive, message, count > room))
            }
            _ => None,
        };
        for receive in begun(rank) {
            let first = begun(from).find(|send| takes(&receive, send).is_some());
            let is_its_turn = |send: &Call| begun(rank).find(|other| takes(other, send).is_some()) == Some(receive);
            found.extend(first.filter(is_its_turn).and_then(|send| takes(&receive, &send)));
        }
    }
    found
}

fn search(program: &Program) -> Schedules {
    let (mut schedules, mut seen, mut todo) = (Schedules::default(), HashSet::new(), vec![State::default()]);
    while let Some(state) = todo.pop() {
        let can_step = |rank: usize, buffers: bool| match program[rank].get(state.next[rank]) {
            None => false,
            Some(&Call::AwaitSend(message)) => buffers || state.taken.contains(&Some(message)),
            Some(&Call::AwaitReceive(receive)) => state.taken[receive].is_some(),
            Some(Call::Barrier) => program
                .iter()
                .zip(state.next)
                .all(|(calls, next)| calls[..calls.len().min(next + 1)].contains(&Call::Barrier)),
            Some(_) => true,
        };
        let (matches, has_ended) =
            (matches(program, &state), program.iter().zip(state.next).all(|(calls, next)| next == calls.len()));
        let hangs = |buffers| !has_ended && matches.is_empty() && !(0..RANKS).any(|rank| can_step(rank, buffers));
        schedules.can_hang_unbuffered |= hangs(false);
        schedules.can_hang_buffered |= hangs(true);
        schedules.can_truncate |= matches.iter().any(|&(.., truncates)| truncates);
        schedules.harmless = schedules.harmless.or(has_ended.then_some(state));
        let changed = |change: &dyn Fn(&mut State)| {
            let mut next = state;
            change(&mut next);
            next
        };
        let steps = (0..RANKS).filter(|&rank| can_step(rank, true)).map(|rank| changed(&|next| next.next[rank] += 1));
        let pairs = matches
            .iter()
            .filter(|it| !it.2)
            .map(|&(receive, message, _)| changed(&|next| next.taken[receive] = Some(message)));
        todo.extend(steps.chain(pairs).filter(|&next| seen.insert(next)));
    }
    schedules
}

fn predict(mut write: impl FnMut(usize, &mut Trace, &Payload)) -> (Vec<Check>, bool) {
    let folder = MemoryFolder::default();
    for rank in 0..RANKS {
        let mut trace = Trace::new(rank as Rank, RANKS as u32).unwrap();
        write(rank, &mut trace, &payload(&mut CallLog::new(0), false));
        trace.close();
        trace.take_files().iter().for_each(|(name, bytes)| assert!(folder.write(name, bytes)));
    }
    let prediction = Prediction::of(&folder, RANKS as Rank, &|| false);
    assert!(folder.list().is_empty());
    let is_partial = prediction.is_partial;
    (prediction.findings().map(|(_, finding)| finding.check).collect(), is_partial)
}

fn pattern(source: Option<usize>, tag: Option<i32>) -> Pattern {
    Pattern { context: ContextId::WORLD, source: source.map(|source| source as u32), tag }
}

fn predict_run(program: &Program, run: State) -> Vec<Check> {
    let envelope = |wanted| {
        let mut sends = program.iter().zip(0..).flat_map(|(calls, from)| calls.iter().map(move |call| (call, from)));
        sends.find_map(|(call, from)| {
            if let Call::Send { message, tag, .. } = *call {
                (Some(message) == wanted).then_some((from, tag))
            } else {
                None
            }
        })
    };
    let write = |rank: usize, trace: &mut Trace, one: &Payload| {
        let (context, mut traced) = (world(rank as Rank), [[Traced::default(); 4]; 2]);
        let items = |count| Payload { count, ..one.clone() };
        for &call in &program[rank] {
            match call {
                Call::Send { message, to, tag, count } => {
                    traced[0][message] = trace.send(to as Rank, &context, tag, &items(count), Departure::Either)
                }
                Call::Receive { receive, source, tag, count } => {
                    traced[1][receive] = trace.post(&context, pattern(source, tag), &items(count))
                }
                Call::AwaitSend(message) => trace.complete(traced[0][message], true),
                Call::AwaitReceive(receive) => {
                    trace.resolve(traced[1][receive], envelope(run.taken[receive]).unwrap(), false);
                    trace.complete(traced[1][receive], true);
                }
                Call::Barrier => {
                    let barrier = trace.collective(&context, one, Departure::AfterSome);
                    trace.complete(barrier, true);
                }
            }
        }
    };
    predict(write).0
}

#[test]
fn some_schedule_bears_out_each_prediction() {
    let (deadlocks, races) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    proptest!(seeded(1500), |(program in programs())| {
        let schedules = search(&program);
        let Some(run) = schedules.harmless else { return Ok(()) };
        let found = predict_run(&program, run);
        let (has_deadlock, has_race) = (found.contains(&Check::DeadlockPossible), found.contains(&Check::MessageRace));
        prop_assert!(!has_deadlock || schedules.can_hang_unbuffered);
        prop_assert!(!has_race || schedules.can_hang_buffered || schedules.can_truncate);
        if !program.iter().flatten().any(|call| matches!(call, Call::Receive { source: None, .. } | Call::Receive { tag: None, .. })) {
            prop_assert_eq!(has_deadlock, schedules.can_hang_unbuffered);
        }
        deadlocks.update(|count| count + u32::from(has_deadlock));
        races.update(|count| count + u32::from(has_race));
    });
    assert!(deadlocks.get() > 100 && races.get() > 20, "{deadlocks:?} {races:?}");
}

/// Ranks 0 and 1 exchange messages in order, and in the last round both send first.
fn exchange(rounds: usize, blocks: bool, threads: [u32; 2]) -> (Vec<Check>, bool) {
    predict(|rank, trace, one| {
        for round in (0..rounds).filter(|_| rank < 2) {
            for sends in if rank == 0 || round + 1 == rounds { [true, false] } else { [false, true] } {
                trace.switch_to(threads[usize::from(sends)]);
                // Tags that hardly compress, so that a long trace fills files.
                let tag = (round * round % 32_749) as i32;
                let operation = match sends {
                    true => trace.send(1 - rank as Rank, &world(rank as Rank), tag, one, Departure::Either),
                    false => trace.post(&world(rank as Rank), pattern(Some(1 - rank), Some(tag)), one),
                };
                trace.complete(operation, blocks);
            }
        }
    })
}

#[test]
fn a_cycle_is_found_after_many_chunks() {
    // The first ends with a full chunk.
    for rounds in [2048, 10_000, 100_000] {
        assert_eq!(exchange(rounds, true, [1, 1]), (vec![Check::DeadlockPossible], false));
    }
}

#[test]
fn ranks_that_poll_or_receive_on_another_thread_are_in_no_cycle() {
    assert_eq!(exchange(3, false, [1, 1]).0, []);
    assert_eq!(exchange(3, true, [1, 2]).0, []);
}

#[test]
fn a_message_behind_a_call_that_is_not_modelled_is_no_rival() {
    for (is_opaque, expected) in [(false, vec![Check::MessageRace]), (true, vec![])] {
        let write = |rank: usize, trace: &mut Trace, one: &Payload| {
            let (context, long) = (world(rank as Rank), Payload { count: 9, ..one.clone() });
            for (source, room) in [(1, one), (2, &long)].into_iter().filter(|_| rank == 0) {
                let receive = trace.post(&context, pattern(None, Some(0)), room);
                trace.resolve(receive, (source, 0), true);
                trace.complete(receive, true);
            }
            (rank == 2 && is_opaque).then(|| trace.opaque());
            (rank > 0).then(|| trace.send(0, &context, 0, if rank == 1 { one } else { &long }, Departure::Either));
        };
        assert_eq!(predict(write).0, expected);
    }
}

#[test]
fn a_receive_between_the_probe_and_the_receive_of_another_thread_is_a_race() {
    for (thief, expected) in [(2, vec![Check::MessageRace]), (1, vec![])] {
        let write = |rank: usize, trace: &mut Trace, one: &Payload| {
            let context = world(rank as Rank);
            (0..2).filter(|_| rank == 1).for_each(|_| _ = trace.send(0, &context, 0, one, Departure::Either));
            if rank == 0 {
                trace.switch_to(1);
                trace.probe(&context, pattern(None, None), (1, 0), one, true);
                for thread in [thief, 1] {
                    trace.switch_to(thread);
                    trace.post(&context, pattern(Some(1), Some(0)), one);
                }
            }
        };
        assert_eq!(predict(write).0, expected);
    }
}
