//! Initialisation and finalisation.

use super::{Event, Fact, Missing, Model};
use crate::calls::{Call, CallSite};
use typeart_mpi_library::World;
use typeart_mpi_table::roles::{Availability, Lifecycle as Step, Role};

#[derive(Default)]
pub struct Lifecycle {
    /// The world model and each session count once.
    users: u32,
    pub start: Option<Start>,
    /// The call of `MPI_Finalize`, once it has returned.
    pub end: Option<CallSite>,
}

#[derive(Clone, Copy)]
pub struct Start {
    pub site: CallSite,
    pub world: World,
    /// `None` if we have not seen the call.
    pub thread: Option<u32>,
}

impl Lifecycle {
    /// The start of the world model, unless sessions, which have thread levels of their own, are in use.
    #[inline]
    pub fn sole_start(&self) -> Option<&Start> {
        self.start.as_ref().filter(|_| self.users == 1 && self.end.is_none())
    }
}

impl Model {
    #[inline]
    pub(super) fn is_running(&self, call: &Call, event: &Event) -> Result<bool, Missing> {
        let semantics = &call.signature.semantics;
        let is_in_doubt = self.lifecycle.users == 0
            && self.lifecycle.start.is_none()
            && event.fact.is_none()
            && semantics.availability != Availability::AnyTime
            && !matches!(semantics.role, Role::Lifecycle(Step::Init | Step::SessionInit));
        if is_in_doubt { Err(Missing::World) } else { Ok(self.lifecycle.users > 0) }
    }

    /// Part of the program calls MPI past us, as an interpreter does that looks its procedures up in the library.
    pub(super) fn adopt_running_mpi(&mut self, event: &Event, world: World) {
        self.lifecycle.users += 1;
        self.lifecycle.start = Some(Start { site: event.site, world, thread: None });
        self.objects.doubt_all();
    }

    pub(super) fn begin_lifecycle(&mut self, event: &mut Event, step: Step) {
        if matches!(step, Step::Finalize | Step::SessionFinalize) && self.lifecycle.users == 1 {
            self.operations.verify_receives(&self.memory, event);
        }
    }

    pub(super) fn missing_after_lifecycle(&self, step: Step) -> Option<Missing> {
        (step == Step::Init).then_some(Missing::World)
    }

    pub(super) fn finish_lifecycle(&mut self, call: &Call, event: &mut Event, step: Step) {
        let lifecycle = &mut self.lifecycle;
        match (step, &event.fact) {
            (Step::Init, &Some(Fact::World(Some(world)))) if lifecycle.start.is_none() => {
                lifecycle.users += 1;
                lifecycle.start = Some(Start { site: event.site, world, thread: Some(call.thread) });
                self.add_world(world.group);
            }
            (Step::SessionInit, _) => lifecycle.users += u32::from(event.has_succeeded),
            (Step::Finalize | Step::SessionFinalize, _) if event.is_running => {
                lifecycle.end = lifecycle.end.or((step == Step::Finalize).then_some(event.site));
                lifecycle.users = lifecycle.users.saturating_sub(1);
                event.has_ended_mpi = lifecycle.users == 0;
            }
            _ => {}
        }
    }

    /// A later session starts afresh.
    #[cold]
    pub(super) fn forget_all(&mut self) {
        self.objects.forget_all();
        (self.requests, self.windows) = Default::default();
        self.operations.forget_all();
    }
}
