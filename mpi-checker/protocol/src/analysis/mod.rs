//! What follows from the snapshots of some ranks. The work is linear in their size.

mod explain;
mod forecast;
mod graph;
#[cfg(test)]
mod tests;

pub(crate) use forecast::Forecast;

use crate::descriptor::Payload;
use crate::fault::Fault;
use crate::log::matching::{Matching, Side};
use crate::log::receives::Receive;
use crate::record::{ContextId, Pattern, Rank};
use crate::snapshot::{Membership, Snapshot};
use graph::WaitGraph;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use typeart_report::Finding;

#[derive(Default)]
pub struct Analysis {
    /// What shows in the batches that had not arrived, and the errors that pending receives are bound to meet.
    pub faults: Vec<Fault>,
    /// The ranks that are proven never to go on.
    pub standstill: Option<Standstill>,
    /// If there are none: those that go on only if one of them stops polling, or is woken by a signal.
    pub suspicion: Option<Standstill>,
    /// The ranks that have found a collective that differs.
    disputants: Vec<Rank>,
}

pub struct Standstill {
    pub ranks: Vec<Rank>,
    /// `None` if the faults explain it: collectives that differ, or a message that is too long.
    pub deadlock: Option<Finding>,
}

/// A rank's snapshot with all the batches that the other snapshots have for it.
struct RankState<'a> {
    snapshot: &'a Snapshot,
    memberships: FxHashMap<ContextId, &'a Membership>,
    matching: Matching,
    pending: FxHashMap<u64, Pattern>,
    forecast: Forecast,
    /// It lacks a batch that has been confirmed, so the rank has gone on since.
    is_outdated: bool,
}

impl<'a> RankState<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let mut matching = Matching::with_gaps(snapshot.gaps.clone());
        for (channel, side, record) in &snapshot.unmatched {
            if let Some(descriptor) = snapshot.descriptors.get(&record.payload.descriptor) {
                matching.file(*channel, *side, record.with(descriptor.clone()));
            }
        }
        let pending = snapshot.receives.iter().filter(|(.., is_pending)| *is_pending);
        Self {
            snapshot,
            memberships: snapshot.memberships.iter().map(|member| (member.context.id, member)).collect(),
            matching,
            pending: pending.map(|(number, receive, _)| (*number, receive.pattern)).collect(),
            forecast: Forecast::default(),
            is_outdated: false,
        }
    }

    fn foresee(&mut self) {
        let Snapshot { rank, receives, descriptors, .. } = self.snapshot;
        let restore = |(number, Receive { pattern, payload }, is_pending): &(u64, Receive<u64>, bool)| {
            let payload = payload.as_ref().and_then(|&Payload { descriptor, count }| {
                Some(Payload { descriptor: descriptors.get(&descriptor)?.clone(), count })
            });
            (*number, Receive { pattern: *pattern, payload }, *is_pending)
        };
        self.forecast = Forecast::new(*rank, &self.matching, &receives.iter().map(restore).collect::<Vec<_>>());
    }

    fn has_finalized(&self) -> bool {
        self.memberships.get(&ContextId::FINALIZE).is_some_and(|member| member.entered > 0)
    }
}

type Ranks<'a> = BTreeMap<Rank, RankState<'a>>;

/// Gives each rank what the writer has for it, as far as that continues what it has read.
fn deliver(writer: &Snapshot, ranks: &mut Ranks) {
    let read_before = |reader: &RankState| reader.snapshot.read.get(&writer.rank).copied().unwrap_or(0);
    let mut read: FxHashMap<Rank, u64> = FxHashMap::default();
    for batch in &writer.undelivered {
        let Some(reader) = ranks.get_mut(&batch.to) else { continue };
        let next = read.entry(batch.to).or_insert_with(|| read_before(reader));
        if batch.number != *next {
            continue;
        }
        *next += 1;
        for entry in &batch.entries {
            let Some(descriptor) = writer.descriptors.get(&entry.descriptor) else { continue };
            let (channel, record) = entry.unpack(writer.rank, descriptor.clone());
            reader.matching.file(channel, Side::Theirs, record);
        }
        for &(context, source) in &batch.doubts {
            reader.matching.lose(Pattern { context, source: Some(source), tag: None });
        }
    }
    for (to, written) in &writer.written {
        if let Some(reader) = ranks.get_mut(to) {
            reader.is_outdated |= read.get(to).copied().unwrap_or_else(|| read_before(reader)) < *written;
        }
    }
}

impl Analysis {
    /// The snapshots are of different ranks, and need not be of one moment.
    pub fn of<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Self {
        let mut ranks: Ranks =
            snapshots.into_iter().map(|snapshot| (snapshot.rank, RankState::new(snapshot))).collect();
        let writers: Vec<_> = ranks.values().map(|state| state.snapshot).collect();
        writers.into_iter().for_each(|writer| deliver(writer, &mut ranks));
        let mut analysis = Self::default();
        for (&rank, state) in &mut ranks {
            state.foresee();
            analysis.faults.append(&mut state.matching.faults);
            analysis.faults.extend(state.forecast.faults.drain(..).filter(Fault::is_error));
            analysis.disputants.extend((!state.matching.gaps.disputes.is_empty()).then_some(rank));
        }
        let graph = WaitGraph::new(&ranks);
        let standstill = |stuck: Vec<Rank>| {
            let deadlock = || (!graph.is_disputed(&stuck)).then(|| explain::finding(&graph, &stuck));
            (!stuck.is_empty()).then(|| Standstill { deadlock: deadlock(), ranks: stuck.clone() })
        };
        analysis.standstill = standstill(graph.stuck(|snapshot| snapshot.doubt.is_none()));
        if analysis.standstill.is_none() {
            analysis.judge_polling(&ranks, &graph);
        }
        if analysis.standstill.is_none() && ranks.values().any(|state| state.snapshot.doubt.is_some()) {
            analysis.suspicion = standstill(graph.stuck(|_| true));
        }
        analysis
    }

    /// A collective can be neither cancelled nor freed, so polling one that a finalised rank has skipped cannot end well.
    fn judge_polling(&mut self, ranks: &Ranks, graph: &WaitGraph) {
        let doomed = graph.awaiting_finalized();
        let finalized = ranks.iter().filter(|(_, state)| !doomed.is_empty() && state.has_finalized());
        let skipped: Vec<_> = finalized.flat_map(|(&rank, state)| state.matching.skipped_collectives(rank)).collect();
        if !skipped.is_empty() {
            self.faults.extend(skipped);
            self.standstill = Some(Standstill { ranks: doomed, deadlock: None });
        }
    }

    /// Whether a disagreement between ranks may be why MPI has failed on this one.
    pub fn explains_failure_of(&self, rank: Rank) -> bool {
        !self.disputants.is_empty() || self.faults.iter().any(|fault| fault.is_error() && fault.concerns(rank))
    }
}
