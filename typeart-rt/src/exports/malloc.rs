//! Sees the `free` and `realloc` of uninstrumented code.
//!
//! Mostly our definitions come first in the loader's order, and pass each call on. If another allocator's come first,
//! because it is preloaded or because we were loaded late, the modules' call slots are pointed at us instead. A
//! sanitizer tells us through its hook.

use std::ffi::c_int;
use std::mem::transmute;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use typeart_rt_abi::Cause;

use crate::deaths::Ending;
use crate::heap::{self, Reallocation};
use crate::local::{self, Local};
use crate::map::Record;
use crate::sys::arch::{self, export_with_caller};
use crate::sys::imports;
use crate::sys::loader::{self, Next};
use crate::{quarantine, stack};

/// By this much glibc may round up a request. A block with no more room to spare holds no other records.
const MALLOC_SLACK: usize = 24;

export_with_caller! {
    free / 1 => on_free::<BEHIND>;
    realloc / 2 => on_realloc::<BEHIND>;
}
export_with_caller!(redirected_free / 1 => on_free::<AHEAD>);
export_with_caller!(redirected_realloc / 2 => on_realloc::<AHEAD>);

struct Allocator {
    free: Next,
    realloc: Next,
    /// Its `malloc_usable_size`, or 0.
    usable_size: AtomicUsize,
}

/// Indices of the allocator behind ours in the loader's order, and of the one ahead.
const BEHIND: usize = 0;
const AHEAD: usize = 1;

static ALLOCATORS: [Allocator; 2] = [const {
    Allocator { free: Next::new(c"free"), realloc: Next::new(c"realloc"), usable_size: AtomicUsize::new(0) }
}; 2];

impl Allocator {
    fn offer_usable_size(&self, function: usize) {
        if loader::module_of(function) == loader::module_of(self.free.get()) {
            self.usable_size.store(function, Ordering::Relaxed);
        }
    }

    /// The bytes that it takes back with `block`, as far as it tells.
    #[inline(always)]
    unsafe fn bytes_of(&self, block: usize) -> usize {
        match self.usable_size.load(Ordering::Relaxed) {
            0 => 0,
            // SAFETY: the program passes a block of this allocator.
            function => unsafe { transmute::<usize, unsafe extern "C" fn(usize) -> usize>(function)(block) },
        }
    }

    #[inline(always)]
    unsafe fn span_of(&self, block: usize) -> Range<usize> {
        // SAFETY: the caller's promise.
        block..block.saturating_add(unsafe { self.bytes_of(block) }.max(1))
    }

    #[inline(always)]
    unsafe fn free(&self, block: usize) {
        match self.free.get() {
            0 => {}
            // SAFETY: it is a `free`, and the program has freed this block.
            free => unsafe { transmute::<usize, unsafe extern "C" fn(usize)>(free)(block) },
        }
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: usize, bytes: usize) -> usize {
        match self.realloc.get() {
            0 => 0,
            // SAFETY: it is a `realloc`, and this is the program's own call.
            realloc => unsafe {
                transmute::<usize, unsafe extern "C" fn(usize, usize) -> usize>(realloc)(block, bytes)
            },
        }
    }
}

/// Only in the library's constructor.
pub fn prepare() {
    ALLOCATORS[BEHIND].realloc.get();
    ALLOCATORS[BEHIND].offer_usable_size(loader::next_definition(c"malloc_usable_size"));
    if !hook_sanitizer() {
        redirect_from_allocator_ahead();
    }
}

fn redirect_from_allocator_ahead() {
    let [free, realloc, usable_size] = [c"free", c"realloc", c"malloc_usable_size"].map(loader::first_definition);
    let own_module = loader::module_of(prepare as fn() as usize);
    // An address in the executable may be just the entry of its linkage table, which would lead back to us.
    if [free, realloc].iter().any(|&first| loader::module_of(first) == own_module || loader::is_in_executable(first)) {
        return;
    }
    let ahead = &ALLOCATORS[AHEAD];
    ahead.free.set(free);
    ahead.realloc.set(realloc);
    ahead.offer_usable_size(usable_size);
    let address = |function: unsafe extern "C" fn()| function as usize;
    // SAFETY: both pass each call on to the function that it was meant for, and we are in a constructor.
    unsafe { imports::redirect(&[(c"free", address(redirected_free)), (c"realloc", address(redirected_realloc))]) }
}

