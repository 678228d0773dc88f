//! Each thread remembers the matches that it has lately found, since programs repeat their calls.

use super::buffer::Item;
use crate::checker::Checker;
use crate::runtime;
use std::cell::RefCell;
use typeart_mpi_shapes::Span;
use typeart_rt_abi::Block;

/// Everything that a match depends on, so that no answer is ever stale.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Question {
    description: usize,
    bytes: usize,
    offset: usize,
    item: Item,
    generation: u64,
    count: i64,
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
    /// About `count` items from `address` on, which lies in `home`.
    #[inline]
    pub fn new(checker: &Checker, home: &Block, address: usize, item: Item, count: i64) -> Self {
        let (description, generation) = (runtime::identity(home), checker.datatypes.generation());
        Self { description, bytes: home.bytes, offset: address - home.base, item, generation, count }
    }

    #[inline]
    fn slot(&self) -> usize {
        const GOLDEN_RATIO: usize = 0x9e37_79b9_7f4a_7c15;
        let item = if let Item::Datatype(handle) = self.item { handle.0 as usize } else { 0 };
        let mixed = self.description ^ item << 8 ^ self.offset << 16 ^ self.bytes << 24 ^ (self.count as usize) << 32;
        mixed.wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - SLOTS.ilog2())
    }

    #[inline]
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
