//! Windows: their extents, the memory that they expose, and the one-sided operations until their epoch ends.

mod epochs;

pub use epochs::{EpochFault, Epochs};

use super::objects::Content;
use super::operations::Operations;
use super::{Change, Event, Fact, MemoryModel, Missing, Model, OperationId, Stop};
use crate::calls::{Call, CallSite};
use epochs::Step;
use rustc_hash::FxHashMap;
use typeart_mpi_library::{Handle, Library};
use typeart_mpi_protocol::Rank;
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Role, Synchronisation, Timing};

const MOST_ORIGINS: usize = 1 << 16;

#[derive(Default)]
pub struct Windows(FxHashMap<Handle, Window>);

pub struct Window {
    pub made: CallSite,
    pub extents: Extents,
    pub epochs: Epochs,
    exposed: Option<OperationId>,
    /// The model's contacts when it was made, until the window itself synchronises.
    contacts: Option<u64>,
    /// The memory that MPI has allocated for it on this rank.
    allocated: Option<usize>,
    /// By target and address. The first use of an address is kept, since it is the first that can be disturbed.
    origins: FxHashMap<i64, FxHashMap<usize, OperationId>>,
}

/// Each rank's size and displacement unit.
#[derive(Default)]
pub enum Extents {
    #[default]
    Unknown,
    Uniform([i64; 2]),
    Each(Vec<[i64; 2]>),
    /// There are too many to keep: the largest size, and the unit that all have.
    AtMost([i64; 2]),
}

impl Extents {
    pub(super) fn exchange(library: &dyn Library, comm: Handle, ranks: u32, own @ [size, unit]: [i64; 2]) -> Self {
        const MOST_TO_KEEP: u32 = 1 << 10;
        match library.largest(comm, &[size, unit, size.saturating_neg(), unit.saturating_neg()]).as_deref() {
            Some(&[size, unit, least_size, least_unit]) if (size, unit) == (-least_size, -least_unit) => {
                Self::Uniform(own)
            }
            Some(_) if ranks <= MOST_TO_KEEP => {
                library.gather(comm, ranks as usize, own).map_or(Self::Unknown, Self::Each)
            }
            Some(&[size, unit, _, least_unit]) if unit == -least_unit => Self::AtMost([size, unit]),
            _ => Self::Unknown,
        }
    }

    /// A target's size and unit, and whether the size is exact.
    pub fn of(&self, target: usize) -> Option<([i64; 2], bool)> {
        match self {
            Self::Unknown => None,
            Self::Uniform(extent) => Some((*extent, true)),
            Self::Each(all) => Some((*all.get(target)?, true)),
            Self::AtMost(extent) => Some((*extent, false)),
        }
    }
}

impl Windows {
    pub fn has_shared(&self) -> bool {
        self.0.values().any(|window| window.made.signature.semantics.shares_memory)
    }

    pub fn get(&self, window: Handle) -> Option<&Window> {
        self.0.get(&window)
    }

    /// That of a call which names one.
    pub fn of(&self, call: &Call) -> Option<&Window> {
        self.get(handle(call)?)
    }

    /// `request` is the operation, if the call has made a request for it.
    pub(super) fn add_access(
        &mut self,
        call: &Call,
        event: &mut Event,
        request: Option<OperationId>,
        operations: &mut Operations,
        memory: &MemoryModel,
    ) -> Option<()> {
        let (handle, target) = (handle(call)?, call.integer(call.signature.target?));
        request.into_iter().for_each(|id| operations[id].access = Some((handle, target)));
        let address = event.data().next()?.footprint.as_ref()?.span().start as usize;
        let origins = self.0.get_mut(&handle)?.origins.entry(target).or_default();
        let earlier = origins.get(&address).copied();
        if origins.len() >= MOST_ORIGINS || earlier.is_some_and(|earlier| operations[earlier].holds_buffers) {
            operations.has_overflowed |= earlier.is_none();
            // A synchronisation would not find it.
            return request.map(|id| operations.drop_buffers(id, event));
        }
        let id = match call.signature.semantics.timing {
            Timing::Blocking => operations.add(call, event, memory).inspect(|&id| operations.hold(id, event))?,
            _ => request?,
        };
        (operations[id].access, operations[id].is_listed) = (Some((handle, target)), true);
        origins.insert(address, id).map(|earlier| unlist(earlier, operations, event))
    }
}

fn handle(call: &Call) -> Option<Handle> {
    call.first_handle(call.signature.object.filter(|object| object.kind == Kind::Win)?.argument)
}

fn unlist(id: OperationId, operations: &mut Operations, event: &mut Event) {
    operations[id].is_listed = false;
    if !operations[id].holds_buffers {
        event.changes.push((Change::Dropped, id));
    }
}

impl Model {
    /// The ranks tell each other their sizes before the call, since it might fail on only some of them.
    #[inline]
    pub fn missing_from_others(&self, call: &Call, event: &Event) -> Option<Missing> {
        let signature = call.signature;
        signature.new_object.filter(|object| object.kind == Kind::Win)?;
        let communicator = event.communicator.as_ref().filter(|it| it.context.is_some_and(|it| !it.is_inter()))?;
        let own =
            [signature.argument("size")?, signature.argument("disp_unit")?].map(|argument| call.integer(argument));
        Some(Missing::Extents { comm: call.handle(signature.object?.argument), size: communicator.group.size, own })
    }

