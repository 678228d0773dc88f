//! A map from addresses to the records that contain them.
//!
//! The address space is cut into stretches, each with its own B-tree and lock, so that threads rarely meet and keys
//! have 32 bits. A record is filed under its first byte. To bound how far back a search must look, there are three
//! tiers: small records in short stretches, larger ones in longer stretches.
//!
//! The records of one tier never overlap: a new one evicts the old. A new record also evicts those of finer tiers
//! that start inside it, but it may itself lie inside one of a coarser tier, as a pool's block does, and then hides it.

mod node;
mod outline;
mod shard;
mod stamp;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use shard::Shard;
pub use shard::{enrolment_lock, resume_owners, suspend_owners};
use stamp::Reading;
pub use stamp::{KeptStamp, Stamp};
use tree::{Spot, Tree};

use crate::sys::{ForkLock, SparseTable};

/// Memory at higher addresses is not tracked.
pub const ADDRESS_LIMIT: usize = 1 << 48;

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
            description: (value >> SIZE_BITS) as u32 % DESCRIPTION_LIMIT,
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

    /// The record before `spot`, in the stretch of `address`.
    #[inline(always)]
    fn record_at(self, spot: Option<Spot>, address: usize) -> Option<Record> {
        Some(self.record_of(spot?.floor()?, address))
    }
}

/// Is given the old record and the new.
type Keeps = fn(Record, Record) -> bool;

pub struct AddressMap {
    /// For each tier, the length of the longest record that it has ever had.
    reach: [AtomicUsize; TIERS.len()],
    /// Counts the records that have come to hide a part of another in a way that no leaf of a [`Stamp`] shows.
    nestings: AtomicU64,
    shards: SparseTable<Shard, PARTS, SHARDS_PER_PART>,
}

/// The locks of all maps, in the order in which they nest. The caller holds the [`enrolment_lock`].
pub fn fork_locks() -> impl Iterator<Item = ForkLock<'static>> {
    shard::fork_locks().chain([node::fork_lock()])
}

