//! How many buffers have been checked.

use crate::lock;
use crate::repeats::Matched;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use typeart_report::journal::Totals;

#[derive(Default)]
pub struct Counts {
    pub(super) shared: Tally,
    pub(super) untracked: AtomicU64,
    /// An atomic addition would wait for MPI's last store to reach the other rank, so repeated calls count apart.
    by_thread: Mutex<Vec<Arc<Tally>>>,
}

#[derive(Default)]
pub struct Tally {
    checked: AtomicU64,
    raw: AtomicU64,
}

impl Tally {
    #[inline]
    pub(super) fn add(&self, checked: u64, raw: u64) {
        self.checked.fetch_add(checked, Relaxed);
        if raw > 0 {
            self.raw.fetch_add(raw, Relaxed);
        }
    }

    /// For the one thread that has it.
    #[inline]
    pub fn add_alone(&self, matched: &Matched) {
        for (count, more) in [(&self.checked, matched.count), (&self.raw, matched.raw)] {
            count.store(count.load(Relaxed) + u64::from(more), Relaxed);
        }
    }
}

impl Counts {
    /// That of a thread which has ended is used again.
    pub fn for_thread(&self) -> Arc<Tally> {
        let mut all = lock(&self.by_thread);
        let free = all.iter_mut().position(|tally| Arc::get_mut(tally).is_some());
        let index = free.unwrap_or_else(|| {
            all.push(Arc::default());
            all.len() - 1
        });
        all[index].clone()
    }

    pub fn totals(&self) -> Totals {
        let by_thread = lock(&self.by_thread);
        let sum = |count: fn(&Tally) -> &AtomicU64| {
            by_thread.iter().map(|tally| &**tally).chain([&self.shared]).map(|tally| count(tally).load(Relaxed)).sum()
        };
        Totals {
            buffers_checked: sum(|tally| &tally.checked),
            buffers_raw: sum(|tally| &tally.raw),
            buffers_untracked: self.untracked.load(Relaxed),
            ..Totals::default()
        }
    }
}
