//! `deadlock-possible`: where the strict replay gets stuck, ranks wait for each other in a cycle.
//!
//! The cycle is reported unless one of its ranks could have gone another way than it did in the run. Then one of its
//! calls is let go, as MPI had let it, and the replay goes on.

use super::Prediction;
use super::replay::{Operation, Replay, Standing};
use super::trace::Event;
use crate::descriptor::hash;
use crate::record::Rank;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use typeart_report::{Check, Finding, Related, Wait};

pub(super) fn find(mut replay: Replay, prediction: &mut Prediction) {
    let mut start = 0;
    loop {
        replay.run(&mut ());
        let Some(rank) = replay.ranks_from(start).find(|&rank| replay.process(rank).awaited().is_some()) else {
            return;
        };
        let (path, is_cycle) = follow(&mut replay, rank);
        if is_cycle && replay.is_exact {
            judge(&mut replay, &path, prediction);
        }
        if replay.is_exhausted() {
            return prediction.is_partial = true;
        }
        unblock(&mut replay, &path, is_cycle);
        start = rank;
    }
}

/// A rank that the operation waits for.
fn partner(replay: &Replay, operation: &Operation) -> Option<Rank> {
    let (members, id) = (replay.members.get(&operation.context.id)?, operation.context.id);
    match operation.event.kind {
        Event::SEND => Some(operation.event.peer.into()),
        Event::COLLECTIVE => {
            members.values().copied().find(|&rank| replay.process(rank).entered.get(&id) < Some(&operation.ordinal))
        }
        _ => members.get(&operation.event.peer.into()).copied(),
    }
}

/// What each rank waits for: in a cycle that this one leads to, or else on the way to a rank that has ended.
fn follow<'a>(replay: &mut Replay<'a>, first: Rank) -> (Vec<Operation<'a>>, bool) {
    let (mut path, mut positions, mut next) = (Vec::new(), FxHashMap::default(), Some(first));
    while let Some(&awaited) = next.and_then(|rank| replay.process(rank).awaited()) {
        if let Some(position) = positions.insert(awaited.rank, path.len()) {
            return (path.split_off(position), true);
        }
        replay.work += if awaited.event.kind == Event::COLLECTIVE { awaited.context.size as usize } else { 1 };
        next = partner(replay, &awaited);
        path.push(awaited);
    }
    (path, false)
}

fn blocks(replay: &Replay, awaited: &Operation) -> bool {
    match replay.process(awaited.rank).standing {
        Standing::Waiting { blocks, .. } => {
            blocks && (awaited.event.kind != Event::COLLECTIVE || awaited.event.has(Event::MAY_WAIT))
        }
        _ => awaited.event.has(Event::BLOCKS),
    }
}

/// Whether the rank would stay where it is. It would not if it polls, or could take another message than it did.
fn is_bound(replay: &Replay, awaited: &Operation) -> bool {
    let process = replay.process(awaited.rank);
    let mut takers =
        process.held.iter().chain(&process.cancelled).chain((awaited.event.kind == Event::PROBE).then_some(awaited));
    blocks(replay, awaited)
        && !takers.any(|taker| process.messages.keys().any(|&channel| taker.pattern().accepts(channel)))
}

/// Whether a message from outside the cycle could end the wait.
fn is_open_to_others(replay: &Replay, awaited: &Operation) -> bool {
    awaited.event.has(Event::ANY_SOURCE)
        || replay.process(awaited.rank).held.iter().any(|held| held.number == awaited.number)
}

/// The later calls of a rank that would end the wait, with their threads.
fn answers<'a>(replay: &Replay<'a>, awaited: Operation<'a>, rank: Rank) -> impl Iterator<Item = (i32, Operation<'a>)> {
    replay.upcoming(rank).filter(move |(_, later)| match (awaited.event.kind, later.event.kind) {
        (Event::SEND, Event::RECEIVE) => later.pattern().accepts(awaited.channel()),
        (Event::RECEIVE | Event::PROBE, Event::SEND) => {
            Rank::from(later.event.peer) == awaited.rank && awaited.pattern().accepts(later.channel())
        }
        (Event::COLLECTIVE, Event::COLLECTIVE) => later.context.id == awaited.context.id,
        _ => false,
    })
}

