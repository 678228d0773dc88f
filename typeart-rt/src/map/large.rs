//! The quick ways for a block of the middle tier that a thread allocates and frees again and again.
//!
//! Small records could lie inside it, and looking for them is most of the work. So the thread remembers the range that
//! it has last found clear of them, for as long as no small record near it changes.

use std::cell::Cell;
use std::sync::atomic::Ordering::Acquire;

use super::change::remove_at;
use super::shard::Shard;
use super::{AddressMap, Record, TIERS};

/// Its start and end, and how often the stretches under it had been written. All zeros are an empty one.
#[derive(Default)]
pub struct ClearRange(Cell<(usize, usize, u64)>);

impl ClearRange {
    #[inline(always)]
    pub fn starts_at(&self, base: usize) -> bool {
        self.0.get().0 == base
    }
}

impl AddressMap {
    #[inline(always)]
    fn small_writes(&'static self, start: usize, end: usize) -> Option<u64> {
        let shards = self.shards.get_all(TIERS[0].shard_index(start)..=TIERS[0].shard_index(end - 1))?;
        Some(shards.iter().map(|shard| shard.version().load(Acquire)).sum())
    }

    /// Like [`Self::insert_quickly`] for a record of the middle tier.
    #[inline(always)]
    pub fn insert_large_again(&'static self, record: Record, clear: &ClearRange) -> Option<()> {
        let (tier, (start, end)) = (TIERS[1], (record.base, record.span().end));
        (record.may_have_pieces() && record.bytes <= tier.max_bytes).then_some(())?;
        let now = (start, end, self.small_writes(start, end)?);
        if clear.0.get() != now {
            self.is_clear_of_small(start, end).then(|| clear.0.set(now))?;
        }
        if self.reach(TIERS[2]) > 0 && self.lies_in_huge(record) {
            return None;
        }
        self.insert_in_gap(tier, record, Shard::write_as_owner).then_some(())
    }

    /// Like [`Self::remove_quickly`], for the record whose range is `clear`.
    #[inline(always)]
    pub fn remove_large_recent(&'static self, clear: &ClearRange, accept: impl Fn(&Record) -> bool) -> Option<Record> {
        let (tier, (start, end, writes)) = (TIERS[1], clear.0.get());
        (end > start && self.small_writes(start, end)? == writes).then_some(())?;
        let (_guard, tree) = self.shard_of(tier, start)?.write_as_owner()?;
        let is_it = |record: &Record| record.span().end == end && accept(record);
        Some(Record::from_value(start, remove_at(tier, tree, tree.seek_to_write(tier.key(start))?, start, is_it)?))
    }

    #[inline(never)]
    fn is_clear_of_small(&'static self, start: usize, end: usize) -> bool {
        self.last_starting_in(TIERS[0], start..end).is_none()
    }

    #[inline(never)]
    fn lies_in_huge(&'static self, record: Record) -> bool {
        self.last_overlapping(TIERS[2], record.span()).is_some()
    }
}
