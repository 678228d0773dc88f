//! What MPI knows about this rank, followed call by call: objects, datatypes, buffers, requests, windows and epochs.
//!
//! The model judges nothing and calls no MPI. For each call it fills in an [`Event`], in three steps:
//!
//! 1. [`Model::observe`] looks at the arguments. It changes nothing, so where it lacks a fact it can say which is
//!    [`Missing`], and be run again when that has been asked of MPI, outside the lock.
//! 2. [`Model::begin`] makes the changes that hold from the call's start.
//! 3. [`Model::finish`] makes those that hold when MPI has returned.

mod attached;
mod buffers;
mod communicators;
mod datatypes;
mod debug_records;
mod event;
mod facts;
mod gpu_work;
mod lifecycle;
mod locate;
mod memory;
mod objects;
mod operations;
mod placement;
mod repeats;
mod requests;
mod streams;
mod windows;

pub use buffers::{Buffer, Problem, Source};
pub use communicators::Communicator;
pub use datatypes::Datatype;
pub use event::{Change, Event, HandleFault, InvalidHandle, Misuse};
pub use facts::{Fact, Missing};
pub use gpu_work::GpuAccess;
pub use memory::MemoryModel;
pub use operations::{Operation, OperationId, Use};
pub use repeats::LEAST_TAG_BOUND;
pub use windows::EpochFault;

use crate::calls::Call;
use crate::host::Allocations;
use typeart_mpi_library::Constants;
use typeart_mpi_table::roles::{Availability, Role};

pub struct Model {
    pub constants: Constants,
    pub lifecycle: lifecycle::Lifecycle,
    pub objects: objects::Objects,
    pub memory: MemoryModel,
    pub operations: operations::Operations,
    pub requests: requests::Requests,
    pub windows: windows::Windows,
    pub attached: attached::Attached,
    pub streams: streams::Streams<GpuAccess>,
    /// Grows whenever the same arguments may have come to mean something else.
    pub version: u64,
    /// Whether a Fortran binding has read an attribute without the C procedure.
    pub has_unseen_queries: bool,
    /// How many collectives and receives there have been, by which this rank may have heard from others.
    contacts: u64,
    /// How many datatypes have been made.
    datatypes: u64,
}

/// Why the look at a call's arguments has ended early.
enum Stop {
    Missing(Missing),
    Invalid(InvalidHandle),
    /// The question is left open by an argument that MPI will complain of itself.
    Undecided,
}

impl From<Missing> for Stop {
    fn from(missing: Missing) -> Self {
        Self::Missing(missing)
    }
}

impl Model {
    pub fn new(constants: Constants, allocations: &'static dyn Allocations) -> Self {
        let (lifecycle, objects, operations, requests, windows) = Default::default();
        let memory = MemoryModel::new(allocations);
        Self {
            constants,
            lifecycle,
            objects,
            memory,
            operations,
            requests,
            windows,
            attached: Default::default(),
            streams: Default::default(),
            version: 0,
            has_unseen_queries: false,
            contacts: 0,
            datatypes: 0,
        }
    }

    #[inline]
    pub fn observe(&self, call: &Call, event: &mut Event) -> Result<(), Missing> {
        event.is_running = self.is_running(call, event)?;
        event.is_followed = event.is_running
            || call.signature.semantics.availability == Availability::AnyTime
            || matches!(call.signature.semantics.role, Role::Lifecycle(_));
        match if event.is_followed { self.observe_arguments(call, event) } else { Ok(()) } {
            Err(Stop::Missing(missing)) => return Err(missing),
            Err(Stop::Invalid(invalid)) => event.invalid = Some(invalid),
            Ok(()) | Err(Stop::Undecided) => {}
        }
        Ok(())
    }

    #[inline]
    fn observe_arguments(&self, call: &Call, event: &mut Event) -> Result<(), Stop> {
        let signature = call.signature;
        event.buffers.clear();
        if let Some(object) = signature.object {
            event.communicator = self.observe_object(call, object)?;
            if signature.semantics.expected.is_some() {
                Self::observe_topology(call, event)?;
            }
        }
        if call.by_program {
            signature
                .arrays
                .iter()
                .for_each(|&array| self.observe_array(call, event, array, call.length(array).unwrap_or(0)));
        }
        signature.inputs.iter().try_for_each(|&input| self.observe_handles(call, event, input))?;
        self.observe_buffers(call, event)?;
        match signature.semantics.role {
            Role::Synchronise(_) => self.observe_group(call, event),
            _ => self.observe_operator(call, event),
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, call: &Call, event: &mut Event) {
        if event.is_followed {
            self.enter(call, event);
            self.begin_by_role(call, event);
        }
    }

    /// All that [`Self::begin`] does for a message or an ordinary collective.
    #[inline(always)]
    pub fn enter(&mut self, call: &Call, event: &mut Event) {
        let semantics = &call.signature.semantics;
        self.contacts += u64::from(semantics.collective.is_some() || call.signature.receive.is_some());
        if semantics.collective.is_some() {
            event.collective = event.communicator.as_ref().map_or(0, |communicator| communicator.enter());
        }
    }

    #[inline]
    fn begin_by_role(&mut self, call: &Call, event: &mut Event) {
        match call.signature.semantics.role {
            Role::Request(action) => self.begin_requests(call, event, action),
            Role::Access(_) | Role::Synchronise(_) => self.begin_on_window(call, event),
            Role::Lifecycle(step) => self.begin_lifecycle(event, step),
            Role::TakeAddress => self.memory.takes_addresses |= call.by_program,
            Role::Attach => self.attach(call),
            Role::Detach => self.attached.bytes = None,
            Role::FreeMemory => self.memory.allocations.untrack(call.address(call.signature.arguments[0])),
            _ => self.end_split_collective(call, event),
        }
        if call.signature.changes_objects {
            self.version += 1;
            self.begin_freeing(call, event);
        }
    }

    /// What has to be asked of MPI after the call, before it can be finished.
    #[inline]
    pub fn missing_after(&mut self, call: &Call, event: &Event) -> Option<Missing> {
        (event.is_followed && event.has_succeeded).then_some(())?;
        match call.signature.semantics.role {
            Role::Lifecycle(step) => self.missing_after_lifecycle(step),
            Role::NewContext(how) => self.missing_for_context(call, event, how),
            Role::DeriveDatatype | Role::NameDatatype => self.missing_for_datatype(call),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn finish(&mut self, call: &Call, event: &mut Event) {
        if !event.is_followed {
            return;
        }
        if call.signature.changes_objects {
            self.version += 1;
            self.finish_objects(call, event);
        }
        match call.signature.semantics.role {
            Role::Request(action) => return self.finish_requests(call, event, action),
            Role::Lifecycle(step) => self.finish_lifecycle(call, event, step),
            Role::Synchronise(_) => self.finish_on_window(call, event),
            Role::NewContext(how) if event.has_succeeded => self.add_context(call, event, how),
            Role::DeriveDatatype | Role::NameDatatype if event.has_succeeded => self.add_datatype(call, event),
            _ => {}
        }
        if event.has_succeeded {
            self.post(call, event);
        }
    }

    /// The changes of one step have been seen by all.
    #[inline(always)]
    pub fn clear_changes(&mut self, event: &mut Event) {
        for &(change, operation) in &event.changes {
            if !matches!(change, Change::Posted | Change::Holds) {
                self.operations.remove_if_over(operation);
            }
        }
        event.changes.clear();
        event.deaths.clear();
        event.misuses.clear();
        if event.has_ended_mpi {
            self.forget_all();
        }
    }
}
