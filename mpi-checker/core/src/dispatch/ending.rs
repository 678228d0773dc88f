//! What a rank does before it dies: it says where it stood, and sees that no mismatch between ranks dies with it.

use super::threads::Thread;
use super::{Checker, State};
use crate::calls::CallSite;
use crate::host::reporter::Reporter;
use crate::host::signals::Caught;
use crate::host::threads;
use crate::ranks;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use typeart_mpi_library::Error;
use typeart_mpi_protocol::files::StallMonitor;
use typeart_mpi_protocol::{Analysis, Snapshot};
use typeart_report::{Cause, Check, ERRORS_FOUND, Finding, LastState, Place, sink};

const MOST_PENDING: usize = 16;

impl State {
    /// For a thread that has never called MPI, another that has.
    fn last_state(&mut self, cause: Cause, place: Option<Place>, thread: u32) -> LastState {
        let own = self.threads.iter().max_by_key(|other| (other.id == thread, other.running > 0));
        let last = own.and_then(|thread: &Thread| Some((thread.outermost()?.event.site, thread.running > 0)));
        let active = self.model.operations.iter().filter(|(_, it)| it.is_active() && it.by_program);
        let sites: Vec<_> = active.map(|(id, operation)| (id, operation.site)).collect();
        let describe = |&(id, site): &(_, CallSite)| {
            let envelope = self.recorder.as_mut().and_then(|recorder| recorder.envelope(id));
            (format!("{}{}", site.name(), envelope.map(|it| format!("({it})")).unwrap_or_default()), site.place())
        };
        LastState {
            cause,
            place: place.or(last.map(|(site, _)| site.place())).unwrap_or_default(),
            last_call: last.map(|(site, _)| (site.name().to_owned(), site.place())),
            in_call: last.is_some_and(|(_, is_running)| is_running),
            pending: sites.iter().take(MOST_PENDING).map(describe).collect(),
            pending_omitted: sites.len().saturating_sub(MOST_PENDING) as u64,
        }
    }

    /// That of a rank that is not stalled. `None` unless the ranks are connected.
    pub(super) fn snapshot(&mut self, size: u32) -> Option<Snapshot> {
        let recorder = self.recorder.as_mut()?;
        recorder.settle(&self.model, &self.reporter);
        Some(recorder.snapshot(&self.model, size))
    }
}

impl Checker {
    /// This rank is about to take the job down. Returns what the last snapshots show, the first time.
    pub(super) fn before_dying(&self) -> Option<Analysis> {
        let job = self.job.get().filter(|job| !job.is_dying.swap(true, Relaxed))?;
        let connection = job.connection.as_ref()?;
        self.wait_for_analyst();
        // A snapshot shares the log's descriptors, so only its bytes may leave the lock.
        let snapshot = self.state.visit().snapshot(job.world.group.size)?.encode();
        let mut monitor = connection.monitor.lock().unwrap_or_else(PoisonError::into_inner);
        let report = |analysis: &Analysis| ranks::report(&Reporter::new(self.sink, self.counts), &analysis.faults);
        let analysis = monitor.before_dying(&connection.folder, &snapshot, std::thread::sleep, report);
        connection.folder.remove_if_temporary();
        analysis
    }

    pub(super) fn on_abort(&self, thread: u32, code: i32) {
        sink::ended(self.state.lock(thread).last_state(Cause::Abort(code), None, thread));
        self.flush_batches(thread);
        self.before_dying();
    }

    /// MPI is about to end the job over this thread's call.
    pub(super) fn explain_failure(&self, thread: u32, error: &Error) {
        self.flush_batches(thread);
        let (call, has_error) = {
            let mut state = self.state.lock(thread);
            let has_new_error = state.reporter.has_error.get();
            let call = state.threads.get(thread).innermost();
            (call.map(|call| call.event.site), has_new_error || call.is_some_and(|call| call.has_error))
        };
        let rank = self.job.get().map_or(0, |job| job.world.group.rank);
        let is_explained = self.before_dying().is_some_and(|analysis| analysis.explains_failure_of(rank)) || has_error;
        let check = match call.map(|call| call.signature.semantics.collective) {
            Some(Some(_)) if error.is_truncation => Check::CollectiveMismatch,
            Some(None) if error.is_truncation => Check::MessageTruncated,
            _ => Check::MpiError,
        };
        let check = if self.sink.settings().checks.contains(check) { check } else { Check::MpiError };
        let describe = || {
            let name = call.map_or("a call", |call| call.name());
            let mut lines = error
                .reason
                .lines()
                .map(|line| line.trim().trim_end_matches(", error stack:"))
                .filter(|line| !line.is_empty());
            let message = match check {
                Check::MpiError => {
                    format!("MPI ends the job over {name}: {}", lines.next().unwrap_or("it gives no reason"))
                }
                _ => format!("{name} is sent more than it has room for"),
            };
            let place = call.map(|call| call.place()).unwrap_or_default();
            Finding {
                place,
                call: call.map(|_| name.to_owned()),
                notes: lines.map(str::to_owned).collect(),
                ..Finding::new(check, message)
            }
        };
        if !is_explained {
            let here = Self::explain_failure as fn(&Self, u32, &Error) as usize;
            let _ = sink::report(call.map_or(sink::Key::new(check, here), |call| call.key(check)), describe);
        }
        sink::flush();
    }

    /// Runs on the watchdog, while the thread that got the signal waits.
    pub(super) fn on_signal(&self, caught: &Caught) {
        let Some(job) = self.job.get().filter(|job| !job.is_dying.load(Relaxed)) else { return };
        // The launcher passes on our own end of the job.
        if job.connection.as_ref().is_some_and(|connection| StallMonitor::has_ended(&connection.folder)) {
            self.follow();
        }
        let cause = if caught.is_crash() { Cause::Signal(caught.signal) } else { Cause::Stopped(caught.signal) };
        let place = Place::calls(&caught.stack);
        if caught.is_in_checker {
            let (last_call, in_call, pending, pending_omitted) = Default::default();
            return sink::ended(LastState { cause, place, last_call, in_call, pending, pending_omitted });
        }
        sink::ended(self.state.visit().last_state(cause, Some(place), caught.thread));
        if caught.is_crash() && caught.is_fatal {
            self.before_dying();
        }
    }

    /// Ends this process, whose threads are stuck in MPI.
    pub(super) fn leave(&self) -> ! {
        self.leave_after(Duration::ZERO)
    }

    /// The same, once another rank has ended the job. Open MPI's launcher gives the ranks a second between SIGTERM and
    /// SIGKILL, but cuts that short when one of them exits, and the slower ones would lose their output.
    pub(super) fn follow(&self) -> ! {
        self.leave_after(Duration::from_secs(1))
    }

    fn leave_after(&self, pause: Duration) -> ! {
        sink::flush();
        threads::flush_output();
        std::thread::sleep(pause);

        self.connection().into_iter().for_each(|connection| connection.folder.remove_if_temporary());
        threads::end_process(ERRORS_FOUND)
    }
}
