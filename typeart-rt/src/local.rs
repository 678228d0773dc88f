//! Each thread's private state, and the guard that makes entry points safe to re-enter.
//!
//! A signal handler may call the runtime while its thread is already inside, perhaps holding a lock. Such a call may
//! read but not write: its allocations go untracked, and its frees wait until the interrupted call is done.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{Ordering, compiler_fence};

use crate::deaths::EndOfLife;
use crate::hint_cache::HintCache;
use crate::lockfree::VariableStack;
use crate::lookup::Recent;
use crate::map::{ClearRange, Record};
use crate::passing::Notes;
use crate::quarantine::Quarantine;
use crate::registry::Site;
use crate::sys::arch::{self, local};
use crate::sys::back_off;
use crate::sys::stack_bounds::StackBounds;
use crate::thread::Thread;

/// How long an interrupting reader waits for a writer, which may be the very call that it has interrupted. A
/// handler that took longer than its timer's period would never let that call finish.
const PATIENCE: u32 = 32;

/// All zeros must be its initial value, and it must stay small: it takes up static thread-local storage.
pub struct Local {
    /// The stack pointer of the entry point at work, or 0.
    entered_at: Cell<usize>,
    is_interrupting: Cell<bool>,
    deferred_count: Cell<u8>,
    deferred_frees: [Cell<(usize, usize)>; 4],

    pub thread: Cell<Option<&'static Thread>>,
    /// The thread's first list, unless its changes must be traced.
    pub untraced_variables: Cell<Option<&'static VariableStack>>,
    pub bounds: Cell<StackBounds>,
    /// Set while the thread is being set up, which may lead back into the runtime.
    pub is_attaching: Cell<bool>,
    pub is_forking: Cell<bool>,
    pub is_exiting: Cell<bool>,
    /// Set while the thread is in `dlsym`, which may call `free`.
    pub is_looking_up: Cell<bool>,
    /// The newest unit whose thread-local variables are recorded for this thread.
    pub thread_locals_seen: Cell<usize>,

