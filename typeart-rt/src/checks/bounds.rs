//! Decides which allocation an indexed pointer belongs to, and whether the element lies in it.
//!
//! An address does not say where it came from: the end of one block can be the start of the next, and programs move
//! pointers out of their block to count from 1. Where such a reading makes the access right, it is not reported.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use typeart_report::sink::Key;
use typeart_report::{Check, Finding};
use typeart_rt_abi::{Block, Storage};

use super::{block_at, report, title};
use crate::sys::loader;

/// `base[index]`, of which `needed` bytes must exist.
#[derive(Clone, Copy)]
pub struct Access {
    pub base: usize,
    pub index: i64,
    pub element_size: i64,
    pub needed: i64,
}

/// The least that is let pass around an address that is not tracked.
const UNTRACKED_REACH: usize = 256;

impl Access {
    #[inline(always)]
    fn address(self) -> usize {
        self.base.wrapping_add(self.index.wrapping_mul(self.element_size) as usize)
    }

    /// Where the element may start in these bytes, if it and the pointer lie in them.
    #[inline(always)]
    pub fn room_in(self, start: usize, bytes: usize) -> Option<Range<usize>> {
        let count = (bytes + 1).saturating_sub(self.needed as usize);
        let fits = self.base.wrapping_sub(start) <= bytes && self.address().wrapping_sub(start) < count;
        fits.then(|| start..start + count)
    }

    /// Addresses that are good for an element, among them the access's own; or the block that it leaves.
    #[inline(never)]
    pub fn judge(self) -> Result<Range<usize>, Block> {
        let home = block_at(self.base);
        home.and_then(|home| self.room_in(home.base, home.bytes)).map_or_else(|| self.judge_stray(home), Ok)
    }

    /// Twice as far as the index reaches, so that a pass over untracked memory asks only a few times.
    fn untracked_room(self) -> Range<usize> {
        let (address, reach) = (self.address(), self.address().abs_diff(self.base).max(UNTRACKED_REACH));
        match self.index < 0 {
            true => address.saturating_sub(reach)..self.base,
            false => self.base..address.saturating_add(reach),
        }
    }

    fn indices_in(self, block: &Block) -> Range<i64> {
        let before = self.base.wrapping_sub(block.base).cast_signed() as i64;
        let elements = |bytes: i64| bytes.div_euclid(self.element_size);
        -elements(before)..elements(block.bytes as i64 - before - self.needed) + 1
    }

    #[inline(never)]
    fn judge_stray(self, home: Option<Block>) -> Result<Range<usize>, Block> {
        let may_be_an_end = home.is_none_or(|home| home.base == self.base && self.index < 0);
        let ended = may_be_an_end.then(|| block_at(self.base.wrapping_sub(1))).flatten();
        if let Some(room) = ended.and_then(|ended| self.room_in(ended.base, ended.bytes)) {
            return Ok(room);
        }
        let Some(home) = home.or(ended.filter(|ended| self.index < 0 || has_gaps_around(ended))) else {
            return Ok(self.untracked_room());
        };
        let address = self.address();
        let other = block_at(address).filter(|other| other.base != home.base);
        let is_start = home.base == self.base;
        let is_excused = match other {
            // A pointer that was moved out of that block hardly ever meets the start of another array.
            Some(_) => {
                !is_start || home.bytes as i64 <= self.element_size || may_be_mapping(&home) || is_literal(&home)
            }
            // It may be the end of a variable that is not tracked.
            None if self.index < 0 => is_start && ended.is_none() && !has_gaps_around(&home) || is_literal(&home),
            None => false,
        };
        let room = other.map_or(address..address.saturating_add(1), |other| other.base..other.base + other.bytes);
        if is_excused { Ok(room) } else { Err(home) }
    }

    pub fn report(self, return_address: usize) {
        let block = self.judge().err();
        report(Key::new(Check::IndexOutOfBounds, return_address), block.as_ref(), || {
            // Another thread has just freed it.
            let Some(block) = block else { return finding(self.index, "its allocation", None) };
            let before = self.base.wrapping_sub(block.base);
            let note = (before != 0).then(|| format!("the pointer is {before} bytes behind the allocation's start"));
            let finding = finding(self.index, &title(&block), Some(self.indices_in(&block)));
            Finding { notes: note.into_iter().collect(), ..finding }
        });
    }
}

/// Mappings can lie side by side, and then be used as one.
fn may_be_mapping(block: &Block) -> bool {
    const SMALLEST_PAGE: usize = 4096;
    block.description.storage == Storage::Heap && block.base.is_multiple_of(SMALLEST_PAGE)
}

/// The linker may lay a string over the end of another.
fn is_literal(block: &Block) -> bool {
    block.description.constant && block.description.name.get().is_empty()
}

/// Whether no other object can touch the block: glibc's `malloc` puts a header between any two.
fn has_gaps_around(block: &Block) -> bool {
    const UNKNOWN: u8 = 2;
    static IS_GLIBC: AtomicU8 = AtomicU8::new(UNKNOWN);
    if IS_GLIBC.load(Relaxed) == UNKNOWN {
        let [malloc, glibc] =
            [c"malloc", c"gnu_get_libc_version"].map(|it| loader::module_of(loader::first_definition(it)));
        IS_GLIBC.store((malloc == glibc).into(), Relaxed);
    }
    block.description.storage == Storage::Heap && !may_be_mapping(block) && IS_GLIBC.load(Relaxed) == 1
}

/// `name` is empty for an array that has none.
pub fn report_array(index: i64, length: i64, name: &str, return_address: usize) {
    report(Key::new(Check::IndexOutOfBounds, return_address), None, || {
        let array = if name.is_empty() { "an array".to_owned() } else { format!("`{name}`") };
        let elements = if length == 1 { "element" } else { "elements" };
        finding(index, &format!("{array}, which has {length} {elements}"), Some(0..length))
    });
}

fn finding(index: i64, indexed: &str, good: Option<Range<i64>>) -> Finding {
    let side = if index < 0 { "before the start" } else { "past the end" };
    let help = good.map(|Range { start, end }| match start < end {
        true => format!("use an index from {start} to {}, or make more room", end - 1),
        false => "there is no room for even one element: check the size of the allocation".to_owned(),
    });
    Finding { help, ..Finding::new(Check::IndexOutOfBounds, format!("index {index} is {side} of {indexed}")) }
}
