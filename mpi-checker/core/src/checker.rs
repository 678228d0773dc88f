//! The process's checker: its state, and the order in which the checks see a call.

use crate::call::{Argument, Call, Signature};
use crate::communicators::Communicators;
use crate::datatypes::Datatypes;
use crate::lifetime::{self, Lifetimes};
use crate::mpi_memory::{self, MpiMemory};
use crate::reductions::{self, Reductions};
use crate::runtime::Runtime;
use crate::{Constants, Entry, Library, buffers};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use typeart_mpi_table::{Form, Handle, Intent, Kind, procedures};
use typeart_report::journal::Totals;
use typeart_report::{Check, sink};

pub struct Checker {
    pub library: &'static dyn Library,
    pub constants: Constants,
    pub runtime: Runtime,
    pub datatypes: Datatypes,
    pub communicators: Communicators,
    pub counts: buffers::Counts,
    /// Whether the program has asked for an address, and so may describe several variables in one datatype.
    pub takes_addresses: AtomicBool,
    lifetimes: Lifetimes,
    mpi_memory: MpiMemory,
    reductions: Reductions,
    /// The world model and each session count once. With none, MPI must not be asked anything.
    initialisations: AtomicUsize,
    plans: Vec<[OnceLock<Option<Box<Plan>>>; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Program,
    /// MPI itself, or a callback that it runs. Such a call is not checked, but what it frees or completes is noted.
    Library,
}

/// What each check needs from one procedure.
pub struct Plan {
    pub signature: Signature,
    milestone: Option<Milestone>,
    /// A datatype or communicator that the call may free.
    freed: Option<Argument>,
    buffers: Option<buffers::Plan>,
    lifetime: Option<lifetime::Plan>,
    mpi_memory: Option<mpi_memory::Plan>,
    reductions: Option<reductions::Plan>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Milestone {
    Init,
    SessionInit,
    Finalize,
    Abort,
    AddressTaken,
}

/// What the checks carry from before a call to after it.
#[derive(Default)]
pub struct Pending {
    lifetime: lifetime::Pending,
    reductions: reductions::Pending,
}

impl Plan {
    /// `None` if no check cares about the procedure.
    fn new(signature: Signature) -> Option<Self> {
        let settings = sink::settings();
        let milestone = match signature.short_name() {
            "Init" | "Init_thread" => Some(Milestone::Init),
            "Session_init" => Some(Milestone::SessionInit),
            "Finalize" | "Session_finalize" => Some(Milestone::Finalize),
            "Abort" => Some(Milestone::Abort),
            "Get_address" | "Address" => Some(Milestone::AddressTaken),
            _ => None,
        };
        let freed = signature.arguments.iter().copied().find(|argument| {
            argument.parameter.intent == Intent::InOut
                && matches!(argument.parameter.kind, Kind::Handle(Handle::Comm | Handle::Datatype))
        });
        let buffers = buffers::Plan::new(&signature);
        let lifetime = lifetime::Plan::new(&signature).filter(|_| settings.checks.contains(Check::BufferLifetime));
        let reductions = reductions::Plan::new(&signature).filter(|_| settings.reductions);
        let mpi_memory = mpi_memory::Plan::new(&signature);
        let needs = [
            milestone.is_some(),
            freed.is_some(),
            buffers.is_some(),
            lifetime.is_some(),
            mpi_memory.is_some(),
            reductions.is_some(),
        ];
        needs.contains(&true).then_some(Self { signature, milestone, freed, buffers, lifetime, mpi_memory, reductions })
    }
}

static CHECKER: OnceLock<Checker> = OnceLock::new();

impl Checker {
    pub fn get(library: &'static dyn Library) -> &'static Self {
        CHECKER.get_or_init(|| Self {
            library,
            constants: library.constants(),
            runtime: Runtime::default(),
            datatypes: Datatypes::default(),
            communicators: Communicators::default(),
            counts: buffers::Counts::default(),
            takes_addresses: AtomicBool::new(false),
            lifetimes: Lifetimes::default(),
            mpi_memory: MpiMemory::default(),
            reductions: Reductions::default(),
            initialisations: AtomicUsize::new(0),
            plans: procedures().iter().map(|_| Default::default()).collect(),
        })
    }

    pub fn plan(&'static self, entry: &Entry) -> Option<&'static Plan> {
        let number = usize::from(entry.procedure);
        let make = || Plan::new(Signature::new(&procedures()[number], entry.form, &self.constants)).map(Box::new);
        self.plans[number][usize::from(entry.form == Form::Large)].get_or_init(make).as_deref()
    }

    /// Returns `None` if nothing is left to do after the call.
    pub fn before(&self, plan: &Plan, call: &Call, caller: Caller) -> Option<Pending> {
        let milestone = plan.milestone.filter(|_| caller == Caller::Program);
        if matches!(milestone, Some(Milestone::Init | Milestone::SessionInit)) {
            return Some(Pending::default());
        }
        if self.initialisations.load(Relaxed) == 0 {
            return None;
        }
        if let Some(freed) = plan.freed {
            self.forget(call, freed);
        }
        let mut pending = Pending::default();
        if caller == Caller::Program {
            if let Some(buffers) = &plan.buffers {
                let holds = plan.lifetime.as_ref().is_some_and(lifetime::Plan::holds_buffers);
                buffers.check(self, call, holds.then_some(&mut pending.lifetime.held));
            }
            if let Some(reductions) = &plan.reductions {
                self.reductions.before(self, reductions, call, &mut pending.reductions);
            }
        }
        if let Some(lifetime) = &plan.lifetime {
            self.lifetimes.before(self, lifetime, call, &mut pending.lifetime);
        }
        if let Some(mpi_memory) = &plan.mpi_memory {
            self.mpi_memory.before(self, mpi_memory, call);
        }
        match milestone {
            Some(Milestone::AddressTaken) => self.takes_addresses.store(true, Relaxed),
            Some(Milestone::Abort) => sink::flush(),
            Some(Milestone::Finalize) => {
                sink::flush();
                return Some(pending);
            }
            Some(Milestone::Init | Milestone::SessionInit) | None => {}
        }
        let follows_up = !pending.lifetime.is_empty() || !pending.reductions.is_empty() || plan.mpi_memory.is_some();
        (follows_up && plan.milestone.is_none()).then_some(pending)
    }

    pub fn after(&self, plan: &Plan, call: &Call, pending: Pending, succeeded: bool) {
        if let Some(lifetime) = &plan.lifetime {
            self.lifetimes.after(self, lifetime, call, pending.lifetime, succeeded);
        }
        if let Some(reductions) = &plan.reductions {
            self.reductions.after(self, reductions, call, pending.reductions, succeeded);
        }
        if let Some(mpi_memory) = plan.mpi_memory.as_ref().filter(|_| succeeded) {
            self.mpi_memory.after(mpi_memory, call);
        }
        match plan.milestone.filter(|_| succeeded) {
            Some(milestone @ (Milestone::Init | Milestone::SessionInit)) => self.start(milestone),
            Some(Milestone::Finalize) => drop(self.initialisations.fetch_sub(1, Relaxed)),
            Some(Milestone::Abort | Milestone::AddressTaken) | None => {}
        }
    }

    fn start(&self, milestone: Milestone) {
        self.initialisations.fetch_add(1, Relaxed);
        // A session has no world communicator to ask, so there the launcher's word must do.
        let world = (milestone == Milestone::Init).then(|| self.library.group(self.constants.comm_world)).flatten();
        let (rank, size) = world.map_or((sink::rank().unwrap_or(0), 0), |world| (world.rank as u32, world.size as u32));
        self.runtime.connect();
        sink::start_rank(rank, size, totals);
    }

    fn forget(&self, call: &Call, freed: Argument) {
        match (call.handle_at(freed, 0), freed.parameter.kind) {
            (Some(datatype), Kind::Handle(Handle::Datatype)) => self.datatypes.forget(datatype),
            (Some(comm), _) => self.communicators.forget(comm),
            (None, _) => {}
        }
    }
}

fn totals() -> Totals {
    let totals = |checker: &Checker| Totals { instrumented: checker.runtime.has_units(), ..checker.counts.totals() };
    CHECKER.get().map(totals).unwrap_or_default()
}
