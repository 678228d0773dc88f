//! The state that the checks between ranks share with each other and with the watchdog.

use super::contexts::{Context, Contexts};
use super::docket::Docket;
use super::origins::Origins;
use super::post::Postman;
use super::requests::{Requests, Underway};
use super::routine::{Log, Routines};
use super::{Scene, threads};
use crate::call::Argument;
use crate::checker::{Checker, Detour, Notes};
use crate::{Handle, lock};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use typeart_mpi_protocol::{Blocked, Books, ContextId, Fault, Load, Need, Rank, Snapshot};
use typeart_report::sink::{self, Verdict};

pub struct Exchange {
    pub(super) state: Mutex<State>,
    pub(super) log: Log,
    pub(super) postman: Mutex<Postman>,
    /// Our copy of `MPI_COMM_WORLD`.
    pub(super) comm: Handle,
    pub(super) rank: Rank,
    pub(super) world: Context,
    pub(super) docket: Docket,
    /// Whether several threads may be inside MPI at once.
    pub(super) is_threaded: bool,
    pub(super) is_strict: bool,
    pub(super) is_over: AtomicBool,
}

pub(super) struct State {
    pub books: Books,
    pub contexts: Contexts,
    pub origins: Origins,
    pub requests: Requests,
    pub routines: Routines,
    pub waits: Vec<Waiting>,
    /// Grows whenever a call is written down or ends.
    pub activity: u64,
    /// The activity at which letters are next fetched.
    pub next_round: u64,
    /// Whether letters have been open for long enough.
    pub is_due: bool,
    /// The largest transfer so far, which says how long one may take.
    pub most_bytes: u64,
    /// Whether a collective's two descriptions of this rank's own block have been found to differ.
    pub has_odd_own_block: bool,
    pub calls_ended: u64,
}

/// A thread that is inside a call that may block.
pub(super) struct Waiting {
    pub thread: u32,
    pub call: &'static str,
    pub site: usize,
    pub needs: Needs,
    pub any: bool,
}

pub(super) type Needs = SmallVec<[Need; 2]>;

#[inline]
pub(super) fn one(need: Need) -> Needs {
    Needs::from_buf_and_len([need, Need::Nothing], 1)
}

/// What this module's steps remember between the two halves of a call.
#[derive(Default)]
pub struct Progress {
    /// The call's own operation.
    pub(super) own: Option<Underway>,
    /// The operations behind its requests, each with its position and handle.
    pub(super) awaited: SmallVec<[(usize, Handle, Underway); 1]>,
    /// Room for the statuses that the program ignores and we need.
    statuses: Vec<u64>,
    /// The context that the call ends.
    pub(super) ending: Option<(Handle, ContextId)>,
}

impl Exchange {
    /// How many calls have ended through which this rank could learn anything of others.
    pub fn calls_ended(&self) -> u64 {
        self.lock().calls_ended
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        state.replay(&self.log);
        state
    }

    /// `is_curious` if a letter about the call is probably waiting.
    #[inline]
    pub(super) fn end_call(&self, checker: &Checker, state: MutexGuard<State>, is_curious: bool) {
        let has_round = is_curious || state.activity >= state.next_round || state.books.has_mail();
        drop(state);
        if has_round {
            self.do_round(checker);
        }
    }
}

impl State {
    pub fn new(books: Books, contexts: Contexts) -> Self {
        let (origins, requests, routines) = Default::default();
        Self {
            books,
            contexts,
            origins,
            requests,
            routines,
            waits: Vec::new(),
            activity: 0,
            next_round: 0,
            is_due: false,
            most_bytes: 0,
            has_odd_own_block: false,
            calls_ended: 0,
        }
    }

    #[inline]
    pub fn note_size(&mut self, load: &Load) {
        self.most_bytes = self.most_bytes.max(load.bytes().unwrap_or(0));
    }

