//! Adding, removing and changing records.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::node::is_vacant;
use super::shard::{Locked, Shard};
use super::tree::{Cursor, Tree};
use super::{ADDRESS_LIMIT, AddressMap, Record, TIERS, Tier};

/// Is given the old record and the new.
type Keeps = fn(Record, Record) -> bool;

impl AddressMap {
    /// Fails if the record is out of range or memory has run out.
    #[inline(always)]
    pub fn insert(&'static self, record: Record) -> bool {
        self.insert_unless(record, |_, _| false)
    }

    /// Like [`Self::insert`], but an old record with the same base and size stays if `keeps` says so.
    #[inline(always)]
    pub fn insert_unless(&'static self, record: Record, keeps: Keeps) -> bool {
        self.insert_in_gap(TIERS[0], record, |shard| shard.is_used().then(|| shard.write()))
            || self.insert_anywhere(record, keeps)
    }

    /// The quick part of [`Self::insert`], for a small record in a stretch that only this thread has written.
    #[inline(always)]
    pub fn insert_quickly(&'static self, record: Record) -> bool {
        self.insert_in_gap(TIERS[0], record, Shard::write_as_owner)
    }

    /// Puts a record in the place of the one that this thread has just inserted at the same base, if that is no
    /// smaller and `accept` agrees to it.
    #[inline(always)]
    pub fn replace_recent(&'static self, record: Record, accept: impl Fn(&Record) -> bool) -> Option<Record> {
        let tier = TIERS[0];
        let (_guard, tree) = self.shard_of(tier, record.base)?.write_as_owner()?;
        let cursor = tree.at_hand(tier.key(record.base))?;
        let old = tier.record_at(Some(cursor), record.base)?;
        (old.base == record.base && old.bytes >= record.bytes && accept(&old)).then(|| {
            cursor.set_floor_value(record.value());
            old
        })
    }

    /// The quick part of [`Self::update`], for the small record at `base` that this thread has just written.
    #[inline(always)]
    pub fn redescribe_recent(&'static self, base: usize, old: u32, new: u32) -> Option<()> {
        let tier = TIERS[0];
        let (_guard, tree) =
            self.shard_of(tier, base).filter(|shard| shard.has_just_written(tier.key(base)))?.write_as_owner()?;
        let cursor = tree.at_hand(tier.key(base))?;
        let record = tier.record_at(Some(cursor), base).filter(|now| (now.base, now.description) == (base, old))?;
        cursor.set_floor_value(Record { description: new, ..record }.value());
        Some(())
    }

