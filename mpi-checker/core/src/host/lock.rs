//! A lock that costs the first thread to take it no atomic instruction, until a second one calls MPI.
//!
//! The owner only says that it is busy, and looks whether the lock is wanted. Another thread says that it wants the
//! lock, has the kernel run a memory barrier on every thread, and then waits until the owner is not busy.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct BiasedLock<T> {
    /// The owner's thread id, or 0.
    owner: AtomicU32,
    is_busy: AtomicBool,
    is_wanted: AtomicBool,
    /// Whether the bias has ended for good.
    shared: Mutex<bool>,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value, and by the contract of `new` no part of it is reachable otherwise.
unsafe impl<T> Sync for BiasedLock<T> {}
// SAFETY: as above.
unsafe impl<T> Send for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// `None` for the owner.
    shared: Option<MutexGuard<'a, bool>>,
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call changes no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

impl<T> BiasedLock<T> {
    /// # Safety
    /// The value moves between threads. So if it counts references without atomics, none of them may leave the lock.
    pub unsafe fn new(value: T) -> Self {
        let is_shared = !membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
        let (owner, is_busy, is_wanted) = (0.into(), false.into(), is_shared.into());
        Self { owner, is_busy, is_wanted, shared: Mutex::new(is_shared), value: value.into() }
    }

    /// For a thread of the program, with its id.
    #[inline]
    pub fn lock(&self, thread: u32) -> Guard<'_, T> {
        if self.owner.load(Relaxed) == thread {
            self.is_busy.store(true, Relaxed);
            compiler_fence(SeqCst);
            if !self.is_wanted.load(Acquire) {
                return Guard { lock: self, shared: None };
            }
            self.is_busy.store(false, Release);
        }
        self.contend(Some(thread))
    }

    /// For a rare look, after which the owner keeps its bias.
    pub fn visit(&self) -> Guard<'_, T> {
        self.contend(None)
    }

    #[inline(never)]
    fn contend(&self, thread: Option<u32>) -> Guard<'_, T> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        match (self.owner.load(Relaxed), thread) {
            _ if *shared => {}
            (0, _) => self.owner.store(thread.unwrap_or(0), Relaxed),
            (owner, Some(thread)) if owner == thread => {}
            _ => {
                self.is_wanted.store(true, SeqCst);
                membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
                while self.is_busy.load(Acquire) {
                    std::thread::sleep(std::time::Duration::from_micros(20));
                }
                *shared = thread.is_some();
            }
        }
        Guard { lock: self, shared: Some(shared) }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        match &self.shared {
            None => self.lock.is_busy.store(false, Release),
            Some(is_shared) => self.lock.is_wanted.store(**is_shared, Release),
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the guard excludes all other threads.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_to_a_visitor_or_to_a_second_thread() {
        // SAFETY: a number has no references.
        let lock = unsafe { BiasedLock::new(0u64) };
        let raise = |mut guard: Guard<u64>| *guard = std::hint::black_box(*guard) + 1;
        raise(lock.lock(1));
        std::thread::scope(|scope| {
            scope.spawn(|| (0..200_000).for_each(|_| raise(lock.lock(1))));
            (0..200).for_each(|_| raise(lock.visit()));
            (0..20_000).for_each(|_| raise(lock.lock(2)));
        });
        assert_eq!(*lock.visit(), 220_201);
    }
}
