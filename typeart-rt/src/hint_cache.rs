//! What a thread remembers of its type hints. Programs convert the same pointers again and again, and few of those hints
//! have anything new to say.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, compiler_fence};

use crate::heap::RECORDS;
use crate::local::Local;
use crate::map::{ADDRESS_LIMIT, CachedVersion, DESCRIPTION_BITS, Version};
use crate::sys::{SparseTable, Zeroed};
use crate::views::Element;
use typeart_rt_abi::spread;

const TAG_SHIFT: u32 = ADDRESS_LIMIT.ilog2();

/// Stands for a type and for whether it is held as a header, in the bits that no tracked address uses. 0 if the
/// program has too many types for this one to get a tag.
#[derive(Clone, Copy)]
pub struct HintTag(u64);

impl HintTag {
    pub fn new(element: Option<&Element>, is_header: bool) -> Self {
        let variant = |element: &Element| 2 * u64::from(element.open_end.is_some()) + u64::from(is_header);
        let number = element.map_or(0, |element| 4 * (u64::from(element.key.0) + 1) + variant(element));
        Self(number.checked_mul(1 << TAG_SHIFT).unwrap_or(0))
    }

    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0 != 0
    }
}

pub struct HintCache {
    known: [Known; 1 << 10],
    effects: [Effect; 1 << 9],
}

/// While the version holds, the block at an address has a type there already.
#[repr(align(32))]
struct Known {
    tag_and_address: AtomicU64,
    version: CachedVersion,
}

/// The description that a hint at an offset turns another into. That never changes.
struct Effect {
    cause: AtomicU64,
    result: AtomicU32,
}

// SAFETY: it is made of atomics, and no key is 0.
unsafe impl Zeroed for HintCache {}

/// By the thread's index. Further threads go without.
static OF_THREADS: SparseTable<HintCache, { 1 << 12 }, 1> = SparseTable::new();

/// Only inside `local::enter`.
#[inline(always)]
pub fn of_thread(local: &Local) -> Option<&'static HintCache> {
    #[cold]
    fn take(local: &Local) -> Option<&'static HintCache> {
        let hint_cache = OF_THREADS.get_or_create(local.thread.get()?.index as usize)?;
        // They may be about memory that is now this thread's stack.
        let used = hint_cache.known.iter().filter(|known| known.tag_and_address.load(Relaxed) != 0);
        used.for_each(|known| known.version.clear());
        local.hint_cache.set(Some(hint_cache));
        Some(hint_cache)
    }
    local.hint_cache.get().or_else(|| take(local))
}

impl HintCache {
    /// Safe outside `local::enter`. A signal handler that replaces the entry meanwhile either changes its key, which
    /// is read last, or has just made this very hint.
    #[inline(always)]
    pub fn knows(&self, tag: HintTag, address: usize) -> bool {
        let key = tag.0 ^ address as u64;
        let known = &self.known[spread(key, self.known.len())];
        let holds = RECORDS.holds(&known.version);
        compiler_fence(SeqCst);
        holds && known.tag_and_address.load(Relaxed) == key
    }

    #[inline(always)]
    pub fn remember(&self, tag: HintTag, address: usize, version: Version) {
        let key = tag.0 ^ address as u64;
        let known = &self.known[spread(key, self.known.len())];
        known.tag_and_address.store(key, Relaxed);
        known.version.set(version);
    }

    /// Asks `work_out` unless the answer is remembered.
    #[inline(always)]
    pub fn effect(&self, tag: HintTag, description: u32, offset: usize, work_out: impl FnOnce() -> u32) -> u32 {
        const OFFSET_BITS: u32 = TAG_SHIFT - DESCRIPTION_BITS;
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
