//! The short way for a blocking call that is the same as an earlier one.
//!
//! The call only leaves a number in a log. Whoever next locks the state writes the logged calls into the books, so they
//! are there before anything looks. Only one thread may call MPI, and it alone writes the log.

use super::collectives::Entrance;
use super::exchange::{Exchange, State};
use super::messages::Plan;
use super::requests::Underway;
use super::{ErrorClass, Scene, threads};
use crate::checker::{Checker, Notes};
use crate::repeats;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

const LENGTH: usize = 256;
const CALLS_BETWEEN_REPLAYS: usize = 64;

pub(super) struct Log {
    slots: [AtomicU8; LENGTH],
    /// Twice the calls that have ended, and one more during a call.
    position: AtomicUsize,
    /// The position at which the calling thread catches up itself.
    limit: AtomicUsize,
}

impl Default for Log {
    fn default() -> Self {
        Self { slots: [const { AtomicU8::new(0) }; LENGTH], position: 0.into(), limit: 0.into() }
    }
}

impl Log {
    /// Has the next call end with a look at the mail.
    pub fn interrupt(&self) {
        self.limit.store(0, Relaxed);
    }
}

pub(super) enum Deed {
    Transfer(Plan),
    Collective(Entrance),
}

struct Routine {
    deed: Deed,
    thread: u32,
    call: (&'static str, usize),
}

#[derive(Default)]
pub(super) struct Routines {
    /// By the slot in which the thread remembers the call.
    known: Vec<Option<Routine>>,
    /// The position up to which the log is in the books.
    replayed: usize,
    /// The call that was in progress then, and its thread.
    running: Option<(Underway, u32)>,
}

impl Scene<'_> {
    /// Opens the short way to a call that has been recalled. `deed` says what it does, unless that varies.
    #[inline]
    pub(super) fn make_routine(self, notes: &Notes, deed: impl FnOnce() -> Option<Deed>) {
        if let Some(slot) = notes.recalled_in.filter(|_| !self.exchange.is_threaded && !self.exchange.is_strict)
            && let Some(deed) = deed()
        {
            let routine =
                Routine { deed, thread: threads::own(), call: (self.call.signature.procedure.name, self.call.site) };
            let known = &mut self.exchange.lock().routines.known;
            known.resize_with(repeats::SLOTS, || None);
            known[usize::from(slot)] = Some(routine);
            repeats::mark_as_routine(slot);
        }
    }
}

impl Exchange {
    #[inline]
    pub(crate) fn begin_routine(&self, slot: u8) {
        // An error handler may have left the last call by a jump.
        let ended = self.log.position.load(Relaxed).div_ceil(2);
        self.log.slots[ended % LENGTH].store(slot, Relaxed);
        self.log.position.store(2 * ended + 1, Release);
    }

    /// Says whether [`Self::catch_up`] is due.
    #[inline]
    pub(crate) fn end_routine(&self) -> bool {
        let position = self.log.position.load(Relaxed) + 1;
        self.log.position.store(position, Release);
        position >= self.log.limit.load(Relaxed)
    }

    #[inline(never)]
    pub(crate) fn catch_up(&self, checker: &Checker) {
        let state = self.lock();
        self.log.limit.store(state.routines.replayed + 2 * CALLS_BETWEEN_REPLAYS, Relaxed);
        self.end_call(checker, state, false);
    }

    #[cold]
    pub(crate) fn fail_routine(&self, checker: &Checker, code: i32) {
        let has_happened = checker.library.error_class(code) == ErrorClass::Truncation;
        let mut state = self.lock();
        match state.routines.running.take() {
            Some((underway, _)) if has_happened => state.finish(underway, None, true),
            running => running.into_iter().for_each(|(underway, _)| state.abandon(underway)),
        }
        state.unblock(threads::own());
        self.end_routine();
        self.end_call(checker, state, true);
    }
}

impl State {
    #[inline]
    pub fn replay(&mut self, log: &Log) {
        let position = log.position.load(Acquire);
        if position != self.routines.replayed {
            self.replay_until(position, log);
        }
    }

    #[inline(never)]
    fn replay_until(&mut self, position: usize, log: &Log) {
        let replayed = std::mem::replace(&mut self.routines.replayed, position);
        self.activity += (position - replayed) as u64;
        self.calls_ended += (position / 2 - replayed / 2) as u64;
        if let Some((underway, thread)) = self.routines.running.take() {
            self.finish(underway, None, false);
            self.unblock(thread);
        }
        let known = std::mem::take(&mut self.routines.known);
        for index in replayed.div_ceil(2)..position.div_ceil(2) {
            let Some(Some(routine)) = known.get(usize::from(log.slots[index % LENGTH].load(Relaxed))) else { continue };
            if index < position / 2 {
                match &routine.deed {
                    Deed::Transfer(plan) => plan.happen(&mut self.books),
                    Deed::Collective(entrance) => drop(entrance.enter(&mut self.books)),
                }
                continue;
            }
            let underway = match &routine.deed {
                Deed::Transfer(plan) => plan.clone().start(self, false),
                Deed::Collective(entrance) => Underway::of(entrance.enter(&mut self.books)),
            };
            self.block(routine.thread, routine.call, underway.needs(), false);
            self.routines.running = Some((underway, routine.thread));
        }
        self.routines.known = known;
    }
}
