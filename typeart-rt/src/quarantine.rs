//! Delays a thread's last few `free`s. While a block waits here nobody can reuse it, so a pointer into it is
//! certainly dangling.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::deaths::EndOfLife;
use crate::map::Record;
use typeart_rt_abi::spread;

const MAX_BLOCKS: usize = 16;
/// Small enough that the program's buffers stay in the cache.
const MAX_BYTES: usize = 512 << 10;

static ENABLED: AtomicBool = AtomicBool::new(false);
/// The blocks that wait, in any thread. Whoever takes an address out of this table must free the block.
static WAITING: [AtomicUsize; 1 << 11] = [const { AtomicUsize::new(0) }; _];

pub fn enable() {
    ENABLED.store(true, Relaxed);
}

#[inline(always)]
pub fn takes(record: &Record) -> bool {
    ENABLED.load(Relaxed) && record.bytes <= MAX_BYTES
}

#[inline(always)]
fn place_of(block: usize) -> &'static AtomicUsize {
    &WAITING[spread(block as u64, WAITING.len())]
}

/// Whether `block` was waiting. The caller must then free it.
#[inline(always)]
pub fn claim(block: usize) -> bool {
    let place = place_of(block);
    place.load(Relaxed) == block && place.compare_exchange(block, 0, AcqRel, Relaxed).is_ok()
}

/// A ring, in which the next place is that of the oldest block.
#[derive(Default)]
pub struct Quarantine {
    blocks: [Option<(Record, EndOfLife)>; MAX_BLOCKS],
    next: usize,
    bytes: usize,
}

impl Quarantine {
    /// Returns a block that must now really be freed: the oldest, or this one if another has its place in the table.
    #[inline(always)]
    pub fn admit(&mut self, record: Record, end_of_life: EndOfLife) -> Option<usize> {
        if place_of(record.base).compare_exchange(0, record.base, AcqRel, Relaxed).is_err() {
            return Some(record.base);
        }
        let place = self.next % MAX_BLOCKS;
        let oldest = self.release(place).filter(|&oldest| oldest != record.base && claim(oldest));
        (self.blocks[place], self.next, self.bytes) =
            (Some((record, end_of_life)), place + 1, self.bytes + record.bytes);
        oldest
    }

    #[inline(always)]
    fn release(&mut self, place: usize) -> Option<usize> {
        let (Record { base, bytes, .. }, _) = self.blocks[place].take()?;
        self.bytes -= bytes;
        Some(base)
    }

    #[inline(always)]
    pub fn is_too_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// The address of a block that must now really be freed.
    pub fn release_oldest(&mut self) -> Option<usize> {
        (self.next..self.next + MAX_BLOCKS)
            .filter_map(|place| self.release(place % MAX_BLOCKS))
            .find(|&block| claim(block))
    }

    pub fn find(&self, address: usize) -> Option<(Record, EndOfLife)> {
        let is_waiting = |record: &Record| place_of(record.base).load(Acquire) == record.base;
        self.blocks.iter().flatten().copied().find(|(record, _)| record.span().contains(&address) && is_waiting(record))
    }
}
