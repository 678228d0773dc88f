//! What the model has found out about one call.

use super::{Buffer, Communicator, EpochFault, Fact, OperationId};
use crate::calls::{Argument, CallSite, SavedIntegers};
use std::rc::Rc;
use typeart_mpi_table::Handle as Kind;
use typeart_rt_abi::{Block, Death};

/// Each thread uses its events again and again, so that a call allocates nothing.
pub struct Event {
    pub site: CallSite,
    /// The call is the same as an earlier one without a finding, whose communicator and buffers these still are.
    pub is_repeat: bool,
    /// Whether MPI was running when the call began.
    pub is_running: bool,
    /// False for a call that needs MPI to be running, while it is not.
    pub is_followed: bool,
    /// That of the call's communicator, window or file.
    pub communicator: Option<Rc<Communicator>>,
    /// The first handle that MPI cannot accept. Later arguments have not been looked at.
    pub invalid: Option<InvalidHandle>,
    /// The significant buffers and arrays.
    pub buffers: Vec<Buffer>,
    /// Its number among the collectives of its communicator, from 1.
    pub collective: u64,
    /// The world ranks of the group of `MPI_Win_post` or `MPI_Win_start`.
    pub group: Option<Rc<[u32]>>,
    /// With the call that made the window.
    pub epoch_fault: Option<(EpochFault, CallSite)>,
    /// The requests that the call takes, or the object that it frees, as they were before MPI set them to null.
    pub handles: SavedIntegers,
    /// What was asked of MPI for this call alone.
    pub fact: Option<Fact>,
    /// The memory that MPI has allocated for the window that the call frees.
    pub freed_memory: Option<Block>,

    pub has_succeeded: bool,
    /// It has completed some of the requests that share a handle, and nothing tells which.
    pub is_guessed: bool,
    /// The call has finalised the last of MPI.
    pub has_ended_mpi: bool,

    // These three are about the step that has just been taken: the call's beginning or its end.
    pub changes: Vec<(Change, OperationId)>,
    /// The operations whose memory was found dead, each with the position of that buffer.
    pub deaths: Vec<(OperationId, usize, Death)>,
    pub misuses: Vec<Misuse>,
}

/// What has happened to an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Change {
    /// The call has made its request.
    Posted,
    /// Its persistent request is being started.
    Started,
    /// MPI may use its buffers from now on.
    Holds,
    /// MPI is done with its buffers.
    Released,
    /// Nothing more can be said about its buffers.
    Dropped,
    Cancelled,
    /// With the position of its status, if it has one.
    Completed(Option<usize>),
    /// Its request is being freed.
    Freed,
    /// It is not known whether it has happened.
    Abandoned,
}

#[derive(Clone, Copy)]
pub struct InvalidHandle {
    /// For a datatype of a buffer, that buffer.
    pub argument: Argument,
    pub kind: Kind,
    pub fault: HandleFault,
}

#[derive(Clone, Copy)]
pub enum HandleFault {
    Null,
    NeverSet,
    Freed(CallSite),
    /// With the call that made it.
    Uncommitted(CallSite),
}

/// A request that the call cannot take.
#[derive(Clone, Copy)]
pub enum Misuse {
    Null,
    /// No call that we have seen has made it.
    Unknown,
    Ended(CallSite),
    /// With the call that started it.
    Active(CallSite),
    /// With the call that posted it.
    NotPersistent(CallSite),
    /// It stands twice in the call's array.
    Twice,
    /// A receive is freed before it has completed.
    FreedReceive(OperationId),
}

impl Event {
    pub fn new(site: CallSite) -> Self {
        Self {
            site,
            is_repeat: false,
            is_running: false,
            is_followed: false,
            communicator: None,
            invalid: None,
            buffers: Vec::new(),
            collective: 0,
            group: None,
            epoch_fault: None,
            handles: SavedIntegers::default(),
            fact: None,
            freed_memory: None,
            has_succeeded: false,
            is_guessed: false,
            has_ended_mpi: false,
            changes: Vec::new(),
            deaths: Vec::new(),
            misuses: Vec::new(),
        }
    }

    #[inline]
    pub fn reset(&mut self, site: CallSite) {
        (self.site, self.communicator, self.invalid, self.group, self.epoch_fault) = (site, None, None, None, None);
        (self.fact, self.freed_memory, self.has_succeeded, self.has_ended_mpi) = (None, None, false, false);
        self.buffers.clear();
    }

    /// The buffers that have data to move, without the arrays.
    #[inline]
    pub fn data(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| !buffer.argument.is_array() && buffer.footprint.is_some())
    }

    /// False if an array is known to be too short, or dead.
    #[inline]
    pub fn can_read(&self, array: Argument) -> bool {
        self.buffers.iter().all(|buffer| buffer.argument != array || !buffer.has_error)
    }
}
