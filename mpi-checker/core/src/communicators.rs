//! Ranks, sizes and neighbours.

use crate::call::{Argument, Call};
use crate::checker::Checker;
use crate::handles::HandleCache;
use crate::{Group, Handle, Neighbours};
use std::sync::Arc;

#[derive(Default)]
pub struct Communicators {
    groups: HandleCache<Group>,
    neighbours: HandleCache<Arc<Neighbours>>,
}

impl Communicators {
    pub fn forget(&self, comm: Handle) {
        self.groups.forget(comm);
        self.neighbours.forget(comm);
    }
}

impl Checker {
    /// `None` if there is no valid communicator.
    #[inline]
    pub fn group(&self, call: &Call, comm: Option<Argument>) -> Option<Group> {
        match (call.handle(comm?), self.order.world()) {
            (comm, Some(world)) if comm == self.constants.comm_world => Some(world.group),
            (comm, _) => self.other_group(comm),
        }
    }

    #[inline(never)]
    fn other_group(&self, comm: Handle) -> Option<Group> {
        let is_valid = comm != self.constants.comm_null && comm != Handle(0);
        self.communicators.groups.get(comm, || is_valid.then(|| self.library.group(comm))?)
    }

    /// `None` if the communicator has no topology.
    pub fn neighbours(&self, call: &Call, comm: Option<Argument>) -> Option<Arc<Neighbours>> {
        let (rank, comm) = (self.group(call, comm)?.rank, call.handle(comm?));
        self.communicators.neighbours.get(comm, || self.library.neighbours(comm, rank).map(Arc::new))
    }

    /// Whether this process is the root that a collective names.
    pub fn is_root(&self, group: Group, root: i64) -> bool {
        root == if group.remote_size.is_some() { self.constants.root } else { group.rank }
    }
}
