//! The findings of an earlier report, which count as suppressed.

use super::identity::Signature;
use super::{Error, Report};
use crate::Finding;
use rustc_hash::FxHashMap;
use std::path::Path;

#[derive(Default)]
pub struct Baseline {
    /// By [`Signature::fault`].
    known: FxHashMap<String, Vec<Known>>,
}

struct Known {
    functions: Vec<String>,
    label: Option<String>,
}

/// The ways in which a finding may be a known one, the surest first.
const LIKENESSES: [fn(&Known, &Known) -> bool; 3] = [
    |old, new| old.functions == new.functions && old.label == new.label,
    |old, new| old.functions == new.functions,
    // A tail call takes its caller off the stack.
    |old, new| is_subsequence(&old.functions, &new.functions) || is_subsequence(&new.functions, &old.functions),
];

fn is_subsequence(short: &[String], long: &[String]) -> bool {
    let mut rest = long.iter();
    short.first() == long.first() && short.iter().all(|name| rest.any(|other| other == name))
}

fn describe(finding: &Finding) -> (String, Known) {
    let Signature { fault, functions } = Signature::of(finding);
    (fault, Known { functions, label: finding.label.clone() })
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let report = Report::read(path)?;
        Ok(Self::of(report.findings.iter().chain(&report.known)))
    }

    fn of<'a>(findings: impl Iterator<Item = &'a Finding>) -> Self {
        let mut baseline = Self::default();
        findings.map(describe).for_each(|(fault, known)| baseline.known.entry(fault).or_default().push(known));
        baseline
    }

    /// Says of each finding whether it is known. A known one stands for one finding at most, so that a second fault
    /// of the same kind in the same function is new.
    pub fn knows(&self, findings: &[Finding]) -> Vec<bool> {
        let described: Vec<_> = findings.iter().map(describe).collect();
        let mut unused: FxHashMap<_, Vec<_>> =
            self.known.iter().map(|(fault, all)| (fault, all.iter().collect())).collect();
        let mut answers = vec![false; findings.len()];
        for is_like in LIKENESSES {
            for ((fault, new), is_known) in described.iter().zip(&mut answers).filter(|(_, is_known)| !**is_known) {
                *is_known = unused
                    .get_mut(fault)
                    .is_some_and(|old| old.extract_if(.., |old| is_like(old, new)).next().is_some());
            }
        }
        answers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Check, Frame, Place};

    fn finding(line: u32, stack: &str) -> Finding {
        let frame = |name: &str| Frame { function: Some(name.to_owned()), ..Frame::default() };
        let place =
            Place { stack: stack.split(' ').map(frame).collect(), ..Place::source(format!("/{line}/a.c"), line, 1) };
        Finding { place, ..Finding::new(Check::BufferOverflow, format!("{line} bytes too many")) }
    }

    fn known(old: &[&str], new: &[&str]) -> Vec<bool> {
        let [old, new] = [(1, old), (9, new)].map(|(line, all)| Vec::from_iter(all.iter().map(|it| finding(line, it))));
        Baseline::of(old.iter()).knows(&new)
    }

    #[test]
    fn moved_lines_inlining_and_tail_calls_make_nothing_new() {
        assert_eq!(known(&["grid::share(int) solve main"], &["share main"]), [true]);
        assert_eq!(known(&["share main"], &["share solve_ main"]), [true]);
    }

    #[test]
    fn another_caller_or_a_second_fault_is_new() {
        assert_eq!(known(&["share solve main"], &["share write main", "share solve main"]), [false, true]);
        assert_eq!(known(&["share main"], &["share write main", "share main"]), [false, true]);
        assert_eq!(known(&["share main"], &["share main", "share main"]), [true, false]);
        assert_eq!(known(&["main"], &["share main"]), [false]);
    }
}
