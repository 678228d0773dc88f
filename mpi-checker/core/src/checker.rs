//! The process's checker: its state, and the order in which the checks see a call.

use crate::between::{self, Exchange, Progress};
use crate::call::{Argument, Call, Signature};
use crate::communicators::Communicators;
use crate::datatypes::Datatypes;
use crate::epochs::{self, Epochs};
use crate::mpi_memory::{self, MpiMemory};
use crate::objects::{self, Objects};
use crate::operations::{self, Operations, Uses};
use crate::order::{self, Order};
use crate::reductions::{self, Reductions, Shadow};
use crate::repeats::{self, Era, Key, Matched, Recalled, Rest};
use crate::runtime::Runtime;
use crate::{Constants, Entry, Handle, Library, arguments, buffers, operators};
use smallvec::SmallVec;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use typeart_mpi_table::procedures;
use typeart_report::journal::Totals;

pub struct Checker {
    pub library: &'static dyn Library,
    pub constants: Constants,
    pub runtime: Runtime,
    pub order: Order,
    pub era: Era,
    pub objects: Objects,
    pub datatypes: Datatypes,
    pub communicators: Communicators,
    pub counts: buffers::Counts,
    /// Whether the program has asked for an address, and so may describe several variables in one datatype.
    pub takes_addresses: AtomicBool,
    pub operations: Operations,
    pub epochs: Epochs,
    pub mpi_memory: MpiMemory,
    pub reductions: Reductions,
    /// There once all ranks have agreed to compare their calls.
    pub exchange: OnceLock<Exchange>,
    /// By [`Entry::number`].
    plans: Vec<OnceLock<Box<Plan>>>,
}

/// One module's part in checking one procedure.
pub trait Step: Send + Sync {
    /// Breaks if the call is so wrong that later steps must not ask MPI about it.
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()>;

    /// Runs in reverse order if `before` did not break, but only if the call failed or some step asked to follow up.
    fn after(&self, _checker: &Checker, _call: &Call, _notes: &mut Notes, _succeeded: bool) {}

    /// Whether it keeps no record, and so can be left out of a call that has passed before.
    fn only_judges(&self) -> bool {
        false
    }
}

pub type Steps = Vec<Box<dyn Step>>;

/// Each adds the steps that it needs for a procedure. A later step may rely on what an earlier one has verified.
const MODULES: [fn(&Signature, &mut Steps); 13] = [
    operations::plan_looks,
    repeats::plan,
    between::plan_start,
    order::plan,
    // This must see each call that MPI does, even one that a later step objects to.
    between::plan,
    objects::plan,
    arguments::plan,
    buffers::plan,
    operators::plan,
    epochs::plan,
    operations::plan,
    reductions::plan,
    mpi_memory::plan,
];

/// What steps leave for later steps of the same call.
#[derive(Default)]
pub struct Notes {
    /// Whether any step has work to do after a successful call.
    pub follow_up: bool,
    /// Whether any buffer has data to move.
    pub has_data: bool,
    /// The slot in which the call was found to have passed before, if one step is all that is left of it.
    pub recalled_in: Option<u8>,
    /// There if a glance has settled all buffers.
    pub matched: Option<Matched>,
    /// The call's buffers, if they outlast it or could overlap another.
    pub uses: Uses,
    /// The call's requests as they were before MPI set the completed ones to null.
    pub requests: SmallVec<[Handle; 4]>,
    /// The window that is being created: each rank's size and displacement unit.
    pub extents: Vec<[i64; 2]>,
    /// The twin of a persistent reduction that has no handle yet.
    pub shadow: Option<Box<Shadow>>,
    pub progress: Progress,
    pub detour: Option<Detour>,
    /// What MPI returned.
    pub code: i32,
}

/// How MPI is to be called in place of the way that the program asked for.
#[derive(Clone, Copy)]
pub enum Detour {
    /// With another word for an argument.
    Replace(Argument, usize),
    /// In synchronous mode, and perhaps with another word for an argument.
    Synchronise(Option<(Argument, usize)>),
}

pub struct Plan {
    pub signature: Signature,
    /// [`Entry::number`].
    number: usize,
    steps: Vec<&'static dyn Step>,
    /// The steps for a call that has passed before, if the procedure's calls can be remembered.
    repeated: Option<Vec<&'static dyn Step>>,
}

impl Plan {
    fn new(signature: Signature, number: usize) -> Self {
        let mut steps = Steps::new();
        MODULES.iter().for_each(|plan| plan(&signature, &mut steps));
        let steps: Vec<_> = steps.into_iter().map(|step| &*Box::leak(step)).collect();
        let can_repeat = signature.procedure.transfers().is_some() && repeats::can_repeat(&signature);
        let repeated = can_repeat.then(|| steps.iter().copied().filter(|step| !step.only_judges()).collect());
        Self { signature, number, steps, repeated }
    }

    #[inline]
    fn key<'a>(&self, call: &'a Call) -> Key<'a> {
        Key { place: (self.number, call.site), words: call.words() }
    }

    /// If the call has passed before: the steps that are left.
    #[inline]
    pub fn recall(&self, checker: &Checker, call: &Call) -> Option<(&[&'static dyn Step], Recalled)> {
        let steps = self.repeated.as_deref().filter(|_| call.by_program)?;
        Some((steps, repeats::recall(checker, self.key(call), |_| true)?))
    }

    /// Returns the steps that ran to their end.
    #[inline]
    pub fn before<'a>(
        &'a self,
        checker: &Checker,
        call: &Call,
        recalled: Option<&'a [&'static dyn Step]>,
        notes: &mut Notes,
    ) -> &'a [&'static dyn Step] {
        let (steps, era) = (recalled.unwrap_or(&self.steps), checker.era.now());
        let broken = steps.iter().position(|step| step.before(checker, call, notes).is_break());
        if let Some(matched) = notes.matched
            && let Some(left) = &self.repeated
            && broken.is_none()
            && checker.order.is_steady()
        {
            let rest = if left.is_empty() { Rest::Nothing } else { Rest::Steps };
            repeats::remember(checker, self.key(call), era, matched, rest);
        }
        &steps[..broken.unwrap_or(steps.len())]
    }
}

static CHECKER: OnceLock<Checker> = OnceLock::new();

impl Checker {
    #[inline]
    pub fn get(library: &'static dyn Library) -> &'static Self {
        CHECKER.get_or_init(|| Self {
            library,
            constants: library.constants(),
            runtime: Runtime::default(),
            order: Order::default(),
            era: Era::default(),
            objects: Objects::default(),
            datatypes: Datatypes::default(),
            communicators: Communicators::default(),
            counts: buffers::Counts::default(),
            takes_addresses: AtomicBool::new(false),
            operations: Operations::default(),
            epochs: Epochs::default(),
            mpi_memory: MpiMemory::default(),
            reductions: Reductions::default(),
            exchange: OnceLock::new(),
            plans: (0..Entry::FORMS * procedures().len()).map(|_| OnceLock::new()).collect(),
        })
    }

    /// The checker, if the process has called MPI.
    #[inline]
    pub fn existing() -> Option<&'static Self> {
        CHECKER.get()
    }

    #[inline]
    pub fn plan(&'static self, entry: &Entry) -> &'static Plan {
        self.plans[entry.number()].get_or_init(|| {
            let signature = Signature::new(&procedures()[usize::from(entry.procedure)], entry.form, &self.constants);
            Box::new(Plan::new(signature, entry.number()))
        })
    }

    pub fn totals(&self) -> Totals {
        Totals { instrumented: self.runtime.has_units(), ..self.counts.totals() }
    }
}
