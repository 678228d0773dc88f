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
    /// `None` if a writer came between. `read` must cope with any mixture of old and new data.
    #[inline(always)]
    pub fn try_read<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        let version = self.begin_read();
        let result = read();
        self.has_read_whole(version).then_some(result)
    }

    /// The first half of [`Self::try_read`].
    #[inline(always)]
    pub fn begin_read(&self) -> u64 {
        self.version.load(Ordering::Acquire) & !1
    }

    /// The second half.
    #[inline(always)]
    pub fn has_read_whole(&self, version: u64) -> bool {
        fence(Ordering::Acquire);
        self.version.load(Ordering::Relaxed) == version
    }

    /// Grows with every write.
    #[inline(always)]
    pub fn version(&self) -> &AtomicU64 {
        &self.version
    }

    /// Waits for other writers.
    #[inline(always)]
    pub fn lock(&self) -> WriteGuard<'_> {
        self.guard(self.try_lock().unwrap_or_else(|| self.wait_and_lock()))
    }

    /// The version before the write.
    #[inline(always)]
    fn try_lock(&self) -> Option<u64> {
        let even = self.version.load(Ordering::Relaxed) & !1;
        self.version.compare_exchange_weak(even, even + 1, Ordering::Acquire, Ordering::Relaxed).ok()
    }

    #[cold]
    fn wait_and_lock(&self) -> u64 {
        let mut attempt = 0u32;
        loop {
            back_off(attempt);
            attempt = attempt.saturating_add(1);
            if let Some(even) = self.try_lock() {
                return even;
            }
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

    /// For the only writer, before it changes data that no read from now on will look at.
    #[inline(always)]
    pub fn fail_current_reads(&self) {
        self.version.store(self.version.load(Ordering::Relaxed) + 2, Ordering::Release);
        fence(Ordering::Release);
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
