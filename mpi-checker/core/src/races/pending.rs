//! `buffer-race`: the program touches bytes of a pending operation, and one of the two writes.

use super::CallContext;
use super::intervals::Intervals;
use crate::calls::{Argument, Signature};
use crate::host::reporter::Reporter;
use crate::host::stacks::CallStack;
use crate::host::watch;
use crate::model::{Change, Model, Operation, OperationId, Use};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typeart_mpi_library::Handle;
use typeart_mpi_shapes::Span;
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_table::roles::Role;
use typeart_report::sink::Key;
use typeart_report::{Check, Finding, Related};
use typeart_rt_abi::races::Access;

#[derive(Default)]
pub struct Pending {
    /// Each is a buffer of an operation, by its position.
    buffers: Intervals<(OperationId, usize)>,
    /// By operation.
    watched: Vec<Watched>,
    /// A library may give several requests one handle. When that completes, any of them may be meant.
    by_request: FxHashMap<Handle, SmallVec<[OperationId; 1]>>,
}

#[derive(Default)]
struct Watched {
    /// Each with its position, and whether MPI writes it.
    buffers: SmallVec<[(Span, usize, bool); 1]>,
    request: Option<Handle>,
    /// For a partitioned operation, whether MPI has each partition.
    partitions: Vec<bool>,
}

/// What a procedure says about partitions.
pub enum Partitions {
    Nothing,
    Count(Argument),
    /// The partitions in a list change hands.
    Listed(Argument),
    Range(Argument, Argument),
}

impl Partitions {
    pub fn new(signature: &Signature) -> Self {
        let range = signature.argument("partition_low").zip(signature.argument("partition_high"));
        let listed = signature.any_argument(&["partition", "array_of_partitions"]).map(Self::Listed);
        let count = signature.argument("partitions").map(Self::Count);
        range.map(|(low, high)| Self::Range(low, high)).or(listed).or(count).unwrap_or(Self::Nothing)
    }
}

impl Pending {
    pub fn before(&mut self, context: CallContext) {
        self.follow(context);
    }

    pub fn after(&mut self, context: CallContext) {
        self.follow(context);
        if context.event.has_succeeded && context.call.is_flagged() {
            self.hand_over_partitions(context);
        }
    }

    fn follow(&mut self, CallContext { plan, call, event, model, .. }: CallContext) {
        for &(change, id) in &event.changes {
            match change {
                Change::Posted => {
                    let count = if let Partitions::Count(count) = plan.partitions { call.integer(count) } else { 0 };
                    id.entry(&mut self.watched).partitions = vec![false; count.max(0) as usize];
                }
                Change::Holds => self.begin(id, &model.operations[id]),
                Change::Released | Change::Dropped => {
                    let sharers =
                        id.entry(&mut self.watched).request.and_then(|request| self.by_request.remove(&request));
                    sharers.into_iter().flatten().chain([id]).for_each(|id| self.end(id));
                }
                _ => {}
            }
        }
    }

    fn begin(&mut self, id: OperationId, operation: &Operation) {
        self.end(id);
        let watched = id.entry(&mut self.watched);
        let uses =
            operation.uses.iter().enumerate().filter(|(_, used)| operation.by_program && used.verb != Verb::Exposes);
        for (position, used) in uses {
            let Some(span) = used.footprint.as_ref().map(|footprint| footprint.span()) else { continue };
            watched.buffers.push((span, position, used.verb == Verb::Writes));
            self.buffers.insert(span, (id, position));
            watch::set(span, used.verb == Verb::Writes, true);
        }
        match operation.site.signature.semantics.role {
            Role::Partitioned => watched.partitions.fill(operation.writes()),
            _ => watched.partitions.clear(),
        }
        watched.request = operation.request.map(|(handle, _)| handle);
        watched.request.into_iter().for_each(|request| self.by_request.entry(request).or_default().push(id));
    }