    pub notes: Cell<Option<&'static Notes>>,
    pub recent: Recent,
    pub clear: ClearRange,
    pub hint_cache: Cell<Option<&'static HintCache>>,
    /// The block that our `malloc` has recorded last, which instrumented code may be about to announce: its base,
    /// the site of the call, and its description.
    pub just_allocated: Cell<(usize, Option<&'static Site>, u32)>,
    pub allocates_scratch: Cell<bool>,
    /// The scratch block that was allocated last, or 0 once it is freed.
    pub scratch: Cell<usize>,
    /// The record that instrumented code has just ended, for the `free` that follows. Base 0 if none.
    pub just_ended: Cell<Record>,
    /// The site of that call, or else the return address of the user's call that has led to it.
    pub freed_at: Cell<(Option<&'static Site>, usize)>,
    /// The record of the block that instrumented code is passing to `realloc`. Base 0 if none.
    pub reallocating: Cell<Record>,
    /// The block that this has given last, and how many of its bytes were kept. Base 0 if that is unknown.
    pub reallocated: Cell<(usize, usize)>,
    extras: Cell<Option<Box<Extras>>>,
}

/// The state that few threads need.
#[derive(Default)]
pub struct Extras {
    /// The addresses given to `__typeart_alloc_stack`, oldest first.
    pub scoped: Vec<usize>,
    pub quarantine: Quarantine,
}

/// Runs an entry point that changes records. `None` if it has interrupted another, or has panicked.
#[inline(always)]
pub fn enter<T>(work: impl FnOnce(&'static Local) -> T) -> Option<T> {
    let local = local();
    if local.is_busy() {
        return None;
    }
    local.mark_busy();
    let result = contain(|| work(local));
    local.leave();
    result
}

/// Tries an entry point's quick way, which makes no call and cannot panic, and else goes on to `otherwise`, which uses
/// [`enter`]. Every call is the last thing done, so the quick way needs no frame.
#[inline(always)]
pub fn enter_quickly(attempt: impl FnOnce(&'static Local) -> bool, otherwise: impl FnOnce()) {
    let local = local();
    if !local.is_busy() && local.untraced_variables.get().is_some() {
        local.mark_busy();
        if attempt(local) {
            return local.leave();
        }
        local.mark_idle();
    }
    otherwise()
}

/// Runs an entry point that only reads. It may interrupt another.
#[inline(always)]
pub fn enter_to_read<T>(work: impl FnOnce(&'static Local) -> T) -> Option<T> {
    let local = local();
    let (interrupts, was_interrupting) = (local.is_busy(), local.is_interrupting.get());
    if interrupts {
        local.is_interrupting.set(true);
    } else {
        local.mark_busy();
    }
    let result = contain(|| work(local));
    if interrupts {
        local.is_interrupting.set(was_interrupting);
    } else {
        local.leave();
    }
    result
}

/// Keeps signal handlers from writing while `work` runs, whether or not it is part of an entry point.
pub fn while_busy<T>(work: impl FnOnce() -> T) -> T {
    let local = local();
    let before = local.entered_at.get();
    if before == 0 {
        local.mark_busy();
    }
    let result = work();
    compiler_fence(Ordering::SeqCst);
    local.entered_at.set(before);
    result
}

/// Stops a panic before it reaches C.
#[inline(always)]
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Repeats an optimistic read until it succeeds, or could only succeed after the signal handler has returned.
#[inline(always)]
pub fn retry<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    let mut attempts = 0u32;
    loop {
        let result = attempt();
        if result.is_some() || attempts > PATIENCE && local().is_interrupting() {
            return result;
        }
        back_off(attempts);
        attempts = attempts.saturating_add(1);
    }
}

impl Local {
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.entered_at.get() != 0
    }

    #[inline(always)]
    pub fn is_interrupting(&self) -> bool {
        self.is_interrupting.get()
    }

    #[inline(always)]
    pub fn mark_busy(&self) {
        self.entered_at.set(arch::stack_pointer());
        compiler_fence(Ordering::SeqCst);
    }

    #[inline(always)]
    fn mark_idle(&self) {
        compiler_fence(Ordering::SeqCst);
        self.entered_at.set(0);
        compiler_fence(Ordering::SeqCst);
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.mark_idle();
        if self.deferred_count.get() != 0 {
            self.catch_up();
        }
    }

    /// The stack has been cut back to `level`: a signal handler may have jumped out of an entry point.
    pub fn forget_entry_below(&self, level: usize) {
        if (1..level).contains(&self.entered_at.get()) {
            self.is_interrupting.set(false);
            self.recent.forget();
            self.notes.set(None);
            self.hint_cache.set(None);
            self.leave();
        }
    }

    /// Notes memory that was freed in an interrupting call. When the notes run out, the last one grows to cover the
    /// rest: losing records is better than keeping dead ones.
    #[cold]
    pub fn defer_free(&self, range: Range<usize>) {
        let count = usize::from(self.deferred_count.get());
        if self.deferred_frees[..count].iter().any(|note| note.get() == (range.start, range.end)) {
            return;
        }
        if let Some(note) = self.deferred_frees.get(count) {
            note.set((range.start, range.end));
            self.deferred_count.set(count as u8 + 1);
        } else {
            self.deferred_frees[count - 1].update(|(start, end)| (start.min(range.start), end.max(range.end)));
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn catch_up(&self) {
        while_busy(|| {
            while let Some(last) = self.deferred_count.get().checked_sub(1) {
                let (start, end) = self.deferred_frees[usize::from(last)].get();
                self.deferred_count.set(last);
                contain(|| crate::heap::forget_range(start..end, EndOfLife::UNPROVEN));
            }
        });
    }

    /// Only inside [`enter`].
    #[inline(always)]
    pub fn with_extras<T>(&self, work: impl FnOnce(&mut Extras) -> T) -> T {
        let mut extras = self.extras.take().unwrap_or_default();
        let result = work(&mut extras);
        std::mem::forget(self.extras.replace(Some(extras)));
        result
    }

    pub fn take_extras(&self) -> Option<Box<Extras>> {
        self.extras.take()
    }
}
