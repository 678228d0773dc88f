//! The life of requests: their buffers, `request-lost`, and handles that are used after their end.
//!
//! Both Open MPI and MPICH give all sends that finish at once the same handle. When that handle is completed we cannot
//! tell which of them is meant. None of them had been completed before, so all their buffers are verified, and dropped.

use super::has_room;
use super::uses::{Use, Uses, Verifier};
use crate::Handle;
use crate::checker::Checker;
use crate::findings::{Subject, WithHelp};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_table::Handle as Kind;
use typeart_report::{Check, Finding, Related, Severity};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Once,
    Persistent,
    /// Persistent, and the program uses the buffer while the request is active.
    Partitioned,
}

/// The window and target of a one-sided operation.
type Access = Option<(Handle, i64)>;

/// The requests that have one handle. The entry stays when they have ended, as MPI will soon use the handle again.
#[derive(Default)]
struct Request {
    mode: Mode,
    access: Access,
    /// How many have not been completed or, if persistent, freed.
    open: u64,
    /// The first few of those, each with the address that its handle was written to.
    posts: SmallVec<[(Subject, usize); 1]>,
    uses: Uses,
    /// Whether the uses are in force.
    holds_buffers: bool,
    /// The call that started a persistent request that is active.
    started: Option<Subject>,
    /// The call that ended the last of them, unless the handle has ever been shared.
    ended: Option<Subject>,
    was_shared: bool,
}

impl Request {
    fn hold(&mut self, mut uses: Uses, verifier: &mut Verifier) {
        const MOST_WITH_ONE_HANDLE: usize = 1024;
        if self.uses.len() >= MOST_WITH_ONE_HANDLE {
            return;
        }
        // An atomic's result may replace its input.
        let may_seal = self.access.is_none() || uses.len() == 1;
        for used in uses.iter_mut().filter(|_| self.mode != Mode::Partitioned) {
            if may_seal {
                used.seal();
            }
            if self.access.is_none() {
                verifier.index.insert(used);
            }
        }
        self.uses.extend(uses);
        self.holds_buffers = true;
    }

    fn release(&mut self, verifier: &mut Verifier) {
        if std::mem::take(&mut self.holds_buffers) {
            verifier.finish(&mut self.uses);
        }
        if self.mode == Mode::Once {
            self.uses.clear();
        }
    }

    fn end(&mut self, slot: usize, by: Subject) {
        self.open = self.open.saturating_sub(1);
        let unlisted = self.open >= self.posts.len() as u64;
        let position = self.posts.iter().position(|&(_, own)| own == slot);
        if let Some(position) = position.or((!unlisted).then_some(0)) {
            self.posts.remove(position);
        }
        self.ended = (self.open == 0 && !self.was_shared).then_some(by);
    }
}

#[derive(Default)]
pub struct Requests {
    requests: FxHashMap<Handle, Request>,
    /// The requests that a synchronisation may complete.
    one_sided: Vec<Handle>,
    posts_since_sweep: usize,
}

impl Requests {
    pub fn post(
        &mut self,
        handle: Handle,
        slot: usize,
        uses: Uses,
        (mode, access): (Mode, Access),
        verifier: &mut Verifier,
    ) {
        const MOST_POSTS: usize = 32;
        // What MPI or a callback posts may be completed where we do not see it.
        if !verifier.call.by_program || !self.make_room() {
            return self.forget(handle, verifier);
        }
        let request = self.requests.entry(handle).or_default();
        if request.open > 0 && (request.mode, mode) != (Mode::Once, Mode::Once) {
            verifier.abandon(&mut std::mem::take(request).uses);
        } else if request.access != access {
            verifier.abandon(&mut request.uses);
        }
        request.was_shared |= request.open > 0;
        request.open += 1;
        (request.mode, request.access, request.ended) = (mode, access, None);
        if request.posts.len() < MOST_POSTS {
            request.posts.push((verifier.call.subject("request"), slot));
        }
        match mode {
            Mode::Once => request.hold(uses, verifier),
            Mode::Persistent | Mode::Partitioned => request.uses = uses,
        }
        if access.is_some() && self.one_sided.last() != Some(&handle) && has_room(self.one_sided.len()) {
            self.one_sided.push(handle);
        }
    }

    fn make_room(&mut self) -> bool {
        const POSTS_BETWEEN_SWEEPS: usize = 1 << 14;
        self.posts_since_sweep += 1;
        if self.posts_since_sweep >= POSTS_BETWEEN_SWEEPS && self.requests.len() >= POSTS_BETWEEN_SWEEPS {
            self.requests.retain(|_, request| request.open > 0);
            self.posts_since_sweep = 0;
        }
        has_room(self.requests.len())
    }

    /// Nothing is known about the handle any more.
    pub fn forget(&mut self, handle: Handle, verifier: &mut Verifier) {
        if let Some(request) = self.requests.get_mut(&handle) {
            verifier.abandon(&mut std::mem::replace(request, Request { was_shared: true, ..Request::default() }).uses);
        }
    }

