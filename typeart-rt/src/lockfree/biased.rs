//! A [`SeqLock`] that its first writer takes with plain stores, until a second thread wants it.
//!
//! The owner raises a flag and then checks that it still owns the lock. Whoever takes the lock away does the reverse.
//! Each needs a full barrier between its two steps, and the one who takes it away pays for both.

use super::atomic::{AtomicBool, AtomicUsize, Ordering};
use super::seqlock::{SeqLock, WriteGuard};
use super::{back_off, heavy_barrier, light_barrier};

const UNCLAIMED: usize = 0;
/// Added to the owner while it is kept out.
const SUSPENDED: usize = 1;
/// Every writer takes the lock the usual way, for ever.
pub const NO_OWNER: usize = 2;

#[derive(Default)]
pub struct BiasedLock {
    pub sequence: SeqLock,
    /// An even number that stands for a thread.
    owner: AtomicUsize,
    owner_at_work: AtomicBool,
}

pub struct BiasedGuard<'a> {
    // Fields are dropped in this order.
    _write: WriteGuard<'a>,
    _flag: Raised<'a>,
}

struct Raised<'a>(&'a AtomicBool);

impl Drop for Raised<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}

impl BiasedLock {
    #[inline(always)]
    pub fn is_claimed(&self) -> bool {
        self.owner.load(Ordering::Acquire) != UNCLAIMED
    }

    /// `None` if the thread must call [`Self::claim`] first.
    #[inline(always)]
    pub fn lock(&self, thread: usize) -> Option<BiasedGuard<'_>> {
        self.lock_as_owner(thread).or_else(|| {
            (self.owner.load(Ordering::Acquire) == NO_OWNER)
                .then(|| BiasedGuard { _write: self.sequence.lock(), _flag: Raised(&self.owner_at_work) })
        })
    }

    /// `None` if the thread is not the owner.
    #[inline(always)]
    pub fn lock_as_owner(&self, thread: usize) -> Option<BiasedGuard<'_>> {
        if self.owner.load(Ordering::Acquire) != thread {
            return None;
        }
        self.owner_at_work.store(true, Ordering::Relaxed);
        let flag = Raised(&self.owner_at_work);
        light_barrier();
        (self.owner.load(Ordering::Acquire) == thread)
            .then(|| BiasedGuard { _write: self.sequence.lock_as_owner(), _flag: flag })
    }
}

/// Only one thread at a time may call these.
impl BiasedLock {
    /// Makes `thread` the owner, or ends the ownership of another.
    pub fn claim(&self, thread: usize) {
        match self.owner.load(Ordering::Relaxed) {
            UNCLAIMED => self.owner.store(thread, Ordering::Release),
            owner if owner == thread || owner == NO_OWNER => {}
            _ => {
                self.suspend();
                heavy_barrier();
                self.wait_for_owner();
                self.owner.store(NO_OWNER, Ordering::Release);
            }
        }
    }

    /// It takes effect with a heavy barrier and [`Self::wait_for_owner`].
    pub fn suspend(&self) {
        self.owner.store(self.owner.load(Ordering::Relaxed) | SUSPENDED, Ordering::Relaxed);
    }

    pub fn wait_for_owner(&self) {
        let mut attempt = 0u32;
        while self.owner_at_work.load(Ordering::Acquire) {
            back_off(attempt);
            attempt = attempt.saturating_add(1);
        }
    }

    pub fn resume(&self) {
        self.owner.store(self.owner.load(Ordering::Relaxed) & !SUSPENDED, Ordering::Release);
    }

    /// In the child of a `fork`: an owner that was about to find itself suspended is not there to lower its flag.
    pub fn forget_owner_at_work(&self) {
        self.owner_at_work.store(false, Ordering::Relaxed);
    }
}
