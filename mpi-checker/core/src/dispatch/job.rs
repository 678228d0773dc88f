//! Connects the ranks in `MPI_Init`, and closes their logs in `MPI_Finalize`.

use super::entry::{self, as_checker};
use super::exchange::Transport;
use super::{Checker, Errands, State, watchdog};
use crate::calls::Call;
use crate::host::folder::JobFolder;
use crate::host::runtime::Runtime;
use crate::host::{signals, stacks, threads};
use crate::ranks::{self, CHECKS, Recorder};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use typeart_mpi_library::{Control, Error, Hooks, Linked, ThreadLevel, World};
use typeart_mpi_protocol::Fault;
use typeart_mpi_protocol::files::{Rendezvous, StallMonitor};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Lifecycle, Role};
use typeart_report::{Check, ERRORS_FOUND, Finding, Launched, is_in_unnamed_world, sink};

pub(super) struct Job {
    pub world: World,
    pub process: u32,
    /// There if all ranks run under the checker.
    pub connection: Option<Connection>,
    /// That of ranks which have failed to meet. It tells the late ones so, until the end.
    unused_folder: Option<JobFolder>,
    /// Whether `MPI_Finalize` has returned.
    pub is_over: AtomicBool,
    /// Whether the rank has begun to take the job down.
    pub is_dying: AtomicBool,
}

pub(super) struct Connection {
    pub folder: JobFolder,
    pub transport: Mutex<Transport>,
    pub monitor: Mutex<StallMonitor>,
}

impl Checker {
    pub(super) fn connection(&self) -> Option<&Connection> {
        self.job.get()?.connection.as_ref()
    }

    pub(super) fn before_for_job(&'static self, call: &Call, errands: &mut Errands) {
        let Some(control) = self.control else { return };
        let signature = call.signature;
        match signature.semantics.role {
            Role::Lifecycle(Lifecycle::Abort) => {
                self.on_abort(call.thread, call.integer(signature.arguments[1]) as i32)
            }
            Role::Lifecycle(Lifecycle::Finalize | Lifecycle::SessionFinalize) => sink::flush(),
            Role::SetHandler => {
                let Some((object, handler)) = signature.object.zip(signature.inputs.first()) else { return };
                let stand_in =
                    control.stand_in_for(call.handle(handler.argument), (object.kind, call.handle(object.argument)));
                errands.replacements.extend(stand_in.map(|stand_in| (handler.argument, stand_in.0 as usize)));
            }
            _ => {}
        }
    }

    pub(super) fn after_for_job(&'static self, call: &Call, code: i32) {
        let Some(control) = self.control.filter(|_| code == 0) else { return };
        let signature = call.signature;
        let result = signature.changed.last().and_then(|it| Some((it, call.first_handle(it.argument)?)));
        match (signature.semantics.role, result) {
            (Role::Lifecycle(Lifecycle::Init), _) => self.start(control, call.thread),
            (Role::Lifecycle(Lifecycle::SessionInit), _) => {
                // A session has no world communicator to ask, so there the launcher's word must do.
                announce(Launched::from_environment().map_or((0, 0), |task| (task.rank, task.size.unwrap_or(0))));
                self.sink.stand_down(&CHECKS, ranks::FOREIGN_COMMUNICATORS);
            }
            (Role::Lifecycle(step), _) => {
                if let Some(job) = self.job.get().filter(|_| step == Lifecycle::Finalize) {
                    job.is_over.store(true, Relaxed);
                    job.unused_folder.iter().for_each(JobFolder::remove_if_temporary);
                    signals::uninstall();
                }
                sink::flush();
            }
            (Role::GetHandler, Some((result, handler))) => {
                call.replace_result(result.argument, control.unmask(handler))
            }
            (_, Some((result, window))) if result.kind == Kind::Win => {
                control.adopt_window(window);
                self.note_window(control, call, window);
            }
            _ => {}
        }
    }

