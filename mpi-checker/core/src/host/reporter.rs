//! Passes findings on to the sink, and remembers what follows from them.

use super::{BufferCounts, Sink};
use std::cell::Cell;
use typeart_report::sink::{Key, Verdict};
use typeart_report::{Check, Finding, Severity};

pub struct Reporter {
    pub sink: &'static dyn Sink,
    pub counts: &'static BufferCounts,
    /// Whether a new error has been reported since this was last cleared.
    pub has_error: Cell<bool>,
    /// Whether anything has been, new or not.
    pub has_finding: Cell<bool>,
    /// Whether the user has asked for the job to end at such an error.
    pub must_halt: Cell<bool>,
}

impl Reporter {
    pub fn new(sink: &'static dyn Sink, counts: &'static BufferCounts) -> Self {
        Self { sink, counts, has_error: Cell::new(false), has_finding: Cell::new(false), must_halt: Cell::new(false) }
    }

    #[cold]
    pub fn report(&self, key: Key, describe: impl FnOnce() -> Finding) {
        self.has_finding.set(true);
        let mut describe = Some(describe);
        let mut describe = || {
            let finding = describe.take().map_or_else(|| unreachable!("a finding is described once"), |it| it());
            self.has_error.update(|has_error| has_error || finding.severity == Severity::Error);
            finding
        };
        if self.sink.report(key, &mut describe) == Verdict::Halt {
            self.must_halt.set(true);
        }
    }

    #[cold]
    pub fn stand_down(&self, checks: &[Check], reason: &'static str) {
        self.sink.stand_down(checks, reason);
    }
}
