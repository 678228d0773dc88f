//! A lock that, unlike `std`'s, can be held across `fork` and needs no guard for that.

use std::cell::UnsafeCell;

use crate::lockfree::SeqLock;

pub struct SpinLock<T> {
    lock: SeqLock,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only while `lock` is held.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        Self { lock: SeqLock::new(), value: UnsafeCell::new(value) }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let _guard = self.lock.lock();
        // SAFETY: we hold the lock.
        work(unsafe { &mut *self.value.get() })
    }

    pub fn for_fork(&self) -> ForkLock<'_> {
        ForkLock(&self.lock)
    }
}

/// A lock that the forking thread takes, so that the child finds no half-changed data.
#[derive(Clone, Copy)]
pub struct ForkLock<'a>(&'a SeqLock);

impl<'a> ForkLock<'a> {
    pub fn new(lock: &'a SeqLock) -> Self {
        Self(lock)
    }

    pub fn hold(self) {
        std::mem::forget(self.0.lock());
    }

    /// # Safety
    /// This thread has called [`Self::hold`].
    pub unsafe fn release(self) {
        self.0.end_abandoned_write();
    }
}
