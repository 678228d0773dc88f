//! Counts repeats, and bounds how many different things a process remembers and writes.

use super::Key;
use crate::{Check, journal::Record};
use rustc_hash::FxHashMap;

/// Further variants at a site are counted as repeats of its last.
const VARIANTS_PER_SITE: usize = 16;
/// Each check has its own limit, so that a flood of warnings cannot hide an error.
const SITES_PER_CHECK: usize = 1000;

/// What is counted: findings of one check at one site, or (`None`) its untracked buffers.
type Site = (Option<Check>, usize);

#[derive(Default)]
pub struct Tally {
    sites: FxHashMap<Site, Vec<Entry>>,
    sites_per_check: FxHashMap<Option<Check>, usize>,
    entries: u32,
    omitted: Counter,
}

struct Entry {
    id: u32,
    variant: u64,
    counter: Counter,
}

#[derive(Default)]
struct Counter {
    count: u64,
    written: u64,
}

impl Counter {
    /// Adds one. Says whether that is worth a line: the journal grows with the logarithm of the count.
    fn bump(&mut self) -> bool {
        self.count += 1;
        self.count <= 8 || self.count.is_power_of_two()
    }

    fn take_news(&mut self) -> Option<u64> {
        (std::mem::replace(&mut self.written, self.count) != self.count).then_some(self.count)
    }
}

pub enum Seen {
    /// It is new and has this id.
    First(u32),
    /// It was counted, and the journal should perhaps hear of that.
    Again(Option<Record>),
}

impl Tally {
    pub fn finding(&mut self, key: Key) -> Seen {
        self.count((Some(key.check), key.site), key.variant).unwrap_or_else(|| {
            let news = self.omitted.bump().then(|| self.omitted.take_news()).flatten();
            Seen::Again(news.map(|count| Record::Omitted { count }))
        })
    }

    pub fn untracked(&mut self, site: usize) -> Seen {
        self.count((None, site), 0).unwrap_or(Seen::Again(None))
    }

    fn count(&mut self, site: Site, variant: u64) -> Option<Seen> {
        if let Some(entries) = self.sites.get_mut(&site) {
            let same = entries.iter().position(|entry| entry.variant == variant);
            if let Some(entry) = entries.get_mut(same.unwrap_or(VARIANTS_PER_SITE - 1)) {
                let news = entry.counter.bump().then(|| entry.counter.take_news()).flatten();
                return Some(Seen::Again(news.map(|count| Record::Count { id: entry.id, count })));
            }
        } else {
            let sites = self.sites_per_check.entry(site.0).or_default();
            if *sites == SITES_PER_CHECK {
                return None;
            }
            *sites += 1;
        }
        let id = self.entries;
        self.entries += 1;
        self.sites.entry(site).or_default().push(Entry { id, variant, counter: Counter { count: 1, written: 1 } });
        Some(Seen::First(id))
    }

    /// The counts that the journal does not have yet.
    pub fn take_news(&mut self) -> Vec<Record> {
        let entries = self.sites.values_mut().flatten();
        let counts =
            entries.filter_map(|entry| Some(Record::Count { id: entry.id, count: entry.counter.take_news()? }));
        counts.chain(self.omitted.take_news().map(|count| Record::Omitted { count })).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_written(tally: &mut Tally, keys: impl Iterator<Item = Key>) -> usize {
        keys.filter(|&key| !matches!(tally.finding(key), Seen::Again(None))).count()
    }

    #[test]
    fn repeats_cost_a_logarithm_of_lines_and_end_with_the_exact_count() {
        let mut tally = Tally::default();
        let lines = lines_written(&mut tally, std::iter::repeat_n(Key::new(Check::BufferType, 1), 100_000));
        assert_eq!(lines, 8 + 13);
        assert_eq!(tally.take_news(), [Record::Count { id: 0, count: 100_000 }]);
        assert_eq!(tally.take_news(), []);
    }

    #[test]
    fn endless_variants_at_one_site_are_bounded() {
        let mut tally = Tally::default();
        lines_written(&mut tally, (0..1000).map(|n| Key::new(Check::BufferType, 1).with(n)));
        assert_eq!(tally.take_news(), [Record::Count { id: 15, count: 1000 - 15 }]);
    }

    #[test]
    fn a_flood_of_one_check_leaves_room_for_another() {
        let mut tally = Tally::default();
        lines_written(&mut tally, (0..SITES_PER_CHECK + 100).map(|site| Key::new(Check::Leak, site)));
        assert_eq!(tally.take_news(), [Record::Omitted { count: 100 }]);
        assert!(matches!(tally.finding(Key::new(Check::Deadlock, 1)), Seen::First(_)));
    }
}