fn hook_sanitizer() -> bool {
    type Install = unsafe extern "C" fn(extern "C" fn(usize, usize), extern "C" fn(usize)) -> c_int;
    extern "C" fn allocated(_block: usize, _bytes: usize) {}
    extern "C" fn freed(block: usize) {
        forget_block(block..block.saturating_add(1), 0);
    }
    let install = loader::first_definition(c"__sanitizer_install_malloc_and_free_hooks");
    // SAFETY: this is the function's type in `sanitizer/allocator_interface.h`.
    install != 0 && unsafe { transmute::<usize, Install>(install)(allocated, freed) } != 0
}

#[inline(never)]
fn forget_block(span: Range<usize>, caller: usize) {
    // Libraries free their own blocks all the time.
    if !stack::any_elsewhere() && !heap::RECORDS.may_have_any_in(span.clone()) {
        return;
    }
    if local::enter(|_| heap::forget_range(span.clone(), Ending::new(Cause::Freed, None, caller))).is_none() {
        heap::defer_free(span);
    }
}

/// False in a program that is built with tracking off, which should then pay next to nothing.
#[inline(always)]
fn may_have_record(block: usize) -> bool {
    (heap::RECORDS.has_ever_had_records() || stack::any_elsewhere()) && block != 0
}

unsafe extern "C" fn on_free<const WHICH: usize>(block: usize, caller: usize) {
    let local = arch::local();
    // SAFETY: the program's own call.
    unsafe {
        if !may_have_record(block) {
            ALLOCATORS[WHICH].free(block)
        } else if local.just_ended.get().base == block && !local.is_busy() {
            free_ended::<WHICH>(block, caller)
        } else {
            free_unannounced::<WHICH>(block, caller)
        }
    }
}

unsafe extern "C" fn on_realloc<const WHICH: usize>(block: usize, bytes: usize, caller: usize) -> usize {
    // SAFETY: the program's own call.
    unsafe {
        if may_have_record(block) {
            realloc_with_record::<WHICH>(block, bytes, caller)
        } else {
            ALLOCATORS[WHICH].realloc(block, bytes)
        }
    }
}

#[inline(never)]
unsafe extern "C" fn free_unannounced<const WHICH: usize>(block: usize, caller: usize) {
    // SAFETY: the program's own call, with a block of its allocator.
    unsafe {
        forget_block(ALLOCATORS[WHICH].span_of(block), caller);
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
    let bytes = unsafe { allocator.bytes_of(block) };
    if bytes > ended.bytes + MALLOC_SLACK {
        forget_block(block..block.saturating_add(bytes), caller);
    }
    if WHICH == BEHIND && quarantine::takes(&ended) && local.thread.get().is_some() {
        return delay_free(local, ended, caller);
    }
    // SAFETY: the program's own call.
    unsafe { allocator.free(block) }
}

#[inline(never)]
fn delay_free(local: &Local, record: Record, caller: usize) {
    let ending = Ending::new(Cause::Freed, local.freed_at.get(), caller);
    let mut newcomer = Some(record);
    let mut surplus = || {
        local::enter(|local| {
            local.with_extras(|extras| {
                newcomer.take().into_iter().for_each(|record| extras.quarantine.admit(record, ending));
                extras.quarantine.surplus()
            })
        })?
    };
    while let Some(block) = surplus() {
        // SAFETY: the program has freed this block, and we have held that call back until now.
        unsafe { ALLOCATORS[BEHIND].free(block) };
    }
}

#[inline(never)]
unsafe extern "C" fn realloc_with_record<const WHICH: usize>(block: usize, bytes: usize, caller: usize) -> usize {
    let (allocator, mut old) = (&ALLOCATORS[WHICH], None);
    if arch::local().reallocating.get().base != block {
        // SAFETY: the program passes a block of its allocator.
        let span = unsafe { allocator.span_of(block) };
        let taken = local::enter(|_| {
            old = heap::take(block);
            heap::forget_range(span.clone(), Ending::UNPROVEN);
        });
        taken.unwrap_or_else(|| heap::defer_free(span));
    }
    // SAFETY: the program's own call.
    let new_base = unsafe { allocator.realloc(block, bytes) };
    if old.is_some() {
        local::enter(|local| {
            heap::reallocated(local, Reallocation { old, new_base, bytes, site: None, return_address: caller })
        });
    }
    new_base
}
