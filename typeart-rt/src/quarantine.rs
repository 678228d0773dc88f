//! Delays a thread's last few `free`s. While a block waits here nobody can reuse it, so a pointer into it is
//! certainly dangling.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::deaths::Ending;
use crate::map::Record;

const MAX_BLOCKS: usize = 16;
/// Small enough that the program's buffers stay in the cache.
const MAX_BYTES: usize = 512 << 10;

static ENABLED: AtomicBool = AtomicBool::new(false);

pub fn enable() {
    ENABLED.store(true, Ordering::Relaxed);
}

#[inline(always)]
pub fn takes(record: &Record) -> bool {
    ENABLED.load(Ordering::Relaxed) && record.bytes <= MAX_BYTES
}

#[derive(Default)]
pub struct Quarantine {
    blocks: VecDeque<(Record, Ending)>,
    bytes: usize,
}

impl Quarantine {
    pub fn admit(&mut self, record: Record, ending: Ending) {
        self.bytes += record.bytes;
        self.blocks.push_back((record, ending));
    }

    /// The address of a block that must now really be freed.
    pub fn surplus(&mut self) -> Option<usize> {
        if self.blocks.len() > MAX_BLOCKS || self.bytes > MAX_BYTES { self.release_oldest() } else { None }
    }

    pub fn release_oldest(&mut self) -> Option<usize> {
        let (record, _) = self.blocks.pop_front()?;
        self.bytes -= record.bytes;
        Some(record.base)
    }

    pub fn find(&self, address: usize) -> Option<(Record, Ending)> {
        self.blocks.iter().copied().find(|(record, _)| record.span().contains(&address))
    }
}
