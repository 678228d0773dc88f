//! Decides whether ranks wait for each other for ever.
//!
//! It starts by suspecting every rank that is blocked, and clears each whose call could end without the other suspects,
//! until none is cleared any more. The snapshots need not be of one moment: the first suspect to go on would need an act
//! of another, which is either in that one's snapshot or comes after it has gone on itself.
//!
//! A buffered send and many collectives may end without their partners. Such a call is held to be stuck only if every
//! rank that it has to do with is, so that nothing else explains why it has not returned.

use super::{RankState, Ranks};
use crate::record::{Channel, ContextId, Lane, Pattern, Position, Rank};
use crate::snapshot::{Blocked, Doubt, Membership, Need, Snapshot};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, VecDeque};

/// How one need stands. The sets are positions in [`WaitGraph::sets`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Edge {
    pub state: State,
    /// The ranks that have not done their part.
    pub awaited: usize,
    /// Whether one of them would be enough.
    pub any: bool,
    /// The ranks whose progress it may depend on.
    involved: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum State {
    Met,
    Unmet,
    /// Unmet, but MPI is free to return.
    Wanted,
    Disputed,
    Unknown,
}

/// Many ranks wait for the same set, which is therefore made and counted once.
pub(super) struct RankSet {
    /// Those that have a snapshot.
    pub ranks: Vec<Rank>,
    /// With those that have none.
    size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SetName {
    Empty,
    One(Option<Rank>),
    /// Those from a position on, and their number.
    Members(ContextId, (Position, u32)),
    /// The members that have not entered the collective with this number.
    Behind(ContextId, u64),
    /// The members whose locks conflict with this one.
    Holders(ContextId, Option<Position>, bool),
}

pub(super) struct WaitGraph<'a> {
    pub ranks: &'a Ranks<'a>,
    members: FxHashMap<ContextId, BTreeMap<Position, (Rank, &'a Membership)>>,
    /// The collectives that ranks disagree on. `None` stands for all of the context's.
    disputes: FxHashSet<(ContextId, Option<u64>)>,
    pub sets: Vec<RankSet>,
    names: FxHashMap<SetName, usize>,
    /// For each blocked rank and each of its threads, an edge for each need.
    pub edges: BTreeMap<Rank, Vec<Vec<Edge>>>,
}

impl<'a> WaitGraph<'a> {
    pub fn new(ranks: &'a Ranks<'a>) -> Self {
        let (members, disputes, sets, names, edges) = Default::default();
        let mut graph = Self { ranks, members, disputes, sets, names, edges };
        for (&rank, state) in ranks {
            for member in &state.snapshot.memberships {
                graph.members.entry(member.context.id).or_default().insert(member.context.own, (rank, member));
            }
            let disputes = state.matching.gaps.disputes.iter();
            graph.disputes.extend(disputes.map(|(&context, it)| (context, (!it.is_final).then_some(it.number))));
        }
        let unknown = graph.edge(State::Unknown, SetName::Empty, SetName::Empty);
        for (&rank, state) in ranks.iter().filter(|(_, state)| !state.is_outdated && !state.snapshot.threads.is_empty())
        {
            let edges = |blocked: &Blocked| {
                blocked.needs.iter().map(|&need| graph.edge_for(state, need).unwrap_or(unknown)).collect()
            };
            let edges = state.snapshot.threads.iter().map(edges).collect();
            graph.edges.insert(rank, edges);
        }
        graph
    }

    fn set(&mut self, name: SetName) -> usize {
        if let Some(&known) = self.names.get(&name) {
            return known;
        }
        let members = |context, chosen: &dyn Fn(&Membership) -> bool| -> Vec<Rank> {
            let all = self.members.get(&context).into_iter().flat_map(BTreeMap::values);
            all.filter(|(_, member)| chosen(member)).map(|&(rank, _)| rank).collect()
        };
        let (ranks, size) = match name {
            SetName::Empty => (Vec::new(), None),
            SetName::One(rank) => (rank.into_iter().collect(), Some(1)),
            SetName::Members(context, (first, count)) => {
                (members(context, &|member| (first..first + count).contains(&member.context.own)), Some(count as usize))
            }
            SetName::Behind(context, number) => (members(context, &|member| member.entered < number), None),
            SetName::Holders(context, target, is_exclusive) => {
                let conflicts = |&(own, own_is_exclusive): &(Option<Position>, bool)| {
                    (is_exclusive || own_is_exclusive) && own.zip(target).is_none_or(|(own, target)| own == target)
                };
                (members(context, &|member| member.locks.iter().any(conflicts)), None)
            }
        };
        self.sets.push(RankSet { size: size.unwrap_or(ranks.len()), ranks });
        *self.names.entry(name).or_insert(self.sets.len() - 1)
    }

