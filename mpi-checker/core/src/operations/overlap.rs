//! `buffer-overlap`: no byte that MPI may write belongs to any other buffer at that time.

use super::uses::{Use, Verifier};
use crate::findings::{Subject, WithHelp};
use std::collections::BTreeMap;
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Overlaps, Shared};
use typeart_report::{Check, Finding, Related, sink};
use typeart_rt_abi::Watch;

/// The footprints of pending requests, by address.
#[derive(Default)]
pub struct Index {
    read: Footprints,
    written: Footprints,
    serials: u64,
    overlaps: Overlaps,
}

#[derive(Default)]
struct Footprints {
    by_start: BTreeMap<(i64, u64), Entry>,
    /// None is longer, so a search need not look further back.
    longest: i64,
}

struct Entry {
    footprint: Footprint,
    subject: Subject,
    watch: Option<Watch>,
}

impl Index {
    pub fn is_empty(&self) -> bool {
        self.read.by_start.is_empty() && self.written.by_start.is_empty()
    }

    fn side(&mut self, verb: Verb) -> &mut Footprints {
        if verb == Verb::Writes { &mut self.written } else { &mut self.read }
    }

    pub fn insert(&mut self, used: &mut Use) {
        let Some(footprint) = used.footprint.clone().filter(|_| crate::is_selected(&[Check::BufferOverlap])) else {
            return;
        };
        self.serials += 1;
        let (serial, span) = (*used.serial.insert(self.serials), footprint.span());
        let side = self.side(used.verb);
        side.longest = if side.by_start.is_empty() { span.length() } else { side.longest.max(span.length()) };
        side.by_start.insert(
            (span.start, serial),
            Entry { footprint, subject: used.subject, watch: used.watches.first().copied() },
        );
    }

    pub fn remove(&mut self, used: &mut Use) {
        if let Some((serial, footprint)) = used.serial.take().zip(used.footprint.as_ref()) {
            self.side(used.verb).by_start.remove(&(footprint.span().start, serial));
        }
    }
}

/// Whether a glance shows that a call's own buffers share nothing.
pub fn are_plainly_apart(uses: &[Use]) -> bool {
    let is_simple =
        |used: &Use| used.verb != Verb::Writes || used.footprint.as_ref().is_none_or(Footprint::is_plainly_single);
    let span = |used: &Use| used.footprint.as_ref().map(Footprint::span);
    uses.iter().all(is_simple)
        && match uses {
            [one, other] => span(one).zip(span(other)).is_none_or(|(one, other)| !one.overlaps(other)),
            _ => uses.len() < 2,
        }
}

fn is_shared(shared: Shared) -> bool {
    if shared.is_err() {
        sink::stand_down(&[Check::BufferOverlap], "a datatype has too many gaps to compare it with others");
    }
    matches!(shared, Ok(Some(_)))
}

impl Verifier<'_> {
    pub fn compare_among(&mut self, uses: &[Use]) {
        let footprints = || uses.iter().filter_map(|used| Some((used, used.footprint.as_ref()?)));
        for (written, footprint) in footprints().filter(|(used, _)| used.verb == Verb::Writes) {
            let Subject { call, argument, .. } = written.subject;
            if is_shared(self.index.overlaps.within(footprint)) {
                let message = || format!("{call} writes some bytes of `{argument}` twice");
                self.report_overlap(written, message, None, "make the blocks of a receive disjoint");
            }
            for (other, others) in footprints().filter(|(other, _)| other.subject.argument != argument) {
                if is_shared(self.index.overlaps.between(footprint, others)) {
                    let message = || format!("`{argument}` of {call} overlaps its `{}`", other.subject.argument);
                    self.report_overlap(
                        written,
                        message,
                        None,
                        "use separate buffers, MPI_IN_PLACE or MPI_Sendrecv_replace",
                    );
                }
            }
        }
    }

    pub fn compare_with_pending(&mut self, uses: &[Use]) {
        for (used, footprint) in uses.iter().filter_map(|used| Some((used, used.footprint.as_ref()?))) {
            let (Index { read, written, overlaps, .. }, span) = (&mut *self.index, footprint.span());
            let sides = std::iter::once(&*written).chain((used.verb == Verb::Writes).then_some(&*read));
            let mut near =
                sides.flat_map(|side| side.by_start.range((span.start.saturating_sub(side.longest), 0)..(span.end, 0)));
            // Where the pending buffer has died, this one merely has its address.
            let is_alive = |entry: &Entry| entry.watch.is_none_or(|watch| self.checker.runtime.death(&watch).is_none());
            let clash =
                near.find(|(_, entry)| is_shared(overlaps.between(footprint, &entry.footprint)) && is_alive(entry));
            if let Some(pending) = clash.map(|(_, entry)| entry.subject) {
                let Subject { call, argument, .. } = used.subject;
                let message = || {
                    format!("{call} {} bytes of `{argument}` that a pending {} uses", used.verb.word(), pending.call)
                };
                self.report_overlap(
                    used,
                    message,
                    Some(pending),
                    "complete that operation first, or give each its own buffer",
                );
            }
        }
    }

    #[cold]
    fn report_overlap(&self, used: &Use, message: impl FnOnce() -> String, pending: Option<Subject>, help: &str) {
        let subject = Subject { site: self.call.site, ..used.subject };
        self.checker.report(subject.key(Check::BufferOverlap, None).with(help), subject, || {
            let start = used.footprint.as_ref().map(|footprint| footprint.span().start as usize);
            let block = start.and_then(|start| self.checker.runtime.lookup(start));
            Finding {
                label: block.map(|block| format!("argument `{}`: {}", subject.argument, self.checker.title(&block))),
                related: pending
                    .map(|pending| Related::new(format!("the {} was posted", pending.call), pending.place()))
                    .into_iter()
                    .collect(),
                ..Finding::new(Check::BufferOverlap, message()).with_help(help)
            }
        });
    }
}
