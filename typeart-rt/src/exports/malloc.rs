//! Sees the allocator's calls from uninstrumented code, and passes each on.
//!
//! Mostly these definitions come first in the loader's order. Where they do not, see [`super::redirection`].

use std::ffi::c_int;
use std::ops::Range;

use typeart_rt_abi::Cause;

use super::allocator::*;
use crate::deaths::EndOfLife;
use crate::heap::{self, Reallocation};
use crate::local::{self, Local};
use crate::map::Record;
use crate::quarantine::Quarantine;
use crate::sys::arch::{self, interpose};
use crate::{passing, quarantine, stack, uninstrumented};

/// By this much glibc may round up a request. A block with no more room to spare holds no other records.
const MALLOC_SLACK: usize = 24;

interpose! {
    free @ "2.2.5" / 1 => on_free::<BEHIND>;
    realloc @ "2.2.5" / 2 => on_realloc::<BEHIND>;
    malloc_usable_size @ "2.2.5" / 1 => on_usable_size::<BEHIND>;
    malloc @ "2.2.5" / 1 => on_malloc::<BEHIND, MALLOC>;
    valloc @ "2.2.5" / 1 => on_malloc::<BEHIND, VALLOC>;
    calloc @ "2.2.5" / 2 => on_calloc::<BEHIND, CALLOC>;
    memalign @ "2.2.5" / 2 => on_calloc::<BEHIND, MEMALIGN>;
    aligned_alloc @ "2.16" / 2 => on_calloc::<BEHIND, ALIGNED_ALLOC>;
    posix_memalign @ "2.2.5" / 3 => on_posix_memalign::<BEHIND>;
}

/// For the functions that take a size alone.
pub unsafe extern "C" fn on_malloc<const WHICH: usize, const FUNCTION: usize>(bytes: usize, caller: usize) -> usize {
    // SAFETY: the program's own call.
    unsafe { allocate::<WHICH, FUNCTION>([bytes, 0], bytes, caller) }
}

/// For the functions that take a count or an alignment, and a size.
pub unsafe extern "C" fn on_calloc<const WHICH: usize, const FUNCTION: usize>(
    first: usize,
    size: usize,
    caller: usize,
) -> usize {
    let bytes = if FUNCTION == CALLOC { first.wrapping_mul(size) } else { size };
    // SAFETY: the program's own call.
    unsafe { allocate::<WHICH, FUNCTION>([first, size], bytes, caller) }
}

#[inline(always)]
unsafe fn allocate<const WHICH: usize, const FUNCTION: usize>(
    [first, second]: [usize; 2],
    bytes: usize,
    caller: usize,
) -> usize {
    #[inline(never)]
    unsafe extern "C" fn with_record<const WHICH: usize, const FUNCTION: usize>(
        first: usize,
        second: usize,
        bytes: usize,
        caller: usize,
    ) -> usize {
        // SAFETY: the program's own call.
        let block = unsafe { ALLOCATORS[WHICH].call(FUNCTION, first, second) };
        uninstrumented::track(block, bytes, caller);
        block
    }
    // SAFETY: the program's own call.
    unsafe {
        if uninstrumented::is_wanted(caller) {
            with_record::<WHICH, FUNCTION>(first, second, bytes, caller)
        } else {
            ALLOCATORS[WHICH].call(FUNCTION, first, second)
        }
    }
}

pub unsafe extern "C" fn on_posix_memalign<const WHICH: usize>(
    result: *mut usize,
    align: usize,
    bytes: usize,
    caller: usize,
) -> c_int {
    // SAFETY: the program's own call, which has set the result if it succeeds.
    unsafe {
        let status = ALLOCATORS[WHICH].posix_memalign(result, align, bytes);
        if status == 0 && uninstrumented::is_wanted(caller) {
            uninstrumented::track(result.read(), bytes, caller);
        }
        status
    }
}

pub unsafe extern "C" fn on_usable_size<const WHICH: usize>(block: usize, _caller: usize) -> usize {
    // SAFETY: the program's own call.
    let bytes = unsafe { ALLOCATORS[WHICH].call(USABLE_SIZE, block, 0) };
    if may_have_record(block) {
        local::enter(|_| heap::grow(block, bytes));
    }
    bytes
}

#[inline(never)]
pub fn forget_block(span: Range<usize>, caller: usize) {
    if !stack::any_elsewhere() && !heap::RECORDS.may_have_any_in(span.clone()) {
        return;
    }
    if local::enter(|_| heap::forget_range(span.clone(), EndOfLife::new(Cause::Freed, None, caller))).is_none() {
        heap::defer_free(span);
    }
}

/// False in a program that is built with tracking off, which should then pay next to nothing.
#[inline(always)]
fn may_have_record(block: usize) -> bool {
    (heap::RECORDS.has_ever_had_records() || stack::any_elsewhere()) && block != 0
}

