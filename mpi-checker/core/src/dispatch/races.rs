//! Joins the layer `races` to the program's accesses and threads, and runs the thread that passes its trace on.
#![allow(unsafe_code, reason = "this is where the program's accesses arrive")]

use super::entry::{self, as_checker, guarded};
use super::job::Connection;
use super::{Checker, State};
use crate::calls::Call;
use crate::host::reporter::Reporter;
use crate::host::{threads, watch};
use crate::races::{CallContext, Races, Thread, Tracer};
use crate::ranks;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use typeart_mpi_library::{Control, Handle};
use typeart_mpi_races::{Analyst, Replay, Step, ThreadPoint};
use typeart_mpi_shapes::Span;
use typeart_mpi_table::Handle as Kind;
use typeart_report::Check;
use typeart_rt_abi::races::{Access, Observer};

const TICK: Duration = Duration::from_millis(400);
/// How long the last segments may take to show on a network file system.
const PATIENCE_IN_TICKS: usize = 50;

/// Whether this rank has had a window. Until then, threads need not take the lock to say how they synchronise.
static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// Asks the thread to replay the rest, and to answer when it has.
static FINISH: OnceLock<mpsc::Sender<mpsc::Sender<()>>> = OnceLock::new();

thread_local! {
    static IS_MODELLED: Cell<bool> = const { Cell::new(false) };
    static IS_SPAWNING: Cell<bool> = const { Cell::new(false) };
    static IS_MPIS_OWN: Cell<Option<bool>> = const { Cell::new(None) };
}

/// What a thread does that orders it with others.
#[derive(Clone, Copy)]
pub enum ThreadEvent {
    /// It is about to start threads, or a parallel region.
    Forks,
    /// It has been started so, and we will hear how it synchronises.
    Begins,
    /// With the barrier's number in its team.
    EntersBarrier(u64),
    LeavesBarrier(u64),
    /// It may have waited for any other.
    HasWaited,
    /// It may have waited for any rank, as by reading a pipe.
    HasListened,
}

pub fn note_thread_event(event: ThreadEvent) {
    let barrier =
        |number: u64| if number.is_multiple_of(2) { ThreadPoint::EvenBarrier } else { ThreadPoint::OddBarrier };
    let step = match event {
        ThreadEvent::Forks => Step::Signal(ThreadPoint::Fork),
        ThreadEvent::Begins => {
            IS_MODELLED.set(true);
            Step::Await(ThreadPoint::Fork)
        }
        ThreadEvent::EntersBarrier(number) => Step::Signal(barrier(number)),
        ThreadEvent::LeavesBarrier(number) => Step::Await(barrier(number)),
        ThreadEvent::HasWaited => Step::AwaitThreads,
        ThreadEvent::HasListened => Step::AwaitAnybody,
    };
    if IS_TRACING.load(Relaxed) {
        in_program(|State { races, reporter, .. }, thread| {
            let between_ranks = races.as_mut().and_then(|races| races.between_ranks.as_mut());
            between_ranks.into_iter().for_each(|it| it.tracer.thread_step(thread, reporter, step.clone()));
        });
    }
}

/// Whether threads are to tell how they synchronise.
pub fn follows_threads() -> bool {
    guarded(watch::has_checked_code).unwrap_or(false)
}

/// Whether the thread that this one starts now is started by code that was built with `--typeart-races`.
pub fn starts_checked_thread() -> bool {
    IS_SPAWNING.take()
}

pub(super) fn context<'a>(plan: &'a super::Plan, half: ranks::CallContext<'a>, statuses: &'a [u64]) -> CallContext<'a> {
    let ranks::CallContext { call, event, model, reporter } = half;
    CallContext { plan: &plan.races, call, event, model, reporter, thread: this_thread(call.thread), statuses }
}

fn this_thread(id: u32) -> Thread {
    Thread { id, is_modelled: IS_MODELLED.get() }
}

/// What MPI has a callback do, such as a user's reduction, is MPI's own work.
fn in_program(work: impl FnOnce(&mut State, Thread)) {
    let Some(checker) = entry::existing().filter(|_| entry::is_in_program()) else { return };
    as_checker(|id| {
        let is_mpis_own = IS_MPIS_OWN.get().unwrap_or_else(|| entry::library_threads().contains(&id));
        IS_MPIS_OWN.set(Some(is_mpis_own));
        if !is_mpis_own {
            let mut state = checker.state.lock(id);
            work(&mut state, this_thread(id));
            state.reporter.has_error.set(false);
            let (must_halt, overdue) =
                (state.reporter.must_halt.take(), state.races.as_mut().and_then(|it| it.take_overdue()));
            drop(state);
            if must_halt {
                checker.halt();
            }
            checker.wait_until_read(overdue);
        }
    });
}

static OBSERVER: Observer = {
    extern "C" fn access(access: &Access) {
        let frame = std::ptr::from_ref(access).addr();
        in_program(|State { races, model, reporter, stacks, .. }, thread| {
            // SAFETY: this thread is inside the runtime's call, in whose frame `access` lies.
            let mut stack = || unsafe { stacks.current(access.return_address, frame) };
            races.iter_mut().for_each(|races| races.access(access, thread, model, reporter, &mut stack));
        });
    }
    extern "C" fn synchronised(with_anybody: bool) {
        note_thread_event(if with_anybody { ThreadEvent::HasListened } else { ThreadEvent::HasWaited });
    }
    extern "C" fn spawning() {
        IS_SPAWNING.set(true);
        note_thread_event(ThreadEvent::Forks);
    }
    Observer { access, synchronised, spawning }
};

