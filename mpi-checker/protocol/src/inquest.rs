//! Decides from snapshots whether ranks wait for each other for ever.
//!
//! It starts by suspecting every rank that has a snapshot, and clears each whose call could end without the other
//! suspects, until none is cleared any more. The snapshots need not be of one moment: the first suspect to go on would
//! need an act of another, which is either in that one's snapshot or comes after it has gone on itself.
//!
//! A buffered send and many collectives may end without their partners. Such a call is held to be stuck only if every
//! rank that it has to do with is, so that nothing else explains why it has not returned.

use crate::books::Pattern;
use crate::claim::{ContextId, Lane, Rank};
use crate::fault::Fault;
use crate::forecast::Forecast;
use crate::waits::{Blocked, Need, Snapshot};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use typeart_report::{Check, Finding, Related, Wait};

/// A finding lists no more ranks for each wait, since its size would be the square of the job's.
const MOST_AWAITED: usize = 64;
const MOST_HINTS: usize = 4;

pub struct Inquest {
    /// What was found in the letters that had not arrived.
    pub faults: Vec<Fault>,
    /// The same for receives that are still pending.
    pub foreseen: Vec<Fault>,
    /// Whether any rank disagrees with another about a collective.
    pub has_dispute: bool,
    pub standstill: Option<Standstill>,
}

pub struct Standstill {
    pub ranks: Vec<Rank>,
    /// `None` if the ranks hang in collectives that differ or over a message that is too long, findings of their own.
    pub deadlock: Option<Finding>,
}

/// How one need stands.
#[derive(Clone)]
struct Edge {
    state: State,
    /// The ranks that have not done their part.
    awaited: Rc<[Rank]>,
    /// Whether one of them would be enough.
    any: bool,
    /// The ranks whose progress it may depend on.
    involved: Rc<[Rank]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Met,
    Unmet,
    /// Unmet, but MPI is free to return.
    Wanted,
    Disputed,
    Unknown,
}

impl Edge {
    fn new(state: State, ranks: impl IntoIterator<Item = Rank>) -> Self {
        let involved: Rc<[Rank]> = ranks.into_iter().collect();
        let awaited = if matches!(state, State::Unmet | State::Wanted) { involved.clone() } else { Rc::default() };
        Self { state, awaited, any: false, involved }
    }
}

struct Evidence {
    snapshots: BTreeMap<Rank, Snapshot>,
    forecasts: FxHashMap<Rank, Forecast>,
}

/// The members of a collective share one edge, or their cost would be the square of their number.
type Collectives = FxHashMap<(ContextId, u64, Option<Rank>, bool), Edge>;

impl Inquest {
    pub fn hold(snapshots: impl IntoIterator<Item = Snapshot>) -> Self {
        let mut snapshots: BTreeMap<_, _> = snapshots.into_iter().map(|snapshot| (snapshot.rank(), snapshot)).collect();
        let mut parcels = Vec::new();
        for (&from, Snapshot { books, .. }) in &mut snapshots {
            books.seal();
            parcels.extend(books.outbox.unconfirmed().map(|parcel| (from, parcel.clone())));
        }
        for (from, parcel) in parcels {
            snapshots.entry(parcel.to).and_modify(|snapshot| snapshot.books.read(from, &parcel.bytes));
        }
        let faults = snapshots.values_mut().flat_map(|snapshot| snapshot.books.settle()).collect();
        let forecasts: FxHashMap<_, _> =
            snapshots.iter().map(|(&rank, snapshot)| (rank, Forecast::new(&snapshot.books))).collect();
        let has_dispute = snapshots.values().any(|snapshot| snapshot.books.channels.has_disputes());
        let foreseen = forecasts.values().flat_map(|forecast| forecast.faults.clone()).collect();
        Self { faults, foreseen, has_dispute, standstill: Evidence { snapshots, forecasts }.standstill() }
    }
}

impl Evidence {
    fn standstill(&self) -> Option<Standstill> {
        let mut collectives = Collectives::default();
        let mut edges_of = |snapshot: &Snapshot| -> Vec<Vec<Edge>> {
            let mut edges = |blocked: &Blocked| {
                let unknown = || Edge::new(State::Unknown, []);
                blocked
                    .needs
                    .iter()
                    .map(|&need| self.edge(snapshot, need, &mut collectives).unwrap_or_else(unknown))
                    .collect()
            };
            snapshot.threads.iter().map(&mut edges).collect()
        };
        let mut graph: BTreeMap<_, _> =
            self.snapshots.iter().map(|(&rank, snapshot)| (rank, edges_of(snapshot))).collect();
        graph.retain(|_, threads| !threads.is_empty());
        loop {
            let mut suspects = Suspects { ranks: graph.keys().copied().collect(), counted: FxHashMap::default() };
            graph.retain(|rank, edges| {
                self.snapshots[rank]
                    .threads
                    .iter()
                    .zip(&*edges)
                    .all(|(blocked, edges)| suspects.hold_up(blocked, edges))
            });
            if graph.len() == suspects.ranks.len() {
                break;
            }
        }
        let is_disputed = graph.values().flatten().flatten().any(|edge| edge.state == State::Disputed);
        let ranks: Vec<_> = graph.keys().copied().collect();
        (!ranks.is_empty()).then(|| Standstill { deadlock: (!is_disputed).then(|| self.finding(&graph)), ranks })
    }

