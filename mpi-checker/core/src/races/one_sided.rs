//! The steps of one-sided calls and of their synchronisation.

use super::windows::Window;
use super::{CallContext, Tracer};
use crate::calls::{Argument, Signature};
use crate::model::Change;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::ControlFlow::{Break, Continue};
use std::rc::Rc;
use typeart_mpi_protocol::{ContextId, Position, Rank};
use typeart_mpi_races::{Access, Atomic, Completion, Kind, Meeting, Step};
use typeart_mpi_shapes::Span;
use typeart_mpi_table::roles::{OneSided, Role, Synchronisation};
use typeart_report::Check;

const MOST_STRETCHES: usize = 1 << 18;

/// The part of the target's window that a call accesses.
pub struct Plan {
    direction: OneSided,
    displacement: Argument,
    datatype: Argument,
    count: Option<Argument>,
    has_result: bool,
}

impl Plan {
    pub fn new(signature: &Signature) -> Option<Self> {
        let Role::Access(direction) = signature.semantics.role else { return None };
        Some(Self {
            direction,
            displacement: signature.argument("target_disp")?,
            datatype: signature.any_argument(&["target_datatype", "datatype"])?,
            count: signature.argument("target_count"),
            has_result: direction == OneSided::Get || signature.argument("result_addr").is_some(),
        })
    }
}

#[derive(Default)]
pub struct Epochs {
    /// By target, or for all: whether it is exclusive.
    locks: FxHashMap<Option<Position>, bool>,
    /// The groups of the open access epoch and exposure epoch.
    targets: Rc<[Rank]>,
    origins: Rc<[Rank]>,
    /// How many such epochs there have been, by origin, target, and whether this rank has exposed.
    counts: FxHashMap<(Rank, Rank, bool), u64>,
}

impl Epochs {
    /// Where the latest epochs of two ranks meet: at their start, or else at their end.
    fn meeting(&mut self, window: ContextId, pair @ (origin, target, _): (Rank, Rank, bool), begins: bool) -> Meeting {
        let count = self.counts.entry(pair).or_default();
        *count += u64::from(begins);
        Meeting::of((window, origin, target, *count, begins))
    }
}

/// `None` if the call names a rank that does not exist.
fn target(CallContext { call, event, .. }: CallContext) -> Option<Option<Position>> {
    let own = event.communicator.as_ref()?.context?;
    call.signature.target.map_or(Some(None), |target| own.partner(call.integer(target)).map(Some))
}

impl Window {
    pub fn before(&mut self, window: ContextId, context: CallContext, tracer: &mut Tracer) -> Option<()> {
        let (targets, epochs) = ((window, target(context)?), &mut self.epochs);
        match context.call.signature.semantics.role {
            // Before the call, since an atomic may be seen at once.
            Role::Access(_) => {
                let access = self.access(window, context, tracer)?;
                tracer.step(Step::Access(access));
            }
            Role::Synchronise(Synchronisation::Fence | Synchronisation::Flush | Synchronisation::Free) => {
                tracer.step(Step::Complete(targets, Completion::Whole))
            }
            Role::Synchronise(Synchronisation::FlushLocal) => {
                tracer.step(Step::Complete(targets, Completion::AtOrigin))
            }
            Role::Synchronise(Synchronisation::Unlock) => {
                tracer.step(Step::Complete(targets, Completion::Whole));
                tracer.step(Step::Unlocking(targets));
            }
            Role::Synchronise(Synchronisation::StartExposure) => {
                epochs.origins = context.event.group.clone().unwrap_or_default();
                for &origin in epochs.origins.clone().iter() {
                    tracer.step(Step::Give(epochs.meeting(window, (origin, tracer.rank, true), true), 1));
                }
            }
            Role::Synchronise(Synchronisation::EndAccess) => {
                tracer.step(Step::Complete(targets, Completion::AtTarget));
                for &target in std::mem::take(&mut epochs.targets).iter() {
                    tracer.step(Step::Deliver(epochs.meeting(window, (tracer.rank, target, false), false), target));
                }
            }
            _ => {}
        }
        Some(())
    }

