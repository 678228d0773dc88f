//! The merged result of a run, as `report.json` holds it.

use super::{Ending, Error, collect::add};
use crate::{Check, Finding, Place, Severity};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fs, path::Path};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// Our name and version.
    #[serde(default)]
    pub tool: String,
    /// The run's id; of several steps, the last one's.
    #[serde(default)]
    pub run: String,
    #[serde(default)]
    pub command: Vec<String>,
    /// The command's exit status, if it is known; of several steps, the first that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_status: Option<u8>,
    /// The batch job that the run was part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// The runs of that job, if the report has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// Errors first, then by location.
    pub findings: Vec<Finding>,
    /// The findings that a baseline had. They are kept so that this report can be the next baseline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endings: Vec<Ending>,
    pub summary: Summary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub run: String,
    pub command: Vec<String>,
}

/// What was looked at and what was not, so that silence can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub buffers_checked: u64,
    pub buffers_untracked: u64,
    /// Those of the untracked that a library passed to MPI.
    pub buffers_untracked_in_libraries: u64,
    pub buffers_raw: u64,
    pub buffers_from_debug_info: u64,
    /// Those in a heap block that nothing has described.
    pub buffers_size_only: u64,
    /// Those of the untracked and the undescribed that code without debug information has passed.
    pub buffers_without_debug_info: u64,
    /// Processes that ran under the checker.
    pub ranks: u32,
    /// Those of them that hold no code from our compilers.
    pub ranks_not_instrumented: u32,
    /// Those of them that did not end normally.
    pub ranks_cut_off: u32,
    /// Whether the processes ran more than one command line.
    pub several_commands: bool,
    pub findings_suppressed: u64,
    /// Occurrences of findings past a rank's limit of different ones, and their checks.
    pub findings_omitted: u64,
    pub omitted_checks: BTreeSet<Check>,
    /// The user's own calls first, and of those the most frequent.
    pub untracked: Vec<Untracked>,
    pub stood_down: Vec<StoodDown>,
    /// Each as `FILE:LINE: TEXT`.
    pub unused_suppressions: Vec<String>,
    /// Checking was complete if there is none.
    pub gaps: BTreeSet<Gap>,
    /// Sentences about what may be missing from the report.
    pub caveats: Vec<String>,
}

/// A way in which an error may have gone unseen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    /// The run still goes on.
    Live,
    NoRanks,
    RanksMissing,
    /// A rank ended without a word, or nobody saw how the command ended.
    CutOff,
    Unwritten,
    Unreadable,
    /// The report folder was emptied during the run.
    Removed,
    Omitted,
    /// More buffers were untracked than the user allows.
    Untracked,
    /// One that a later release knows.
    #[serde(other)]
    Other,
}

/// A call whose buffers had no record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Untracked {
    pub call: String,
    pub count: u64,
    #[serde(flatten)]
    pub place: Place,
    /// Whether a library made the call, and not the user's code.
    #[serde(default)]
    pub in_library: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoodDown {
    pub checks: Vec<Check>,
    pub reason: String,
}

impl Summary {
    pub fn note(&mut self, gap: Gap, caveat: String) {
        self.gaps.insert(gap);
        self.caveats.push(caveat);
    }