    fn start(&'static self, control: &dyn Control, thread: u32) {
        let start = self.state.lock(thread).model.lifecycle.start;
        let Some(world) = start.filter(|_| self.job.get().is_none()).map(|start| start.world) else { return };
        let (settings, group) = (self.sink.settings(), world.group);
        announce((group.rank, group.size));
        let needs_others = settings.reductions
            || CHECKS.iter().chain(&[Check::RmaRange, Check::RmaRace]).any(|&it| settings.checks.contains(it));
        let has_hooks = control.install(self).is_some();
        let mut unused_folder = None;
        let connection = needs_others.then(|| connect(self, control, (world, has_hooks), &mut unused_folder)).and_then(
            |connection| {
                let stand_down = |&reason: &&'static str| {
                    self.sink.stand_down(&[&CHECKS[..], &[Check::RmaRange]].concat(), reason);
                    // Without a report folder there is no summary to say it.
                    if settings.report_dir.is_none() && group.rank == 0 {
                        sink::warn(format_args!("ranks are not compared with each other: {reason}"));
                    }
                };
                connection.inspect_err(stand_down).ok()
            },
        );
        if connection.is_some() {
            let mut state = self.state.lock(thread);
            state.model.connect(group);
            let is_logged = settings.strict
                || settings.checks.contains(Check::RmaRace)
                || CHECKS.iter().any(|&check| settings.checks.contains(check));
            state.recorder = is_logged.then(|| {
                Recorder::new(
                    group.rank,
                    world.thread_level == ThreadLevel::Multiple,
                    settings.strict,
                    self.new_trace(group),
                )
            });
        }
        let (process, is_over, is_dying) = (std::process::id(), false.into(), false.into());
        let job = self.job.get_or_init(|| Job { world, process, connection, unused_folder, is_over, is_dying });
        self.start_races(control, thread);
        match threads::spawn(move || watchdog::run(self, job)) {
            Some(()) => signals::install(entry::is_in_checker),
            None => self.sink.stand_down(&[Check::Deadlock], "no thread could be started to watch for it"),
        }
    }

    /// The program has made its last call. Waits until all ranks have, and then judges what is left.
    fn finalize(&'static self, thread: u32) -> Option<()> {
        let (connection, control) = (self.connection()?, self.control?);
        {
            let mut state = self.state.lock(thread);
            let State { recorder, threads, .. } = &mut *state;
            let recorder = recorder.as_mut()?;
            recorder.enter_finalize(&mut threads.call(thread, 0).recording);
            recorder.trace.close();
            self.write_trace(&mut recorder.trace);
            self.progress.set(recorder.progress);
        }
        self.end_trace();
        let transport = || connection.transport.lock().unwrap_or_else(PoisonError::into_inner);
        let rounds_until = |is_done: &dyn Fn() -> bool| {
            let mut pause = Duration::ZERO;
            while {
                self.flush_batches(thread);
                !is_done()
            } {
                // The other ranks may need our core for a long time yet.
                std::thread::sleep(pause);
                pause = (pause + Duration::from_micros(10)).min(Duration::from_millis(1));
            }
        };
        // A rank enters the barrier when its batches have been fetched, so after the barrier all have been.
        let has_packets = || self.state.lock(thread).recorder.as_ref().is_some_and(|it| it.log.has_packets());
        rounds_until(&|| !has_packets() && transport().has_no_packets());
        let comm = transport().comm;
        if let Some(barrier) = control.begin_barrier(comm) {
            rounds_until(&|| control.complete(barrier, false));
        }
        let must_halt = {
            let mut state = self.state.lock(thread);
            let faults = state.recorder.take()?.log.close();
            ranks::report(&state.reporter, &faults);
            if faults.iter().any(Fault::is_left_in_buffer)
                && self.sink.settings().checks.contains(Check::MessageUnreceived)
            {
                self.limit_finalize();
            }
            state.reporter.must_halt.get()
        };
        connection.monitor.lock().unwrap_or_else(PoisonError::into_inner).retract(&connection.folder);
        self.predict(connection);
        self.finish_races();
        // Rank 0 is the last to need it.
        if self.job.get()?.world.group.rank == 0 {
            connection.folder.remove_if_temporary();
        }
        must_halt.then(|| self.halt())
    }

    /// A buffered message is never received, and MPI may wait for it in `MPI_Finalize`, where we can no longer look.
    fn limit_finalize(&'static self) {
        threads::spawn(move || {
            // In steps, which do not pass while the process is stopped.
            (0..20).for_each(|_| std::thread::sleep(Duration::from_millis(250)));
            if self.job.get().is_some_and(|job| !job.is_over.load(Relaxed)) {
                sink::warn(format_args!(
                    "ending the job, whose MPI_Finalize waits for a message that is never received"
                ));
                self.leave();
            }
        });
    }

    pub(super) fn halt(&self) {
        if let Some(control) = self.control {
            self.job.get().into_iter().for_each(|job| job.is_dying.store(true, Relaxed));
            sink::flush();
            control.abort(ERRORS_FOUND);
        }
    }
}

