//! The program's allocator, which gets every call that our definitions of its functions get.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sys::loader::{self, Next};

/// Indices of the allocator behind ours in the loader's order, and of the one ahead.
pub const BEHIND: usize = 0;
pub const AHEAD: usize = 1;

// Indices into `NAMES`.
pub const FREE: usize = 0;
pub const REALLOC: usize = 1;
pub const USABLE_SIZE: usize = 2;
pub const MALLOC: usize = 3;
pub const VALLOC: usize = 4;
pub const CALLOC: usize = 5;
pub const MEMALIGN: usize = 6;
pub const ALIGNED_ALLOC: usize = 7;
pub const POSIX_MEMALIGN: usize = 8;

const NAMES: [&CStr; 9] = [
    c"free",
    c"realloc",
    c"malloc_usable_size",
    c"malloc",
    c"valloc",
    c"calloc",
    c"memalign",
    c"aligned_alloc",
    c"posix_memalign",
];

pub struct Allocator {
    pub functions: [Next; NAMES.len()],
    /// Its `malloc_usable_size` if that knows its blocks, or 0.
    usable_size: AtomicUsize,
}

pub static ALLOCATORS: [Allocator; 2] = [const { Allocator::new() }; 2];

/// Only in the library's constructor.
pub fn prepare() {
    ALLOCATORS[BEHIND].prepare();
}

impl Allocator {
    const fn new() -> Self {
        let mut functions = [const { Next::new(c"") }; NAMES.len()];
        let mut index = 0;
        while index < NAMES.len() {
            functions[index] = Next::new(NAMES[index]);
            index += 1;
        }
        Self { functions, usable_size: AtomicUsize::new(0) }
    }

    pub fn prepare(&self) {
        let modules = self.functions.each_ref().map(|function| loader::module_of(function.get()));
        if modules[USABLE_SIZE] == modules[FREE] {
            self.usable_size.store(self.functions[USABLE_SIZE].get(), Ordering::Relaxed);
        }
    }

    /// All are looked up at the first call of any, which may come before our constructor. Later, `dlsym` or `dlerror` may
    /// be the caller, and a `dlsym` inside those would free the message that they are working on.
    #[inline(always)]
    fn function(&self, index: usize) -> usize {
        #[cold]
        fn look_up_all(allocator: &Allocator, index: usize) -> usize {
            allocator.functions.each_ref().map(Next::get)[index]
        }
        self.functions[index].known().unwrap_or_else(|| look_up_all(self, index))
    }

    /// Calls a function that takes up to two words. While it is being looked up, it fails with 0.
    ///
    /// # Safety
    /// The arguments suit that function.
    #[inline(always)]
    pub unsafe fn call(&self, function: usize, first: usize, second: usize) -> usize {
        match self.function(function) {
            0 => 0,
            // SAFETY: the caller's promise. In both ABIs a function ignores further arguments in registers.
            function => unsafe {
                transmute::<usize, unsafe extern "C" fn(usize, usize) -> usize>(function)(first, second)
            },
        }
    }

    /// # Safety
    /// The program has freed this block.
    #[inline(always)]
    pub unsafe fn free(&self, block: usize) {
        match self.function(FREE) {
            0 => {}
            // SAFETY: it is a `free`, and the caller's promise.
            free => unsafe { transmute::<usize, unsafe extern "C" fn(usize)>(free)(block) },
        }
    }

    /// # Safety
    /// It is the program's own call.
    pub unsafe fn posix_memalign(&self, result: *mut usize, align: usize, bytes: usize) -> c_int {
        type PosixMemalign = unsafe extern "C" fn(*mut usize, usize, usize) -> c_int;
        match self.function(POSIX_MEMALIGN) {
            0 => libc::ENOMEM,
            // SAFETY: this is its type, and the caller's promise.
            function => unsafe { transmute::<usize, PosixMemalign>(function)(result, align, bytes) },
        }
    }

    /// The bytes that it takes back with `block`, as far as it tells.
    ///
    /// # Safety
    /// The program passes a block of this allocator.
    #[inline(always)]
    pub unsafe fn span_of(&self, block: usize) -> Range<usize> {
        let bytes = match self.usable_size.load(Ordering::Relaxed) {
            0 => 0,
            // SAFETY: this is its type, and the caller's promise.
            function => unsafe { transmute::<usize, unsafe extern "C" fn(usize) -> usize>(function)(block) },
        };
        block..block.saturating_add(bytes.max(1))
    }
}
