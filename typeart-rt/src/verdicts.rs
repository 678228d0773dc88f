//! What a thread remembers of its holds. Programs convert the same pointers again and again, and few of those holds
//! have anything new to say.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, compiler_fence};

use crate::heap::RECORDS;
use crate::local::Local;
use crate::lookup::spread;
use crate::map::{ADDRESS_LIMIT, DESCRIPTION_LIMIT, KeptStamp, Stamp};
use crate::sys::{SparseTable, Zeroed};
use crate::views::Element;

const TAG_SHIFT: u32 = ADDRESS_LIMIT.ilog2();

/// Stands for a type and for whether it is held as a header, in the bits that no tracked address uses. 0 if the
/// program has too many types for this one to get a tag.
#[derive(Clone, Copy)]
pub struct HoldTag(u64);

impl HoldTag {
    pub fn new(element: Option<&Element>, is_header: bool) -> Self {
        let number = element.map_or(0, |element| 2 * (u64::from(element.key.0) + 1) + u64::from(is_header));
        Self(number.checked_mul(1 << TAG_SHIFT).unwrap_or(0))
    }

    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0 != 0
    }
}

pub struct Verdicts {
    known: [Known; 1 << 10],
    effects: [Effect; 1 << 9],
}

/// While the stamp holds, the block at an address has a type there already.
#[repr(align(32))]
struct Known {
    tag_and_address: AtomicU64,
    stamp: KeptStamp,
}

/// The description that a hold at an offset turns another into. That never changes.
struct Effect {
    cause: AtomicU64,
    result: AtomicU32,
}

// SAFETY: it is made of atomics, and no key is 0.
unsafe impl Zeroed for Verdicts {}

/// By the thread's index. Further threads go without.
static OF_THREADS: SparseTable<Verdicts, { 1 << 12 }, 1> = SparseTable::new();

/// Only inside `local::enter`.
#[inline(always)]
pub fn of_thread(local: &Local) -> Option<&'static Verdicts> {
    #[cold]
    fn take(local: &Local) -> Option<&'static Verdicts> {
        let verdicts = OF_THREADS.get_or_create(local.thread.get()?.index as usize)?;
        // They may be about memory that is now this thread's stack.
        let used = verdicts.known.iter().filter(|known| known.tag_and_address.load(Relaxed) != 0);
        used.for_each(|known| known.stamp.clear());
        local.verdicts.set(Some(verdicts));
        Some(verdicts)
    }
    local.verdicts.get().or_else(|| take(local))
}

impl Verdicts {
    /// Safe outside `local::enter`. A signal handler that replaces the entry meanwhile either changes its key, which
    /// is read last, or has just made this very hold.
    #[inline(always)]
    pub fn knows(&self, tag: HoldTag, address: usize) -> bool {
        let key = tag.0 ^ address as u64;
        let known = &self.known[spread(key, self.known.len())];
        let holds = RECORDS.holds(&known.stamp);
        compiler_fence(SeqCst);
        holds && known.tag_and_address.load(Relaxed) == key
    }

    #[inline(always)]
    pub fn remember(&self, tag: HoldTag, address: usize, stamp: Stamp) {
        let key = tag.0 ^ address as u64;
        let known = &self.known[spread(key, self.known.len())];
        known.tag_and_address.store(key, Relaxed);
        known.stamp.set(stamp);
    }

    /// Asks `work_out` unless the answer is remembered.
    #[inline(always)]
    pub fn effect(&self, tag: HoldTag, description: u32, offset: usize, work_out: impl FnOnce() -> u32) -> u32 {
        const OFFSET_BITS: u32 = TAG_SHIFT - DESCRIPTION_LIMIT.ilog2();
        let cause = tag.0 | u64::from(description) << OFFSET_BITS | offset as u64;
        let (effect, fits) = (&self.effects[spread(cause, self.effects.len())], offset >> OFFSET_BITS == 0);
        if fits && effect.cause.load(Relaxed) == cause {
            return effect.result.load(Relaxed);
        }
        let result = work_out();
        // A signal handler may jump out between any two of these.
        effect.cause.store(0, Relaxed);
        compiler_fence(SeqCst);
        effect.result.store(result, Relaxed);
        compiler_fence(SeqCst);
        effect.cause.store(if fits { cause } else { 0 }, Relaxed);
        result
    }
}
