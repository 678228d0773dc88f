//! A thread that notices when its rank has stalled or got a signal. It makes no MPI call.

use super::entry::{self, as_checker, guarded};
use super::job::{Connection, Job};
use super::{Checker, State};
use crate::host::reporter::Reporter;
use crate::host::signals;
use crate::host::threads::{self, Parked};
use crate::ranks;
use std::sync::atomic::Ordering::Relaxed;
use typeart_mpi_library::ThreadLevel;
use typeart_mpi_protocol::files::{Analyst, Observed, Outcome, TICK};
use typeart_mpi_protocol::{Doubt, Need};
use typeart_report::Check;
use typeart_report::sink::{self, Key};

const TICKS_BETWEEN_ROUNDS: u64 = 4;

struct Watchdog {
    checker: &'static Checker,
    job: &'static Job,
    progress: u64,
    /// How many calls had found nothing at the last look, and which threads were parked.
    polls: Option<u64>,
    parked: Vec<(u32, Parked)>,
    doubt: Option<Doubt>,
}

pub(super) fn run(checker: &'static Checker, job: &'static Job) {
    let mut watchdog = Watchdog { checker, job, progress: 0, polls: None, parked: Vec::new(), doubt: None };
    let mut analyst = Analyst::default();
    as_checker(|_| {
        for tick in (1u64..).take_while(|_| !job.is_over.load(Relaxed)) {
            signals::wait(TICK, |caught| _ = guarded(|| checker.on_signal(&caught)));
            if tick.is_multiple_of(TICKS_BETWEEN_ROUNDS) {
                checker.is_round_due.store(true, Relaxed);
            }
            if let Some(connection) = job.connection.as_ref().filter(|_| !job.is_dying.load(Relaxed)) {
                guarded(|| watchdog.tick(connection, &mut analyst));
            }
        }
    });
}

impl Watchdog {
    fn tick(&mut self, connection: &Connection, analyst: &mut Analyst) {
        let Ok(mut monitor) = connection.monitor.try_lock() else { return };
        let progress = self.checker.progress.get();
        let has_moved = std::mem::replace(&mut self.progress, progress) != progress;
        self.polls = self.polls.filter(|_| !has_moved);
        let reporter = Reporter::new(self.checker.sink, self.checker.counts);
        match monitor.tick(&connection.folder, has_moved, self, analyst) {
            Some(Outcome::Standstill(analysis)) => {
                let deadlock = analysis.standstill.and_then(|standstill| standstill.deadlock);
                let (check, cause) = match deadlock {
                    Some(_) => (Check::Deadlock, "in a deadlock"),
                    None => (Check::CollectiveMismatch, "in calls that disagree"),
                };
                if !self.checker.sink.settings().checks.contains(check) {
                    return;
                }
                ranks::report(&reporter, &analysis.faults);
                deadlock.into_iter().for_each(|finding| reporter.report(Key::new(check, 0).callers(0), || finding));
                sink::warn(format_args!("ending the job, whose ranks hang {cause}"));
                monitor.announce_end(&connection.folder);
                self.checker.leave();
            }
            Some(Outcome::Suspicion(finding)) => reporter.report(Key::new(Check::Deadlock, 1).callers(0), || *finding),
            Some(Outcome::Ended) => self.checker.follow(),
            Some(Outcome::FolderFailed) => {
                reporter.stand_down(&[Check::Deadlock], "the report folder cannot be written")
            }
            None => {}
        }
    }

    /// Whether the threads that are not inside MPI have slept since the last look, with only this process to wake them.
    fn are_others_parked(&mut self, in_mpi: &[u32]) -> bool {
        let (all, own, library) = (threads::all(), threads::own(), entry::library_threads());
        let others = all.iter().copied().filter(|it| *it != own && !in_mpi.contains(it) && !library.contains(it));
        let parked: Option<Vec<_>> = others.map(|thread| Some((thread, threads::parked(thread, &all)?))).collect();
        let earlier = std::mem::replace(&mut self.parked, parked.clone().unwrap_or_default());
        if self.parked.iter().any(|(_, parked)| !parked.is_joining) && signals::has_asynchronous_handlers() {
            self.doubt = self.doubt.or(Some(Doubt::Signals));
        }
        !all.is_empty() && parked == Some(earlier)
    }
}

impl Observed for Watchdog {
    fn is_stalled(&mut self) -> bool {
        let (blocked, polls) = {
            let state = self.checker.state.visit();
            let blocked =
                state.threads.iter().filter(|thread| thread.innermost().is_some_and(|it| it.recording.is_blocking()));
            (
                blocked.map(|thread| thread.id).collect::<Vec<_>>(),
                state.recorder.as_ref().map(|recorder| recorder.polls()),
            )
        };
        let is_polling = std::mem::replace(&mut self.polls, polls).is_some_and(|earlier| Some(earlier) < polls);
        self.doubt = is_polling.then_some(Doubt::Polls);
        let is_threaded = self.job.world.thread_level == ThreadLevel::Multiple;
        polls.is_some() && (is_polling || (!blocked.is_empty() && (!is_threaded || self.are_others_parked(&blocked))))
    }

    fn has_unsettled_calls(&mut self) -> bool {
        self.checker.state.visit().recorder.as_ref().is_some_and(|recorder| !recorder.log.is_settled())
    }

    fn snapshot(&mut self, is_stalled: bool) -> Option<Vec<u8>> {
        let mut state = self.checker.state.visit();
        let mut snapshot = state.snapshot(self.job.world.group.size)?;
        let State { recorder, model, threads, reporter, .. } = &mut *state;
        let recorder = recorder.as_mut().filter(|recorder| recorder.progress == self.progress)?;
        if is_stalled {
            let calls = threads.iter().filter_map(|thread| thread.innermost());
            snapshot.threads = calls.filter_map(|call| recorder.blocked(model, &call.event, &call.recording)).collect();
            if snapshot.threads.iter().any(|blocked| blocked.needs.contains(&Need::Unknown)) {
                reporter.stand_down(
                    &[Check::Deadlock],
                    "a rank waited long in a call or for a request that is not modelled",
                );
            }
            snapshot.threads.extend((self.doubt == Some(Doubt::Polls)).then(|| recorder.polling(model)).flatten());
            snapshot.doubt = self.doubt;
        }
        let bytes = snapshot.encode();
        drop((snapshot, state));
        // The job may be ended without our being asked again.
        if is_stalled && self.doubt.is_none() {
            sink::update();
        }
        Some(bytes)
    }
}
