//! Counts repeats, and bounds how many different things a process remembers and writes.

use super::Key;
use crate::{Check, journal::Record};
use rustc_hash::FxHashMap;

/// Different faults that are kept for one site with one set of callers.
const VARIANTS_PER_CONTEXT: usize = 64;
/// Each check has its own limit, so that a flood of warnings cannot hide an error.
const ENTRIES_PER_CHECK: usize = 20_000;
/// Unwinding takes microseconds, and a trap may fire in an inner loop. So a site's callers are looked up this often,
/// and from then on only now and then.
const UNWOUND_ALWAYS: u64 = 4096;
/// A prime, so that callers that take turns are all met.
const UNWOUND_ONE_IN: u64 = 61;

/// What is counted: findings of one check, or (`None`) untracked buffers, at one site with one set of callers.
type Context = (Option<Check>, usize, u64);

#[derive(Default)]
pub struct Tally {
    contexts: FxHashMap<Context, Vec<Entry>>,
    entries_per_check: FxHashMap<Option<Check>, usize>,
    /// For keys that come without callers: how often each site was met, and its latest callers.
    unwound: FxHashMap<usize, (u64, u64)>,
    entries: u32,
    /// The contexts whose counts the journal may lack.
    changed: Vec<Context>,
    omitted: Counter,
    omitted_checks: Vec<Check>,
}

struct Entry {
    id: u32,
    variant: u64,
    counter: Counter,
    is_listed: bool,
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
    pub fn finding(&mut self, key: Key, callers: u64) -> Seen {
        if let (None, Some((_, latest))) = (key.callers, self.unwound.get_mut(&key.site)) {
            *latest = callers;
        }
        self.count((Some(key.check), key.site, callers), key.variant).unwrap_or_else(|| {
            let is_new_check = !self.omitted_checks.contains(&key.check);
            self.omitted_checks.extend(is_new_check.then_some(key.check));
            Seen::Again((self.omitted.bump() || is_new_check).then(|| self.omitted_news()).flatten())
        })
    }

    /// The callers to assume for a fault at `site`, or nothing if it is time to look.
    pub fn assumed_callers(&mut self, site: usize) -> Option<u64> {
        let (times, latest) = self.unwound.entry(site).or_default();
        *times += 1;
        (*times > UNWOUND_ALWAYS && !times.is_multiple_of(UNWOUND_ONE_IN)).then_some(*latest)
    }

    pub fn untracked(&mut self, site: usize) -> Seen {
        self.count((None, site, 0), 0).unwrap_or(Seen::Again(None))
    }

    fn count(&mut self, context: Context, variant: u64) -> Option<Seen> {
        let known = self.contexts.get_mut(&context).map_or(&mut [][..], Vec::as_mut_slice);
        if let Some(entry) = known.iter_mut().find(|entry| entry.variant == variant) {
            if !std::mem::replace(&mut entry.is_listed, true) {
                self.changed.push(context);
            }
            let news = entry.counter.bump().then(|| entry.counter.take_news()).flatten();
            return Some(Seen::Again(news.map(|count| Record::Count { id: entry.id, count })));
        }
        let of_check = self.entries_per_check.entry(context.0).or_default();
        if known.len() == VARIANTS_PER_CONTEXT || *of_check == ENTRIES_PER_CHECK {
            return None;
        }
        *of_check += 1;
        let id = self.entries;
        self.entries += 1;
        let entry = Entry { id, variant, counter: Counter { count: 1, written: 1 }, is_listed: false };
        self.contexts.entry(context).or_default().push(entry);
        Some(Seen::First(id))
    }

    fn omitted_news(&mut self) -> Option<Record> {
        self.omitted.take_news().map(|count| Record::Omitted { count, checks: self.omitted_checks.clone() })
    }

    /// The counts that the journal does not have yet.
    pub fn take_news(&mut self) -> Vec<Record> {
        let mut news = Vec::new();
        for context in self.changed.drain(..) {
            for entry in self.contexts.get_mut(&context).into_iter().flatten() {
                entry.is_listed = false;
                news.extend(entry.counter.take_news().map(|count| Record::Count { id: entry.id, count }));
            }
        }
        news.extend(self.omitted_news());
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_written(tally: &mut Tally, keys: impl Iterator<Item = Key>) -> usize {
        keys.filter(|&key| !matches!(tally.finding(key, 0), Seen::Again(None))).count()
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
    fn endless_variants_at_one_site_are_bounded_and_the_rest_is_owned_up_to() {
        let mut tally = Tally::default();
        lines_written(&mut tally, (0..1000).map(|n| Key::new(Check::BufferType, 1).with(n)));
        assert_eq!(tally.take_news(), [Record::Omitted { count: 1000 - 64, checks: vec![Check::BufferType] }]);
    }

    #[test]
    fn a_flood_of_one_check_leaves_room_for_another() {
        let mut tally = Tally::default();
        lines_written(&mut tally, (0..ENTRIES_PER_CHECK + 100).map(|site| Key::new(Check::Leak, site)));
        assert_eq!(tally.take_news(), [Record::Omitted { count: 100, checks: vec![Check::Leak] }]);
        assert!(matches!(tally.finding(Key::new(Check::Deadlock, 1), 0), Seen::First(_)));
    }

    #[test]
    fn other_callers_make_another_finding() {
        let (mut tally, key) = (Tally::default(), Key::new(Check::BufferType, 1));
        let seen = [7, 8, 7].map(|callers| matches!(tally.finding(key, callers), Seen::First(_)));
        assert_eq!(seen, [true, true, false]);
    }
}