    fn append(&mut self, later: Self) {
        add(&mut self.buffers_checked, later.buffers_checked);
        add(&mut self.buffers_untracked, later.buffers_untracked);
        add(&mut self.buffers_untracked_in_libraries, later.buffers_untracked_in_libraries);
        add(&mut self.buffers_raw, later.buffers_raw);
        add(&mut self.buffers_from_debug_info, later.buffers_from_debug_info);
        add(&mut self.buffers_size_only, later.buffers_size_only);
        add(&mut self.buffers_without_debug_info, later.buffers_without_debug_info);
        add(&mut self.findings_suppressed, later.findings_suppressed);
        add(&mut self.findings_omitted, later.findings_omitted);
        self.ranks = self.ranks.saturating_add(later.ranks);
        self.ranks_not_instrumented = self.ranks_not_instrumented.saturating_add(later.ranks_not_instrumented);
        self.ranks_cut_off = self.ranks_cut_off.saturating_add(later.ranks_cut_off);
        self.several_commands = true;
        self.omitted_checks.extend(later.omitted_checks);
        self.untracked.extend(later.untracked);
        self.stood_down.extend(later.stood_down);
        self.stood_down.sort();
        self.stood_down.dedup();
        self.unused_suppressions.retain(|rule| later.unused_suppressions.contains(rule));
        self.gaps.extend(later.gaps);
        self.caveats.extend(later.caveats);
    }
}

impl Report {
    pub const VERSION: u32 = 1;
    pub const TOOL: &str = "typeart-rs";

    pub fn new(findings: Vec<Finding>, summary: Summary) -> Self {
        Self {
            version: Self::VERSION,
            tool: format!("{} {}", Self::TOOL, env!("CARGO_PKG_VERSION")),
            run: String::new(),
            command: Vec::new(),
            command_status: None,
            job: None,
            steps: Vec::new(),
            findings,
            known: Vec::new(),
            endings: Vec::new(),
            summary,
        }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let invalid = |error| Error::File { path: path.to_owned(), problem: format!("not a report: {error}") };
        let bytes = fs::read(path).map_err(Error::io("read", path))?;
        // A baseline is kept in a repository, where an editor or a shell may have given it a byte-order mark.
        let json: serde_json::Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(invalid)?;
        match json["version"].as_u64() {
            Some(version) if version > Self::VERSION.into() => Err(Error::too_new(path, version)),
            _ => serde_json::from_value(json).map_err(invalid),
        }
    }

    /// One report for the steps of a job, which come in the order of their start.
    pub fn of_steps(mut reports: Vec<Self>) -> Option<Self> {
        if reports.len() > 1 {
            reports.iter_mut().for_each(Self::make_step);
        }
        let mut whole = reports.into_iter().reduce(|mut whole, later| {
            whole.steps.extend(later.steps);
            whole.findings.extend(later.findings);
            whole.known.extend(later.known);
            whole.endings.extend(later.endings);
            whole.summary.append(later.summary);
            let command_status = whole.command_status.filter(|&status| status != 0).or(later.command_status);
            Self { run: later.run, command: later.command, command_status, ..whole }
        })?;
        whole.findings.sort_by_key(|finding| finding.severity);
        Some(whole)
    }

    /// This written report in place of `merged`, a later merge of the same run, unless it was made too early to have
    /// everything. What a baseline knew is to be judged anew.
    pub fn standing_for(mut self, merged: &Self) -> Option<Self> {
        self.summary.findings_suppressed = self.summary.findings_suppressed.saturating_sub(self.known.len() as u64);
        self.findings.append(&mut self.known);
        self.findings.sort_by_key(|finding| finding.severity);
        (!self.summary.gaps.contains(&Gap::Live) && self.summary.ranks >= merged.summary.ranks).then_some(self)
    }

    fn make_step(&mut self) {
        let command = self.command.join(" ");
        self.summary.caveats.iter_mut().for_each(|caveat| *caveat = format!("in `{command}`: {caveat}"));
        self.steps = vec![Step { run: self.run.clone(), command: self.command.clone() }];
    }

    pub fn with_severity(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.severity == severity)
    }

    /// The exit status that this report calls for, if findings as bad as `fail_on` fail the run.
    pub fn status(&self, fail_on: Severity) -> u8 {
        match self.command_status {
            _ if self.findings.iter().any(|finding| finding.severity <= fail_on) => crate::ERRORS_FOUND,
            Some(failure @ 1..) => failure,
            _ if !self.summary.gaps.is_empty() => crate::INCOMPLETE,
            _ => 0,
        }
    }
}