    /// Whether the reader's snapshot has all that the writer's says.
    fn is_up_to_date(&self, reader: Rank, writer: Rank) -> bool {
        let Some((theirs, ours)) = self.snapshots.get(&writer).zip(self.snapshots.get(&reader)) else { return true };
        ours.books.inbox.letters_read_from(writer) >= theirs.books.outbox.letters_sealed_for(reader)
    }

    fn edge(&self, snapshot: &Snapshot, need: Need, collectives: &mut Collectives) -> Option<Edge> {
        let (rank, books) = (snapshot.rank(), &snapshot.books);
        let receive = |pattern: Pattern, state: State| {
            let sources: Vec<_> = match pattern.source {
                Some(source) => vec![source],
                None => snapshot.contexts.get(&pattern.context)?[1].iter().collect(),
            };
            let is_known =
                !books.channels.is_lost(pattern) && sources.iter().all(|&source| self.is_up_to_date(rank, source));
            let edge = Edge::new(state, sources);
            is_known.then_some(Edge { any: pattern.source.is_none(), ..edge })
        };
        match need {
            Need::Receive(number) => {
                let state = match &self.forecasts[&rank] {
                    forecast if forecast.is_starved(number) => State::Unmet,
                    // With threads, Open MPI 4.1 never returns from `MPI_Waitall` for such a receive.
                    forecast if forecast.is_overrun(number) => State::Disputed,
                    _ => State::Met,
                };
                receive(books.pending.get(&number)?.pattern, state)
            }
            Need::Probe(pattern) => {
                receive(pattern, if self.forecasts[&rank].has_message_for(pattern) { State::Met } else { State::Unmet })
            }
            Need::Send { to, context, tag, number, is_synchronous } => {
                let message = Pattern { context, source: Some(rank), tag: Some(tag) };
                let is_known =
                    !self.snapshots.get(&to)?.books.channels.is_lost(message) && self.is_up_to_date(to, rank);
                let state = match self.forecasts[&to].is_unreceived(rank, context, tag, number) {
                    true if is_synchronous => State::Unmet,
                    true => State::Wanted,
                    false => State::Met,
                };
                is_known.then(|| Edge::new(state, [to]))
            }
            Need::Collective { context, number, is_synchronous } => {
                let members = &snapshot.contexts.get(&context)?[0];
                let edge = collectives.entry((context, number, members.get(0), is_synchronous));
                Some(
                    edge.or_insert_with(|| self.collective(context, number, is_synchronous, members.iter().collect()))
                        .clone(),
                )
            }
            Need::Buffered { to, .. } => Some(Edge::new(State::Met, [to])),
            Need::Nothing => Some(Edge::new(State::Met, [])),
            Need::Unknown => None,
        }
    }

    fn collective(&self, context: ContextId, number: u64, is_synchronous: bool, involved: Rc<[Rank]>) -> Edge {
        let books = || involved.iter().filter_map(|member| Some(&self.snapshots.get(member)?.books));
        let behind = books().filter(|books| books.entered.get(&context).is_some_and(|&entered| entered < number));
        let awaited: Rc<[Rank]> = behind.map(|books| books.rank).collect();
        let state = match awaited.is_empty() {
            _ if books().any(|books| books.channels.is_disputed(context, number)) => State::Disputed,
            true => State::Met,
            false if is_synchronous => State::Unmet,
            false => State::Wanted,
        };
        Edge { state, awaited, any: false, involved }
    }

    fn finding(&self, graph: &BTreeMap<Rank, Vec<Vec<Edge>>>) -> Finding {
        let mut waits = Vec::new();
        for (&rank, threads) in graph {
            for (blocked, edges) in self.snapshots[&rank].threads.iter().zip(threads) {
                let unmet: Vec<_> =
                    blocked.needs.iter().zip(edges).filter(|(_, edge)| !edge.awaited.is_empty()).collect();
                let awaited = unmet.iter().flat_map(|(_, edge)| {
                    let others = edge.awaited.iter().filter(|&&other| other != rank || edge.awaited.len() == 1);
                    others.filter(|other| graph.contains_key(other)).take(MOST_AWAITED)
                });
                waits.push(Wait {
                    rank,
                    call: self.describe(rank, blocked, unmet.first().map(|&(&need, _)| need)),
                    waits_for: awaited.copied().collect::<BTreeSet<_>>().into_iter().collect(),
                    any: blocked.any || matches!(unmet[..], [(_, edge)] if edge.any),
                    place: blocked.site.place(),
                });
            }
        }
        let cycle = put_cycle_first(&mut waits);
        let culprit = waits[..cycle].iter().filter(|wait| wait.call != "MPI_Finalize").min_by_key(|wait| wait.rank);
        let culprit = culprit.unwrap_or(&waits[0]);
        let call = culprit.call.split('(').next().unwrap_or_default().to_owned();
        let only_sends = graph.values().flatten().flatten().any(|edge| edge.state == State::Wanted);
        Finding {
            ranks: graph.keys().copied().collect(),
            place: culprit.place.clone(),
            related: self.hints(graph),
            help: Some(format!(
                "reorder the calls, or use MPI_Sendrecv or non-blocking calls; check sources, tags and communicators{}",
                if only_sends { "; MPI need not buffer a send or leave a collective early" } else { "" }
            )),
            waits: waits.clone(),
            call: Some(call.clone()),
            ..Finding::new(Check::Deadlock, format!("{call} can never return"))
        }
    }

