//! Operations that outlast their call: requests, one-sided accesses, exposed memory and split collectives.
//!
//! An operation holds its buffers from its start until the call that completes it, which verifies that they are still
//! alive. Where it is unclear whether an operation is still active, its buffers are dropped.

use super::{Buffer, Change, Event, MemoryModel, Model};
use crate::calls::{Call, CallSite};
use crate::host::gpu;
use crate::host::memory::Readable;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::{Index, IndexMut};
use typeart_mpi_library::Handle;
use typeart_mpi_shapes::Footprint;
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_table::roles::{NewContext, Role, Timing};
use typeart_rt_abi::{Death, Watch};

/// Programs that never complete their operations must not make us grow without bound.
const MOST_OPERATIONS: usize = 1 << 20;

/// Ids are small and used again, so whoever follows operations can keep its own state in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperationId(u32);

impl OperationId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Its entry in such an array, which grows as needed.
    #[inline(always)]
    pub fn entry<T: Default>(self, array: &mut Vec<T>) -> &mut T {
        #[cold]
        fn grow<T: Default>(array: &mut Vec<T>, length: usize) {
            array.resize_with(length, T::default);
        }
        if array.len() <= self.index() {
            grow(array, self.index() + 1);
        }
        &mut array[self.index()]
    }
}

pub struct Operation {
    pub site: CallSite,
    pub by_program: bool,
    pub uses: Vec<Use>,
    pub holds_buffers: bool,
    /// Its handle, and the address that this was written to, until the request has ended.
    pub request: Option<(Handle, usize)>,
    /// The call that started its persistent request, while that is active.
    pub started: Option<CallSite>,
    /// Whether the program has learnt that it is complete, and has not ended its request yet.
    pub(super) is_known_complete: bool,
    /// The window and target of a one-sided operation.
    pub access: Option<(Handle, i64)>,
    /// Whether a window or a file refers to it.
    pub(super) is_listed: bool,
    is_vacant: bool,
}

/// An operation's use of one buffer.
pub struct Use {
    pub argument: &'static str,
    pub verb: Verb,
    /// `None` if the buffer has had an error, which would only be repeated.
    pub footprint: Option<Footprint>,
    /// The allocations that it lies in.
    pub watches: SmallVec<[Watch; 1]>,
    /// Whether the watches cover it. Other memory may be a device's, which we must not read.
    is_tracked: bool,
    /// Whether the host has been found to be able to read it.
    is_the_hosts: Cell<bool>,
    pub is_dead: bool,
    /// How many deaths there had been when it began.
    since: u64,
}

impl Use {
    const fn none() -> Self {
        Self {
            argument: "",
            verb: Verb::Reads,
            footprint: None,
            watches: SmallVec::new_const(),
            is_tracked: false,
            is_the_hosts: Cell::new(false),
            is_dead: false,
            since: 0,
        }
    }

    pub fn new(buffer: &Buffer, memory: &MemoryModel) -> Self {
        let mut used = Self::none();
        used.set(buffer, memory);
        used
    }

    /// It works in place, since each store behind a send waits for MPI's own to reach the other rank.
    #[inline(always)]
    fn set(&mut self, buffer: &Buffer, memory: &MemoryModel) {
        (self.argument, self.verb, self.since) = (buffer.argument.name(), buffer.verb, memory.deaths());
        (self.is_tracked, self.is_the_hosts, self.is_dead) = (!buffer.is_untracked, Cell::new(false), false);
        match (&mut self.footprint, &buffer.footprint) {
            (footprint, _) if buffer.has_error => *footprint = None,
            (Some(Footprint::Dense(own)), Some(Footprint::Dense(span))) => *own = *span,
            (footprint, new) => footprint.clone_from(new),
        }
        match (&mut self.watches[..], buffer.record) {
            ([watch], Some(block)) if buffer.proof.is_watched && buffer.proof.holds() => {
                *watch = Watch { block, since: self.since }
            }
            _ => self.watch(buffer, memory),
        }
    }

