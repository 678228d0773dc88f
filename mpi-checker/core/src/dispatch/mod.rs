//! Leads each call through the model, the checks and the log, and does what they need of MPI.
//!
//! All state lies behind one lock, which is taken before and after MPI runs the call, and is never held across a call
//! into MPI: that may run callbacks which call us again, under a lock of its own.

mod ending;
mod entry;
mod exchange;
mod gpu;
mod job;
mod prediction;
mod races;
mod repeats;
mod threads;
mod watchdog;

pub use crate::calls::GpuCall;
pub use entry::{Binding, Entry, intercept, note_library_thread, starts_library_threads};
pub use gpu::intercept_gpu;
pub use job::on_exit;
pub use races::{ThreadEvent, follows_threads, note_thread_event, starts_checked_thread};

use crate::calls::{Argument, Call, CallSite, Key, Signature};
use crate::checks::{self, Checks, Task, Unlocked};
use crate::host::lock::{BiasedLock, Guard};
use crate::host::reporter::Reporter;
use crate::host::stacks::Stacks;
use crate::host::{Allocations, BufferCounts, Counter, Sink};
use crate::model::{Fact, Missing, Model};
use crate::ranks::{self, CallContext, Outcome, Recorder, Wishes};
use job::Job;
use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use threads::{CallState, Threads};
use typeart_mpi_library::{Control, Library};
use typeart_mpi_table::roles::{Role, Timing};
use typeart_mpi_table::{Form, Handle as Kind, procedures};

pub(crate) struct Checker {
    library: &'static dyn Library,
    /// The same library. Tests have none.
    control: Option<&'static dyn Control>,
    sink: &'static dyn Sink,
    counts: &'static BufferCounts,
    /// For each form of each procedure.
    plans: Vec<OnceLock<Box<Plan>>>,
    state: BiasedLock<State>,
    /// There once `MPI_Init` has returned.
    job: OnceLock<Job>,
    /// The recorder's progress, for the watchdog.
    progress: Counter,
    /// The watchdog sets this each second, so that the next call sends and fetches batches.
    is_round_due: AtomicBool,
}

/// What is worked out once for each procedure.
pub(crate) struct Plan {
    pub signature: Signature,
    checks: checks::Plans,
    recording: Option<ranks::Plan>,
    races: Box<crate::races::Plan>,
    /// Whether its calls concern the job as a whole, or its error handlers.
    concerns_job: bool,
    /// Whether MPI may give its request the handle of others.
    may_share_handle: bool,
    /// There if its calls can repeat.
    key: Option<Key>,
    may_be_routine: bool,
    /// Whether it only moves data, so that none of the blocks that MPI allocates in it can reach the program.
    only_needs_scratch: bool,
}

struct State {
    model: Model,
    checks: Checks,
    /// There while the ranks are connected.
    recorder: Option<Recorder>,
    /// There if races are looked for.
    races: Option<Box<crate::races::Races>>,
    reporter: Reporter,
    tasks: RefCell<Vec<Task>>,
    stacks: Stacks,
    threads: Threads,
}

/// What the first half of a call leaves to be done outside the lock. Most calls leave nothing.
#[derive(Default)]
pub(crate) struct Errands {
    wishes: Wishes,
    replacements: Vec<(Argument, usize)>,
    outcome: Outcome,
    fact: Option<Fact>,
}

impl Checker {
    #[allow(unsafe_code, reason = "the lock relies on it")]
    pub fn new(
        (library, control): (&'static dyn Library, Option<&'static dyn Control>),
        allocations: &'static dyn Allocations,
        sink: &'static dyn Sink,
    ) -> Self {
        let counts = Box::leak(Box::default());
        let (checks, recorder, tasks, stacks, threads) = Default::default();
        let (model, reporter) = (Model::new(library.constants().clone(), allocations), Reporter::new(sink, counts));
        // SAFETY: nothing that is taken out of the lock holds an `Rc`: tasks and errands are `Send`.
        let state = unsafe {
            BiasedLock::new(State { model, checks, recorder, races: None, reporter, tasks, stacks, threads })
        };
        let plans = (0..2 * procedures().len()).map(|_| OnceLock::new()).collect();
        let (job, progress, is_round_due) = Default::default();
        Self { library, control, sink, counts, plans, state, job, progress, is_round_due }
    }

