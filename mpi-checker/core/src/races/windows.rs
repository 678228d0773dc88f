//! Which of this process's bytes lie in windows, and this rank's accesses to them: by loads, stores and as buffers.

use super::intervals::Intervals;
use super::one_sided::Epochs;
use super::{CallContext, Thread, Tracer};
use crate::calls::{Argument, CallSite, Signature};
use crate::host::reporter::Reporter;
use crate::host::stacks::CallStack;
use crate::host::watch;
use crate::model::Change;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use typeart_mpi_protocol::{ContextId, Position};
use typeart_mpi_races::{Access, Atomic, Kind, Meeting, Step};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Span};
use typeart_mpi_table::Handle;
use typeart_mpi_table::roles::{Role, Synchronisation, Timing};
use typeart_report::Check;
use typeart_rt_abi::races::{self as program, ATOMIC};

/// What a procedure says about a window's memory.
pub struct Plan {
    base: Option<Argument>,
    size: Option<Argument>,
}

impl Plan {
    pub fn new(signature: &Signature) -> Self {
        let is_window = |object: Option<crate::calls::HandleArgument>| object.is_some_and(|it| it.kind == Handle::Win);
        let base = match is_window(signature.new_object) {
            true => signature.any_argument(&["base", "baseptr"]),
            false => signature.argument("base").filter(|_| is_window(signature.object)),
        };
        Self { base, size: base.and(signature.argument("size")) }
    }

    pub fn detaches(&self) -> bool {
        self.base.is_some() && self.size.is_none()
    }
}

#[derive(Default)]
pub struct Windows {
    all: FxHashMap<ContextId, Window>,
    /// Each with its window and the member whose part it is.
    parts: Intervals<(u64, Position)>,
}

#[derive(Default)]
pub struct Window {
    /// Its offsets are addresses.
    pub is_dynamic: bool,
    /// By their start, with their end and their member.
    parts: BTreeMap<i64, (i64, Position)>,
    pub epochs: Epochs,
}

/// That of the call's window.
pub fn id(CallContext { call, event, .. }: CallContext) -> Option<ContextId> {
    call.signature.object.filter(|object| object.kind == Handle::Win)?;
    Some(event.communicator.as_ref()?.context?.id)
}

impl Windows {
    pub fn add_part(&mut self, window: ContextId, member: Position, span: Span) {
        if let Some(own) =
            self.all.get_mut(&window).filter(|own| span.length() > 0 && !own.parts.contains_key(&span.start))
        {
            own.parts.insert(span.start, (span.end, member));
            self.parts.insert(span, (window.0, member));
            watch::set(span, true, true);
        }
    }

    fn remove_part(&mut self, window: ContextId, start: i64) {
        if let Some((end, member)) = self.all.get_mut(&window).and_then(|own| own.parts.remove(&start)) {
            self.parts.remove(Span { start, end }, (window.0, member));
            watch::set(Span { start, end }, true, false);
        }
    }

    /// If the call has made a window.
    pub fn open(
        &mut self,
        CallContext { plan, call, event, model, reporter, thread, .. }: CallContext,
        tracer: &mut Tracer,
    ) -> Option<()> {
        let made = call.signature.new_object.filter(|object| object.kind == Handle::Win && event.has_succeeded)?;
        let Some(own) = model.communicator((Handle::Win, call.first_handle(made.argument)?)).and_then(|it| it.context)
        else {
            reporter.stand_down(&[Check::RmaRace], "windows with other jobs and from sessions are not modelled");
            return None;
        };
        let base = match plan.memory.base {
            Some(base) if base.is_pointer() => call.value(base)?,
            base => base.map_or(0, |base| call.address(base) as i64),
        };
        if !tracer.is_on && !tracer.has_failed {
            tracer.is_on = true;
            // Threads tell how they synchronise only while anything is watched.
            watch::set(Span::sized(0, 0), false, true);
        }
        self.all.insert(own.id, Window { is_dynamic: plan.memory.base.is_none(), ..Window::default() });
        self.add_part(own.id, own.own, Span::sized(base, plan.memory.size.map_or(0, |size| call.integer(size))));
        let meeting = Meeting::of(own.id);
        tracer.enter(thread, reporter);
        tracer.step(Step::Open { window: own.id, position: own.own, base: base as u64 });
        tracer.step(Step::Give(meeting, own.size));
        tracer.step(Step::Take { meeting, givers: own.size, is_certain: true });
        Some(())
    }

