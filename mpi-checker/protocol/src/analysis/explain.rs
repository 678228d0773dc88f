//! Puts a deadlock into words.

use super::graph::{State, WaitGraph};
use crate::record::{Pattern, Rank};
use crate::snapshot::{Blocked, Doubt, Need};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use typeart_report::{Check, Finding, Related, Severity, Wait};

/// A finding lists no more ranks for each wait, since its size would be the square of the job's.
const MOST_AWAITED: usize = 64;
/// Nor more waits. Those of the cycle come first.
const MOST_WAITS: usize = 1024;
const MOST_HINTS: usize = 4;

/// One blocked thread.
struct Waiter<'a> {
    rank: Rank,
    blocked: &'a Blocked,
    /// The first need that is not met.
    need: Option<Need>,
    /// The sets that it waits for.
    sets: Vec<usize>,
    any: bool,
}

pub(super) fn finding(graph: &WaitGraph, stuck: &[Rank]) -> Finding {
    let is_stuck = |rank: &&Rank| stuck.binary_search(rank).is_ok();
    let listed: Vec<Vec<Rank>> = graph
        .sets
        .iter()
        .map(|set| set.ranks.iter().filter(is_stuck).take(MOST_AWAITED + 1).copied().collect())
        .collect();
    let awaited = |waiter: &Waiter| -> Vec<Rank> {
        let (own, listed) = (waiter.rank, waiter.sets.iter().map(|&set| &listed[set]));
        let others = listed.flat_map(|set| set.iter().filter(move |&&other| other != own || set.len() == 1));
        others.copied().collect::<BTreeSet<_>>().into_iter().take(MOST_AWAITED).collect()
    };
    let mut waiters = Vec::new();
    for &rank in stuck {
        for (blocked, edges) in graph.ranks[&rank].snapshot.threads.iter().zip(&graph.edges[&rank]) {
            let unmet: Vec<_> =
                blocked.needs.iter().zip(edges).filter(|(_, edge)| !listed[edge.awaited].is_empty()).collect();
            let any = blocked.any || matches!(unmet[..], [(_, edge)] if edge.any);
            let sets = unmet.iter().map(|(_, edge)| edge.awaited).collect();
            waiters.push(Waiter { rank, blocked, need: unmet.first().map(|&(&need, _)| need), sets, any });
        }
    }
    let cycle = put_cycle_first(&mut waiters, |waiter| awaited(waiter).first().copied());
    let blamable = waiters[..cycle].iter().filter(|waiter| !graph.ranks[&waiter.rank].has_finalized());
    let culprit = blamable.min_by_key(|waiter| waiter.rank).unwrap_or(&waiters[0]);
    let wait = |waiter: &Waiter| Wait {
        rank: waiter.rank,
        call: describe(graph, waiter),
        waits_for: awaited(waiter),
        any: waiter.any,
        place: waiter.blocked.stack.place(),
    };
    let may_buffer =
        stuck.iter().flat_map(|rank| graph.edges[rank].iter().flatten()).any(|edge| edge.state == State::Wanted);
    let call = &culprit.blocked.call;
    let doubt = stuck.iter().find_map(|rank| Some((rank, graph.ranks[rank].snapshot.doubt?)));
    let message = match doubt {
        None => format!("{call} can never return"),
        Some((rank, Doubt::Polls)) => {
            format!("{call} makes no progress, and will make none unless rank {rank} stops polling")
        }
        Some((rank, Doubt::Signals)) => {
            format!("{call} can never return, unless a signal wakes a thread of rank {rank}")
        }
    };
    let omitted = waiters.len().saturating_sub(MOST_WAITS);
    Finding {
        severity: if doubt.is_some() { Severity::Note } else { Severity::Error },
        ranks: stuck.to_vec(),
        place: culprit.blocked.stack.place(),
        related: hints(graph, &waiters[..waiters.len() - omitted], &listed),
        notes: (omitted > 0).then(|| format!("{omitted} more waits are not listed")).into_iter().collect(),
        help: Some(format!(
            "reorder the calls, or use MPI_Sendrecv or non-blocking calls; check sources, tags and communicators{}",
            if may_buffer { "; MPI need not buffer a send or leave a collective early" } else { "" }
        )),
        waits: waiters.iter().take(MOST_WAITS).map(wait).collect(),
        call: Some(call.clone()),
        ..Finding::new(Check::Deadlock, message)
    }
}

fn describe(graph: &WaitGraph, waiter: &Waiter) -> String {
    let own = &graph.ranks[&waiter.rank];
    let from = |Pattern { context, source, tag }| {
        let first = own.memberships.get(&context).map_or(0, |member| member.context.partners.0);
        let or_any = |value: Option<i64>| value.map_or("any".to_owned(), |value| value.to_string());
        format!("(source {}, tag {})", or_any(source.map(|source| (source - first).into())), or_any(tag.map(i64::from)))
    };
    let details = match waiter.need {
        Some(Need::Receive(number)) => own.pending.get(&number).copied().map(from),
        Some(Need::Probe(pattern)) => Some(from(pattern)),
        Some(Need::Send { to, tag, .. }) => Some(format!("(dest {to}, tag {tag})")),
        Some(Need::Lock { target: Some(target), .. }) => Some(format!("(the lock of rank {target})")),
        _ => None,
    };
    format!("{}{}", waiter.blocked.call, details.unwrap_or_default())
}

/// A message that lies unreceived at a rank that waits for its sender was probably meant for that receive.
fn hints(graph: &WaitGraph, waiters: &[Waiter], listed: &[Vec<Rank>]) -> Vec<Related> {
    let mut hints = BTreeMap::new();
    for &Waiter { rank, ref sets, .. } in waiters {
        let awaited: FxHashSet<_> = sets.iter().flat_map(|&set| &listed[set]).collect();
        for (channel, record) in graph.ranks[&rank].forecast.unreceived().filter(|(_, it)| awaited.contains(&it.rank)) {
            hints.insert((rank, record.rank, record.number), (channel.tag().unwrap_or(0), record));
            if hints.len() > MOST_HINTS {
                hints.pop_last();
            }
        }
    }
    let hint = |((rank, sender, _), (tag, record)): ((Rank, Rank, u64), (i32, &crate::record::Record))| {
        let message = format!("rank {sender} sent rank {rank} a message with tag {tag}, which no receive matches,");
        Related::new(message, record.payload.descriptor.stack.place())
    };
    hints.into_iter().map(hint).collect()
}

/// Ranks that merely wait for the cycle follow it. Returns the cycle's length.
fn put_cycle_first(waiters: &mut Vec<Waiter>, successor: impl Fn(&Waiter) -> Option<Rank>) -> usize {
    let position: FxHashMap<_, _> = waiters.iter().enumerate().rev().map(|(index, it)| (it.rank, index)).collect();
    let (mut path, mut seen, mut next) = (Vec::new(), FxHashSet::default(), Some(0));
    while let Some(index) = next.filter(|&index| seen.insert(index)) {
        path.push(index);
        next = successor(&waiters[index]).and_then(|rank| position.get(&rank).copied());
    }
    let cycle = &path[path.iter().position(|&index| Some(index) == next).unwrap_or(0)..];
    let order: FxHashMap<_, _> = cycle.iter().enumerate().map(|(order, &index)| (index, order)).collect();
    let mut numbered: Vec<_> = std::mem::take(waiters).into_iter().enumerate().collect();
    numbered.sort_by_key(|(index, _)| order.get(index).copied().unwrap_or(usize::MAX));
    waiters.extend(numbered.into_iter().map(|(_, waiter)| waiter));
    cycle.len()
}
