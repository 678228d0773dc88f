//! Proof that a search would still give the same answer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use typeart_rt_abi::Proof;

use crate::lockfree::Published;

/// Added to the count of nestings, which no version's sum then matches.
pub(super) const ENDED: u64 = 1 << 62;

/// A counter that only grows, and a value that it had.
#[derive(Clone, Copy)]
pub struct CounterValue(&'static AtomicU64, u64);

impl CounterValue {
    #[inline(always)]
    pub fn of(counter: &'static AtomicU64) -> Self {
        Self(counter, counter.load(Relaxed))
    }

    #[inline(always)]
    pub fn at_start(counter: &'static AtomicU64) -> Self {
        Self(counter, 0)
    }
}

/// The three counters that an answer depends on: that of the record's leaf, that of the leaf where a small record at the
/// same address would go, and the map's count of other nestings. As all only grow, their sum is enough to compare.
#[derive(Clone, Copy)]
pub struct Version {
    leaves: [&'static AtomicU64; 2],
    sum: u64,
}

impl Version {
    #[inline(always)]
    pub(super) fn new(record: CounterValue, gap: CounterValue, nestings: u64) -> Self {
        Self { leaves: [record.0, gap.0], sum: record.1 + gap.1 + (nestings & !ENDED) }
    }

    #[inline(always)]
    pub(super) fn as_proof(self, nestings: &'static AtomicU64, is_watched: bool) -> Proof {
        Proof { counters: [self.leaves[0], self.leaves[1], nestings], sum: self.sum, is_watched }
    }
}

/// A place for a [`Version`], which only one thread uses. All zeros are one that does not hold.
#[derive(Default)]
pub struct CachedVersion {
    leaves: [Published<AtomicU64>; 2],
    sum: AtomicU64,
}

impl CachedVersion {
    #[inline(always)]
    pub fn set(&self, version: Version) {
        self.leaves[0].set(version.leaves[0]);
        self.leaves[1].set(version.leaves[1]);
        self.sum.store(version.sum, Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Version> {
        Some(Version { leaves: [self.leaves[0].get()?, self.leaves[1].get()?], sum: self.sum.load(Relaxed) })
    }

    pub fn clear(&self) {
        self.sum.store(u64::MAX, Relaxed);
    }

    #[inline(always)]
    pub(super) fn holds(&self, nestings: u64) -> bool {
        let (Some(record), Some(gap)) = (self.leaves[0].get(), self.leaves[1].get()) else { return false };
        record.load(Relaxed) + gap.load(Relaxed) + nestings == self.sum.load(Relaxed)
    }
}
