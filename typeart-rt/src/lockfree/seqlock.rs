use super::atomic::{AtomicU64, Ordering, fence};
use super::back_off;

/// Guards data that is made of atomics. A reader writes nothing: it reads, then checks that no writer came between.
#[derive(Default)]
pub struct SeqLock {
    /// Odd while a writer is at work.
    pub(super) version: AtomicU64,
}

pub struct WriteGuard<'a> {
    lock: &'a SeqLock,
    next: u64,
}

impl SeqLock {
    /// The result of `read` and the version that it holds for, or `None` if a writer came between. `read` must cope
    /// with any mixture of old and new data.
    #[inline(always)]
    pub fn try_read<T>(&self, read: impl FnOnce() -> T) -> Option<(T, u64)> {
        let version = self.version.load(Ordering::Acquire);
        let result = read();
        fence(Ordering::Acquire);
        (version.is_multiple_of(2) && self.is_at(version)).then_some((result, version))
    }

    #[inline(always)]
    pub fn is_at(&self, version: u64) -> bool {
        self.version.load(Ordering::Relaxed) == version
    }

    /// Waits for other writers.
    #[inline(always)]
    pub fn lock(&self) -> WriteGuard<'_> {
        let mut attempt = 0u32;
        loop {
            let even = self.version.load(Ordering::Relaxed) & !1;
            if self.version.compare_exchange_weak(even, even + 1, Ordering::Acquire, Ordering::Relaxed).is_ok() {
                return self.guard(even);
            }
            back_off(attempt);
            attempt = attempt.saturating_add(1);
        }
    }

    /// For data with one writer, which then needs no atomic read-modify-write.
    #[inline(always)]
    pub fn lock_as_owner(&self) -> WriteGuard<'_> {
        let even = self.version.load(Ordering::Relaxed) & !1;
        self.version.store(even + 1, Ordering::Relaxed);
        self.guard(even)
    }

    #[inline(always)]
    fn guard(&self, even: u64) -> WriteGuard<'_> {
        fence(Ordering::Release);
        WriteGuard { lock: self, next: even + 2 }
    }

    /// Ends a write whose guard will never be dropped.
    pub fn end_abandoned_write(&self) {
        self.version.store(self.version.load(Ordering::Relaxed).next_multiple_of(2), Ordering::Release);
    }
}

impl Drop for WriteGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.version.store(self.next, Ordering::Release);
    }
}