    fn edge(&mut self, state: State, awaited: SetName, involved: SetName) -> Edge {
        let awaited = if matches!(state, State::Unmet | State::Wanted) { awaited } else { SetName::Empty };
        Edge { state, awaited: self.set(awaited), any: false, involved: self.set(involved) }
    }

    fn edge_to(&mut self, state: State, rank: Rank) -> Edge {
        self.edge(state, SetName::One(Some(rank)), SetName::One(Some(rank)))
    }

    /// `None` if too little is known.
    fn edge_for(&mut self, own: &RankState, need: Need) -> Option<Edge> {
        let (rank, ranks) = (own.snapshot.rank, self.ranks);
        let everyone = |context| Some(SetName::Members(context, (0, own.memberships.get(&context)?.context.size)));
        let epochs = |peer, context| {
            Some(ranks.get(&peer)?.memberships.get(&context)?.epochs.get(&rank).copied().unwrap_or_default())
        };
        let unless = |is_met, unmet| if is_met { State::Met } else { unmet };
        let certainly = |is_certain| if is_certain { State::Unmet } else { State::Wanted };
        Some(match need {
            // With threads, Open MPI 4.1 never returns from `MPI_Waitall` for a receive that is too short.
            Need::Receive(number) if own.forecast.overrun.contains(&number) => {
                self.receive(own, *own.pending.get(&number)?, State::Disputed)?
            }
            Need::Receive(number) => {
                let state = unless(!own.forecast.starved.contains(&number), State::Unmet);
                self.receive(own, *own.pending.get(&number)?, state)?
            }
            Need::Probe(pattern) => {
                self.receive(own, pattern, unless(own.forecast.has_message_for(pattern), State::Unmet))?
            }
            Need::Send { to, context, own: source, tag, number, is_synchronous } => {
                let channel = Channel { context, source, lane: Lane::Tag(tag) };
                let theirs = ranks.get(&to).filter(|theirs| !theirs.matching.gaps.is_lost(channel.patterns()[0]))?;
                self.edge_to(unless(!theirs.forecast.is_unreceived(channel, number), certainly(is_synchronous)), to)
            }
            Need::Collective { context, number, is_synchronous } => {
                let (behind, set) = (SetName::Behind(context, number), self.set(SetName::Behind(context, number)));
                let is_disputed = [None, Some(number)].iter().any(|&which| self.disputes.contains(&(context, which)));
                let state = unless(self.sets[set].ranks.is_empty(), certainly(is_synchronous));
                self.edge(if is_disputed { State::Disputed } else { state }, behind, everyone(context)?)
            }
            // A library may take a lock late, so it is not known who has it. Nor is a holder that still runs.
            Need::Lock { context, target, is_exclusive } => {
                let (holders, set) = (
                    SetName::Holders(context, target, is_exclusive),
                    self.set(SetName::Holders(context, target, is_exclusive)),
                );
                let is_free = self.sets[set].ranks.iter().all(|&holder| holder == rank);
                self.edge(unless(is_free, State::Wanted), holders, everyone(context)?)
            }
            Need::Post { context, target, count } => {
                self.edge_to(unless(epochs(target, context)?.posts >= count, State::Wanted), target)
            }
            Need::Complete { context, origin, count } => {
                self.edge_to(unless(epochs(origin, context)?.completes >= count, State::Unmet), origin)
            }
            Need::Buffered { to, .. } => self.edge_to(State::Met, to),
            Need::Nothing => self.edge(State::Met, SetName::Empty, SetName::Empty),
            Need::Unknown => return None,
        })
    }

    fn receive(&mut self, own: &RankState, pattern: Pattern, state: State) -> Option<Edge> {
        (!own.matching.gaps.is_lost(pattern)).then_some(())?;
        let sources = match pattern.source {
            Some(source) => SetName::One(self.members.get(&pattern.context)?.get(&source).map(|&(rank, _)| rank)),
            None => SetName::Members(pattern.context, own.memberships.get(&pattern.context)?.context.partners),
        };
        Some(Edge { any: pattern.source.is_none(), ..self.edge(state, sources, sources) })
    }

