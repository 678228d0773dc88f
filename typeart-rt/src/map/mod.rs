//! A map from addresses to the records that contain them.
//!
//! The address space is cut into stretches, each with its own B-tree and lock, so that threads rarely meet and keys
//! have 32 bits. A record is filed under its first byte. To bound how far back a search must look, there are three
//! tiers: small records in short stretches, larger ones in longer stretches.
//!
//! The records of one tier never overlap: a new one evicts the old. A new record also evicts those of finer tiers
//! that start inside it, but it may itself lie inside one of a coarser tier, as a pool's block does, and then hides it.

mod node;
mod shard;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use shard::Shard;
pub use shard::{Stamp, enrolment_lock};
use tree::Spot;

use crate::sys::{ForkLock, SparseTable};

/// Memory at higher addresses is not tracked.
const ADDRESS_LIMIT: usize = 1 << 48;

// A value holds the size, the description and the mark of a watch.
const SIZE_BITS: u32 = 40;
const DESCRIPTION_BITS: u32 = 23;
pub const DESCRIPTION_LIMIT: u32 = 1 << DESCRIPTION_BITS;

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

    #[inline(always)]
    fn value(&self) -> u64 {
        self.bytes as u64 | u64::from(self.description) << SIZE_BITS | u64::from(self.watched) << 63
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

const TIERS: [Tier; 3] = [
    Tier { number: 0, shift: 16, max_bytes: 1 << 12, first_shard: 0 },
    Tier { number: 1, shift: 24, max_bytes: 1 << 20, first_shard: ADDRESS_LIMIT >> 16 },
    Tier {
        number: 2,
        shift: 32,
        max_bytes: (1 << SIZE_BITS) - 1,
        first_shard: (ADDRESS_LIMIT >> 16) + (ADDRESS_LIMIT >> 24),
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

    /// The record before `spot`, in the stretch of `address`.
    #[inline(always)]
    fn record_at(self, spot: Option<Spot>, address: usize) -> Option<Record> {
        let (key, value) = spot?.floor()?;
        Some(Record {
            base: address - self.key(address) as usize + key as usize,
            bytes: (value & ((1 << SIZE_BITS) - 1)) as usize,
            description: (value >> SIZE_BITS) as u32 % DESCRIPTION_LIMIT,
            watched: value >> 63 == 1,
        })
    }
}

/// Is given the old record and the new.
type Keeps = fn(Record, Record) -> bool;

pub struct AddressMap {
    /// For each tier, the length of the longest record that it has ever had.
    reach: [AtomicUsize; TIERS.len()],
    shards: SparseTable<Shard, PARTS, SHARDS_PER_PART>,
}

/// The locks of all maps, in the order in which they nest. The caller holds the [`enrolment_lock`].
pub fn fork_locks() -> impl Iterator<Item = ForkLock<'static>> {
    shard::fork_locks().chain([node::fork_lock()])
}

impl AddressMap {
    pub const fn new() -> Self {
        Self { reach: [const { AtomicUsize::new(0) }; TIERS.len()], shards: SparseTable::new() }
    }

    #[inline(always)]
    fn reach(&self, tier: Tier) -> usize {
        self.reach[tier.number].load(Relaxed)
    }

    #[inline(always)]
    pub fn has_ever_had_records(&self) -> bool {
        TIERS.iter().any(|&tier| self.reach(tier) > 0)
    }

    /// The innermost record that contains `address`.
    pub fn find(&'static self, address: usize) -> Option<Record> {
        self.find_small(address).map(|(record, _)| record).or_else(|| self.find_large(address))
    }

    /// The first half of [`Self::find`]. Nothing hides a small record, so it is the answer while its stamp holds.
    #[inline(always)]
    pub fn find_small(&'static self, address: usize) -> Option<(Record, Stamp)> {
        self.last_overlapping(TIERS[0], address..address.saturating_add(1))
    }

    /// The second half of [`Self::find`].
    #[inline(always)]
    pub fn find_large(&'static self, address: usize) -> Option<Record> {
        let find = |tier| self.last_overlapping(tier, address..address.saturating_add(1));
        find(TIERS[1]).or_else(|| find(TIERS[2])).map(|(record, _)| record)
    }

    #[inline(always)]
    fn last_overlapping(&'static self, tier: Tier, range: Range<usize>) -> Option<(Record, Stamp)> {
        let earliest = range.start.saturating_sub(self.reach(tier).checked_sub(1)?);
        self.last_starting_in(tier, earliest..range.end).filter(|(record, _)| record.span().end > range.start)
    }

    #[inline(always)]
    fn last_starting_in(&'static self, tier: Tier, range: Range<usize>) -> Option<(Record, Stamp)> {
        let mut end = range.end.min(ADDRESS_LIMIT);
        while end > range.start {
            let last = end - 1;
            let shard = self.shards.get(tier.shard_index(last));
            if let Some(shard) = shard
                && let (Some(record), stamp) = shard.read(|tree| tier.record_at(tree.seek(tier.key(last)), last))?
            {
                return (record.base >= range.start).then_some((record, stamp));
            }
            let skipped_bits = tier.shift + if shard.is_some() { 0 } else { SHARDS_PER_PART.ilog2() };
            end = last >> skipped_bits << skipped_bits;
        }
        None
    }

    /// For a signal handler. It does not wait: where a writer is at work, the answer is yes.
    pub fn may_have_any_in(&'static self, range: Range<usize>) -> bool {
        let Some(last) = range.end.min(ADDRESS_LIMIT).checked_sub(1) else { return false };
        TIERS.iter().any(|&tier| {
            let has_none = |shard: &'static Shard| {
                let floor = shard.try_read(|tree| tier.record_at(tree.seek(tier.key(last)), last));
                floor.is_some_and(|floor| floor.is_none_or(|record| record.base < range.start))
            };
            tier.shard_index(range.start) != tier.shard_index(last) || !self.used_shard(tier, last).is_none_or(has_none)
        })
    }

    /// Fails if the record is out of range or memory has run out.
    #[inline(always)]
    pub fn insert(&'static self, record: Record) -> bool {
        self.insert_unless(record, |_, _| false)
    }

    /// Like [`Self::insert`], but an old record with the same base and size stays if `keeps` says so.
    #[inline(always)]
    pub fn insert_unless(&'static self, record: Record, keeps: Keeps) -> bool {
        if record.base == 0 || record.span().end > ADDRESS_LIMIT {
            return false;
        }
        if record.may_have_pieces() {
            self.insert_large(record, keeps)
        } else {
            self.insert_in(TIERS[0], record, keeps)
        }
    }

    #[inline(never)]
    fn insert_large(&'static self, record: Record, keeps: Keeps) -> bool {
        let Some(&tier) = TIERS.iter().find(|tier| record.bytes <= tier.max_bytes) else { return false };
        self.drain_tiers(&TIERS[..tier.number], record.span(), drop);
        self.insert_in(tier, record, keeps)
    }

    #[inline(always)]
    fn insert_in(&'static self, tier: Tier, record: Record, keeps: Keeps) -> bool {
        let Some(shard) = self.shards.get_or_create(tier.shard_index(record.base)) else { return false };
        let (key, last) = (tier.key(record.base), record.span().end - 1);
        if record.span().len() > self.reach(tier) {
            self.reach[tier.number].fetch_max(record.span().len(), Relaxed);
        }
        // Mostly one descent shows both that nothing overlaps and where the record goes.
        let inserted = (tier.shard_index(last) == tier.shard_index(record.base)).then(|| {
            shard.write(|tree| {
                let spot = tree.seek(tier.key(last));
                let is_clear = match tier.record_at(spot, last) {
                    Some(before) => before.span().end <= record.base,
                    None => key as usize >= self.reach(tier),
                };
                is_clear.then(|| tree.insert_at(spot, key, record.value()))
            })
        });
        inserted.flatten().unwrap_or_else(|| self.evict_and_insert(tier, shard, record, keeps))
    }

    #[inline(never)]
    fn evict_and_insert(&'static self, tier: Tier, shard: &'static Shard, record: Record, keeps: Keeps) -> bool {
        if let Some((old, _)) = self.last_overlapping(tier, record.span()) {
            if (old.base, old.bytes) == (record.base, record.bytes) && keeps(old, record) {
                return true;
            }
            self.evict_from(tier, record.span());
        }
        let key = tier.key(record.base);
        shard.write(|tree| {
            let spot = tree.seek(key);
            // Another thread may have claimed the same address meanwhile.
            let is_taken = spot.and_then(Spot::floor).is_some_and(|(other, _)| other == key);
            !is_taken && tree.insert_at(spot, key, record.value())
        })
    }

    fn evict_from(&'static self, tier: Tier, range: Range<usize>) {
        while let Some((record, _)) = self.last_overlapping(tier, range.clone()) {
            self.remove_from(tier, record.base, |_| true);
        }
    }

    /// Removes the larger records that `record` would hide.
    pub fn evict_around(&'static self, record: Record) {
        for pair in TIERS.windows(2).filter(|pair| record.bytes <= pair[0].max_bytes) {
            self.evict_from(pair[1], record.span());
        }
    }

    /// Removes the innermost record that starts at `base` and that `accept` agrees to.
    #[inline(always)]
    pub fn remove(&'static self, base: usize, accept: impl Fn(&Record) -> bool + Copy) -> Option<Record> {
        self.remove_from(TIERS[0], base, accept).or_else(|| self.remove_large(base, accept))
    }

    #[inline(never)]
    fn remove_large(&'static self, base: usize, accept: impl Fn(&Record) -> bool + Copy) -> Option<Record> {
        TIERS[1..].iter().find_map(|&tier| {
            // Many threads share these shards, so look before locking.
            self.last_starting_in(tier, base..base.saturating_add(1))?;
            self.remove_from(tier, base, accept)
        })
    }

    #[inline(always)]
    fn remove_from(&'static self, tier: Tier, base: usize, accept: impl Fn(&Record) -> bool) -> Option<Record> {
        self.used_shard(tier, base)?.write(|tree| {
            let spot = tree.seek(tier.key(base))?;
            let record = tier.record_at(Some(spot), base).filter(|record| record.base == base && accept(record))?;
            tree.remove_at(spot);
            Some(record)
        })
    }

    #[inline(always)]
    fn used_shard(&'static self, tier: Tier, address: usize) -> Option<&'static Shard> {
        self.shards.get(tier.shard_index(address)).filter(|shard| address < ADDRESS_LIMIT && shard.is_used())
    }

    /// Removes the records that start in `range`. It takes no lock if there are none.
    pub fn drain(&'static self, range: Range<usize>, each: impl FnMut(Record)) {
        self.drain_tiers(&TIERS, range, each);
    }

    /// Removes the records that lay inside `whole`.
    pub fn drain_pieces(&'static self, whole: Record, each: impl FnMut(Record)) {
        self.drain_tiers(&TIERS[..TIERS.partition_point(|tier| tier.max_bytes < whole.bytes)], whole.span(), each);
    }

    #[inline(always)]
    fn drain_tiers(&'static self, tiers: &[Tier], range: Range<usize>, mut each: impl FnMut(Record)) {
        for &tier in tiers.iter().filter(|&&tier| self.reach(tier) > 0) {
            let mut end = range.end;
            while let Some((record, _)) = self.last_starting_in(tier, range.start..end) {
                self.remove_from(tier, record.base, |_| true).into_iter().for_each(&mut each);
                end = record.base;
            }
        }
    }

    /// Changes the description or the mark of the record with `old`'s base and size. `change` may decline.
    pub fn update(&'static self, old: Record, change: impl FnOnce(Record) -> Option<Record>) -> Option<()> {
        let &tier = TIERS.iter().find(|tier| old.bytes <= tier.max_bytes)?;
        self.used_shard(tier, old.base)?.write(|tree| {
            let spot = tree.seek(tier.key(old.base))?;
            let current =
                tier.record_at(Some(spot), old.base).filter(|now| (now.base, now.bytes) == (old.base, old.bytes))?;
            spot.set_floor_value(Record { bytes: old.bytes, ..change(current)? }.value());
            Some(())
        })
    }
}
