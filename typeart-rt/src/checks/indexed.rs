//! The block that each check of a thread last found. A function forgets its own findings when it returns, and small
//! functions index the same few blocks call after call.
//!
//! An entry can only let an index pass, so it does no harm if a signal handler finds it half written.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::bounds::Access;
use crate::heap::RECORDS;
use crate::local;
use crate::lookup::may_remember;
use crate::map::CachedVersion;
use crate::sys::{SparseTable, Zeroed, arch};
use typeart_rt_abi::spread;

struct Blocks([Known; 1 << 8]);

struct Known {
    base: AtomicUsize,
    bytes: AtomicUsize,
    version: CachedVersion,
}

// SAFETY: it is made of atomics, and a version of zeros does not hold.
unsafe impl Zeroed for Blocks {}

/// By the thread's index. Further threads go without.
static OF_THREADS: SparseTable<Blocks, { 1 << 12 }, 1> = SparseTable::new();

impl Blocks {
    #[inline(always)]
    fn of_check(&self, return_address: usize) -> &Known {
        &self.0[spread(return_address as u64, self.0.len())]
    }
}

/// The room for the access, if it stays in the block that this check found last.
#[inline(always)]
pub fn recall(access: Access, return_address: usize) -> Option<Range<usize>> {
    let known = OF_THREADS.get(arch::local().thread.get()?.index as usize)?.of_check(return_address);
    access.room_in(known.base.load(Relaxed), known.bytes.load(Relaxed)).filter(|_| RECORDS.holds(&known.version))
}

/// The same, if it stays in the heap block or static that its pointer is in.
#[inline(always)]
pub fn find(access: Access, return_address: usize) -> Option<Range<usize>> {
    local::enter(|local| {
        let thread = local.thread.get().filter(|_| may_remember(local, access.base))?;
        let (record, version) = match RECORDS.find_nearby(access.base) {
            Some((record, version)) => (record, Some(version)),
            None => RECORDS.find_versioned(access.base)?,
        };
        if let Some((version, blocks)) = version.zip(OF_THREADS.get_or_create(thread.index as usize)) {
            let known = blocks.of_check(return_address);
            known.base.store(record.base, Relaxed);
            known.bytes.store(record.bytes, Relaxed);
            known.version.set(version);
        }
        access.room_in(record.base, record.bytes)
    })?
}