fn judge(replay: &mut Replay, cycle: &[Operation], prediction: &mut Prediction) {
    // A ring of any length is one finding.
    let name = hash(cycle.iter().map(|awaited| &awaited.descriptor.stack).map(hash).collect::<BTreeSet<_>>());
    if prediction.findings.contains_key(&name) || !cycle.iter().all(|awaited| blocks(replay, awaited)) {
        return;
    }
    let is_open = cycle.iter().any(|awaited| is_open_to_others(replay, awaited));
    let ranks: Vec<_> = if is_open { replay.ranks_from(0).collect() } else { cycle.iter().map(|it| it.rank).collect() };
    let cost = |&rank: &Rank| {
        let (process, is_threaded) = (replay.process(rank), replay.indexes[rank as usize].is_threaded);
        1 + (process.held.len() + process.cancelled.len()) * process.messages.capacity()
            + if is_threaded { 1 << 10 } else { 0 }
    };
    replay.work += ranks.iter().map(cost).sum::<usize>();
    let stays = |&rank: &Rank| match replay.process(rank).awaited() {
        Some(awaited) => is_bound(replay, awaited) && !(is_open && replay.indexes[rank as usize].is_threaded),
        None => matches!(replay.process(rank).standing, Standing::Finalized),
    };
    let links = || cycle.iter().zip(cycle.iter().cycle().skip(1));
    // Another thread of the rank could answer while this one waits.
    let is_left_to_own_thread = |(&awaited, next): (&Operation, &Operation)| {
        !replay.indexes[next.rank as usize].is_threaded || {
            let threads: BTreeSet<_> = answers(replay, awaited, next.rank).map(|(thread, _)| thread).collect();
            threads == BTreeSet::from([replay.process(next.rank).thread])
        }
    };
    if replay.is_exhausted() || !ranks.iter().all(stays) || !links().all(is_left_to_own_thread) {
        return;
    }
    let lucky = links().filter(|(awaited, _)| awaited.event.has(Event::MAY_WAIT));
    let Some((culprit, next)) = lucky.min_by_key(|(it, _)| (it.event.kind, it.event.has(Event::MUST_WAIT), it.rank))
    else {
        return;
    };
    let wait = |(awaited, next): (&Operation, &Operation)| Wait {
        rank: awaited.rank,
        call: describe(awaited),
        waits_for: vec![next.rank],
        any: false,
        place: awaited.descriptor.stack.place(),
    };
    let mut waits: Vec<_> = links().map(wait).collect();
    let lowest = (0..waits.len()).min_by_key(|&position| waits[position].rank);
    waits.rotate_left(lowest.unwrap_or(0));
    let answer = answers(replay, *culprit, next.rank).next().map(|(_, answer)| {
        Related::new(
            format!("only later does rank {} call {}", next.rank, answer.descriptor.call),
            answer.descriptor.stack.place(),
        )
    });
    let (call, is_send) = (&culprit.descriptor.call, culprit.event.kind == Event::SEND);
    let (reason, help) = match is_send {
        true if culprit.event.has(Event::BUFFERED) => (
            "the run got on only because its message left the attached buffer before it was received",
            "the buffer is then detached, or is too full for a later message; attach room for all messages that can be under way, and detach it after their receives",
        ),
        true => (
            "it completed only because MPI buffered its message",
            "post the receive first, or use MPI_Sendrecv or non-blocking calls; longer messages are not buffered",
        ),
        false => (
            "it completed only because MPI did not wait for all ranks",
            "order the calls alike on all ranks; any collective may wait for all of its members",
        ),
    };
    let finding = Finding {
        ranks: cycle.iter().map(|awaited| awaited.rank).collect::<BTreeSet<_>>().into_iter().collect(),
        place: culprit.descriptor.stack.place(),
        related: answer.into_iter().collect(),
        call: Some(call.clone()),
        help: Some(help.to_owned()),
        waits,
        ..Finding::new(Check::DeadlockPossible, format!("{call} can deadlock: {reason}"))
    };
    prediction.findings.insert(name, (culprit.descriptor.key(Check::DeadlockPossible), finding));
}

fn describe(awaited: &Operation) -> String {
    let (call, Event { peer, tag, .. }) = (&awaited.descriptor.call, awaited.event);
    match awaited.event.kind {
        Event::COLLECTIVE => call.clone(),
        Event::SEND => format!("{call}(tag {tag})"),
        _ if awaited.event.has(Event::ANY_SOURCE) => format!("{call}(source any, tag {tag})"),
        _ => format!("{call}(source {}, tag {tag})", u32::from(peer).wrapping_sub(awaited.context.partners.0)),
    }
}

fn unblock(replay: &mut Replay, path: &[Operation], is_cycle: bool) {
    // A rank that polls goes first, so that one which blocks can still show in a later cycle.
    let may_leave = path.iter().rev().filter(|it| it.event.has(Event::MAY_WAIT) && !it.event.has(Event::MUST_WAIT));
    let collective = || path.iter().rfind(|awaited| awaited.event.kind == Event::COLLECTIVE);
    if let Some(awaited) = may_leave.min_by_key(|awaited| is_cycle && blocks(replay, awaited)) {
        replay.release(awaited.rank, awaited.number);
    } else if let Some(awaited) = collective().filter(|_| is_cycle || !replay.has_cut) {
        replay.is_exact = false;
        replay.release(awaited.rank, awaited.number);
    } else if !path.iter().any(|awaited| replay.force_held(awaited.rank, &mut ())) {
        path.last().into_iter().for_each(|awaited| replay.set_standing(awaited.rank, Standing::Cut));
    }
}
