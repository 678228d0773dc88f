//! Finds the pending buffers that a footprint may overlap, in a time that does not grow with their number.
//!
//! A few are simply scanned. More are sorted by where they start, in groups of about the same width, so a search need
//! look back only that far. Columns of one matrix all span the same bytes, so a footprint that repeats with a period is
//! sorted by where it starts within its period.

use crate::model::OperationId;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use typeart_mpi_shapes::{Footprint, Span};

const MOST_SCANNED: usize = 32;

/// One buffer of one operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub id: OperationId,
    pub position: u8,
    pub writes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    writes: bool,
    period: Option<i64>,
    /// No member is wider than this power of two.
    width: i64,
}

#[derive(Default)]
pub struct Index {
    scanned: Vec<(Span, Entry)>,
    sorted: FxHashMap<Group, BTreeMap<(i64, Option<Entry>), Span>>,
}

fn place(entry: Entry, footprint: &Footprint) -> (Group, (i64, Option<Entry>)) {
    let (span, repetition) = (footprint.span(), footprint.period());
    let width = repetition.map_or(span.length(), |(_, width)| width).min(1 << 62) as u64;
    let group = Group {
        writes: entry.writes,
        period: repetition.map(|(period, _)| period),
        width: width.next_power_of_two() as i64,
    };
    (group, (group.period.map_or(span.start, |period| span.start.rem_euclid(period)), Some(entry)))
}

impl Index {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.scanned.is_empty() && self.sorted.is_empty()
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry, footprint: &Footprint) {
        if self.scanned.len() < MOST_SCANNED {
            return self.scanned.push((footprint.span(), entry));
        }
        self.insert_sorted(entry, footprint);
    }

    #[inline(never)]
    fn insert_sorted(&mut self, entry: Entry, footprint: &Footprint) {
        let (group, key) = place(entry, footprint);
        self.sorted.entry(group).or_default().insert(key, footprint.span());
    }

    #[inline]
    pub fn remove(&mut self, entry: Entry, footprint: &Footprint) {
        if let Some(position) = self.scanned.iter().position(|&(_, own)| own == entry) {
            self.scanned.swap_remove(position);
        } else if !self.sorted.is_empty() {
            self.remove_sorted(entry, footprint);
        }
    }

    #[inline(never)]
    fn remove_sorted(&mut self, entry: Entry, footprint: &Footprint) {
        let (group, key) = place(entry, footprint);
        if self.sorted.get_mut(&group).is_some_and(|members| members.remove(&key).is_some() && members.is_empty()) {
            self.sorted.remove(&group);
        }
    }

    /// False only if [`Self::find`] has nothing to look at.
    #[inline(always)]
    pub fn may_overlap(&self, footprint: &Footprint, writes: bool) -> bool {
        let span = footprint.span();
        !self.sorted.is_empty()
            || self.scanned.iter().any(|&(own, entry)| own.overlaps(span) && (writes || entry.writes))
    }

    /// The first that `is_clash` accepts, among those that may overlap the footprint and of which one of the two writes.
    #[inline]
    pub fn find(&self, footprint: &Footprint, writes: bool, is_clash: &mut dyn FnMut(Entry) -> bool) -> Option<Entry> {
        let span = footprint.span();
        let scanned = self
            .scanned
            .iter()
            .find(|&&(own, entry)| own.overlaps(span) && (writes || entry.writes) && is_clash(entry));
        scanned
            .map(|&(_, entry)| entry)
            .or_else(|| (!self.sorted.is_empty()).then(|| self.find_sorted(footprint, writes, is_clash))?)
    }

    #[inline(never)]
    fn find_sorted(
        &self,
        footprint: &Footprint,
        writes: bool,
        is_clash: &mut dyn FnMut(Entry) -> bool,
    ) -> Option<Entry> {
        let (span, repetition) = (footprint.span(), footprint.period());
        self.sorted.iter().filter(|(group, _)| writes || group.writes).find_map(|(group, members)| {
            let width = repetition
                .filter(|&(period, _)| Some(period) == group.period)
                .map_or(span.length(), |(_, width)| width);
            let (first, length) = (span.start.saturating_sub(group.width - 1), width.saturating_add(group.width - 1));
            let starts = match group.period {
                None => [Span::sized(first, length), Span::sized(0, 0)],
                Some(period) if length >= period => [Span::sized(0, period), Span::sized(0, 0)],
                Some(period) => [0, period].map(|wrap| Span::sized(first.rem_euclid(period) - wrap, length)),
            };
            let near = starts.into_iter().flat_map(|starts| members.range((starts.start, None)..(starts.end, None)));
            near.filter(|(_, own)| own.overlaps(span))
                .filter_map(|(&(_, entry), _)| entry)
                .find(|&entry| is_clash(entry))
        })
    }
}
