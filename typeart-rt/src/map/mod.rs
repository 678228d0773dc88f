//! A map from addresses to the records that contain them.
//!
//! The address space is cut into stretches, each with its own B-tree and lock, so that threads rarely meet and keys
//! have 32 bits. A record is filed under its first byte. To bound how far back a search must look, there are three
//! tiers: small records in short stretches, larger ones in longer stretches.
//!
//! The records of one tier never overlap: a new one evicts the old. A new record also evicts those of finer tiers
//! that start inside it, but it may itself lie inside one of a coarser tier, as a pool's block does, and then hides it.
//!
//! A removed record leaves a vacant entry, since allocators soon hand out the same address again and then nothing has to
//! move. A vacant entry overlaps no other of its tier either.

mod change;
mod large;
mod node;
mod occupancy;
mod root_copy;
mod search;
mod shard;
#[cfg(test)]
mod tests;
mod tree;
mod version;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub use large::ClearRange;
use occupancy::Occupancy;
use shard::Shard;
pub use shard::{resume_owners, shard_list_lock, suspend_owners};
use tree::Cursor;
pub use version::{CachedVersion, Version};

use crate::sys::{ForkLock, SparseTable};

/// Memory at higher addresses is not tracked.
pub const ADDRESS_LIMIT: usize = 1 << 48;

// A value holds the size, the description and the mark of a watch.
const SIZE_BITS: u32 = 40;
pub const DESCRIPTION_BITS: u32 = 23;
/// It stands in the place of the description in a vacant entry.
pub const DESCRIPTION_LIMIT: u32 = (1 << DESCRIPTION_BITS) - 1;
/// The bits that all vacant entries have, and no others.
const VACANT: u64 = (DESCRIPTION_LIMIT as u64) << SIZE_BITS | 1 << 63;

const SHARDS_PER_PART: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub base: usize,
    pub bytes: usize,
    /// Below [`DESCRIPTION_LIMIT`].
    pub description: u32,
    /// Someone wants to hear of its death.
    pub watched: bool,
}

impl Record {
    pub fn new(base: usize, bytes: usize, description: u32) -> Self {
        Self { base, bytes, description, watched: false }
    }

    /// An empty block still owns its address.
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        self.base..self.base.saturating_add(self.bytes.max(1))
    }

    /// Whether other records may lie inside it.
    #[inline(always)]
    pub fn may_have_pieces(&self) -> bool {
        self.bytes > TIERS[0].max_bytes
    }

    /// All but the base, for a record that a map can hold.
    #[inline(always)]
    pub fn value(&self) -> u64 {
        self.bytes as u64 | u64::from(self.description) << SIZE_BITS | u64::from(self.watched) << 63
    }

    #[inline(always)]
    pub fn from_value(base: usize, value: u64) -> Self {
        Self {
            base,
            bytes: (value & ((1 << SIZE_BITS) - 1)) as usize,
            description: (value >> SIZE_BITS) as u32 & DESCRIPTION_LIMIT,
            watched: value >> 63 == 1,
        }
    }
}

#[derive(Clone, Copy)]
struct Tier {
    number: usize,
    /// A stretch is 2 to this power long.
    shift: u32,
    max_bytes: usize,
    first_shard: usize,
}

/// A stretch of malloc's smallest blocks fits in a tree of two levels. All keys are below `NO_KEY`.
const SHIFTS: [u32; 3] = [14, 24, 30];

const TIERS: [Tier; 3] = [
    Tier { number: 0, shift: SHIFTS[0], max_bytes: 1 << 12, first_shard: 0 },
    Tier { number: 1, shift: SHIFTS[1], max_bytes: 1 << 20, first_shard: ADDRESS_LIMIT >> SHIFTS[0] },
    Tier {
        number: 2,
        shift: SHIFTS[2],
        max_bytes: (1 << SIZE_BITS) - 1,
        first_shard: (ADDRESS_LIMIT >> SHIFTS[0]) + (ADDRESS_LIMIT >> SHIFTS[1]),
    },
];
const PARTS: usize = (TIERS[2].first_shard + (ADDRESS_LIMIT >> TIERS[2].shift)) / SHARDS_PER_PART;

impl Tier {
    #[inline(always)]
    fn shard_index(self, address: usize) -> usize {
        self.first_shard + (address >> self.shift)
    }

    #[inline(always)]
    fn key(self, address: usize) -> u32 {
        (address & ((1 << self.shift) - 1)) as u32
    }

    /// The record for an entry in the stretch of `address`.
    #[inline(always)]
    fn record_of(self, (key, value): (u32, u64), address: usize) -> Record {
        Record::from_value(address - self.key(address) as usize + key as usize, value)
    }

    /// The live record before `cursor`, in the stretch of `address`.
    #[inline(always)]
    fn record_at(self, cursor: Option<Cursor>, address: usize) -> Option<Record> {
        Some(self.record_of(cursor?.floor().filter(|&(_, value)| !node::is_vacant(value))?, address))
    }
}

pub struct AddressMap {
    /// For each tier, the length of the longest record that it has ever had.
    reach: [AtomicUsize; TIERS.len()],
    /// Counts the records that have come to hide a part of another in a way that no leaf of a [`Version`] shows.
    nestings: AtomicU64,
    shards: SparseTable<Shard, PARTS, SHARDS_PER_PART>,
    occupancy: Occupancy,
}

/// The locks of all maps, in the order in which they nest. The caller holds the [`shard_list_lock`].
pub fn fork_locks() -> impl Iterator<Item = ForkLock<'static>> {
    shard::fork_locks().chain([node::fork_lock()])
}

impl AddressMap {
    pub const fn new() -> Self {
        Self {
            reach: [const { AtomicUsize::new(0) }; TIERS.len()],
            nestings: AtomicU64::new(0),
            shards: SparseTable::new(),
            occupancy: Occupancy::new(),
        }
    }

    #[inline(always)]
    fn reach(&self, tier: Tier) -> usize {
        self.reach[tier.number].load(Relaxed)
    }

    #[inline(always)]
    pub fn has_ever_had_records(&self) -> bool {
        TIERS.iter().any(|&tier| self.reach(tier) > 0)
    }

    #[inline(always)]
    fn shard_of(&'static self, tier: Tier, address: usize) -> Option<&'static Shard> {
        if address < ADDRESS_LIMIT { self.shards.get(tier.shard_index(address)) } else { None }
    }

    #[inline(always)]
    fn used_shard(&'static self, tier: Tier, address: usize) -> Option<&'static Shard> {
        self.shard_of(tier, address).filter(|shard| shard.is_used())
    }
}