    /// The ranks that hold each other up, among those whose snapshot `may_count`.
    pub fn stuck(&self, may_count: impl Fn(&Snapshot) -> bool) -> Vec<Rank> {
        let suspects = self.edges.keys().copied().filter(|rank| may_count(self.ranks[rank].snapshot));
        let mut search = Search { sets: &self.sets, suspects: suspects.collect(), counts: Vec::new() };
        let (mut sets_of, mut waiters) = (FxHashMap::<Rank, Vec<usize>>::default(), vec![Vec::new(); self.sets.len()]);
        for (index, set) in self.sets.iter().enumerate() {
            search.counts.push(set.ranks.iter().filter(|rank| search.suspects.contains(rank)).count());
            set.ranks.iter().for_each(|&rank| sets_of.entry(rank).or_default().push(index));
        }
        for (&rank, threads) in &self.edges {
            let sets: FxHashSet<_> = threads.iter().flatten().flat_map(|edge| [edge.awaited, edge.involved]).collect();
            sets.into_iter().for_each(|set| waiters[set].push(rank));
        }
        let (mut todo, mut queued): (VecDeque<_>, _) =
            (search.suspects.iter().copied().collect(), search.suspects.clone());
        while let Some(rank) = todo.pop_front() {
            queued.remove(&rank);
            let mut threads = self.ranks[&rank].snapshot.threads.iter().zip(&self.edges[&rank]);
            if threads.all(|(blocked, edges)| search.holds_up(blocked, edges)) {
                continue;
            }
            search.suspects.remove(&rank);
            for &set in sets_of.get(&rank).into_iter().flatten() {
                search.counts[set] -= 1;
                // Only whether all or none of a set are suspects matters.
                if search.counts[set] == 0 || search.counts[set] + 1 == self.sets[set].size {
                    let affected = waiters[set].iter().copied().filter(|waiter| search.suspects.contains(waiter));
                    todo.extend(affected.filter(|&waiter| queued.insert(waiter)));
                }
            }
        }
        self.edges.keys().copied().filter(|rank| search.suspects.contains(rank)).collect()
    }

    pub fn is_disputed(&self, ranks: &[Rank]) -> bool {
        ranks.iter().flat_map(|rank| self.edges[rank].iter().flatten()).any(|edge| edge.state == State::Disputed)
    }

    /// The ranks that poll a collective which a finalised rank has not entered.
    pub fn awaiting_finalized(&self) -> Vec<Rank> {
        let has_finalized = |set: &RankSet| set.ranks.iter().any(|rank| self.ranks[rank].has_finalized());
        let doomed: Vec<_> = self.sets.iter().map(has_finalized).collect();
        let is_doomed = |&(rank, threads): &(&Rank, &Vec<Vec<Edge>>)| {
            let snapshot = self.ranks[rank].snapshot;
            let mut needs = snapshot.threads.iter().flat_map(|blocked| &blocked.needs).zip(threads.iter().flatten());
            snapshot.doubt == Some(Doubt::Polls)
                && needs.any(|(need, edge)| matches!(need, Need::Collective { .. }) && doomed[edge.awaited])
        };
        self.edges.iter().filter(is_doomed).map(|(&rank, _)| rank).collect()
    }
}

struct Search<'a> {
    sets: &'a [RankSet],
    suspects: FxHashSet<Rank>,
    /// How many of each set's ranks are suspects.
    counts: Vec<usize>,
}

impl Search<'_> {
    fn are_all(&self, set: usize) -> bool {
        self.counts[set] == self.sets[set].size
    }

    fn prevents(&self, edge: &Edge) -> bool {
        edge.state == State::Unmet && if edge.any { self.are_all(edge.awaited) } else { self.counts[edge.awaited] > 0 }
    }

    fn holds_up(&self, blocked: &Blocked, edges: &[Edge]) -> bool {
        let is_wanted = |edge: &Edge| matches!(edge.state, State::Wanted | State::Disputed);
        if blocked.any {
            return !edges.is_empty()
                && edges.iter().all(|edge| self.prevents(edge) || (is_wanted(edge) && self.are_all(edge.involved)));
        }
        edges.iter().any(|edge| self.prevents(edge))
            || (edges.iter().any(is_wanted)
                && edges.iter().all(|edge| edge.state != State::Unknown && self.are_all(edge.involved)))
    }
}