fn announce((rank, size): (u32, u32)) {
    let totals =
        || entry::existing().map(|checker| checker.counts.totals(Runtime::get().has_units())).unwrap_or_default();
    sink::start_rank(rank, size, totals);
}

fn connect(
    checker: &Checker,
    control: &dyn Control,
    (world, has_hooks): (World, bool),
    unused_folder: &mut Option<JobFolder>,
) -> Result<Connection, &'static str> {
    const NO_FOLDER: &str = "the report folder cannot be written";
    const FAILED: &str = "MPI gave the checker no communicator";
    let (settings, (rank, size)) = (checker.sink.settings(), (world.group.rank, world.group.size));
    // Ranks that would make different calls of their own must not meet.
    let options = (env!("CARGO_PKG_VERSION"), settings.checks.to_string(), settings.strict, settings.reductions);
    let job = Launched::from_environment().map(|task| task.job).ok_or(std::process::id());
    has_hooks.then_some(()).ok_or(FAILED)?;
    // Its ranks would take the files of its parent, or of another such world, for each other's.
    if is_in_unnamed_world() {
        return Err("the launcher does not tell spawned worlds apart");
    }
    let folder = JobFolder::open(settings.run_dir(), (options, job, size)).ok_or(NO_FOLDER)?;
    let mut rendezvous = Rendezvous::sign_in(&folder, rank, size).ok_or(NO_FOLDER)?;
    loop {
        match rendezvous.poll(&folder) {
            Ok(true) => break,
            Ok(false) => {
                *unused_folder = Some(folder);
                return Err("not all ranks run under the checker with the same checks and one report folder");
            }
            Err(pause) => std::thread::sleep(pause),
        }
    }
    let comm = control.duplicate_world().ok_or(FAILED)?;
    control.barrier(comm);
    rendezvous.tidy(&folder);
    Ok(Connection {
        folder,
        transport: Mutex::new(Transport::new(comm)),
        monitor: Mutex::new(StallMonitor::new(rank, size)),
    })
}

impl Hooks for Checker {
    fn running_role(&self) -> Option<Role> {
        entry::running_role()
    }

    fn on_fatal_error(&self, error: &Error) {
        as_checker(|thread| self.explain_failure(thread, error));
    }

    fn on_finalize(&self) {
        as_checker(|thread| _ = entry::existing().map(|checker| checker.finalize(thread)));
    }
}

/// For when all other exit handlers and destructors have run. A program that gives up with an error is let go.
pub fn on_exit(status: i32) {
    let Some(checker) = entry::existing() else { return };
    let is_open =
        |job: &&Job| job.process == std::process::id() && !job.is_over.load(Relaxed) && !job.is_dying.load(Relaxed);
    if checker.job.get().filter(is_open).is_none() || entry::is_in_checker() {
        return;
    }
    // MPICH does so when one of its assertions fails.
    let is_by_mpi = status != 0
        && !entry::is_in_program()
        && Linked::get().ok().zip(stacks::caller_of_exit()).is_some_and(|(library, caller)| library.contains(caller));
    as_checker(|thread| {
        if is_by_mpi {
            let reason = format!("it exits with status {status}, and may have printed why");
            return checker.explain_failure(thread, &Error { is_truncation: false, reason });
        }
        let start = checker.state.lock(thread).model.lifecycle.start;
        if let Some(site) = start.filter(|_| status == 0).map(|start| start.site) {
            let _ = sink::report(site.key(Check::CallOrder), || Finding {
                place: site.place(),
                help: Some("call it on every rank".to_owned()),
                ..Finding::new(Check::CallOrder, "the program ends without MPI_Finalize")
            });
        }
        checker.before_dying();
    });
}
