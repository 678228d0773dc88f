//! Merges journals. Memory grows with the number of different findings, and by a few numbers for each rank.

use super::endings::Endings;
use super::identity::Route;
use super::process::Process;
use super::symbols::{is_called_by_library, reaches_main};
use super::{Error, Gap, Report, StoodDown, Summary, Symbols, Untracked};
use crate::show::words::counted;
use crate::{Cause, Check, Finding, Place, Severity, journal};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::{cmp::Reverse, path::Path};

/// What makes findings one fault. The place is a `P`.
type Fault<P> = (Severity, P, Check, u64);

#[derive(Default)]
pub struct Collector {
    findings: FxHashMap<Fault<Place>, Finding>,
    untracked: FxHashMap<(Place, String), u64>,
    stood_down: BTreeSet<StoodDown>,
    endings: Endings,
    summary: Summary,
    /// For each size of world, how often each rank was heard: a script may launch several jobs.
    worlds: BTreeMap<u32, FxHashMap<u32, u32>>,
    launches: BTreeSet<String>,
    first_command: Option<Vec<String>>,
    damaged_journals: u32,
    lost_journals: u32,
    /// Ranks that ended without a word.
    silent_ranks: u32,
}

impl Collector {
    pub fn add_journal(&mut self, path: &Path) -> Result<(), Error> {
        let process = Process::read(path)?;
        process.findings.into_values().for_each(|(variant, finding)| self.add_finding(variant, finding));
        for call in process.untracked.into_values() {
            add(self.untracked.entry((call.place, call.call)).or_default(), call.count);
        }
        self.stood_down.extend(process.stood_down);
        self.launches.extend(process.launch);
        self.damaged_journals += u32::from(process.is_damaged && !process.is_lost);
        self.lost_journals += u32::from(process.is_lost);

        let (summary, totals) = (&mut self.summary, process.totals.unwrap_or_default());
        if let Some((rank, size)) = process.rank {
            *self.worlds.entry(size).or_default().entry(rank).or_default() += 1;
            let is_cut_off = !process.is_flushed && !process.is_lost;
            summary.ranks += 1;
            summary.ranks_cut_off += u32::from(is_cut_off);
            self.silent_ranks += u32::from(is_cut_off && process.last_state.is_none());
        }
        if !process.command.is_empty() {
            summary.several_commands |=
                *self.first_command.get_or_insert_with(|| process.command.clone()) != process.command;
        }
        summary.ranks_not_instrumented += u32::from(process.totals.is_some() && !totals.instrumented);
        add(&mut summary.buffers_checked, totals.buffers_checked);
        add(&mut summary.buffers_untracked, totals.buffers_untracked);
        add(&mut summary.buffers_raw, totals.buffers_raw);
        add(&mut summary.buffers_from_debug_info, totals.buffers_from_debug_info);
        add(&mut summary.buffers_size_only, totals.buffers_size_only);
        add(&mut summary.buffers_without_debug_info, totals.buffers_without_debug_info);
        add(&mut summary.findings_omitted, process.omitted.0);
        summary.omitted_checks.extend(process.omitted.1);
        if let Some(state) = process.last_state {
            self.endings.add(process.rank.map(|(rank, _)| rank), state);
        }
        Ok(())
    }

    pub fn add_finding(&mut self, variant: u64, finding: Finding) {
        let fault = (finding.severity, finding.place.clone(), finding.check, variant);
        self.findings.entry(fault).and_modify(|known| absorb(known, finding.clone())).or_insert(finding);
    }

    /// Whether a rank was started by another launch than the one of this name.
    pub fn has_launch_besides(&self, launch: &str) -> bool {
        self.launches.iter().any(|other| other != launch)
    }

    /// For the journals of one task, beside which the other ranks are not missed.
    pub fn expect_no_others(&mut self) {
        self.worlds.clear();
    }

    /// Symbolises, which shows that some findings at different addresses are at one place in the source.
    pub fn finish(mut self, symbols: &mut Symbols) -> Report {
        let findings = merge_findings(std::mem::take(&mut self.findings), symbols);
        let mut endings = std::mem::take(&mut self.endings).finish(symbols);
        let was_aborted = endings.iter().any(|ending| matches!(ending.cause, Cause::Abort(_)));
        if findings.iter().any(|finding| !finding.waits.is_empty() && finding.severity == Severity::Error) {
            // The deadlock says better where each rank stood.
            endings.retain(|ending| matches!(ending.cause, Cause::Signal(_)));
        }
        self.summary.untracked = merge_untracked(std::mem::take(&mut self.untracked), symbols);
        for call in self.summary.untracked.iter().filter(|call| call.in_library) {
            add(&mut self.summary.buffers_untracked_in_libraries, call.count);
        }
        self.note_gaps(was_aborted);
        let summary = &mut self.summary;
        let is_unplaced = |finding: &Finding| finding.place.location.is_none() && !finding.place.stack.is_empty();
        if symbols.lost_modules().next().is_none() && findings.iter().any(is_unplaced) {
            summary.caveats.push("some findings have no line: their code is stripped, or was built without -g".into());
        }
        let changed = symbols.lost_modules();
        summary
            .caveats
            .extend(changed.map(|path| format!("{path} has changed or gone since the run, so its lines are unknown")));
        summary.stood_down = self.stood_down.into_iter().collect();
        Report { endings, ..Report::new(findings, self.summary) }
    }