    #[inline(never)]
    fn watch(&mut self, buffer: &Buffer, memory: &MemoryModel) {
        self.watches.clear();
        for block in buffer.blocks() {
            match memory.allocations.watch(block.base) {
                Some(watch) => self.watches.push(watch),
                None => self.is_tracked = false,
            }
        }
    }

    #[inline]
    pub fn death(&self, memory: &MemoryModel) -> Option<Death> {
        if memory.deaths() == self.since {
            None
        } else {
            self.watches.iter().find_map(|watch| memory.allocations.death(watch))
        }
    }

    /// Its bytes, if they are the host's. The model looks for its death at each change of its operation, and whoever
    /// keeps a use of their own must do so too.
    #[allow(unsafe_code, reason = "only the model knows that")]
    #[inline(always)]
    pub fn readable(&self) -> Option<Readable<'_>> {
        let footprint = self.footprint.as_ref().filter(|_| self.is_tracked && !self.is_dead)?;
        if !self.is_the_hosts.get() {
            self.watches
                .iter()
                .all(|it| gpu::is_readable(&it.block, footprint.span()))
                .then(|| self.is_the_hosts.set(true))?;
        }
        // SAFETY: without an error, the footprint lies inside the watched memory, which the host can read.
        Some(unsafe { Readable::new(footprint) })
    }
}

impl Operation {
    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.site.signature.semantics.timing == Timing::Persistent
    }

    /// Whether its request has been posted or started, and not completed.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.request.is_some() && (self.started.is_some() || !self.is_persistent())
    }

    pub fn writes(&self) -> bool {
        self.uses.iter().any(|used| used.verb == Verb::Writes)
    }
}

#[derive(Default)]
pub struct Operations {
    all: Vec<Operation>,
    vacant: Vec<OperationId>,
    /// A file has at most one split collective at a time.
    split: FxHashMap<Handle, OperationId>,
    /// Whether some have not been followed.
    pub has_overflowed: bool,
}

impl Index<OperationId> for Operations {
    type Output = Operation;

    #[inline]
    fn index(&self, id: OperationId) -> &Operation {
        &self.all[id.index()]
    }
}

impl IndexMut<OperationId> for Operations {
    #[inline]
    fn index_mut(&mut self, id: OperationId) -> &mut Operation {
        &mut self.all[id.index()]
    }
}

impl Operations {
    pub fn iter(&self) -> impl Iterator<Item = (OperationId, &Operation)> {
        (0..).map(OperationId).zip(&self.all).filter(|(_, operation)| !operation.is_vacant)
    }

    /// The operation of the event's call, with its buffers, which it does not hold yet.
    #[inline(always)]
    pub(super) fn add(&mut self, call: &Call, event: &Event, memory: &MemoryModel) -> Option<OperationId> {
        let id = self.vacant.pop().or_else(|| self.grow(event.site))?;
        let operation = &mut self[id];
        (operation.site, operation.by_program, operation.access, operation.is_vacant) =
            (event.site, call.by_program, None, false);
        // A vacant operation keeps its uses, to be overwritten.
        let mut count = 0;
        for buffer in event.data() {
            if count == operation.uses.len() {
                operation.uses.push(Use::none());
            }
            operation.uses[count].set(buffer, memory);
            count += 1;
        }
        if count < operation.uses.len() {
            operation.uses.truncate(count);
        }
        Some(id)
    }

    #[cold]
    fn grow(&mut self, site: CallSite) -> Option<OperationId> {
        self.has_overflowed |= self.all.len() == MOST_OPERATIONS;
        (self.all.len() < MOST_OPERATIONS).then_some(())?;
        let (by_program, uses, holds_buffers, request, started, is_known_complete, access, is_listed) =
            Default::default();
        self.all.push(Operation {
            site,
            by_program,
            uses,
            holds_buffers,
            request,
            started,
            is_known_complete,
            access,
            is_listed,
            is_vacant: true,
        });
        Some(OperationId(self.all.len() as u32 - 1))
    }

