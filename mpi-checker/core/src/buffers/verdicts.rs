//! Each thread remembers the matches that it has lately found, since programs repeat their calls.

use super::buffer::Item;
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::hash::BuildHasher;
use typeart_mpi_shapes::Span;

/// Everything that a match depends on, so that no answer is ever stale.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Question {
    pub description: usize,
    pub bytes: usize,
    pub offset: usize,
    pub item: Item,
    pub generation: u64,
    pub count: i64,
}

#[derive(Clone, Copy)]
pub struct Match {
    pub is_raw: bool,
    /// From the buffer's address, if the datatype has no gaps.
    pub dense: Option<Span>,
}

const SLOTS: usize = 512;

thread_local! {
    static MATCHES: RefCell<Vec<Option<(Question, Match)>>> = const { RefCell::new(Vec::new()) };
}

impl Question {
    fn slot(&self) -> usize {
        FxBuildHasher.hash_one(self) as usize % SLOTS
    }

    pub fn recall(&self) -> Option<Match> {
        let recall =
            |matches: &RefCell<Vec<Option<(Self, Match)>>>| match matches.try_borrow().ok()?.get(self.slot())? {
                Some((question, answer)) if question == self => Some(*answer),
                _ => None,
            };
        MATCHES.try_with(recall).ok()?
    }

    pub fn remember(self, answer: Match) {
        // While the thread ends there is nothing to remember it in, which only costs time.
        let _ = MATCHES.try_with(|matches| {
            let mut matches = matches.borrow_mut();
            matches.resize(SLOTS, None);
            matches[self.slot()] = Some((self, answer));
        });
    }
}
