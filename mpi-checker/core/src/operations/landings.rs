//! `buffer-modified` for the memory that `MPI_Get` fills.
//!
//! MPI may write it at any time until the epoch ends, but writes each byte once. We look when the call begins and
//! ends, and when the synchronisation does. A byte that changes twice has had another writer.

use super::uses::{Use, Uses};
use super::windows::Synchronisation;
use super::with_ledger;
use crate::call::{Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::{Subject, WithHelp};
use crate::{Handle, process};
use std::ops::ControlFlow::{self, Continue};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Span};
use typeart_report::{Check, Finding};
use typeart_rt_abi::Watch;

const MOST_LANDINGS: usize = 16;
const MOST_BYTES: usize = u64::BITS as usize;

#[derive(Default)]
pub struct Landings {
    watched: Vec<Landing>,
    /// Covers what MPI may still write and we do not watch.
    unwatched: Option<Span>,
}

struct Landing {
    subject: Subject,
    /// The window and the target.
    access: (Handle, i64),
    watch: Watch,
    span: Span,
    /// Its first bytes at the last look.
    bytes: [u8; MOST_BYTES],
    /// A bit for each of those.
    changed: u64,
    has_changed_twice: bool,
    is_ending: bool,
}

impl Landing {
    fn new(used: &Use, access: (Handle, i64)) -> Option<Self> {
        let (&Some(Footprint::Dense(span)), &[watch], true) = (&used.footprint, &used.watches[..], used.is_tracked)
        else {
            return None;
        };
        let (subject, bytes) = (used.subject, [0; MOST_BYTES]);
        let mut landing =
            Self { subject, access, watch, span, bytes, changed: 0, has_changed_twice: false, is_ending: false };
        landing.read();
        Some(landing)
    }

    /// Returns a bit for each byte that differs from the last look. The memory must be alive.
    fn read(&mut self) -> u64 {
        // SAFETY: the span lies inside a live allocation. MPI may be writing it, and either value of a byte will do.
        let now = unsafe { process::bytes(self.span.start as usize, MOST_BYTES.min(self.span.length() as usize)) };
        let differs =
            |(index, (known, &now)): (usize, (&mut u8, _))| u64::from(std::mem::replace(known, now) != now) << index;
        self.bytes.iter_mut().zip(now).enumerate().map(differs).sum()
    }

    fn look(&mut self, checker: &Checker) {
        if checker.runtime.death(&self.watch).is_none() {
            let changed = self.read();
            self.has_changed_twice |= self.changed & changed != 0;
            self.changed |= changed;
        }
    }

    #[cold]
    fn report(&self, checker: &Checker, call: &Call) {
        let key = Subject { site: call.site, ..self.subject }.key(Check::BufferModified, Some(&self.watch.block));
        checker.report(key, self.subject, || {
            let message = format!("{} was changed while MPI_Get still writes it", checker.title(&self.watch.block));
            Finding {
                label: Some(format!("changed before this {}", call.name())),
                related: vec![self.subject.posted()],
                ..Finding::new(Check::BufferModified, message).with_help("end the epoch or flush it first")
            }
        });
    }
}

impl Landings {
    /// A one-sided call is about to be made. Atomics are not watched, since a library may retry them in place.
    pub fn expect(&mut self, call: &Call, access: (Handle, i64), uses: &Uses) {
        for used in uses.iter().filter(|used| used.verb == Verb::Writes) {
            let Some(span) = used.footprint.as_ref().map(Footprint::span) else { continue };
            let rivals = self.watched.extract_if(.., |landing| landing.span.overlaps(span)).map(|landing| landing.span);
            let rivals = rivals.chain(self.unwatched.filter(|unwatched| unwatched.overlaps(span))).reduce(hull);
            let is_wanted = rivals.is_none()
                && call.signature.short_name() == "Get"
                && self.watched.len() < MOST_LANDINGS
                && crate::is_selected(&[Check::BufferModified]);
            match is_wanted.then(|| Landing::new(used, access)).flatten() {
                Some(landing) => self.watched.push(landing),
                None => self.unwatched = [self.unwatched, rivals, Some(span)].into_iter().flatten().reduce(hull),
            }
        }
    }

    /// A synchronisation is about to complete the accesses that `ends` selects by their window and target.
    pub fn mark_ending(&mut self, ends: impl Fn(Handle, i64) -> bool) {
        for landing in self.watched.iter_mut().filter(|landing| ends(landing.access.0, landing.access.1)) {
            landing.is_ending = true;
        }
    }

    /// It has.
    pub fn close(&mut self, checker: &Checker, call: &Call) {
        for mut landing in self.watched.extract_if(.., |landing| landing.is_ending) {
            landing.look(checker);
            if landing.has_changed_twice {
                landing.report(checker, call);
            }
        }
    }
}

/// The data may land in any MPI call that another step makes. So these looks enclose all steps, or a landing and the
/// program's write would count as one change.
pub fn plan_looks(signature: &Signature, steps: &mut Steps) {
    if !crate::is_selected(&[Check::BufferModified]) {
        return;
    }
    if signature.short_name() == "Get" {
        steps.push(Box::new(LookAfterGet));
    } else if Synchronisation::new(signature).is_some() {
        steps.push(Box::new(LookBeforeSynchronising));
    }
}

struct LookAfterGet;

impl Step for LookAfterGet {
    fn before(&self, _: &Checker, _: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, _: bool) {
        with_ledger(checker, call, |ledger| {
            ledger.windows.landings.watched.last_mut().into_iter().for_each(|landing| landing.look(checker));
        });
    }
}

struct LookBeforeSynchronising;

impl Step for LookBeforeSynchronising {
    fn before(&self, checker: &Checker, call: &Call, _: &mut Notes) -> ControlFlow<()> {
        with_ledger(checker, call, |ledger| {
            ledger.windows.landings.watched.iter_mut().for_each(|landing| landing.look(checker));
        });
        Continue(())
    }
}

fn hull(one: Span, other: Span) -> Span {
    Span { start: one.start.min(other.start), end: one.end.max(other.end) }
}