    /// `procedure` is a position in the table.
    #[inline(always)]
    pub fn plan(&'static self, procedure: usize, form: Form) -> &'static Plan {
        match self.plans[2 * procedure + usize::from(form == Form::Large)].get() {
            Some(plan) => plan,
            None => self.make_plan(procedure, form),
        }
    }

    #[cold]
    #[inline(never)]
    fn make_plan(&'static self, procedure: usize, form: Form) -> &'static Plan {
        self.plans[2 * procedure + usize::from(form == Form::Large)].get_or_init(|| {
            let (signature, settings) =
                (Signature::new(&procedures()[procedure], form, self.library.constants()), self.sink.settings());
            let makes_window = signature.new_object.is_some_and(|object| object.kind == Kind::Win);
            Box::new(Plan {
                may_share_handle: signature.semantics.timing == Timing::NonBlocking
                    && signature.send.is_some()
                    && signature.receive.is_none(),
                key: Key::new(&signature),
                may_be_routine: repeats::may_be_routine(&signature),
                only_needs_scratch: !signature.transfers.is_empty()
                    || matches!(signature.semantics.role, Role::Request(_)),
                checks: checks::Plans::new(&signature, settings),
                recording: ranks::Plan::new(&signature, settings),
                races: Box::new(crate::races::Plan::new(&signature)),
                concerns_job: makes_window
                    || matches!(signature.semantics.role, Role::Lifecycle(_) | Role::SetHandler | Role::GetHandler),
                signature,
            })
        })
    }

    /// Asks MPI with the lock free, and has the model learn the answer.
    #[cold]
    fn ask<'a>(&'a self, state: Guard<State>, missing: Missing, call: &Call, depth: usize) -> Guard<'a, State> {
        drop(state);
        let fact = missing.ask(self.library);
        let mut state = self.state.lock(call.thread);
        let State { model, threads, .. } = &mut *state;
        model.learn(fact, call, &mut threads.call(call.thread, depth).event);
        state
    }

    /// The first half of a call. `depth` is the number of calls of this thread that it lies within.
    #[inline(always)]
    pub fn before(&'static self, plan: &'static Plan, call: &Call, depth: usize) -> Option<Box<Errands>> {
        let mut state = self.state.lock(call.thread);
        let site = CallSite { signature: &plan.signature, stack: call.stack(&mut state.stacks) };
        match self.repeat(&mut state, plan, call, (site, depth)) {
            Some(false) => None,
            Some(true) => Some(self.run_errands(state, plan, call, depth, Wishes::default())),
            None => self.begin(state, plan, call, depth),
        }
    }

    #[inline(never)]
    fn begin(
        &'static self,
        mut state: Guard<'static, State>,
        plan: &'static Plan,
        call: &Call,
        depth: usize,
    ) -> Option<Box<Errands>> {
        let own = state.threads.call(call.thread, depth);
        own.recording.reset();
        if !own.event.is_repeat {
            while let Err(missing) = state.observe(plan, call, depth) {
                state = self.ask(state, missing, call, depth);
            }
        }
        let State { model, checks, recorder, races, reporter, tasks, threads, .. } = &mut *state;
        let (CallState { event, recording, has_error, version, routine, .. }, mut wishes) =
            (threads.call(call.thread, depth), Wishes::default());
        model.begin(call, event);
        let context = checks::Context { call, event, model, reporter, tasks };
        let ((), tally) = self.counts.tally(|| checks.before(&plan.checks, &context));
        let mut is_routine =
            event.is_repeat && plan.may_be_routine && races.is_none() && plan.checks.all_rest(&context);
        if let Some(races) = races {
            races.before(races::context(plan, CallContext { call, event, model, reporter }, &[]));
        }
        let mut has_packets = false;
        if let (Some(recorder), Some(plan)) = (recorder, &plan.recording) {
            recorder.before(plan, CallContext { call, event, model, reporter }, recording, &mut wishes);
            is_routine &= recorder.is_routine(recording);
            has_packets = recorder.has_output();
            self.progress.set(recorder.progress);
        }
        model.clear_changes(event);
        *has_error = reporter.has_error.take();
        *version =
            (!reporter.has_finding.take() && event.is_running && event.invalid.is_none()).then_some(model.version);
        *routine = (is_routine && version.is_some() && tasks.get_mut().is_empty()).then_some(tally);
        let has_errands = has_packets
            || plan.concerns_job
            || wishes.has_any()
            || reporter.must_halt.get()
            || !tasks.get_mut().is_empty();
        if has_errands { Some(self.run_errands(state, plan, call, depth, wishes)) } else { None }
    }