pub unsafe extern "C" fn on_free<const WHICH: usize>(block: usize, caller: usize) {
    let local = arch::local();
    // SAFETY: the program's own call.
    unsafe {
        if !may_have_record(block) {
            ALLOCATORS[WHICH].free(block)
        } else if local.just_ended.get().base == block && !local.is_busy() {
            free_ended::<WHICH>(block, caller)
        } else if local.scratch.get() == block && local.allocates_scratch.get() {
            local.scratch.set(0);
            ALLOCATORS[WHICH].free(block)
        } else {
            free_unannounced::<WHICH>(block, caller)
        }
    }
}

pub unsafe extern "C" fn on_realloc<const WHICH: usize>(block: usize, bytes: usize, caller: usize) -> usize {
    // SAFETY: the program's own call.
    unsafe {
        if may_have_record(block) {
            realloc_with_record::<WHICH>(block, bytes, caller)
        } else {
            allocate::<WHICH, REALLOC>([block, bytes], bytes, caller)
        }
    }
}

/// If the program passes a block that it has freed already, the allocator must see both calls, to object as it would.
#[inline(always)]
unsafe fn end_delay(block: usize) {
    if quarantine::claim(block) {
        // SAFETY: the program has freed this block, and we have held that call back until now.
        unsafe { ALLOCATORS[BEHIND].free(block) };
    }
}

#[inline(never)]
unsafe extern "C" fn free_unannounced<const WHICH: usize>(block: usize, caller: usize) {
    // SAFETY: the program's own call, with a block of its allocator.
    unsafe {
        let (span, caller) = (ALLOCATORS[WHICH].span_of(block), passing::caller(arch::local()).unwrap_or(caller));
        let end_of_life = EndOfLife::new(Cause::Freed, None, caller);
        let end_own = |_| heap::take(block).inspect(|&record| end_of_life.ends(record));
        // Mostly the block has a record of its own, or else libraries free blocks without any all the time.
        let own = uninstrumented::is_enabled().then(|| local::enter(end_own)).flatten().flatten();
        if own.is_none_or(|own| span.len() > own.bytes + MALLOC_SLACK) || stack::any_elsewhere() {
            forget_block(span, caller);
            end_delay(block);
        }
        ALLOCATORS[WHICH].free(block)
    }
}

/// Instrumented code has just ended the block's record.
#[inline(never)]
unsafe extern "C" fn free_ended<const WHICH: usize>(block: usize, caller: usize) {
    let (local, allocator) = (arch::local(), &ALLOCATORS[WHICH]);
    let ended = Record { base: block, ..local.just_ended.get() };
    local.just_ended.update(|ended| Record { base: 0, ..ended });
    // SAFETY: the program passes a block of its allocator.
    let span = unsafe { allocator.span_of(block) };
    if span.len() > ended.bytes + MALLOC_SLACK {
        forget_block(span, caller);
    }
    if WHICH == BEHIND && quarantine::takes(&ended) && local.thread.get().is_some() {
        return delay_free(local, ended, caller);
    }
    // SAFETY: the program's own call.
    unsafe { allocator.free(block) }
}

#[inline(always)]
fn delay_free(local: &Local, record: Record, caller: usize) {
    let (site, user) = local.freed_at.get();
    let end_of_life = EndOfLife::new(Cause::Freed, site, if user == 0 { caller } else { user });
    let (mut due, mut is_too_full) =
        in_quarantine(|it| it.admit(record, end_of_life)).unwrap_or((Some(record.base), false));
    loop {
        // SAFETY: the program has freed this block, and we have held that call back until now.
        due.into_iter().for_each(|block| unsafe { ALLOCATORS[BEHIND].free(block) });
        if !is_too_full {
            return;
        }
        (due, is_too_full) = in_quarantine(Quarantine::release_oldest).unwrap_or_default();
    }
}

/// Also says whether it is still too full.
#[inline(always)]
fn in_quarantine(work: impl FnOnce(&mut Quarantine) -> Option<usize>) -> Option<(Option<usize>, bool)> {
    local::enter(|local| local.with_extras(|extras| (work(&mut extras.quarantine), extras.quarantine.is_too_full())))
}

#[inline(never)]
unsafe extern "C" fn realloc_with_record<const WHICH: usize>(block: usize, bytes: usize, caller: usize) -> usize {
    let (allocator, mut old) = (&ALLOCATORS[WHICH], None);
    let is_announced = arch::local().reallocating.get().base == block;
    if !is_announced {
        // SAFETY: the program passes a block of its allocator.
        let span = unsafe { allocator.span_of(block) };
        let taken = local::enter(|_| {
            old = heap::take(block);
            heap::forget_range(span.clone(), EndOfLife::UNPROVEN);
        });
        taken.unwrap_or_else(|| heap::defer_free(span));
        // SAFETY: as above.
        unsafe { end_delay(block) };
    }
    // SAFETY: the program's own call.
    let new_base = unsafe { allocator.call(REALLOC, block, bytes) };
    if old.is_some() {
        local::enter(|local| {
            heap::reallocated(local, Reallocation { old, new_base, bytes, site: None, return_address: caller })
        });
    } else if !is_announced && uninstrumented::is_wanted(caller) {
        uninstrumented::track(new_base, bytes, caller);
    }
    new_base
}