    fn note_gaps(&mut self, was_aborted: bool) {
        let summary = &mut self.summary;
        let Summary { ranks, ranks_not_instrumented, ranks_cut_off, findings_omitted, .. } = *summary;
        match ranks_not_instrumented {
            0 => {}
            _ if summary.buffers_from_debug_info > 0 => {}
            all if all == ranks => summary.caveats.push(journal::NOT_INSTRUMENTED.to_owned()),
            some => summary.caveats.push(format!("on {some} of {ranks} ranks {}", journal::NOT_INSTRUMENTED)),
        }
        let missing = |(&size, heard): (&u32, &FxHashMap<u32, u32>)| {
            let launches = heard.values().copied().max().unwrap_or(0);
            (u64::from(size) * u64::from(launches)).saturating_sub(heard.values().copied().map(u64::from).sum())
        };
        if let missing @ 1.. = self.worlds.iter().map(missing).fold(0, u64::saturating_add) {
            let all = missing.saturating_add(ranks.into());
            let question = "do all run under the checker, and can all hosts write to the report folder?";
            summary.note(Gap::RanksMissing, format!("only {ranks} of {all} ranks reported; {question}"));
        }
        if ranks_cut_off > 0 {
            summary.caveats.push(format!("{ranks_cut_off} of {ranks} ranks did not end normally, {CUT_OFF}"));
        }
        // After `MPI_Abort`, some launchers kill the other ranks outright.
        if self.silent_ranks > 0 && !was_aborted {
            summary.gaps.insert(Gap::CutOff);
        }
        if let journals @ 1.. = self.lost_journals {
            let files = counted(journals.into(), "file");
            let hint = "is the disk full? Findings that are missing here went to standard error";
            summary.note(Gap::Unwritten, format!("the ranks could not finish {files}; {hint}"));
        }
        if let journals @ 1.. = self.damaged_journals {
            let damage = "had a half-written or damaged line, or could not be read";
            summary.note(Gap::Unreadable, format!("{journals} of the ranks' files {damage}"));
        }
        if findings_omitted > 0 {
            let reason = "their checks fired at too many places";
            summary.note(Gap::Omitted, format!("{findings_omitted} more faults are not listed: {reason}"));
        }
    }
}

/// Ends the caveat about ranks that were cut off.
pub const CUT_OFF: &str = "so the rest of their work was not checked";

/// The wording of the lowest rank stands for all, so that a report does not depend on the order of files.
fn absorb(known: &mut Finding, mut other: Finding) {
    if other.ranks.first() < known.ranks.first() {
        std::mem::swap(known, &mut other);
    }
    add(&mut known.count, other.count);
    known.ranks.append(&mut other.ranks);
}

fn merge_findings(raw: FxHashMap<Fault<Place>, Finding>, symbols: &mut Symbols) -> Vec<Finding> {
    let mut merged = BTreeMap::<Fault<Route>, Finding>::new();
    for ((severity, _, check, variant), mut finding) in raw {
        symbols.resolve_finding(&mut finding);
        let fault = (severity, Route::to(&finding.place), check, variant);
        merged.entry(fault).and_modify(|known| absorb(known, finding.clone())).or_insert(finding);
    }
    join_worker_threads(&mut merged);
    let sorted = |mut finding: Finding| {
        finding.ranks.sort_unstable();
        finding.ranks.dedup();
        finding
    };
    merged.into_values().map(sorted).collect()
}

/// An OpenMP worker's stack ends with the region. Its fault is the one that the thread which opened the region had.
fn join_worker_threads(merged: &mut BTreeMap<Fault<Route>, Finding>) {
    let (mut openers, mut workers) = (BTreeMap::new(), Vec::new());
    for (fault, finding) in merged.iter() {
        if let Some(route) = Route::within_parallel_region(&finding.place) {
            let in_region = (fault.0, route, fault.2, fault.3);
            if reaches_main(&finding.place) {
                openers.entry(in_region).or_insert_with(|| fault.clone());
            } else {
                workers.push((in_region, fault.clone()));
            }
        }
    }
    for (opener, worker) in workers.iter().filter_map(|(in_region, worker)| Some((openers.get(in_region)?, worker))) {
        if let (Some(mut worker), Some(opener)) = (merged.remove(worker), merged.get_mut(opener)) {
            add(&mut opener.count, worker.count);
            opener.ranks.append(&mut worker.ranks);
        }
    }
}

/// The user's own calls first, and of those the most frequent.
fn merge_untracked(raw: FxHashMap<(Place, String), u64>, symbols: &mut Symbols) -> Vec<Untracked> {
    let mut merged = BTreeMap::<_, Untracked>::new();
    for ((mut place, call), count) in raw {
        symbols.resolve(&mut place);
        let in_library = is_called_by_library(&place);
        let code = place.stack.first().filter(|_| place.location.is_none()).map(|frame| frame.address);
        let entry = merged.entry((place.location.clone(), code, call.clone(), in_library));
        entry.and_modify(|known| add(&mut known.count, count)).or_insert(Untracked { call, count, place, in_library });
    }
    let mut untracked: Vec<_> = merged.into_values().collect();
    untracked.sort_by_key(|call| (call.in_library, Reverse(call.count)));
    untracked
}

pub fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}
