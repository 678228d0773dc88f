//! `buffer-race` between MPI and a GPU: one of them starts on memory that the other may still be using.

use super::context::{self, Subject, WithHelp};
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::host::gpu;
use crate::host::reporter::Reporter;
use crate::model::{Change, Event, GpuAccess, Model};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Overlaps};
use typeart_mpi_table::roles::{Role, Timing};
use typeart_report::sink::Key;
use typeart_report::{Check, Finding, Related, Settings, Severity};

#[derive(Default)]
pub struct GpuRaces(Overlaps);

/// The program fills a partitioned buffer while its operation is active.
fn owns_buffers(signature: &Signature) -> bool {
    signature.semantics.role != Role::Partitioned
}

fn actor(access: &GpuAccess) -> &'static str {
    if access.is_kernel { "a kernel" } else { access.name }
}

fn title(access: &GpuAccess, model: &Model) -> String {
    access.block.map_or("the buffer".to_owned(), |block| model.memory.title(&block))
}

fn allocation(access: &GpuAccess) -> Option<Related> {
    context::origin(access.block.as_ref()?)
}

fn infinitive(verb: Verb) -> &'static str {
    if verb == Verb::Writes { "write" } else { "read" }
}

impl CheckModule for GpuRaces {
    const FINDS: &[Check] = &[Check::BufferRace];
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        let has_buffers = !signature.transfers.is_empty() && signature.semantics.timing != Timing::Persistent;
        (has_buffers && owns_buffers(signature) || matches!(signature.semantics.role, Role::Request(_))).then_some(())
    }

    fn rests(_: &Context) -> bool {
        true
    }

    #[inline(always)]
    fn is_roused(&self, _: &Event, model: &Model) -> bool {
        !model.streams.is_idle()
    }

    #[inline]
    fn before(&mut self, _: &(), context: &Context) {
        if !context.model.streams.is_idle() && context.is_judged() {
            self.check_call(context);
        }
    }
}

impl GpuRaces {
    /// Which part a kernel uses is unknown, so only a buffer that is the whole allocation is sure to meet it.
    fn conflicts(&mut self, access: &GpuAccess, verb: Verb, footprint: &Footprint) -> bool {
        matches!((verb, access.verb), (Verb::Writes, _) | (Verb::Reads, Verb::Writes))
            && match footprint {
                Footprint::Dense(span) if access.is_kernel => span.contains(access.footprint.span()),
                _ => !access.is_kernel && matches!(self.0.between(&access.footprint, footprint), Ok(Some(_))),
            }
    }

    #[inline(never)]
    fn check_call(&mut self, context: &Context) {
        let own = context.event.data().filter(|buffer| !buffer.has_error);
        let own = own.map(|buffer| (context.subject(buffer.argument.name()), buffer.verb, &buffer.footprint));
        let started =
            context.changes().filter(|(change, _, it)| *change == Change::Started && owns_buffers(it.site.signature));
        let started = started.flat_map(|(.., operation)| {
            let subject = |argument| Subject { site: operation.site, argument };
            operation.uses.iter().map(move |used| (subject(used.argument), used.verb, &used.footprint))
        });
        for (subject, verb, footprint) in own.chain(started) {
            let Some(footprint) = footprint else { continue };
            let is_alive =
                |it: &&GpuAccess| it.watch.is_none_or(|it| context.model.memory.allocations.death(&it).is_none());
            let mut rivals = context.model.streams.pending().filter(|access| self.conflicts(access, verb, footprint));
            rivals.find(is_alive).into_iter().for_each(|access| report_call(context, subject, verb, access));
        }
    }

    pub fn on_access(&mut self, access: &GpuAccess, model: &Model, reporter: &Reporter) {
        let is_pending =
            |it: &crate::model::Operation| it.holds_buffers && it.by_program && owns_buffers(it.site.signature);
        for (_, operation) in model.operations.iter().filter(|(_, operation)| is_pending(operation)) {
            for used in &operation.uses {
                if used.footprint.as_ref().is_some_and(|footprint| self.conflicts(access, used.verb, footprint))
                    && used.death(&model.memory).is_none()
                {
                    report_access(
                        access,
                        Subject { site: operation.site, argument: used.argument },
                        used.verb,
                        model,
                        reporter,
                    );
                }
            }
        }
    }
}

#[cold]
fn report_call(context: &Context, subject: Subject, verb: Verb, access: &GpuAccess) {
    context.report(Check::BufferRace, subject, access.block.as_ref(), || {
        let (call, what, actor) = (subject.site.name(), title(access, context.model), actor(access));
        let message = format!("{call} {} {what} while {actor} may still {} it", verb.word(), infinitive(access.verb));
        let started =
            if access.is_kernel { "the kernel was launched".to_owned() } else { format!("{actor} was called") };
        let mut finding = Finding {
            label: Some(format!("argument `{}`", subject.argument)),
            related: [Related::new(started, access.stack.place())].into_iter().chain(allocation(access)).collect(),
            ..Finding::new(Check::BufferRace, message).with_help(
                "MPI knows no streams: first synchronise that stream, an event behind the work, or the device",
            )
        };
        if let Some(module) = gpu::unseen_caller() {
            finding.severity = Severity::Warning;
            finding
                .notes
                .push(format!("the checker does not see the GPU calls of {module}, which may have synchronised"));
        }
        finding
    });
}

#[cold]
fn report_access(access: &GpuAccess, subject: Subject, verb: Verb, model: &Model, reporter: &Reporter) {
    let key = Key::new(Check::BufferRace, access.stack.site()).callers(access.stack.callers);
    reporter.report(key.with((subject.site.name(), subject.argument)), || {
        let (call, does) = (subject.site.name(), if access.is_kernel { "can write" } else { access.verb.word() });
        let message =
            format!("{} {does} {} while {call} still {} it", actor(access), title(access, model), verb.word());
        Finding {
            place: access.stack.place(),
            label: Some(format!("the {call} is still pending")),
            call: Some(call.into()),
            argument: Some(subject.argument.into()),
            related: [subject.posted()].into_iter().chain(allocation(access)).collect(),
            ..Finding::new(Check::BufferRace, message)
                .with_help("complete the operation before the GPU's work is started")
        }
    });
}
