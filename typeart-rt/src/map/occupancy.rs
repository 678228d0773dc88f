//! Which shards have ever had a record. A large block spans many stretches, and a search skips the others 64 at a time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{PARTS, SHARDS_PER_PART};
use crate::sys::{SparseTable, Zeroed};

const BITS: usize = u64::BITS as usize;

struct Word(AtomicU64);

// SAFETY: it is an atomic integer.
unsafe impl Zeroed for Word {}

pub struct Occupancy(SparseTable<Word, PARTS, { SHARDS_PER_PART / BITS }>);

impl Occupancy {
    pub const fn new() -> Self {
        Self(SparseTable::new())
    }

    /// `None` if memory has run out.
    pub fn add(&self, shard: usize) -> Option<()> {
        self.0.get_or_create(shard / BITS)?.0.fetch_or(1 << (shard % BITS), Release);
        Some(())
    }

    /// How many of the shards just before `shard` are known to be unused.
    #[inline(always)]
    pub fn unused_before(&self, shard: usize) -> usize {
        let Some(Word(word)) = self.0.get(shard / BITS) else { return shard % SHARDS_PER_PART };
        let position = shard % BITS;
        let earlier = word.load(Acquire) & ((1 << position) - 1);
        position - (BITS - earlier.leading_zeros() as usize)
    }
}