    #[inline]
    pub(super) fn remove_if_over(&mut self, id: OperationId) {
        let operation = &mut self[id];
        if !(operation.holds_buffers || operation.request.is_some() || operation.is_listed || operation.is_vacant) {
            (operation.is_vacant, operation.started, operation.is_known_complete) = (true, None, false);
            self.vacant.push(id);
        }
    }

    pub(super) fn forget_all(&mut self) {
        *self = Self::default();
    }

    #[inline]
    pub(super) fn hold(&mut self, id: OperationId, event: &mut Event) {
        self[id].holds_buffers = true;
        event.changes.push((Change::Holds, id));
    }

    /// Notes the buffers that have died, each once.
    #[inline(always)]
    pub(super) fn verify(&mut self, id: OperationId, memory: &MemoryModel, event: &mut Event) {
        if self[id].uses.iter().any(|used| used.since != memory.deaths()) {
            self.look_for_deaths(id, memory, event);
        }
    }

    #[inline(never)]
    fn look_for_deaths(&mut self, id: OperationId, memory: &MemoryModel, event: &mut Event) {
        for (position, used) in self[id].uses.iter_mut().enumerate().filter(|(_, used)| !used.is_dead) {
            if let Some(death) = used.death(memory) {
                used.is_dead = true;
                event.deaths.push((id, position, death));
            }
        }
    }

    #[inline(always)]
    pub(super) fn release(&mut self, id: OperationId, memory: &MemoryModel, event: &mut Event) {
        if std::mem::take(&mut self[id].holds_buffers) {
            self.verify(id, memory, event);
            event.changes.push((Change::Released, id));
        }
    }

    pub(super) fn drop_buffers(&mut self, id: OperationId, event: &mut Event) {
        self[id].holds_buffers = false;
        event.changes.push((Change::Dropped, id));
    }

    /// A send that is never waited for has usually long been delivered. A receive may still write.
    pub(super) fn verify_receives(&mut self, memory: &MemoryModel, event: &mut Event) {
        let is_receiving = |(_, operation): &(_, &Operation)| {
            operation.holds_buffers && operation.request.is_some() && operation.writes()
        };
        let receives: Vec<_> = self.iter().filter(is_receiving).map(|(id, _)| id).collect();
        receives.into_iter().for_each(|id| self.verify(id, memory, event));
    }
}

impl Model {
    /// The call has succeeded. If it leaves an operation behind, follows that.
    #[inline]
    pub(super) fn post(&mut self, call: &Call, event: &mut Event) {
        let signature = call.signature;
        let request = match (signature.semantics.timing, signature.semantics.role) {
            (Timing::NonBlocking | Timing::Persistent, _) => self.post_request(call, event),
            (Timing::Begin, _) => return self.begin_split_collective(call, event),
            (_, Role::Access(_)) => None,
            (_, Role::NewContext(NewContext::Copy)) => return self.expose(call, event),
            _ => return,
        };
        if let Role::Access(_) = signature.semantics.role {
            self.windows.add_access(call, event, request, &mut self.operations, &self.memory);
        }
    }

    fn file(call: &Call) -> Option<Handle> {
        call.first_handle(call.signature.object?.argument)
    }

    fn begin_split_collective(&mut self, call: &Call, event: &mut Event) {
        let Some((file, id)) = Self::file(call).zip(self.operations.add(call, event, &self.memory)) else {
            return;
        };
        self.operations.hold(id, event);
        self.operations
            .split
            .insert(file, id)
            .into_iter()
            .for_each(|earlier| self.operations.drop_buffers(earlier, event));
    }

    #[inline]
    pub(super) fn end_split_collective(&mut self, call: &Call, event: &mut Event) {
        if call.signature.semantics.timing == Timing::End
            && let Some(id) = Self::file(call).and_then(|file| self.operations.split.remove(&file))
        {
            self.operations.release(id, &self.memory, event);
        }
    }
}