    /// The data that a call gives is read before anybody can have learnt of the call.
    pub fn before(&mut self, context @ CallContext { call, event, model, .. }: CallContext, tracer: &mut Tracer) {
        if !tracer.is_on {
            return;
        }
        let semantics = call.signature.semantics;
        let is_one_sided = matches!(semantics.role, Role::Access(_));
        if semantics.timing != Timing::Persistent && !matches!(semantics.role, Role::Pack | Role::Attach) {
            let buffers = event.data().filter(|it| !it.has_error && (it.verb == Verb::Reads || is_one_sided));
            buffers.for_each(|buffer| self.buffer(event.site, buffer.verb, buffer.footprint.as_ref(), tracer));
        }
        for &(change, id) in &event.changes {
            let operation = &model.operations[id];
            let is_now = |verb| match change {
                Change::Started => verb == Verb::Reads && operation.site.signature.semantics.role != Role::Partitioned,
                _ => change == Change::Released && operation.access.is_some(),
            };
            let uses = operation.uses.iter().filter(|used| !used.is_dead && is_now(used.verb));
            uses.for_each(|used| self.buffer(operation.site, used.verb, used.footprint.as_ref(), tracer));
        }
        if let Some((id, window)) = id(context).and_then(|id| Some((id, self.all.get_mut(&id)?))) {
            window.before(id, context, tracer);
        }
    }

    /// The data that it takes is written after its giver has called.
    pub fn after(&mut self, context @ CallContext { plan, call, event, model, .. }: CallContext, tracer: &mut Tracer) {
        let semantics = call.signature.semantics;
        if !tracer.is_on || !event.has_succeeded {
            return;
        }
        for &(change, id) in &event.changes {
            let (operation, is_completed) = (&model.operations[id], matches!(change, Change::Completed(_)));
            if operation.access.is_some() && (is_completed || change == Change::Released) {
                tracer.step(Step::CompleteRequest(id.index() as u32));
                tracer.step(Step::Fetched);
            } else if is_completed {
                let uses = operation.uses.iter().filter(|used| !used.is_dead && used.verb == Verb::Writes);
                uses.for_each(|used| self.buffer(operation.site, used.verb, used.footprint.as_ref(), tracer));
            }
        }
        if semantics.timing == Timing::Blocking
            && !matches!(semantics.role, Role::Access(_) | Role::Pack | Role::Attach)
        {
            let buffers = event.data().filter(|buffer| !buffer.has_error && buffer.verb == Verb::Writes);
            buffers.for_each(|buffer| self.buffer(event.site, buffer.verb, buffer.footprint.as_ref(), tracer));
        }
        let Some((id, window)) = id(context).and_then(|id| Some((id, self.all.get_mut(&id)?))) else { return };
        window.after(id, context, tracer);
        let (start, member) = (
            plan.memory.base.map(|base| call.address(base) as i64),
            event.communicator.as_ref().map(|it| it.group.rank),
        );
        match (start.zip(member), plan.memory.size) {
            (Some((start, member)), Some(size)) => self.add_part(id, member, Span::sized(start, call.integer(size))),
            (Some((start, _)), None) => self.remove_part(id, start),
            _ if semantics.role == Role::Synchronise(Synchronisation::Free) => {
                let starts: Vec<_> = window.parts.keys().copied().collect();
                starts.into_iter().for_each(|start| self.remove_part(id, start));
                self.all.remove(&id);
                tracer.step(Step::Close(id));
            }
            _ => {}
        }
    }

    /// The parts that some of these bytes lie in, each with a function from bytes to their offsets.
    fn parts_of(&self, span: Span) -> impl Iterator<Item = ((ContextId, Position), Span, impl Fn(Span) -> (u64, u64))> {
        self.parts.overlapping(span).map(|(part, (window, member))| {
            let base = if self.all.get(&ContextId(window)).is_some_and(|it| it.is_dynamic) { 0 } else { part.start };
            let offsets =
                move |span: Span| ((span.start.max(part.start) - base) as u64, (span.end.min(part.end) - base) as u64);
            ((ContextId(window), member), part, offsets)
        })
    }

    fn buffer(&self, site: CallSite, verb: Verb, footprint: Option<&Footprint>, tracer: &mut Tracer) {
        let Some(footprint) = footprint.filter(|_| verb != Verb::Exposes) else { return };
        for (target, part, offsets) in self.parts_of(footprint.span()) {
            let site = tracer.site(Some(site.name()), site.stack);
            let _ = footprint.for_each_stretch(&mut |span: Span| {
                span.overlaps(part).then(|| tracer.plain(site, target, verb == Verb::Writes, offsets(span)));
                ControlFlow::Continue(())
            });
        }
    }

    pub fn access(
        &self,
        access: &program::Access,
        tracer: &mut Tracer,
        (thread, reporter): (Thread, &Reporter),
        stack: &mut dyn FnMut() -> &'static CallStack,
    ) {
        for ((window, target), part, offsets) in
            self.parts_of(Span { start: access.start as i64, end: access.end() as i64 })
        {
            if !tracer.is_on {
                return;
            }
            tracer.select(thread, reporter);
            let (site, writes) = (tracer.site(None, stack()), access.writes());
            let spans = watch::stretches(access, part).map(&offsets);
            if access.kind & ATOMIC == 0 {
                spans.for_each(|span| tracer.plain(site, (window, target), writes, span));
                continue;
            }
            let kind = Kind { is_remote: false, writes, fetches: !writes, atomic: Some(Atomic::default()) };
            tracer.step(Step::Access(Access { site, window, target, spans: spans.collect(), kind }));
            tracer.step(Step::Fetched);
        }
    }
}