impl AddressMap {
    pub const fn new() -> Self {
        Self {
            reach: [const { AtomicUsize::new(0) }; TIERS.len()],
            nestings: AtomicU64::new(0),
            shards: SparseTable::new(),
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

    /// The innermost record that contains `address`.
    pub fn find(&'static self, address: usize) -> Option<Record> {
        self.find_in(TIERS[0], address).or_else(|| self.find_large(address)).map(|(record, _)| record)
    }

    /// Like [`Self::find`]. While the stamp holds, the answer for this address stays the same.
    #[inline(always)]
    pub fn find_stamped(&'static self, address: usize) -> Option<(Record, Option<Stamp>)> {
        let nestings = self.nestings.load(Acquire);
        if let Some((record, leaf)) = self.find_in(TIERS[0], address) {
            return Some((record, Some(Stamp::new(leaf, leaf, nestings))));
        }
        let (record, leaf) = self.find_large(address)?;
        Some((record, self.gap_at(address).map(|gap| Stamp::new(leaf, gap, nestings))))
    }

    /// The quick part of [`Self::find_stamped`]: it misses all but a small record that starts in the same stretch.
    #[inline(always)]
    pub fn find_nearby(&'static self, address: usize) -> Option<(Record, Stamp)> {
        let tier = TIERS[0];
        let floor = self.shard_of(tier, address)?.try_floor(tier.key(address))?;
        let record = tier.record_of(floor.entry?, address);
        let stamp = Stamp::new(floor.reading, floor.reading, self.nestings.load(Relaxed));
        (address - record.base < record.bytes && !floor.is_vacant).then_some((record, stamp))
    }

    /// From now on no stamp holds, whether old or new.
    pub fn end_stamps(&self) {
        self.nestings.fetch_or(stamp::ENDED, Release);
    }

    #[inline(always)]
    pub fn holds(&self, stamp: &KeptStamp) -> bool {
        stamp.holds(self.nestings.load(Relaxed))
    }

    /// Stays true until a small record that starts in the stretch of `address` covers it. `None` if one does.
    #[inline(always)]
    fn gap_at(&'static self, address: usize) -> Option<Reading> {
        let tier = TIERS[0];
        let floor = self.shards.get_or_create(tier.shard_index(address))?.try_floor(tier.key(address))?;
        let ends_before = |entry| floor.is_vacant || tier.record_of(entry, address).span().end <= address;
        floor.entry.is_none_or(ends_before).then_some(floor.reading)
    }

    #[inline(always)]
    fn find_large(&'static self, address: usize) -> Option<(Record, Reading)> {
        self.find_in(TIERS[1], address).or_else(|| self.find_in(TIERS[2], address))
    }

    #[inline(always)]
    fn find_in(&'static self, tier: Tier, address: usize) -> Option<(Record, Reading)> {
        self.last_overlapping(tier, address..address.saturating_add(1))
    }

    #[inline(always)]
    fn last_overlapping(&'static self, tier: Tier, range: Range<usize>) -> Option<(Record, Reading)> {
        let earliest = range.start.saturating_sub(self.reach(tier).checked_sub(1)?);
        self.last_starting_in(tier, earliest..range.end).filter(|(record, _)| record.span().end > range.start)
    }

    #[inline(always)]
    fn last_starting_in(&'static self, tier: Tier, range: Range<usize>) -> Option<(Record, Reading)> {
        let mut end = range.end.min(ADDRESS_LIMIT);
        while end > range.start {
            let last = end - 1;
            let shard = self.shards.get(tier.shard_index(last));
            if let Some(shard) = shard
                && let floor = shard.floor(tier.key(last))?
                && let Some(entry) = floor.entry
            {
                let record = tier.record_of(entry, last);
                if floor.is_vacant {
                    end = record.base;
                    continue;
                }
                return (record.base >= range.start).then_some((record, floor.reading));
            }
            let skipped_bits = tier.shift + if shard.is_some() { 0 } else { SHARDS_PER_PART.ilog2() };
            end = last >> skipped_bits << skipped_bits;
        }
        None
    }

    /// Whether a record may start in `range`. It does not wait: where a writer is at work, the answer is yes.
    pub fn may_have_any_in(&'static self, range: Range<usize>) -> bool {
        let Some(last) = range.end.min(ADDRESS_LIMIT).checked_sub(1) else { return false };
        self.may_have_any_between(TIERS[0], range.start, last)
            || self.may_have_any_between(TIERS[1], range.start, last)
            || self.may_have_any_between(TIERS[2], range.start, last)
    }

    #[inline(always)]
    fn may_have_any_between(&'static self, tier: Tier, first: usize, last: usize) -> bool {
        if tier.shard_index(first) != tier.shard_index(last) {
            return true;
        }
        let Some(shard) = self.used_shard(tier, last) else { return false };
        let Some(floor) = shard.try_floor(tier.key(last)) else { return true };
        floor.entry.is_some_and(|(key, _)| key >= tier.key(first) + u32::from(floor.is_vacant))
    }

    /// Fails if the record is out of range or memory has run out.
    #[inline(always)]
    pub fn insert(&'static self, record: Record) -> bool {
        self.insert_unless(record, |_, _| false)
    }

    /// Like [`Self::insert`], but an old record with the same base and size stays if `keeps` says so.
    #[inline(always)]
    pub fn insert_unless(&'static self, record: Record, keeps: Keeps) -> bool {
        self.insert_in_gap(TIERS[0], record) || self.insert_anywhere(record, keeps)
    }

    /// The quick part of [`Self::insert`]: it declines unless the record takes the place of one that this thread has
    /// just removed.
    #[inline(always)]
    pub fn insert_again(&'static self, record: Record) -> bool {
        let locked = self.shard_of(TIERS[0], record.base).and_then(Shard::write_as_owner);
        locked.is_some_and(|(_guard, tree)| refill(tree, record))
    }

    /// Mostly one search shows both that nothing overlaps and where the record goes. Declines in all other cases.
    #[inline(always)]
    fn insert_in_gap(&'static self, tier: Tier, record: Record) -> bool {
        let (key, length) = (tier.key(record.base), record.bytes.max(1));
        if record.base == 0 || length > self.reach(tier) || (key as usize + length - 1) >> tier.shift != 0 {
            return false;
        }
        let Some(shard) = self.shard_of(tier, record.base) else { return false };
        let (_guard, tree) = shard.write();
        if tier.number == 0 && refill(tree, record) {
            return true;
        }
        let spot = tree.seek_to_write(key + (length - 1) as u32);
        let is_clear = match tier.record_at(spot, record.base) {
            Some(before) => before.base + before.bytes.max(1) <= record.base,
            None => key as usize >= self.reach(tier),
        };
        is_clear && tree.insert_at(spot, key, record.value())
    }

    #[inline(never)]
    fn insert_anywhere(&'static self, record: Record, keeps: Keeps) -> bool {
        let is_in_range = record.base != 0 && record.span().end <= ADDRESS_LIMIT;
        let Some(&tier) = TIERS.iter().find(|tier| is_in_range && record.bytes <= tier.max_bytes) else { return false };
        if record.span().len() > self.reach(tier) {
            self.reach[tier.number].fetch_max(record.span().len(), Relaxed);
        }
        self.drain_tiers(&TIERS[..tier.number], record.span(), drop);
        let is_inserted =
            tier.number > 0 && self.insert_in_gap(tier, record) || self.evict_and_insert(tier, record, keeps);
        let shows_in_its_leaf =
            tier.number == 0 && tier.shard_index(record.base) == tier.shard_index(record.span().end - 1);
        if tier.number == 0 && !shows_in_its_leaf {
            // A vacancy promises that nothing lies in its place.
            let next = self.used_shard(tier, record.span().end - 1).map(Shard::write);
            next.into_iter().for_each(|(_guard, tree)| tree.close_vacancy());
        }
        let coarser = &TIERS[tier.number + 1..];
        if !shows_in_its_leaf && coarser.iter().any(|&tier| self.last_overlapping(tier, record.span()).is_some()) {
            self.nestings.fetch_add(1, Release);
        }
        is_inserted
    }

    fn evict_and_insert(&'static self, tier: Tier, record: Record, keeps: Keeps) -> bool {
        if let Some((old, _)) = self.last_overlapping(tier, record.span()) {
            if (old.base, old.bytes) == (record.base, record.bytes) && keeps(old, record) {
                return true;
            }
            self.evict_from(tier, record.span());
        }
        let Some(shard) = self.shards.get_or_create(tier.shard_index(record.base)) else { return false };
        let (key, (_guard, tree)) = (tier.key(record.base), shard.write());
        let spot = tree.seek_to_write(key);
        // Another thread may have claimed the same address meanwhile.
        let is_taken = spot.and_then(Spot::floor).is_some_and(|(other, _)| other == key);
        !is_taken && tree.insert_at(spot, key, record.value())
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
        let value = self.remove_from(TIERS[0], base, accept).or_else(|| self.remove_large(base, accept))?;
        Some(Record::from_value(base, value))
    }

    /// The quick part of [`Self::remove`]: it declines all but the small record that this thread has written last in
    /// its stretch.
    #[inline(always)]
    pub fn remove_recent(&'static self, base: usize, accept: impl Fn(&Record) -> bool) -> Option<Record> {
        let tier = TIERS[0];
        let (_guard, tree) = self.shard_of(tier, base)?.write_as_owner()?;
        let value = remove_at(tier, tree, tree.at_hand(tier.key(base))?, base, accept)?;
        Some(Record::from_value(base, value))
    }

    #[inline(never)]
    fn remove_large(&'static self, base: usize, accept: impl Fn(&Record) -> bool + Copy) -> Option<u64> {
        TIERS[1..].iter().find_map(|&tier| {
            // Many threads share these shards, so look before locking.
            self.last_starting_in(tier, base..base.saturating_add(1))?;
            self.remove_from(tier, base, accept)
        })
    }

    /// Returns the record's value.
    #[inline(always)]
    fn remove_from(&'static self, tier: Tier, base: usize, accept: impl Fn(&Record) -> bool) -> Option<u64> {
        let (_guard, tree) = self.used_shard(tier, base)?.write();
        remove_at(tier, tree, tree.seek_to_write(tier.key(base))?, base, accept)
    }

    #[inline(always)]
    fn shard_of(&'static self, tier: Tier, address: usize) -> Option<&'static Shard> {
        if address < ADDRESS_LIMIT { self.shards.get(tier.shard_index(address)) } else { None }
    }

    #[inline(always)]
    fn used_shard(&'static self, tier: Tier, address: usize) -> Option<&'static Shard> {
        self.shard_of(tier, address).filter(|shard| shard.is_used())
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
                if let Some(value) = self.remove_from(tier, record.base, |_| true) {
                    each(Record::from_value(record.base, value));
                }
                end = record.base;
            }
        }
    }

    /// Changes the description or the mark of the record with `old`'s base and size. `change` may decline.
    #[inline(always)]
    pub fn update(&'static self, old: Record, change: impl FnOnce(Record) -> Option<Record>) -> Option<()> {
        let tier =
            if old.may_have_pieces() { *TIERS.iter().find(|tier| old.bytes <= tier.max_bytes)? } else { TIERS[0] };
        let (_guard, tree) = self.used_shard(tier, old.base)?.write();
        let spot = tree.seek_to_write(tier.key(old.base))?;
        let current =
            tier.record_at(Some(spot), old.base).filter(|now| (now.base, now.bytes) == (old.base, old.bytes))?;
        spot.set_floor_value(Record { bytes: old.bytes, ..change(current)? }.value());
        Some(())
    }
}

/// Puts a small record in the tree's vacancy, if that has its base and room for it.
#[inline(always)]
fn refill(tree: &Tree, record: Record) -> bool {
    let (tier, key) = (TIERS[0], TIERS[0].key(record.base));
    let fits = |spot: &Spot| {
        tier.record_at(Some(*spot), record.base).is_some_and(|old| record.bytes <= old.bytes)
            && key as usize + record.bytes <= 1 << tier.shift
    };
    tree.vacancy_at(key).filter(fits).map(|spot| tree.fill_vacancy(spot, record.value())).is_some()
}

/// Returns the record's value.
#[inline(always)]
fn remove_at(tier: Tier, tree: &Tree, spot: Spot, base: usize, accept: impl Fn(&Record) -> bool) -> Option<u64> {
    let (key, value) = spot.floor()?;
    if key != tier.key(base) || !accept(&Record::from_value(base, value)) {
        return None;
    }
    if tier.number == 0 {
        tree.vacate(spot, key)
    } else {
        tree.remove_at(spot)
    }
    Some(value)
}
