//! Sees the calls of an allocator that comes ahead of ours in the loader's order: because it is preloaded, because it
//! is part of the executable, or because we were loaded late.
//!
//! A sanitizer tells us through its hooks. Otherwise the loaded modules' call slots are pointed at us.

use std::ffi::c_int;
use std::mem::transmute;

use super::allocator::*;
use super::malloc::*;
use crate::sys::arch::export_with_caller;
use crate::sys::imports::{self, Redirection};
use crate::sys::loader;
use crate::{heap, uninstrumented};

// An executable with an allocator of its own calls these, by way of `wrappers/src/compiler/own_allocator.c`.
export_with_caller! {
    __typeart_own_free / 1 => on_free::<AHEAD>;
    __typeart_own_realloc / 2 => on_realloc::<AHEAD>;
    __typeart_own_malloc_usable_size / 1 => on_usable_size::<AHEAD>;
    __typeart_own_malloc / 1 => on_malloc::<AHEAD, MALLOC>;
    __typeart_own_valloc / 1 => on_malloc::<AHEAD, VALLOC>;
    __typeart_own_calloc / 2 => on_calloc::<AHEAD, CALLOC>;
    __typeart_own_memalign / 2 => on_calloc::<AHEAD, MEMALIGN>;
    __typeart_own_aligned_alloc / 2 => on_calloc::<AHEAD, ALIGNED_ALLOC>;
    __typeart_own_posix_memalign / 3 => on_posix_memalign::<AHEAD>;
}

/// Only in the library's constructor.
pub fn prepare() {
    let ahead = &ALLOCATORS[AHEAD];
    ahead.functions.iter().for_each(|function| function.set(loader::first_definition(function.name())));
    ahead.prepare();
    let free = ahead.functions[FREE].get();
    if hook_sanitizer() || is_behind_us() {
        return;
    }
    // Such an entry does not tell where it leads, and might lead back to us.
    let is_hidden = ahead.functions.iter().any(|function| loader::is_linkage_entry(function.get()));
    let is_wrapped = loader::first_definition(c"__typeart_wraps_own_allocator") != 0;
    if !is_wrapped {
        // Libraries that are loaded later would free blocks unseen.
        uninstrumented::forbid();
    }
    if !is_wrapped && loader::is_in_executable(free) && !loader::is_linkage_entry(free) {
        heap::note_unseen_frees();
    } else if !is_hidden {
        let replacements = [
            (FREE, __typeart_own_free as unsafe extern "C" fn()),
            (REALLOC, __typeart_own_realloc),
            (USABLE_SIZE, __typeart_own_malloc_usable_size),
            (MALLOC, __typeart_own_malloc),
            (VALLOC, __typeart_own_valloc),
            (CALLOC, __typeart_own_calloc),
            (MEMALIGN, __typeart_own_memalign),
            (ALIGNED_ALLOC, __typeart_own_aligned_alloc),
            (POSIX_MEMALIGN, __typeart_own_posix_memalign),
        ];
        let redirections = replacements.map(|(index, to)| {
            let function = &ahead.functions[index];
            Redirection { name: function.name(), from: function.get(), to: to as usize }
        });
        // SAFETY: each passes every call on to the function that it was meant for, and we are in a constructor.
        unsafe { imports::redirect(&redirections) }
    }
}

/// Any of these will do, unless the executable takes its address.
fn is_behind_us() -> bool {
    let mut names = [c"free", c"malloc", c"realloc", c"calloc", c"valloc"].into_iter();
    names.find(|name| !loader::is_linkage_entry(loader::first_definition(name))).is_some_and(loader::comes_here)
}

fn hook_sanitizer() -> bool {
    type Install = unsafe extern "C" fn(extern "C" fn(usize, usize), extern "C" fn(usize)) -> c_int;
    extern "C" fn allocated(block: usize, bytes: usize) {
        if uninstrumented::is_enabled() {
            uninstrumented::track(block, bytes, 0);
        }
    }
    extern "C" fn freed(block: usize) {
        forget_block(block..block.saturating_add(1), 0);
    }
    let install = loader::first_definition(c"__sanitizer_install_malloc_and_free_hooks");
    // SAFETY: this is the function's type in `sanitizer/allocator_interface.h`.
    install != 0 && unsafe { transmute::<usize, Install>(install)(allocated, freed) } != 0
}
