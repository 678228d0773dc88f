//! The runtime's own heap. The program's `malloc` is off limits: we run inside its `free`, and in signal handlers
//! that may have interrupted it.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{ForkLock, SpinLock, map_pages, unmap_pages};
use crate::local;

const SMALLEST: usize = 16;
/// Larger blocks get their own pages.
const LARGEST: usize = 4096;
const CLASSES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;
const CHUNK: usize = 256 << 10;
const RESERVE: usize = 2 << 20;

#[cfg_attr(not(test), global_allocator)]
static ALLOCATOR: Allocator = Allocator(SpinLock::new(Heap { free: [ptr::null_mut(); CLASSES], next: 0, end: 0 }));

/// Lets the work in hand finish when the system has no more memory, since Rust cannot survive a failed allocation.
#[repr(align(4096))]
struct Reserve(UnsafeCell<[u8; RESERVE]>);

// SAFETY: it is handed out once, under the allocator's lock.
unsafe impl Sync for Reserve {}

static LAST_RESORT: Reserve = Reserve(UnsafeCell::new([0; RESERVE]));
static EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// Whether the runtime lives on its reserve, and so should start nothing that needs memory.
pub fn is_exhausted() -> bool {
    EXHAUSTED.load(Ordering::Relaxed)
}

pub fn fork_lock() -> ForkLock<'static> {
    ALLOCATOR.0.for_fork()
}

struct Allocator(SpinLock<Heap>);

struct Heap {
    /// For each power of two, a list of blocks linked through their first word.
    free: [*mut u8; CLASSES],
    next: usize,
    end: usize,
}

// SAFETY: the blocks belong to no thread.
unsafe impl Send for Heap {}

impl Heap {
    fn carve(&mut self, bytes: usize) -> Option<*mut u8> {
        let align = bytes.min(LARGEST);
        if self.next.next_multiple_of(align) + bytes > self.end {
            let fresh = if bytes <= LARGEST { map_pages(CHUNK) } else { None };
            let reserve =
                || (!EXHAUSTED.swap(true, Ordering::Relaxed)).then(|| (LAST_RESORT.0.get() as usize, RESERVE));
            let (start, length) = fresh.map(|chunk| (chunk.as_ptr() as usize, CHUNK)).or_else(reserve)?;
            (self.next, self.end) = (start, start + length);
        }
        let start = self.next.next_multiple_of(align);
        (start + bytes <= self.end).then(|| {
            self.next = start + bytes;
            start as *mut u8
        })
    }
}

fn class_of(layout: Layout) -> Option<usize> {
    let bytes = layout.size().max(layout.align()).max(SMALLEST);
    (bytes <= LARGEST).then(|| (bytes.next_power_of_two() / SMALLEST).ilog2() as usize)
}

impl Allocator {
    fn with_heap<R>(&self, work: impl FnOnce(&mut Heap) -> R) -> R {
        local::while_busy(|| self.0.with(work))
    }
}

// SAFETY: a block is aligned to its size class or to a page, and is in one free list or with one owner.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match class_of(layout) {
            Some(class) => self.with_heap(|heap| match NonNull::new(heap.free[class]) {
                Some(block) => {
                    // SAFETY: a free block holds the link to the next.
                    heap.free[class] = unsafe { block.cast().read() };
                    Some(block.as_ptr())
                }
                None => heap.carve(SMALLEST << class),
            }),
            None if layout.align() > LARGEST => None,
            None => map_pages(layout.size())
                .map(NonNull::as_ptr)
                .or_else(|| self.with_heap(|heap| heap.carve(layout.size().next_multiple_of(super::page_size())))),
        };
        block.unwrap_or(ptr::null_mut())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_of(layout) {
            Some(class) => self.with_heap(|heap| {
                // SAFETY: the block is ours again, and has room for a pointer.
                unsafe { block.cast::<*mut u8>().write(heap.free[class]) };
                heap.free[class] = block;
            }),
            // SAFETY: a large block is whole pages of its own.
            None => unsafe { unmap_pages(block, layout.size()) },
        }
    }
}