    /// The request, unless it is unknown or has ended, which is reported.
    fn open(&mut self, handle: Handle, subject: Subject, verifier: &Verifier) -> Option<&mut Request> {
        let request = self.requests.get_mut(&handle)?;
        request.was_shared |= !verifier.call.by_program;
        if let Some(ended) = request.ended.filter(|_| verifier.call.by_program) {
            let help = "completing a request sets its handle to null, but not the copies of that handle";
            report_handle(
                verifier.checker,
                subject,
                "that has ended",
                help,
                Related::new(format!("ended by {}", ended.call), ended.place()),
            );
        }
        (request.open > 0).then_some(request)
    }

    pub fn start(&mut self, handle: Handle, subject: Subject, verifier: &mut Verifier) {
        let Some(request) = self.open(handle, subject, verifier) else { return };
        match (request.started, request.posts.first()) {
            (Some(started), _) => {
                report_handle(
                    verifier.checker,
                    subject,
                    "that is active",
                    "complete it first",
                    Related::new("started", started.place()),
                );
            }
            (None, Some((posted, _))) if request.mode == Mode::Once => {
                let help = "only requests from the procedures that end in `_init` can be started";
                report_handle(
                    verifier.checker,
                    subject,
                    "that is not persistent",
                    help,
                    Related::new("posted", posted.place()),
                );
            }
            (None, _) => {
                let mut uses = std::mem::take(&mut request.uses);
                verifier.sift(&mut uses);
                if request.mode == Mode::Persistent {
                    verifier.compare_with_pending(&uses);
                }
                request.started = Some(subject);
                request.hold(uses, verifier);
            }
        }
    }

    /// The operation may still be going on.
    pub fn inspect(&mut self, handle: Handle, subject: Subject, verifier: &mut Verifier) {
        if let Some(request) = self.open(handle, subject, verifier).filter(|request| request.holds_buffers) {
            verifier.sift(&mut request.uses);
        }
    }

    /// The operation needs its buffers no longer, but its request is still to be completed.
    pub fn release(&mut self, handle: Handle, subject: Subject, verifier: &mut Verifier) {
        if let Some(request) = self.open(handle, subject, verifier) {
            request.release(verifier);
        }
    }

    pub fn complete(&mut self, handle: Handle, slot: usize, subject: Subject, verifier: &mut Verifier) {
        let Some(request) = self.open(handle, subject, verifier) else { return };
        request.release(verifier);
        request.started = None;
        if request.mode == Mode::Once {
            request.end(slot, subject);
        }
    }

    pub fn free(&mut self, handle: Handle, slot: usize, subject: Subject, verifier: &mut Verifier) {
        if let Some(request) = self.open(handle, subject, verifier) {
            if request.holds_buffers && !request.was_shared && request.access.is_none() && verifier.call.by_program {
                let receive = request.uses.iter().find(|used| used.verb == Verb::Writes);
                receive.into_iter().for_each(|used| report_freed_receive(verifier.checker, subject, used));
            }
            verifier.abandon(&mut request.uses);
            (request.holds_buffers, request.started) = (false, None);
            request.end(slot, subject);
        }
    }

    pub fn has_accesses(&self) -> bool {
        !self.one_sided.is_empty()
    }

    /// A synchronisation completes the one-sided operations that `ends` selects by their window and target.
    pub fn release_accesses(&mut self, ends: impl Fn(Handle, i64) -> bool, verifier: &mut Verifier) {
        self.one_sided.retain(|handle| {
            let Some(request) = self.requests.get_mut(handle) else { return false };
            if request.access.is_some_and(|(window, target)| ends(window, target)) {
                request.release(verifier);
            }
            request.access.is_some() && request.holds_buffers
        });
    }

    /// A send that is never waited for has usually long been delivered. A receive may still write.
    pub fn verify_receives(&mut self, verifier: &mut Verifier) {
        let receives =
            |request: &&mut Request| request.holds_buffers && request.uses.iter().any(|used| used.verb == Verb::Writes);
        self.requests.values_mut().filter(receives).for_each(|request| verifier.sift(&mut request.uses));
    }

    pub fn report_remaining(self, checker: &Checker) {
        for request in self.requests.into_values() {
            for (posted, _) in request.posts {
                match request.started.or((request.mode == Mode::Once).then_some(posted)) {
                    Some(active) => checker.fault(Check::RequestLost, active, || {
                        let help = "complete it with MPI_Wait or MPI_Test before its handle is overwritten and before MPI_Finalize";
                        Finding::new(Check::RequestLost, format!("the request from {} is never completed", posted.call)).with_help(help)
                    }),
                    None => checker.report_leak(Kind::Request, posted),
                }
            }
        }
    }
}

#[cold]
fn report_handle(checker: &Checker, subject: Subject, fault: &str, help: &str, related: Related) {
    checker.fault(Check::InvalidHandle, subject, || Finding {
        related: vec![related],
        ..Finding::new(Check::InvalidHandle, format!("{} is given a request {fault}", subject.call)).with_help(help)
    });
}

/// The standard allows it, and advises never to do it.
#[cold]
fn report_freed_receive(checker: &Checker, subject: Subject, used: &Use) {
    checker.fault(Check::RequestLost, subject, || Finding {
        severity: Severity::Warning,
        related: vec![used.posted()],
        ..Finding::new(
            Check::RequestLost,
            format!("the request from {} is freed, but never completed", used.subject.call),
        )
        .with_help("complete it with MPI_Wait or MPI_Test; nothing else says when the data has arrived")
    });
}