    #[inline(never)]
    fn run_errands(
        &'static self,
        mut state: Guard<State>,
        plan: &Plan,
        call: &Call,
        depth: usize,
        wishes: Wishes,
    ) -> Box<Errands> {
        let mut errands = Box::new(Errands { wishes, ..Errands::default() });
        let State { model, threads, .. } = &mut *state;
        let CallState { event, recording, .. } = threads.call(call.thread, depth);
        if let Some(argument) =
            plan.signature.statuses.filter(|_| errands.wishes.statuses && call.ignores_statuses(&model.constants))
        {
            let words = (call.status_count() * usize::from(argument.bytes)).div_ceil(size_of::<u64>()).max(1);
            recording.statuses.resize(words.max(recording.statuses.len()), 0);
            errands.replacements.push((argument, recording.statuses.as_mut_ptr().expose_provenance()));
        }
        let missing = model.missing_from_others(call, event);
        // A record leaves ahead of its call, and a collective is in the log before we add one of our own to it.
        self.send_batches(state, call.thread, errands.wishes.round, depth);
        self.synchronise(&mut errands);
        errands.fact = missing.map(|missing| missing.ask(self.library));
        self.run_tasks(call, depth);
        if plan.concerns_job {
            self.before_for_job(call, &mut errands);
        }
        errands
    }

    /// Also ends the job if the user has asked for that.
    #[inline(never)]
    fn run_tasks(&self, call: &Call, depth: usize) {
        let (tasks, must_halt) = {
            let state = self.state.lock(call.thread);
            (state.tasks.take(), state.reporter.must_halt.take())
        };
        let reporter = Reporter::new(self.sink, self.counts);
        tasks
            .into_iter()
            .take_while(|_| !must_halt)
            .for_each(|task| task(&Unlocked { call, library: self.library, reporter: &reporter }));
        if must_halt || reporter.must_halt.get() {
            self.halt();
        }
        if reporter.has_error.get() {
            self.state.lock(call.thread).threads.call(call.thread, depth).has_error = true;
        }
    }

    /// Runs a call that has errands.
    #[allow(unsafe_code, reason = "it changes the call")]
    #[inline(never)]
    pub fn run(&self, call: &Call, errands: &Errands) -> usize {
        // SAFETY: the replacements are room for the call's statuses, which stays until it ends, or a valid handle. A
        // synchronous send is asked for only in the form that the procedure has.
        unsafe {
            match self.control.zip(errands.wishes.synchronous_send) {
                Some((control, form)) => control.send_synchronously(
                    form,
                    call.signature.form == Form::Large,
                    &call.words_with(&errands.replacements),
                ) as usize,
                None => call.run_with(&errands.replacements),
            }
        }
    }

    /// The second half of a call, for which MPI has returned `code`.
    #[inline(always)]
    pub fn after(
        &'static self,
        plan: &'static Plan,
        call: &Call,
        depth: usize,
        errands: Option<Box<Errands>>,
        code: i32,
    ) {
        match errands {
            None if code == 0 && !plan.signature.changes_objects => {
                let mut state = self.state.lock(call.thread);
                match self.finish_routine(&mut state, plan, call, depth) {
                    Some(has_round) if has_round || state.has_output() => {
                        self.send_batches(state, call.thread, has_round, depth)
                    }
                    Some(_) => {}
                    None => self.finish(state, plan, (call, depth), None, 0),
                }
            }
            errands => self.ask_and_finish(plan, call, depth, errands, code),
        }
    }

    #[inline(never)]
    fn ask_and_finish(
        &'static self,
        plan: &'static Plan,
        call: &Call,
        depth: usize,
        errands: Option<Box<Errands>>,
        code: i32,
    ) {
        let mut errands = self.complete_errands(call, depth, errands, code);
        let mut state = self.state.lock(call.thread);
        let State { model, threads, .. } = &mut *state;
        let event = &mut threads.call(call.thread, depth).event;
        (event.has_succeeded, event.fact) = (code == 0, errands.fact.take());
        if let Some(missing) = model.missing_after(call, event) {
            state = self.ask(state, missing, call, depth);
        }
        self.finish(state, plan, (call, depth), Some(&errands), code);
    }