    fn end(&mut self, id: OperationId) {
        let watched = id.entry(&mut self.watched);
        watched.request = None;
        for (span, position, writes) in watched.buffers.drain(..) {
            self.buffers.remove(span, (id, position));
            watch::set(span, writes, false);
        }
    }

    /// A sender gives partitions to MPI, and a receiver learns that it has them back.
    fn hand_over_partitions(&mut self, CallContext { plan, call, model, .. }: CallContext) -> Option<()> {
        let numbers: Vec<_> = match plan.partitions {
            Partitions::Listed(list) => call.values(list).iter().collect(),
            Partitions::Range(low, high) => (call.integer(low)..=call.integer(high)).collect(),
            _ => return None,
        };
        let id = model.requests.find(call.first_handle(call.signature.requests?)?, 0, &model.operations)?;
        let (partitions, is_sent) = (&mut id.entry(&mut self.watched).partitions, !model.operations[id].writes());
        numbers.into_iter().try_for_each(|number| partitions.get_mut(number as usize).map(|has| *has = is_sent))
    }

    pub fn access(
        &self,
        access: &Access,
        model: &Model,
        reporter: &Reporter,
        stack: &mut dyn FnMut() -> &'static CallStack,
    ) {
        let whole = Span { start: access.start as i64, end: access.end() as i64 };
        for (_, (id, position)) in self.buffers.overlapping(whole) {
            let operation = &model.operations[id];
            let used = operation.uses.get(position).filter(|used| access.writes() || used.verb == Verb::Writes);
            let Some((used, footprint)) = used.and_then(|used| Some((used, used.footprint.as_ref()?))) else {
                continue;
            };
            let (all, partitions) = (footprint.span(), &self.watched[id.index()].partitions);
            let is_held = |span: Span| {
                let width = (all.length() as u64).div_ceil(partitions.len().max(1) as u64).max(1) as i64;
                let [first, last] = [span.start.max(all.start), span.end.min(all.end) - 1]
                    .map(|it| ((it - all.start) / width) as usize);
                partitions.is_empty() || partitions.iter().take(last + 1).skip(first).any(|&is_held| is_held)
            };
            if watch::stretches(access, all).any(|span| footprint.touches(span) && is_held(span))
                && is_alive(used, model)
            {
                return report(reporter, model, (stack(), access.writes()), operation, used);
            }
        }
    }
}

/// Where the buffer has died, other memory merely has its address.
fn is_alive(used: &Use, model: &Model) -> bool {
    !used.is_dead && used.death(&model.memory).is_none()
}

#[cold]
fn report(reporter: &Reporter, model: &Model, (stack, writes): (&CallStack, bool), operation: &Operation, used: &Use) {
    let (name, verb) = (operation.site.name(), if writes { "written" } else { "read" });
    let key = Key::new(Check::BufferRace, stack.site()).callers(stack.callers).with((name, used.argument, writes));
    reporter.report(key, || {
        let what = used.watches.first().map_or("a buffer".to_owned(), |watch| model.memory.title(&watch.block));
        let posted = operation.site.related(format!("posted as argument `{}` of {name}", used.argument));
        let started = operation.started.map(|site| Related::new(format!("started by {}", site.name()), site.place()));
        let help = match (operation.access, operation.request) {
            (Some(_), None) => {
                "first complete the operation, with a flush or an unlock of its target, or at the end of its epoch"
            }
            _ => "first complete the operation, or give it a buffer of its own",
        };
        Finding {
            place: stack.place(),
            call: Some(name.to_owned()),
            argument: Some(used.argument.to_owned()),
            label: Some(format!("{verb} here, before the {name} is complete")),
            related: started.into_iter().chain([posted]).collect(),
            help: Some(help.to_owned()),
            ..Finding::new(Check::BufferRace, format!("{what} is {verb} while {name} still {} it", used.verb.word()))
        }
    });
}
