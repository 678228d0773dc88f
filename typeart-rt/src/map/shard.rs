//! One B-tree with its lock: the records that start in one stretch of addresses.

use std::sync::atomic::{AtomicBool, Ordering};

use super::tree::Tree;
use crate::local;
use crate::lockfree::{Published, SeqLock};
use crate::sys::{ForkLock, SpinLock, Zeroed};

/// It has a cache line to itself, so that threads at work in different shards do not meet.
#[repr(align(64))]
pub struct Shard {
    lock: SeqLock,
    tree: Tree,
    enrolled: AtomicBool,
    /// The shard that was first written before this one.
    older: Published<Shard>,
}

// SAFETY: it is made of atomics, and zero means unlocked, empty and unlinked.
unsafe impl Zeroed for Shard {}

/// All shards that were ever written form a list, for `fork` to lock.
static NEWEST: Published<Shard> = Published::new();
static ENROLMENT: SpinLock<()> = SpinLock::new(());

pub fn enrolment_lock() -> ForkLock<'static> {
    ENROLMENT.for_fork()
}

pub fn fork_locks() -> impl Iterator<Item = ForkLock<'static>> {
    std::iter::successors(NEWEST.get(), |shard| shard.older.get()).map(|shard| ForkLock(&shard.lock))
}

/// Holds for as long as a shard has not changed.
#[derive(Clone, Copy)]
pub struct Stamp {
    shard: Option<&'static Shard>,
    version: u64,
}

impl Stamp {
    #[inline(always)]
    pub fn holds(self) -> bool {
        self.shard.is_some_and(|shard| shard.lock.is_at(self.version))
    }
}

impl Shard {
    /// `None` only in a signal handler that has interrupted this shard's writer.
    #[inline(always)]
    pub fn read<T>(&'static self, read: impl Fn(&Tree) -> T) -> Option<(T, Stamp)> {
        let (result, version) = local::retry(|| self.lock.try_read(|| read(&self.tree)))?;
        Some((result, Stamp { shard: Some(self), version }))
    }

    /// `None` if a writer is at work.
    pub fn try_read<T>(&self, read: impl FnOnce(&Tree) -> T) -> Option<T> {
        self.lock.try_read(|| read(&self.tree)).map(|(result, _)| result)
    }

    #[inline(always)]
    pub fn write<T>(&'static self, write: impl FnOnce(&Tree) -> T) -> T {
        if !self.is_used() {
            self.enrol();
        }
        let _guard = self.lock.lock();
        write(&self.tree)
    }

    #[inline(always)]
    pub fn is_used(&self) -> bool {
        self.enrolled.load(Ordering::Acquire)
    }

    #[cold]
    fn enrol(&'static self) {
        ENROLMENT.with(|()| {
            if !self.is_used() {
                NEWEST.get().into_iter().for_each(|older| self.older.set(older));
                NEWEST.set(self);
                self.enrolled.store(true, Ordering::Release);
            }
        });
    }
}