    #[inline(never)]
    fn finish(
        &'static self,
        mut state: Guard<'static, State>,
        plan: &'static Plan,
        (call, depth): (&Call, usize),
        errands: Option<&Errands>,
        code: i32,
    ) {
        static NO_OUTCOME: Outcome = Outcome { is_truncated: false, details: Vec::new(), barrier: None };
        if plan.may_share_handle && code == 0 && state.model.requests.would_be_shared(call) {
            drop(state);
            self.give_own_request(call);
            state = self.state.lock(call.thread);
        }
        let State { model, checks, recorder, races, reporter, tasks, threads, .. } = &mut *state;
        let thread = threads.get(call.thread);
        thread.running = depth;
        let CallState { event, recording, .. } = thread.call(depth);
        event.has_succeeded = code == 0;
        model.finish(call, event);
        checks.after(&plan.checks, &checks::Context { call, event, model, reporter, tasks });
        let mut overdue = None;
        if let Some(races) = races {
            let statuses = if errands.is_some_and(|it| it.wishes.statuses) { &recording.statuses[..] } else { &[] };
            races.after(races::context(plan, CallContext { call, event, model, reporter }, statuses));
            overdue = races.take_overdue();
        }
        let (mut has_round, mut has_packets) = (false, false);
        if let (Some(recorder), Some(plan)) = (recorder, &plan.recording) {
            let outcome = errands.map_or(&NO_OUTCOME, |errands| &errands.outcome);
            has_round = recorder.after(plan, CallContext { call, event, model, reporter }, recording, outcome)
                || self.is_round_due.load(Relaxed);
            has_packets = recorder.has_output();
            self.progress.set(recorder.progress);
        }
        model.clear_changes(event);
        reporter.has_error.set(false);
        let has_work = reporter.must_halt.get() || !tasks.get_mut().is_empty() || overdue.is_some();
        if has_round || has_packets || plan.concerns_job || has_work {
            self.send_batches(state, call.thread, has_round, depth);
            self.run_tasks(call, depth);
            self.wait_until_read(overdue);
            if plan.concerns_job {
                self.after_for_job(call, code);
            }
        }
    }

    /// Then a wait says which send it is for. Routine sends save the time.
    #[allow(unsafe_code, reason = "it changes the call")]
    #[inline(never)]
    fn give_own_request(&self, call: &Call) -> Option<()> {
        let (control, (handle, _)) = self.control.filter(|_| call.by_program).zip(call.new_request())?;
        // SAFETY: the call has made the request, and has not returned yet.
        call.replace_result(call.signature.new_request?, unsafe { control.own_request(handle) }?);
        Some(())
    }

    #[inline(never)]
    fn complete_errands(&self, call: &Call, depth: usize, errands: Option<Box<Errands>>, code: i32) -> Box<Errands> {
        let mut errands = errands.unwrap_or_default();
        errands.outcome.is_truncated = code > 0 && self.library.error(code).is_truncation;
        if errands.wishes.details && code == 0 {
            let count = if call.signature.requests.is_some() { call.completed().count() } else { 1 };
            let statuses: Vec<_> = {
                let mut state = self.state.lock(call.thread);
                let room = &state.threads.call(call.thread, depth).recording.statuses;
                (0..count).map_while(|position| call.status(position, room, self.library.constants())).collect()
            };
            errands.outcome.details = statuses.iter().map(|status| self.library.status_details(&status.0)).collect();
        }
        errands
    }

    /// A Fortran binding has done a call without the C procedure, and so made or freed its objects unseen.
    #[cold]
    fn note_unseen(&self, plan: &Plan, thread: u32) {
        let kinds =
            plan.signature.changed.iter().map(|it| it.kind).chain(plan.signature.new_request.map(|_| Kind::Request));
        let mut state = self.state.lock(thread);
        kinds.for_each(|kind| state.model.objects.doubt(kind));
        state.model.has_unseen_queries |= plan.signature.flag.and(plan.signature.argument("attribute_val")).is_some();
    }

    #[cfg(test)]
    pub fn connect_model(&self, thread: u32, group: typeart_mpi_library::Group) {
        self.state.lock(thread).model.connect(group);
    }
}

impl State {
    #[inline(always)]
    fn has_output(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::has_output)
    }

    #[inline(never)]
    fn observe(&mut self, plan: &Plan, call: &Call, depth: usize) -> Result<(), Missing> {
        let event = &mut self.threads.call(call.thread, depth).event;
        self.model.observe(call, event)?;
        plan.recording
            .as_ref()
            .filter(|_| self.recorder.is_some())
            .map_or(Ok(()), |plan| plan.prepare(call, event, &self.model))
    }
}

const _: fn(Errands) -> Box<dyn Send> = |errands| Box::new(errands);
