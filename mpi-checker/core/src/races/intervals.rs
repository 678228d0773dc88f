//! Finds the spans that overlap another, among many that may overlap each other.

use std::collections::BTreeMap;
use typeart_mpi_shapes::Span;

/// Spans are sorted by their start, in groups of about one width, so a search need look back only that far.
pub struct Intervals<K> {
    ends: BTreeMap<(u32, i64, Option<K>), i64>,
    /// A bit for each group that has members.
    groups: u64,
}

impl<K> Default for Intervals<K> {
    fn default() -> Self {
        Self { ends: BTreeMap::new(), groups: 0 }
    }
}

/// Its members are at most `1 << group` bytes wide.
fn group(span: Span) -> u32 {
    (span.length().clamp(1, 1 << 62) as u64).next_power_of_two().ilog2()
}

impl<K: Ord + Copy> Intervals<K> {
    pub fn insert(&mut self, span: Span, key: K) {
        self.groups |= 1 << group(span);
        self.ends.insert((group(span), span.start, Some(key)), span.end);
    }

    pub fn remove(&mut self, span: Span, key: K) {
        let group = group(span);
        self.ends.remove(&(group, span.start, Some(key)));
        if self.ends.range((group, i64::MIN, None)..(group + 1, i64::MIN, None)).next().is_none() {
            self.groups &= !(1 << group);
        }
    }

    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = (Span, K)> {
        let rests = std::iter::successors(Some(self.groups), |rest| Some(rest & rest.wrapping_sub(1)));
        let near = rests.take_while(|&rest| rest != 0).map(u64::trailing_zeros).flat_map(move |group| {
            self.ends
                .range((group, span.start.saturating_sub(1 << group), None)..(group, span.end.max(span.start), None))
        });
        near.filter(move |&(_, &end)| end > span.start)
            .filter_map(|(&(_, start, key), &end)| Some((Span { start, end }, key?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_span_is_found_behind_narrow_ones() {
        let mut intervals = Intervals::default();
        intervals.insert(Span::sized(0, 1000), 1000);
        (0..100).for_each(|key| intervals.insert(Span::sized(10 * key, 4), key));
        let keys =
            |intervals: &Intervals<i64>| intervals.overlapping(Span::sized(503, 7)).map(|it| it.1).collect::<Vec<_>>();
        assert_eq!(keys(&intervals), [50, 1000]);
        intervals.remove(Span::sized(0, 1000), 1000);
        assert_eq!(keys(&intervals), [50]);
    }
}
