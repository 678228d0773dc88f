//! Merges journals. Memory grows with the number of different findings, and by one number for each rank that had one.

use super::{Error, Report, StoodDown, Summary, Symbols, Untracked};
use crate::journal::{self, Record, Totals};
use crate::{Check, Finding, Location, Place, Severity};
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};
use std::io::{BufRead, BufReader};
use std::{cmp::Reverse, fs::File, path::Path};

/// What makes findings one fault.
type Fault = (Severity, Whereabouts, Check, u64);

/// A place, as exactly as it is known.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Whereabouts {
    Source(Location),
    Code(Vec<(String, u64)>),
}

impl From<&Place> for Whereabouts {
    fn from(place: &Place) -> Self {
        let code = || Self::Code(place.stack.iter().map(|frame| (frame.module.clone(), frame.address)).collect());
        place.location.clone().map_or_else(code, Self::Source)
    }
}

#[derive(Default)]
pub struct Collector {
    findings: BTreeMap<Fault, Finding>,
    untracked: BTreeMap<(Whereabouts, String), Untracked>,
    stood_down: BTreeSet<StoodDown>,
    summary: Summary,
    job_size: u32,
    damaged_journals: u32,
    ranks_cut_off: u32,
}

/// One journal, with later records applied to earlier ones.
#[derive(Default)]
struct Process {
    findings: BTreeMap<u32, (u64, Finding)>,
    untracked: BTreeMap<u32, Untracked>,
    stood_down: Vec<StoodDown>,
    job_size: Option<u32>,
    totals: Option<Totals>,
    omitted: u64,
    is_damaged: bool,
    is_flushed: bool,
}

impl Process {
    fn read(path: &Path) -> Result<Self, Error> {
        let mut process = Self::default();
        for line in BufReader::new(File::open(path).map_err(Error::io("read", path))?).split(b'\n') {
            match serde_json::from_slice(&line.map_err(Error::io("read", path))?) {
                Ok(Record::TypeartJournal { version, .. }) if version > journal::VERSION => {
                    return Err(Error::too_new(path, version.into()));
                }
                Ok(record) => process.apply(record),
                Err(_) => process.is_damaged = true,
            }
        }
        Ok(process)
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::TypeartJournal { .. } => {}
            Record::Rank { size, .. } => self.job_size = Some(size),
            Record::Finding { id, variant, finding } => {
                self.findings.insert(id, (variant, *finding));
            }
            Record::Untracked { id, call, place } => {
                self.untracked.insert(id, Untracked { call, count: 1, place });
            }
            Record::Count { id, count } => {
                let of_finding = self.findings.get_mut(&id).map(|(_, finding)| &mut finding.count);
                if let Some(known) = of_finding.or(self.untracked.get_mut(&id).map(|call| &mut call.count)) {
                    *known = count;
                }
            }
            Record::StoodDown { checks, reason } => self.stood_down.push(StoodDown { checks, reason }),
            Record::Totals(totals) => self.totals = Some(totals),
            Record::Omitted { count, .. } => self.omitted = count,
            Record::Flushed {} => self.is_flushed = true,
            Record::Ended(_) => self.is_flushed = false,
        }
    }
}

impl Collector {
    pub fn add_journal(&mut self, path: &Path) -> Result<(), Error> {
        let process = Process::read(path)?;
        process.findings.into_values().for_each(|(variant, finding)| self.add_finding(variant, finding));
        process.untracked.into_values().for_each(|call| self.add_untracked(call));
        self.stood_down.extend(process.stood_down);
        self.job_size = self.job_size.max(process.job_size.unwrap_or(0));
        self.damaged_journals += u32::from(process.is_damaged);
        self.ranks_cut_off += u32::from(process.job_size.is_some() && !process.is_flushed);

        let (summary, totals) = (&mut self.summary, process.totals.unwrap_or_default());
        summary.ranks += u32::from(process.job_size.is_some());
        summary.ranks_not_instrumented += u32::from(process.totals.is_some() && !totals.instrumented);
        add(&mut summary.buffers_checked, totals.buffers_checked);
        add(&mut summary.buffers_untracked, totals.buffers_untracked);
        add(&mut summary.buffers_raw, totals.buffers_raw);
        add(&mut summary.findings_omitted, process.omitted);
        Ok(())
    }

