//! The merged result of a run, as `report.json` holds it.

use super::Error;
use crate::{Check, Finding, Place, Severity};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// Our name and version.
    #[serde(default)]
    pub tool: String,
    /// The run's id.
    #[serde(default)]
    pub run: String,
    #[serde(default)]
    pub command: Vec<String>,
    /// Errors first, then by location.
    pub findings: Vec<Finding>,
    pub summary: Summary,
}

/// What was looked at and what was not, so that silence can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub buffers_checked: u64,
    pub buffers_untracked: u64,
    pub buffers_raw: u64,
    /// Processes that ran under the checker.
    pub ranks: u32,
    /// Those of them that hold no code from our compilers.
    pub ranks_not_instrumented: u32,
    pub findings_suppressed: u64,
    /// Occurrences of findings past a rank's limit of different ones.
    pub findings_omitted: u64,
    /// Most frequent first.
    pub untracked: Vec<Untracked>,
    pub stood_down: Vec<StoodDown>,
    /// Each as `FILE:LINE: TEXT`.
    pub unused_suppressions: Vec<String>,
    /// Sentences about what may be missing from the report.
    pub caveats: Vec<String>,
}

/// A call whose buffers had no record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Untracked {
    pub call: String,
    pub count: u64,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoodDown {
    pub checks: Vec<Check>,
    pub reason: String,
}

impl Report {
    pub const VERSION: u32 = 1;
    pub const TOOL: &str = "typeart-rs";

    pub fn new(findings: Vec<Finding>, summary: Summary) -> Self {
        let tool = format!("{} {}", Self::TOOL, env!("CARGO_PKG_VERSION"));
        Self { version: Self::VERSION, tool, run: String::new(), command: Vec::new(), findings, summary }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let invalid = |error| Error::File { path: path.to_owned(), problem: format!("not a report: {error}") };
        let bytes = fs::read(path).map_err(Error::io("read", path))?;
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(invalid)?;
        match json["version"].as_u64() {
            Some(version) if version > Self::VERSION.into() => Err(Error::too_new(path, version)),
            _ => serde_json::from_value(json).map_err(invalid),
        }
    }

    pub fn with_severity(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.severity == severity)
    }

    pub fn has_errors(&self) -> bool {
        self.with_severity(Severity::Error).next().is_some()
    }
}