    /// Mostly one search shows both that nothing overlaps and where the record goes. Declines in all other cases.
    #[inline(always)]
    pub(super) fn insert_in_gap(
        &'static self,
        tier: Tier,
        record: Record,
        lock: impl FnOnce(&'static Shard) -> Option<Locked>,
    ) -> bool {
        let (key, length) = (tier.key(record.base), record.bytes.max(1));
        if record.base == 0 || length > self.reach(tier) || (key as usize + length - 1) >> tier.shift != 0 {
            return false;
        }
        let Some((_guard, tree)) = self.shard_of(tier, record.base).and_then(lock) else { return false };
        let cursor = tree.seek_to_write(key + (length - 1) as u32);
        let is_clear = match cursor.zip(cursor.and_then(Cursor::floor)) {
            Some((cursor, (own, value))) if own == key && is_vacant(value) => {
                cursor.fill_floor(record.value());
                return true;
            }
            Some((_, entry)) => tier.record_of(entry, record.base).span().end <= record.base,
            None => key as usize >= self.reach(tier),
        };
        is_clear && tree.insert_at(cursor, key, record.value())
    }

    #[inline(never)]
    fn insert_anywhere(&'static self, record: Record, keeps: Keeps) -> bool {
        let is_in_range = record.base != 0 && record.span().end <= ADDRESS_LIMIT;
        let Some(&tier) = TIERS.iter().find(|tier| is_in_range && record.bytes <= tier.max_bytes) else { return false };
        if record.span().len() > self.reach(tier) {
            self.reach[tier.number].fetch_max(record.span().len(), Relaxed);
        }
        self.drain_tiers(&TIERS[..tier.number], record.span(), drop);
        let is_inserted = tier.number == 1
            && self.insert_in_gap(TIERS[1], record, |shard| shard.is_used().then(|| shard.write()))
            || self.evict_and_insert(tier, record, keeps);
        let is_in_one_stretch = tier.shard_index(record.base) == tier.shard_index(record.span().end - 1);
        let shows_in_its_leaf = tier.number == 0 && is_in_one_stretch;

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
        // No record of these tiers spans more than two stretches.
        let (index, last) = (tier.shard_index(record.base), record.span().end - 1);
        if let Some(next) = self.used_shard(tier, last).filter(|_| tier.number < 2 && tier.shard_index(last) != index) {
            let (_guard, tree) = next.write();
            clear_vacancies(tier, tree, record.span(), last);
        }
        let is_listed = |shard: &&Shard| shard.is_used() || self.occupancy.add(index).is_some();
        let Some(shard) = self.shards.get_or_create(index).filter(is_listed) else { return false };
        let (key, (_guard, tree)) = (tier.key(record.base), shard.write());
        clear_vacancies(tier, tree, record.span(), record.base);
        let cursor = tree.seek_to_write(key);
        // Another thread may have claimed the same address meanwhile.
        let is_taken = cursor.and_then(Cursor::floor).is_some_and(|(other, _)| other == key);
        !is_taken && tree.insert_at(cursor, key, record.value())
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

    /// The quick part of [`Self::remove`], for a small record in a stretch that only this thread has written.
    #[inline(always)]
    pub fn remove_quickly(&'static self, base: usize, accept: impl Fn(&Record) -> bool) -> Option<Record> {
        let tier = TIERS[0];
        let (_guard, tree) = self.shard_of(tier, base)?.write_as_owner()?;
        let value = remove_at(tier, tree, tree.seek_to_write(tier.key(base))?, base, accept)?;
        Some(Record::from_value(base, value))
    }

    #[inline(never)]
    fn remove_large(&'static self, base: usize, accept: impl Fn(&Record) -> bool + Copy) -> Option<u64> {
        self.remove_if_present(TIERS[1], base, accept).or_else(|| self.remove_if_present(TIERS[2], base, accept))
    }

    /// Many threads share the shards of large records, so this looks before it locks.
    #[inline(always)]
    fn remove_if_present(&'static self, tier: Tier, base: usize, accept: impl Fn(&Record) -> bool) -> Option<u64> {
        let floor = self.used_shard(tier, base)?.floor(tier.key(base))?;
        floor.entry.filter(|&(key, _)| key == tier.key(base) && !floor.is_vacant)?;
        self.remove_from(tier, base, accept)
    }

    /// Returns the record's value.
    #[inline(always)]
    fn remove_from(&'static self, tier: Tier, base: usize, accept: impl Fn(&Record) -> bool) -> Option<u64> {
        let (_guard, tree) = self.used_shard(tier, base)?.write();
        remove_at(tier, tree, tree.seek_to_write(tier.key(base))?, base, accept)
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
        for &tier in TIERS.iter().filter(|&&tier| tier.number < tiers.len() && self.reach(tier) > 0) {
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
        let cursor = tree.seek_to_write(tier.key(old.base))?;
        let current =
            tier.record_at(Some(cursor), old.base).filter(|now| (now.base, now.bytes) == (old.base, old.bytes))?;
        cursor.set_floor_value(Record { bytes: old.bytes, ..change(current)? }.value());
        Some(())
    }
}

/// Removes the vacant entries that overlap `span`, from the tree of the stretch that `within` lies in.
fn clear_vacancies(tier: Tier, tree: &Tree, span: Range<usize>, within: usize) {
    let last = (span.end - 1).min(within | ((1 << tier.shift) - 1));
    let is_in_the_way =
        |entry @ (_, value): (u32, u64)| is_vacant(value) && tier.record_of(entry, within).span().end > span.start;
    while let Some(cursor) = tree.seek_to_write(tier.key(last)).filter(|it| it.floor().is_some_and(is_in_the_way)) {
        tree.remove_at(cursor);
    }
}

/// Returns the record's value.
#[inline(always)]
pub(super) fn remove_at(
    tier: Tier,
    tree: &Tree,
    cursor: Cursor,
    base: usize,
    accept: impl Fn(&Record) -> bool,
) -> Option<u64> {
    let (key, value) = cursor.floor()?;
    if key != tier.key(base) || is_vacant(value) || !accept(&Record::from_value(base, value)) {
        return None;
    }
    if tier.number < 2 {
        tree.vacate(cursor, value)
    } else {
        tree.remove_at(cursor)
    }
    Some(value)
}