    pub fn after(
        &mut self,
        window: ContextId,
        context @ CallContext { call, event, model, .. }: CallContext,
        tracer: &mut Tracer,
    ) -> Option<()> {
        let (targets @ (_, target), epochs) = ((window, target(context)?), &mut self.epochs);
        let take = |meeting| Step::Take { meeting, givers: 1, is_certain: true };
        let Role::Synchronise(synchronisation) = call.signature.semantics.role else {
            let &(_, id) = event.changes.iter().find(|(change, _)| *change == Change::Posted)?;
            tracer.step(Step::Posted(id.index() as u32));
            return Some(());
        };
        match synchronisation {
            Synchronisation::Lock => {
                // With `MPI_MODE_NOCHECK` no lock is taken.
                let is_exclusive = (*model.windows.of(call)?.epochs.locks.get(&target.map(i64::from))?)?;
                epochs.locks.insert(target, is_exclusive);
                tracer.step(Step::Locked(targets, is_exclusive));
            }
            Synchronisation::Flush | Synchronisation::FlushLocal | Synchronisation::Unlock => {
                let held =
                    epochs.locks.iter().filter(|(own, _)| own.zip(target).is_none_or(|(own, target)| own == target));
                held.for_each(|(&own, &is_exclusive)| tracer.step(Step::Locked((window, own), is_exclusive)));
                tracer.step(Step::Fetched);
                if synchronisation == Synchronisation::Unlock {
                    epochs.locks.remove(&target);
                    tracer.step(Step::Unlocked(targets));
                }
            }
            Synchronisation::StartAccess => {
                epochs.targets = event.group.clone().unwrap_or_default();
                for &target in epochs.targets.clone().iter() {
                    tracer.step(take(epochs.meeting(window, (tracer.rank, target, false), true)));
                }
            }
            Synchronisation::EndExposure if call.is_flagged() => {
                for &origin in std::mem::take(&mut epochs.origins).iter() {
                    tracer.step(take(epochs.meeting(window, (origin, tracer.rank, true), false)));
                }
            }
            Synchronisation::Fence | Synchronisation::EndAccess => tracer.step(Step::Fetched),
            _ => {}
        }
        Some(())
    }

    fn access(
        &self,
        window: ContextId,
        context @ CallContext { call, event, model, reporter, .. }: CallContext,
        tracer: &mut Tracer,
    ) -> Option<Access> {
        let (plan, target) = (
            context.plan.access.as_ref().filter(|_| event.invalid.is_none() && event.epoch_fault.is_none())?,
            target(context)??,
        );
        let unit = if self.is_dynamic {
            Some(1)
        } else {
            model.windows.of(call)?.extents.of(target as usize).map(|([_, unit], _)| unit)
        };
        let Some((unit, datatype)) = unit.zip(model.datatype_in(event, call.handle(plan.datatype))) else {
            reporter.stand_down(&[Check::RmaRace], "the datatype or the displacement unit of an access is not known");
            return None;
        };
        let footprint = datatype.footprint(
            call.integer(plan.displacement).saturating_mul(unit) as usize,
            plan.count.map_or(1, |count| call.integer(count)),
        )?;
        let mut spans = Vec::new();
        let all = footprint.for_each_stretch(&mut |Span { start, end }| {
            spans.push((start.max(0) as u64, end.max(0) as u64));
            if spans.len() < MOST_STRETCHES { Continue(()) } else { Break(()) }
        });
        if all.is_break() {
            reporter.stand_down(&[Check::RmaRace], "a datatype has too many gaps to follow all its bytes");
        }
        let op = call.signature.op.map(|op| call.handle(op));
        let only_reads = plan.direction == OneSided::Get || op == Some(model.constants.no_op);
        let element = datatype.map.shape.as_ref().and_then(|shape| shape.uniform());
        let operator = op.filter(|_| !only_reads).and_then(|op| model.constants.operator(op));
        let atomic = Atomic {
            element: element.map(|element| (element.class as u8, element.size)),
            operator: operator.map(|(name, _)| BuildHasherDefault::<DefaultHasher>::new().hash_one(name)),
        };
        let atomic = (plan.direction == OneSided::Accumulate).then_some(atomic);
        let kind = Kind { is_remote: true, writes: !only_reads, fetches: plan.has_result, atomic };
        Some(Access { site: tracer.site(Some(call.name()), event.site.stack), window, target, spans, kind })
    }
}