    pub(super) fn add_window(&mut self, call: &Call, event: &mut Event, handle: Handle) {
        let extents = if let Some(Fact::Extents(extents)) = event.fact.take() { extents } else { Extents::Unknown };
        let allocated = call.signature.argument("baseptr").and_then(|base| call.value(base)).map(|base| base as usize);
        let (epochs, exposed, origins) = Default::default();
        self.windows.0.insert(
            handle,
            Window { made: event.site, contacts: Some(self.contacts), extents, epochs, exposed, allocated, origins },
        );
    }

    pub(super) fn expose(&mut self, call: &Call, event: &mut Event) {
        let handle = call
            .signature
            .new_object
            .filter(|_| event.data().next().is_some())
            .and_then(|it| call.first_handle(it.argument));
        if let Some(window) = handle.and_then(|handle| self.windows.0.get_mut(&handle)) {
            window.exposed = self.operations.add(call, event, &self.memory);
            window.exposed.into_iter().for_each(|id| self.operations.hold(id, event));
        }
    }

    pub(super) fn observe_group(&self, call: &Call, event: &mut Event) -> Result<(), Stop> {
        let is_named = event.communicator.as_ref().is_some_and(|communicator| communicator.context.is_some());
        let Some(group) = call.signature.inputs.first().filter(|it| it.kind == Kind::Group && is_named) else {
            return Ok(());
        };
        let group = call.handle(group.argument);
        let Some(Content::Ranks(ranks)) = self.objects.content((Kind::Group, group)) else {
            return Err(Missing::GroupRanks(group).into());
        };
        event.group = Some(ranks.clone());
        Ok(())
    }

    pub(super) fn set_group_ranks(&mut self, group: Handle, ranks: Vec<Rank>) {
        self.objects.set_content((Kind::Group, group), Content::Ranks(ranks.into()));
    }

    /// `None` if the call names no target that exists.
    fn step(&self, call: &Call, event: &Event) -> Option<Step> {
        let (signature, constants) = (call.signature, &self.constants);
        let target = signature.target.map(|target| call.integer(target));
        let ranks = event.communicator.as_ref()?.group.size;
        target.is_none_or(|target| (0..ranks.into()).contains(&target)).then_some(())?;
        let asserts = |mode| signature.assertions.is_some_and(|assertions| call.integer(assertions) & mode != 0);
        let Role::Synchronise(synchronisation) = signature.semantics.role else {
            return Some(Step::Access { target: target?, needs_lock: signature.new_request.is_some() });
        };
        Some(match synchronisation {
            Synchronisation::Fence => {
                Step::Fence { completes: !asserts(constants.mode_noprecede), opens: !asserts(constants.mode_nosucceed) }
            }
            Synchronisation::Lock => {
                let is_exclusive = target.is_some() && call.integer(signature.arguments[0]) == constants.lock_exclusive;
                Step::Lock(target, (!asserts(constants.mode_nocheck)).then_some(is_exclusive))
            }
            Synchronisation::Unlock => Step::Unlock(target),
            Synchronisation::Flush | Synchronisation::FlushLocal => Step::Flush(target),
            Synchronisation::StartAccess => Step::Start(event.group.clone()),
            Synchronisation::EndAccess => Step::Complete,
            Synchronisation::StartExposure => Step::Post(event.group.clone()),
            Synchronisation::EndExposure => Step::Wait,
            Synchronisation::Free => Step::Free,
        })
    }

    pub(super) fn begin_on_window(&mut self, call: &Call, event: &mut Event) {
        let Some((step, handle)) = self.step(call, event).zip(handle(call)) else { return };
        let Some(window) = self.windows.0.get_mut(&handle) else { return };
        let (operations, memory) = (&mut self.operations, &self.memory);
        event.epoch_fault = window.epochs.fault(&step).map(|fault| (fault, window.made));
        let (ends_exposure, completes) = match step {
            Step::Fence { completes, .. } => (completes && window.epochs.is_fenced(), Some(None)),
            Step::Unlock(target) | Step::Flush(target) => (false, Some(target)),
            Step::Complete => (false, Some(None)),
            // Nothing else has told this rank that the others are done with its memory.
            Step::Free => (window.contacts == Some(self.contacts - 1), Some(None)),
            Step::Wait => (true, None),
            _ => (false, None),
        };
        window.exposed.filter(|_| ends_exposure).into_iter().for_each(|id| operations.verify(id, memory, event));
        let ended = match completes {
            Some(Some(target)) => window.origins.remove(&target).into_iter().collect(),
            Some(None) => window.origins.drain().map(|(_, origins)| origins).collect(),
            None => Vec::new(),
        };
        for id in ended.into_iter().flat_map(FxHashMap::into_values) {
            unlist(id, operations, event);
            match step {
                Step::Free => operations.drop_buffers(id, event),
                _ => operations.release(id, memory, event),
            }
        }
        window.epochs.begin(&step);
        window.contacts = None;
        if let Step::Free = step {
            window.exposed.into_iter().for_each(|id| operations.drop_buffers(id, event));
            event.freed_memory = window.allocated.and_then(|base| memory.allocations.lookup(base));
            // The compiler tracks such memory where the program receives it, but cannot see its address here.
            window.allocated.into_iter().for_each(|base| memory.allocations.untrack(base));
            self.windows.0.remove(&handle);
        }
    }

    pub(super) fn finish_on_window(&mut self, call: &Call, event: &Event) {
        if let Some((step, handle)) = self.step(call, event).zip(handle(call)).filter(|_| call.is_flagged()) {
            self.windows.0.get_mut(&handle).into_iter().for_each(|window| window.epochs.finish(&step));
        }
    }
}