    fn describe(&self, rank: Rank, blocked: &Blocked, need: Option<Need>) -> String {
        let or_any = |value: Option<String>| value.unwrap_or_else(|| "any".to_owned());
        let from = |Pattern { source, tag, .. }| {
            format!(
                "(source {}, tag {})",
                or_any(source.map(|rank| rank.to_string())),
                or_any(tag.map(|tag| tag.to_string()))
            )
        };
        let details = match need {
            Some(Need::Receive(number)) => {
                self.snapshots[&rank].books.pending.get(&number).map(|receive| from(receive.pattern))
            }
            Some(Need::Probe(pattern)) => Some(from(pattern)),
            Some(Need::Send { to, tag, .. }) => Some(format!("(dest {to}, tag {tag})")),
            _ => None,
        };
        format!("{}{}", blocked.call, details.unwrap_or_default())
    }

    /// A message that lies unreceived at a rank that waits for its sender was probably meant for that receive.
    fn hints(&self, graph: &BTreeMap<Rank, Vec<Vec<Edge>>>) -> Vec<Related> {
        let mut hints = BTreeMap::new();
        for (&rank, threads) in graph {
            let is_awaited = |peer| threads.iter().flatten().any(|edge| edge.awaited.contains(&peer));
            for (channel, claim) in self.forecasts[&rank].unreceived().filter(|(channel, _)| is_awaited(channel.peer)) {
                let Lane::Tag(tag) = channel.lane else { continue };
                let message = format!(
                    "rank {} sent rank {rank} a message with tag {tag}, which no receive matches,",
                    channel.peer
                );
                hints.insert((rank, channel.peer, claim.number), Related::new(message, claim.load.origin.site.place()));
                if hints.len() > MOST_HINTS {
                    hints.pop_last();
                }
            }
        }
        hints.into_values().collect()
    }
}

struct Suspects {
    ranks: FxHashSet<Rank>,
    /// How many of a list's ranks are suspects, by the list's address.
    counted: FxHashMap<usize, usize>,
}

impl Suspects {
    fn among(&mut self, ranks: &Rc<[Rank]>) -> usize {
        let count = || ranks.iter().filter(|rank| self.ranks.contains(rank)).count();
        *self.counted.entry(Rc::as_ptr(ranks).addr()).or_insert_with(count)
    }

    fn are_all(&mut self, ranks: &Rc<[Rank]>) -> bool {
        self.among(ranks) == ranks.len()
    }

    fn prevent(&mut self, edge: &Edge) -> bool {
        edge.state == State::Unmet && if edge.any { self.are_all(&edge.awaited) } else { self.among(&edge.awaited) > 0 }
    }

    fn hold_up(&mut self, blocked: &Blocked, edges: &[Edge]) -> bool {
        let is_wanted = |edge: &Edge| matches!(edge.state, State::Wanted | State::Disputed);
        if blocked.any {
            return !edges.is_empty()
                && edges.iter().all(|edge| self.prevent(edge) || (is_wanted(edge) && self.are_all(&edge.involved)));
        }
        edges.iter().any(|edge| self.prevent(edge))
            || (edges.iter().any(is_wanted)
                && edges.iter().all(|edge| edge.state != State::Unknown && self.are_all(&edge.involved)))
    }
}

/// Ranks that merely wait for the cycle follow it. Returns the cycle's length.
fn put_cycle_first(waits: &mut Vec<Wait>) -> usize {
    let position: FxHashMap<_, _> = waits.iter().enumerate().rev().map(|(index, wait)| (wait.rank, index)).collect();
    let (mut path, mut seen, mut next) = (Vec::new(), FxHashSet::default(), Some(0));
    while let Some(index) = next.filter(|&index| seen.insert(index)) {
        path.push(index);
        next = waits[index].waits_for.first().and_then(|rank| position.get(rank).copied());
    }
    let cycle = &path[path.iter().position(|&index| Some(index) == next).unwrap_or(0)..];
    let order: FxHashMap<_, _> = cycle.iter().enumerate().map(|(order, &index)| (index, order)).collect();
    let mut numbered: Vec<_> = std::mem::take(waits).into_iter().enumerate().collect();
    numbered.sort_by_key(|(index, _)| order.get(index).copied().unwrap_or(usize::MAX));
    waits.extend(numbered.into_iter().map(|(_, wait)| wait));
    cycle.len()
}
