//! `buffer-modified` for the memory that `MPI_Get` fills.
//!
//! MPI may write it at any time until the epoch ends, but writes each byte once. We look when the call begins and
//! ends, and when the synchronisation does. A byte that changes twice has had another writer.

use super::context::{Subject, WithHelp};
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::model::{Buffer, Use};
use typeart_mpi_library::Handle;
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Span};
use typeart_mpi_table::roles::{OneSided, Role, Synchronisation, Timing};
use typeart_report::{Check, Finding, Settings};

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
    used: Use,
    span: Span,
    /// Its first bytes at the last look.
    bytes: [u8; MOST_BYTES],
    /// A bit for each of those.
    changed: u64,
    has_changed_twice: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Get,
    /// Atomics are not watched, since a library may retry them in place.
    OtherAccess,
    Complete,
}

impl Landing {
    fn new(context: &Context, buffer: &Buffer, access: (Handle, i64)) -> Option<Self> {
        let used = Use::new(buffer, context.model.memory.allocations);
        let (&Some(Footprint::Dense(span)), [_]) = (&used.footprint, &used.watches[..]) else { return None };
        let (subject, mut bytes) = (context.subject(used.argument), [0; MOST_BYTES]);
        used.readable()?.copy_start(&mut bytes);
        Some(Self { subject, access, used, span, bytes, changed: 0, has_changed_twice: false })
    }

    fn look(&mut self, context: &Context) {
        self.used.is_dead |= self.used.death(context.model.memory.allocations).is_some();
        let earlier = self.bytes;
        self.used.readable().into_iter().for_each(|memory| memory.copy_start(&mut self.bytes));
        let changed: u64 = (0..MOST_BYTES).map(|index| u64::from(earlier[index] != self.bytes[index]) << index).sum();
        self.has_changed_twice |= self.changed & changed != 0;
        self.changed |= changed;
    }

    #[cold]
    fn report(&self, context: &Context) {
        let block = &self.used.watches[0].block;
        context.report(Check::BufferModified, self.subject, Some(block), || {
            let message =
                format!("{} was changed while {} still writes it", context.title(block), self.subject.site.name());
            Finding {
                label: Some(format!("changed before this {}", context.call.name())),
                related: vec![self.subject.posted()],
                ..Finding::new(Check::BufferModified, message).with_help("end the epoch or flush it first")
            }
        });
    }
}

/// The call's window, and its target if it has one.
fn access(context: &Context) -> Option<(Handle, Option<i64>)> {
    let (call, signature) = (context.call, context.call.signature);
    Some((call.first_handle(signature.object?.argument)?, signature.target.map(|target| call.integer(target))))
}

impl CheckModule for Landings {
    const FINDS: &[Check] = &[Check::BufferModified];
    type Plan = Step;

    fn plan(signature: &Signature, _: &Settings) -> Option<Step> {
        use Synchronisation::{EndAccess, Fence, Flush, FlushLocal, Unlock};
        match signature.semantics.role {
            Role::Access(OneSided::Get) if signature.semantics.timing == Timing::Blocking => Some(Step::Get),
            Role::Access(_) => Some(Step::OtherAccess),
            Role::Synchronise(Fence | Unlock | Flush | FlushLocal | EndAccess) => Some(Step::Complete),
            _ => None,
        }
    }

    fn before(&mut self, &step: &Step, context: &Context) {
        if step == Step::Complete {
            return self.watched.iter_mut().for_each(|landing| landing.look(context));
        }
        let Some((window, Some(target))) = access(context) else { return };
        for buffer in context.event.data().filter(|buffer| buffer.verb == Verb::Writes) {
            let Some(span) = buffer.footprint.as_ref().map(Footprint::span) else { continue };
            let rivals = self.watched.extract_if(.., |landing| landing.span.overlaps(span)).map(|landing| landing.span);
            let rivals = rivals.chain(self.unwatched.filter(|unwatched| unwatched.overlaps(span))).reduce(Span::hull);
            let is_wanted = rivals.is_none() && step == Step::Get && self.watched.len() < MOST_LANDINGS;
            match is_wanted.then(|| Landing::new(context, buffer, (window, target))).flatten() {
                Some(landing) => self.watched.push(landing),
                None => self.unwatched = [self.unwatched, rivals, Some(span)].into_iter().flatten().reduce(Span::hull),
            }
        }
    }

    fn after(&mut self, &step: &Step, context: &Context) {
        match (step, access(context)) {
            (Step::Get, _) => self.watched.last_mut().into_iter().for_each(|landing| landing.look(context)),
            (Step::Complete, Some((window, target))) => {
                let has_ended = |landing: &mut Landing| {
                    landing.access.0 == window && target.is_none_or(|it| it == landing.access.1)
                };
                for mut landing in self.watched.extract_if(.., has_ended) {
                    landing.look(context);
                    if landing.has_changed_twice {
                        landing.report(context);
                    }
                }
                self.unwatched.take_if(|_| !context.model.windows.have_accesses());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, call};

    #[test]
    fn a_byte_that_the_program_and_mpi_both_change_has_had_two_writers() {
        for (is_written, findings) in [(false, 0), (true, 1)] {
            let rank = Rank::new();
            let (window, data) = (rank.window(4), rank.ints(1));
            call!(rank, MPI_Win_fence(0, window));
            call!(rank, MPI_Get(data, 1, INT, 1, 0, 1, INT, window));
            rank.set(data, 0, is_written.into());
            rank.run("MPI_Win_fence", &[0, window as usize], |_| rank.set(data, 0, 7));
            assert_eq!(
                rank.findings(),
                ["buffer-modified: `int` was changed while MPI_Get still writes it"][..findings]
            );
        }
    }
}