impl Checker {
    /// MPI is running. If the ranks are connected, this communicates.
    pub(super) fn start_races(&'static self, control: &dyn Control, thread: u32) {
        let (settings, is_checked) = (self.sink.settings(), watch::has_checked_code());
        let is_wanted = settings.races || is_checked;
        let connection = self.connection().filter(|_| settings.checks.contains(Check::RmaRace));
        if is_wanted && connection.is_none() && settings.checks.contains(Check::RmaRace) {
            self.sink.stand_down(&[Check::RmaRace], "the ranks are not connected");
        }
        let world = self.library.constants().comm_world;
        let connection = connection.filter(|_| control.largest(world, &[is_wanted.into()]) == Some(vec![1]));
        let (rank, size) = self.job.get().map_or((0, 1), |job| (job.world.group.rank, job.world.group.size));
        let tracer = connection.map(|connection| Tracer::new((rank, size), &connection.folder, watch::host()));
        let mut state = self.state.lock(thread);
        if (is_wanted || tracer.is_some()) && state.races.is_none() {
            state.races = Some(Box::new(Races::new(settings.checks.contains(Check::BufferRace), tracer)));
            IS_MODELLED.set(is_checked);
            watch::observe(&OBSERVER);
        }
        drop(state);
        if let Some(connection) = connection {
            let (finish, requests) = mpsc::channel();
            let _ = FINISH.set(finish);
            threads::spawn(move || as_checker(|_| self.pass_trace_on(connection, rank == 0, &requests)));
        }
    }

    /// The call has made a window. The other members' parts of a shared one lie in this process too.
    pub(super) fn note_window(&self, control: &dyn Control, call: &Call, window: Handle) -> Option<()> {
        let own = {
            let state = self.state.lock(call.thread);
            state.races.as_ref()?.between_ranks.as_ref()?;
            state.model.communicator((Kind::Win, window))?.context?
        };
        IS_TRACING.store(true, Relaxed);
        let members = (0..own.size).filter(|_| call.signature.semantics.shares_memory);
        let parts: Vec<_> = members.filter_map(|member| Some((member, control.shared_part(window, member)?))).collect();
        let mut state = self.state.lock(call.thread);
        let windows = &mut state.races.as_mut()?.between_ranks.as_mut()?.windows;
        parts.into_iter().for_each(|(member, part)| {
            windows.add_part(own.id, member, Span::sized(part.start as i64, part.len() as i64))
        });
        Some(())
    }

    /// Keeps the traces in the folder from growing with the run. The analyst may itself be waiting for a rank that needs
    /// this one to go on, so there is a limit.
    pub(super) fn wait_until_read(&self, segment: Option<String>) {
        const MOST_TICKS: usize = 300;
        if let Some((segment, connection)) = segment.zip(self.connection()) {
            (0..MOST_TICKS).take_while(|_| connection.folder.has(&segment)).for_each(|_| std::thread::sleep(TICK));
        }
    }

    fn write_segment(&self, is_last: bool) {
        let mut state = self.state.visit();
        if let Some(it) = state.races.as_mut().and_then(|races| races.between_ranks.as_mut()) {
            it.tracer.write(is_last);
            it.tracer
                .has_failed
                .then(|| self.sink.stand_down(&[Check::RmaRace], "the report folder cannot be written"));
        }
    }

    fn pass_trace_on(&self, connection: &Connection, is_analyst: bool, requests: &mpsc::Receiver<mpsc::Sender<()>>) {
        // SAFETY: this call has no precondition.
        entry::note_library_thread(unsafe { libc::pthread_self() });
        let (reporter, mut analyst) = (Reporter::new(self.sink, self.counts), Analyst::default());
        let report = |replay: &mut Replay| {
            replay.races.drain(..).for_each(|race| reporter.report(race.key(), || race.finding()));
            if replay.has_lost_accesses {
                reporter.stand_down(
                    &[Check::RmaRace],
                    "too many accesses lie between two synchronisations of all ranks to keep them all",
                );
            }
            if reporter.must_halt.get() {
                self.leave();
            }
        };
        let answer = loop {
            match requests.recv_timeout(TICK) {
                Ok(answer) => break answer,
                Err(_) => IS_TRACING.load(Relaxed).then(|| self.write_segment(false)),
            };
            is_analyst.then(|| analyst.catch_up(&connection.folder, false, report));
        };
        let mut is_whole = || analyst.catch_up(&connection.folder, true, report) || (std::thread::sleep(TICK), false).1;
        match is_analyst.then(|| (0..PATIENCE_IN_TICKS).any(|_| is_whole())) {
            Some(true) => report(analyst.finish()),
            Some(false) => reporter.stand_down(&[Check::RmaRace], "the end of a rank's accesses could not be read"),
            None => {}
        }
        let _ = answer.send(());
    }

    /// The program has made its last call.
    pub(super) fn end_trace(&self) {
        if FINISH.get().is_some() {
            self.write_segment(true);
        }
        if watch::has_checked_code() && self.state.visit().races.is_none() {
            self.sink.stand_down(
                &[Check::BufferRace, Check::RmaRace],
                "code with --typeart-races was loaded after MPI_Init; run with --races",
            );
        }
    }

    /// All ranks have ended their traces. On rank 0 this returns when the analyst has read them.
    pub(super) fn finish_races(&self) {
        if let Some(finish) = FINISH.get() {
            let (answer, answered) = mpsc::channel();
            let _ = finish.send(answer).map(|()| answered.recv());
        }
    }

    /// This rank is about to take the job down. All ranks get the time to write, and the analyst to read.
    pub(super) fn wait_for_analyst(&self) {
        if IS_TRACING.load(Relaxed) {
            std::thread::sleep(3 * TICK);
        }
    }
}
