//! The checker's own memory comes straight from glibc, since the runtime would give each block of `malloc` a record.

use std::alloc::{GlobalAlloc, Layout, System};

/// That of every block from `malloc`.
const ALIGNMENT: usize = 16;

// An allocator that replaces one of these replaces all.
unsafe extern "C" {
    safe fn __libc_malloc(bytes: usize) -> *mut u8;
    safe fn __libc_calloc(count: usize, bytes: usize) -> *mut u8;
    fn __libc_realloc(block: *mut u8, bytes: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

struct Untracked;

#[global_allocator]
static ALLOCATOR: Untracked = Untracked;

// SAFETY: a block's alignment decides which of two sound allocators serves it, for all its life.
unsafe impl GlobalAlloc for Untracked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ALIGNMENT {
            __libc_malloc(layout.size().max(ALIGNMENT))
        } else {
            // SAFETY: the caller's contract is passed on.
            unsafe { System.alloc(layout) }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ALIGNMENT {
            __libc_calloc(1, layout.size().max(ALIGNMENT))
        } else {
            // SAFETY: as above.
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if layout.align() <= ALIGNMENT {
                __libc_realloc(block, bytes.max(ALIGNMENT))
            } else {
                System.realloc(block, layout, bytes)
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { if layout.align() <= ALIGNMENT { __libc_free(block) } else { System.dealloc(block, layout) } }
    }
}