    /// The wording of the lowest rank stands for all, so that a report does not depend on the order of files.
    fn add_finding(&mut self, variant: u64, mut finding: Finding) {
        match self.findings.entry((finding.severity, (&finding.place).into(), finding.check, variant)) {
            Entry::Vacant(entry) => {
                entry.insert(finding);
            }
            Entry::Occupied(mut entry) => {
                let known = entry.get_mut();
                if finding.ranks.first() < known.ranks.first() {
                    std::mem::swap(known, &mut finding);
                }
                add(&mut known.count, finding.count);
                known.ranks.append(&mut finding.ranks);
            }
        }
    }

    fn add_untracked(&mut self, call: Untracked) {
        let entry = self.untracked.entry(((&call.place).into(), call.call.clone()));
        entry.and_modify(|known| add(&mut known.count, call.count)).or_insert(call);
    }

    /// Symbolises, which shows that some findings at different addresses are at one place in the source.
    pub fn finish(mut self, symbols: &mut Symbols) -> Report {
        for ((.., variant), mut finding) in std::mem::take(&mut self.findings) {
            finding.places_mut().for_each(|place| symbols.resolve(place));
            self.add_finding(variant, finding);
        }
        for mut call in std::mem::take(&mut self.untracked).into_values() {
            symbols.resolve(&mut call.place);
            self.add_untracked(call);
        }
        let caveats = self.caveats(symbols);
        let mut untracked: Vec<_> = self.untracked.into_values().collect();
        untracked.sort_by_key(|call| Reverse(call.count));
        let mut findings: Vec<_> = self.findings.into_values().collect();
        for finding in &mut findings {
            finding.ranks.sort_unstable();
            finding.ranks.dedup();
        }
        let stood_down = self.stood_down.into_iter().collect();
        Report::new(findings, Summary { untracked, stood_down, caveats, ..self.summary })
    }

    fn caveats(&self, symbols: &Symbols) -> Vec<String> {
        let Summary { ranks, ranks_not_instrumented, findings_omitted, .. } = self.summary;
        let mut caveats = Vec::new();
        match ranks_not_instrumented {
            0 => {}
            all if all == ranks => caveats.push(journal::NOT_INSTRUMENTED.to_owned()),
            some => caveats.push(format!("on {some} of {ranks} ranks {}", journal::NOT_INSTRUMENTED)),
        }
        if ranks < self.job_size {
            let size = self.job_size;
            caveats.push(format!("only {ranks} of {size} ranks reported; can all hosts write to the report folder?"));
        }
        if self.ranks_cut_off > 0 {
            let cut_off = self.ranks_cut_off;
            caveats.push(format!(
                "{cut_off} of {ranks} ranks did not end normally: no finding is lost, but counts are low"
            ));
        }
        if self.damaged_journals > 0 {
            let journals = self.damaged_journals;
            caveats
                .push(format!("{journals} of the ranks' files had a half-written or damaged line, which was skipped"));
        }
        if findings_omitted > 0 {
            caveats
                .push(format!("{findings_omitted} more faults are not listed: their checks fired at too many places"));
        }
        let is_unplaced = |finding: &Finding| finding.place.location.is_none() && !finding.place.stack.is_empty();
        if symbols.lost_modules().next().is_none() && self.findings.values().any(is_unplaced) {
            caveats
                .push("some findings have no line: their code is stripped, or was built without our wrappers".into());
        }
        let changed = symbols.lost_modules();
        caveats
            .extend(changed.map(|path| format!("{path} has changed or gone since the run, so its lines are unknown")));
        caveats
    }
}

fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}
