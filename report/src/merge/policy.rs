//! What the user tolerates: suppressed and known findings, warnings, untracked buffers.

use super::{Error, Gap, Report, Summary, Suppressions, baseline::Baseline, file_named};
use crate::{Finding, Severity, show::words::counted};
use serde::{Deserialize, Serialize, Serializer};
use std::path::PathBuf;

/// A run keeps its policy for `typeart report`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    #[serde(serialize_with = "as_text")]
    pub suppressions: Option<PathBuf>,
    #[serde(serialize_with = "as_text")]
    pub baseline: Option<PathBuf>,
    pub fail_on: Option<Severity>,
    /// In percent of the buffers of the user's own calls.
    pub max_untracked: Option<f64>,
}

fn as_text<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}

impl Policy {
    /// This policy, with what it leaves open taken from a run's.
    #[must_use]
    pub fn or(&self, of_run: &Self) -> Self {
        let file = |path: &Option<PathBuf>| path.as_ref().map(|path| file_named(&path.to_string_lossy()));
        Self {
            suppressions: self.suppressions.clone().or_else(|| file(&of_run.suppressions)),
            baseline: self.baseline.clone().or_else(|| file(&of_run.baseline)),
            fail_on: self.fail_on.or(of_run.fail_on),
            max_untracked: self.max_untracked.or(of_run.max_untracked),
        }
    }

    pub fn fail_on(&self) -> Severity {
        self.fail_on.unwrap_or(Severity::Error)
    }

    /// Reads the files that it names.
    pub fn load(&self) -> Result<Judge, Error> {
        Ok(Judge {
            suppressions: self.suppressions.as_deref().map(Suppressions::read).transpose()?,
            baseline: self.baseline.as_deref().map(Baseline::read).transpose()?,
            max_untracked: self.max_untracked,
        })
    }
}

/// A [`Policy`] that is ready to be applied.
#[derive(Default)]
pub struct Judge {
    suppressions: Option<Suppressions>,
    baseline: Option<Baseline>,
    max_untracked: Option<f64>,
}

impl Judge {
    pub fn apply(&self, report: &mut Report) {
        if let Some(suppressions) = &self.suppressions {
            suppressions.apply(report);
        }
        if let Some(baseline) = &self.baseline {
            let (mut answers, before) = (baseline.knows(&report.findings).into_iter(), report.known.len());
            report.known.extend(report.findings.extract_if(.., |_| answers.next() == Some(true)));
            report.summary.findings_suppressed += (report.known.len() - before) as u64;
        }
        if let Some(limit) = self.max_untracked {
            limit_untracked(&mut report.summary, limit);
        }
    }

    /// Those of the findings that are neither suppressed nor known.
    pub fn standing(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let mut report = Report::new(findings, Summary::default());
        self.apply(&mut report);
        report.findings
    }

    /// For one rank's part of a run, whose share of untracked buffers says little about the whole.
    #[must_use]
    pub fn without_untracked_limit(self) -> Self {
        Self { max_untracked: None, ..self }
    }
}

fn limit_untracked(summary: &mut Summary, limit: f64) {
    let [own, checked] = [summary.buffers_untracked, summary.buffers_checked]
        .map(|all| all.saturating_sub(summary.buffers_untracked_in_libraries));
    if own as f64 * 100.0 > limit * checked as f64 && !summary.gaps.contains(&Gap::Untracked) {
        let share = own as f64 * 100.0 / checked.max(own) as f64;
        let caveat = format!(
            "the program's own calls had {}, {share:.1}%, where {limit}% are allowed",
            counted(own, "untracked buffer")
        );
        summary.note(Gap::Untracked, caveat);
    }
}
