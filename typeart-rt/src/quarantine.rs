//! Delays a thread's last few `free`s. While a block waits here nobody can reuse it, so a pointer into it is
//! certainly dangling.

use std::collections::VecDeque;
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

#[derive(Default)]
pub struct Quarantine {
    blocks: VecDeque<(Record, EndOfLife)>,
    bytes: usize,
}

impl Quarantine {
    /// Declines if another block has its place in the table.
    pub fn admit(&mut self, record: Record, end_of_life: EndOfLife) -> bool {
        let has_place = place_of(record.base).compare_exchange(0, record.base, AcqRel, Relaxed).is_ok();
        if has_place {
            self.bytes += record.bytes;
            self.blocks.push_back((record, end_of_life));
        }
        has_place
    }

    pub fn is_too_full(&self) -> bool {
        self.blocks.len() > MAX_BLOCKS || self.bytes > MAX_BYTES
    }

    /// The address of a block that must now really be freed.
    pub fn release_oldest(&mut self) -> Option<usize> {
        loop {
            let (record, _) = self.blocks.pop_front()?;
            self.bytes -= record.bytes;
            if claim(record.base) {
                return Some(record.base);
            }
        }
    }

    pub fn find(&self, address: usize) -> Option<(Record, EndOfLife)> {
        let is_waiting = |record: &Record| place_of(record.base).load(Acquire) == record.base;
        self.blocks.iter().copied().find(|(record, _)| record.span().contains(&address) && is_waiting(record))
    }
}