    /// An error handler may have left the thread's last call by a jump.
    #[inline]
    pub fn block(&mut self, thread: u32, (call, site): (&'static str, usize), needs: Needs, any: bool) {
        self.unblock(thread);
        self.waits.push(Waiting { thread, call, site, needs, any });
        self.activity += 1;
    }

    #[inline]
    pub fn unblock(&mut self, thread: u32) {
        if let Some(own) = self.waits.iter().position(|wait| wait.thread == thread) {
            self.waits.swap_remove(own);
        }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let Self { books, contexts, origins, requests, waits, .. } = self;
        let needed = waits.iter().flat_map(|wait| &wait.needs).filter_map(|&need| books.context_of(need));
        let blocked = |wait: &Waiting| Blocked {
            call: wait.call.to_owned(),
            site: origins.site(wait.site),
            needs: wait.needs.to_vec(),
            any: wait.any,
        };
        let mut members = contexts.members_of(&needed.collect());
        // A wildcard receive may have outlived its communicator.
        for (&number, senders) in &requests.senders {
            if let Some(context) = books.context_of(Need::Receive(number)) {
                members.entry(context).or_insert_with(|| [senders.clone(), senders.clone()]);
            }
        }
        Snapshot { contexts: members, threads: waits.iter().map(blocked).collect(), books: books.clone() }
    }
}

impl Scene<'_> {
    #[inline]
    pub(super) fn block(self, state: &mut State, needs: Needs, any: bool) {
        state.block(threads::own(), (self.call.signature.procedure.name, self.call.site), needs, any);
    }

    /// Ends the first half of a call. News leaves now, ahead of the call.
    #[inline]
    pub(super) fn set_out(self, state: MutexGuard<State>) {
        let has_mail = state.books.has_mail();
        drop(state);
        if has_mail {
            self.exchange.send_letters(self.checker);
        }
    }

    /// Ends the second half of a call.
    #[inline]
    pub(super) fn conclude(self, mut state: MutexGuard<State>, is_curious: bool) {
        state.unblock(threads::own());
        state.activity += 1;
        state.calls_ended += 1;
        self.exchange.end_call(self.checker, state, is_curious);
    }

    /// Has MPI write `count` statuses somewhere, even if the program ignores them.
    pub(super) fn ask_for_statuses(self, argument: Argument, count: usize, notes: &mut Notes) {
        if self.call.address(argument) == self.checker.constants.statuses_ignore {
            notes.progress.statuses.resize((count * usize::from(argument.bytes)).div_ceil(size_of::<u64>()), 0);
            let room = notes.progress.statuses.as_mut_ptr().expose_provenance();
            notes.detour = Some(match notes.detour {
                Some(Detour::Synchronise(_)) => Detour::Synchronise(Some((argument, room))),
                _ => Detour::Replace(argument, room),
            });
        }
    }

    /// A status that the call has written, after [`Self::ask_for_statuses`].
    pub(super) fn status(self, argument: Argument, index: usize, notes: &Notes) -> Option<super::Status> {
        let own =
            Some(notes.progress.statuses.as_ptr().expose_provenance()).filter(|_| !notes.progress.statuses.is_empty());
        let start = own.unwrap_or(self.call.address(argument));
        let is_there = start != 0 && start != self.checker.constants.statuses_ignore;
        // SAFETY: the call has completed as many operations, and was given this array for their statuses.
        is_there.then(|| unsafe { self.checker.library.status(start + index * usize::from(argument.bytes)) })
    }
}

/// Records faults, and says whether the user wants the job ended for one of them.
pub(super) fn record(faults: impl IntoIterator<Item = Fault>) -> Verdict {
    let mut verdict = Verdict::GoOn;
    for fault in faults {
        let key = fault.key();
        if (0..fault.times).filter(|_| sink::report(key, || fault.finding()) == Verdict::Halt).count() > 0 {
            verdict = Verdict::Halt;
        }
    }
    verdict
}

impl Checker {
    pub(super) fn report_faults(&self, faults: impl IntoIterator<Item = Fault>) {
        self.obey(record(faults));
    }
}
