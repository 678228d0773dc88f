//! `buffer-lifetime` and `buffer-modified`: what must still hold of a buffer when its operation completes.

use super::overlap::Index;
use crate::call::Call;
use crate::checker::Checker;
use crate::findings::{Subject, WithHelp};
use crate::process;
use smallvec::SmallVec;
use std::ops::ControlFlow::{Break, Continue};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Span};
use typeart_report::{Check, Finding, Related, Severity};
use typeart_rt_abi::{Death, Watch};

/// An operation's use of one buffer.
pub struct Use {
    pub subject: Subject,
    pub verb: Verb,
    /// `None` if the buffer has had an error, which would only be repeated.
    pub footprint: Option<Footprint>,
    /// The allocations that it lies in.
    pub watches: SmallVec<[Watch; 1]>,
    /// Whether the watches cover it. Other memory may be a device's, which we must not read.
    pub is_tracked: bool,
    pub checksum: Option<u64>,
    /// Its number in the index, while it is there.
    pub serial: Option<u64>,
}

pub type Uses = SmallVec<[Use; 1]>;

impl Use {
    /// Remembers the bytes of a send. Its allocations must be alive.
    pub fn seal(&mut self) {
        let is_wanted = self.verb == Verb::Reads && self.is_tracked && crate::is_selected(&[Check::BufferModified]);
        self.checksum = self.footprint.as_ref().filter(|_| is_wanted).map(checksum);
    }

    pub fn posted(&self) -> Related {
        self.subject.posted()
    }
}

/// Of a large buffer only the start and the end of its stretches count, so that the cost is bounded.
fn checksum(footprint: &Footprint) -> u64 {
    const MOST_BYTES: i64 = 1 << 17;
    const COST_OF_A_STRETCH: i64 = 32;
    let (mut hash, mut budget) = (0, MOST_BYTES);
    let _ = footprint.for_each_stretch(&mut |stretch: Span| {
        let excess = (stretch.length() - budget).max(0);
        let head = Span::sized(stretch.start, if excess > 0 { budget / 2 } else { stretch.length() });
        for part in [head, Span { start: head.end + excess, ..stretch }].into_iter().filter(|part| part.length() > 0) {
            // SAFETY: the footprint lies inside live allocations, and MPI may read it too.
            hash = xxhash_rust::xxh3::xxh3_64_with_seed(
                unsafe { process::bytes(part.start as usize, part.length() as usize) },
                hash,
            );
        }
        budget -= stretch.length() + COST_OF_A_STRETCH;
        if budget > 0 { Continue(()) } else { Break(()) }
    });
    hash
}

/// Verifies uses on behalf of the call that ends or polls them.
pub struct Verifier<'a> {
    pub checker: &'a Checker,
    pub call: &'a Call<'a>,
    pub index: &'a mut Index,
}

impl Verifier<'_> {
    /// Reports the uses whose memory has died, and drops them so that each is reported once.
    pub fn sift(&mut self, uses: &mut Uses) {
        self.sift_as(Severity::Error, uses);
    }

    pub fn sift_as(&mut self, severity: Severity, uses: &mut Uses) {
        uses.retain(|used| {
            let death = used.watches.iter().find_map(|watch| self.checker.runtime.death(watch));
            if let Some(death) = &death {
                self.report_death(used, death, severity);
                self.index.remove(used);
            }
            death.is_none()
        });
    }

    /// The operations are over. The uses that are left can be started again.
    pub fn finish(&mut self, uses: &mut Uses) {
        self.sift(uses);
        for used in uses {
            if used
                .checksum
                .take()
                .zip(used.footprint.as_ref())
                .is_some_and(|(sum, footprint)| sum != checksum(footprint))
            {
                self.report_change(used);
            }
            self.index.remove(used);
        }
    }

    /// Nothing more can be said about the operations.
    pub fn abandon(&mut self, uses: &mut Uses) {
        uses.drain(..).for_each(|mut used| self.index.remove(&mut used));
    }

    #[cold]
    fn report_death(&self, used: &Use, death: &Death, severity: Severity) {
        let key = Subject { site: self.call.site, ..used.subject }.key(Check::BufferLifetime, Some(&death.block));
        self.checker.report(key, used.subject, || {
            let headline =
                |what: &str, happened: &str| format!("{what} {happened} while {} still uses it", used.subject.call);
            let mut finding = self.checker.death_finding(death, headline);
            finding.related.insert(0, used.posted());
            Finding { label: Some(format!("the memory is dead at this {}", self.call.name())), severity, ..finding }
        });
    }

    #[cold]
    fn report_change(&self, used: &Use) {
        let block = used.watches.first().map(|watch| &watch.block);
        let key = Subject { site: self.call.site, ..used.subject }.key(Check::BufferModified, block);
        self.checker.report(key, used.subject, || {
            let what = block.map_or("the buffer".to_owned(), |block| self.checker.title(block));
            let message = format!("{what} was changed while {} still reads it", used.subject.call);
            Finding {
                label: Some(format!("changed before this {}", self.call.name())),
                related: vec![used.posted()],
                ..Finding::new(Check::BufferModified, message)
                    .with_help("complete the operation first, or send from a copy")
            }
        });
    }
}
