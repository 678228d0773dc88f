//! The findings of a run that still goes on.

use super::identity::Route;
use super::{Collector, Judge, Symbols, entries};
use crate::journal::Record;
use crate::{Check, Finding};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, mem};

/// A finding waits so long for the job to end, after which it is shown with all its ranks and its count.
const GRACE: Duration = Duration::from_millis(2500);

/// What a reader would take for the same finding.
type Looks = (Check, Route, Option<String>, String);

pub struct News {
    folder: PathBuf,
    read: FxHashSet<PathBuf>,
    /// Each with the time of its arrival.
    records: Vec<(Instant, Record)>,
    /// So many of the records have had their turn.
    judged: usize,
    symbols: Symbols,
    shown: BTreeSet<Looks>,
}

fn looks(finding: &Finding) -> Looks {
    // The numbers are those of whichever rank was first.
    let message = super::identity::without_numbers(&finding.message).into_owned();
    (finding.check, Route::to(&finding.place), finding.argument.clone(), message)
}

impl News {
    pub(super) fn new(folder: PathBuf) -> Self {
        let (read, records, symbols, shown) = Default::default();
        Self { folder, read, records, judged: 0, symbols, shown }
    }

    /// Lists one folder, and reads the files that are new. One that is half written is read again next time.
    pub fn fetch(&mut self) {
        for path in entries(&self.folder) {
            if !self.read.contains(&path)
                && let Some(record) = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok())
            {
                self.read.insert(path);
                self.records.push((Instant::now(), record));
            }
        }
    }

    /// The findings that are due to be shown and never were.
    pub fn take_due(&mut self, judge: &Judge) -> Vec<Finding> {
        let due = self.records.partition_point(|(arrival, _)| arrival.elapsed() >= GRACE);
        if mem::replace(&mut self.judged, due) == due {
            return Vec::new();
        }
        // All of them again, since a finding of the baseline stands for only one.
        let mut collector = Collector::default();
        for (_, record) in &self.records[..due] {
            if let Record::Finding { variant, finding, .. } = record {
                collector.add_finding(*variant, (**finding).clone());
            }
        }
        let mut findings = judge.standing(collector.finish(&mut self.symbols).findings);
        findings.retain(|finding| !self.has_shown(finding));
        self.shown.extend(findings.iter().map(looks));
        findings
    }

    pub fn has_shown(&self, finding: &Finding) -> bool {
        self.shown.contains(&looks(finding))
    }

    /// All that was heard, as the lines of a journal.
    pub(super) fn journal(&self) -> Vec<u8> {
        let line = |(record, id): (&Record, u32)| match record.clone() {
            Record::Finding { variant, finding, .. } => {
                serde_json::to_string(&Record::Finding { id, variant, finding }).ok()
            }
            _ => None,
        };
        let header = Record::TypeartJournal { version: crate::journal::VERSION, command: Vec::new() };
        let findings = self.records.iter().map(|(_, record)| record).zip(0..).filter_map(line);
        serde_json::to_string(&header).into_iter().chain(findings).map(|line| line + "\n").collect::<String>().into()
    }
}
