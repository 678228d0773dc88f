//! Reading a map. Nothing here takes a lock.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use typeart_rt_abi::Proof;

use super::version::{self, CachedVersion, CounterValue, Version};
use super::{ADDRESS_LIMIT, AddressMap, Record, TIERS, Tier};

impl AddressMap {
    /// The innermost record that contains `address`.
    pub fn find(&'static self, address: usize) -> Option<Record> {
        self.find_in(TIERS[0], address).or_else(|| self.find_large(address)).map(|(record, _)| record)
    }

    /// Like [`Self::find`]. While the version holds, the answer for this address stays the same.
    #[inline(always)]
    pub fn find_versioned(&'static self, address: usize) -> Option<(Record, Option<Version>)> {
        let nestings = self.nestings.load(Acquire);
        if let Some(gap) = self.untouched_at(address) {
            let (record, leaf) = self.find_large(address)?;
            return Some((record, Some(Version::new(leaf, gap, nestings))));
        }
        self.find_among_small(address, nestings)
    }

    /// Like [`Self::gap_at`], if no small record has ever been near. That is so in most of a large block.
    #[inline(always)]
    fn untouched_at(&'static self, address: usize) -> Option<CounterValue> {
        let tier = TIERS[0];
        let shard = self.shard_of(tier, address).filter(|shard| !shard.is_used())?;
        self.used_shard(tier, address.saturating_sub(tier.max_bytes)).is_none().then(|| shard.never_written())
    }

    #[inline(never)]
    fn find_among_small(&'static self, address: usize, nestings: u64) -> Option<(Record, Option<Version>)> {
        if let Some((record, leaf)) = self.find_in(TIERS[0], address) {
            return Some((record, Some(Version::new(leaf, leaf, nestings))));
        }
        let (record, leaf) = self.find_large(address)?;
        Some((record, self.gap_at(address).map(|gap| Version::new(leaf, gap, nestings))))
    }

    /// The quick part of [`Self::find_versioned`]: it misses all but a small record that starts in the same stretch.
    #[inline(always)]
    pub fn find_nearby(&'static self, address: usize) -> Option<(Record, Version)> {
        let tier = TIERS[0];
        let floor = self.used_shard(tier, address)?.try_floor(tier.key(address))?;
        let record = tier.record_of(floor.entry?, address);
        let version = Version::new(floor.reading, floor.reading, self.nestings.load(Relaxed));
        (address - record.base < record.bytes && !floor.is_vacant).then_some((record, version))
    }

    /// From now on no version holds, whether old or new.
    pub fn invalidate_versions(&self) {
        self.nestings.fetch_or(version::ENDED, Release);
    }

    #[inline(always)]
    pub fn holds(&self, version: &CachedVersion) -> bool {
        version.holds(self.nestings.load(Relaxed))
    }

    /// The version of an answer, for a client to check by itself.
    #[inline(always)]
    pub fn proof(&'static self, record: Record, version: Version) -> Proof {
        version.as_proof(&self.nestings, record.watched)
    }

    /// Stays true until a small record that starts in the stretch of `address` covers it. `None` if one does.
    #[inline(always)]
    fn gap_at(&'static self, address: usize) -> Option<CounterValue> {
        let tier = TIERS[0];
        let floor = self.shards.get_or_create(tier.shard_index(address))?.try_floor(tier.key(address))?;
        let ends_before = |entry| floor.is_vacant || tier.record_of(entry, address).span().end <= address;
        floor.entry.is_none_or(ends_before).then_some(floor.reading)
    }

    #[inline(always)]
    fn find_large(&'static self, address: usize) -> Option<(Record, CounterValue)> {
        match self.find_in(TIERS[1], address) {
            None => self.find_in(TIERS[2], address),
            found => found,
        }
    }

    #[inline(always)]
    fn find_in(&'static self, tier: Tier, address: usize) -> Option<(Record, CounterValue)> {
        // Mostly the record starts in the same stretch.
        if let Some(floor) = self.used_shard(tier, address).and_then(|shard| shard.try_floor(tier.key(address)))
            && let Some(entry) = floor.entry
        {
            let record = tier.record_of(entry, address);
            return (address - record.base < record.bytes.max(1) && !floor.is_vacant)
                .then_some((record, floor.reading));
        }
        if self.reach(tier) == 0 { None } else { self.find_further_back(tier, address) }
    }

    #[inline(never)]
    fn find_further_back(&'static self, tier: Tier, address: usize) -> Option<(Record, CounterValue)> {
        self.last_overlapping(tier, address..address.saturating_add(1))
    }

    #[inline(always)]
    pub(super) fn last_overlapping(&'static self, tier: Tier, range: Range<usize>) -> Option<(Record, CounterValue)> {
        let earliest = range.start.saturating_sub(self.reach(tier).checked_sub(1)?);
        self.search_back(tier, earliest..range.end, range.start).filter(|(record, _)| record.span().end > range.start)
    }

    #[inline(always)]
    pub(super) fn last_starting_in(&'static self, tier: Tier, range: Range<usize>) -> Option<(Record, CounterValue)> {
        self.search_back(tier, range, 0)
    }

    /// The last record that starts in `range`. It may leave out those that end by `wanted`.
    #[inline(always)]
    fn search_back(&'static self, tier: Tier, range: Range<usize>, wanted: usize) -> Option<(Record, CounterValue)> {
        let mut end = range.end.min(ADDRESS_LIMIT);
        while end > range.start {
            let last = end - 1;
            if let Some(shard) = self.used_shard(tier, last)
                && let floor = shard.floor(tier.key(last))?
                && let Some(entry) = floor.entry
            {
                let record = tier.record_of(entry, last);
                if floor.is_vacant {
                    end = if record.base <= wanted { 0 } else { record.base };
                    continue;
                }
                return (record.base >= range.start).then_some((record, floor.reading));
            }
            end = last - tier.key(last) as usize;
            if end > range.start {
                end -= self.occupancy.unused_before(tier.shard_index(last)) << tier.shift;
            }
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
}
