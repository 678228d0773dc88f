//! Functions of libc that we stand in front of, so that records end even when uninstrumented code ends their memory.
//! The allocator's are in [`super::malloc`].

use std::ffi::c_int;
use std::mem::transmute;

use typeart_rt_abi::Cause;

use crate::deaths::EndOfLife;
use crate::heap::{self, Reallocation};
use crate::sys::arch::{self, interpose};
use crate::sys::loader::Next;
use crate::{local, stack, sys};

interpose! {
    munmap @ "2.2.5" / 2 => on_munmap;
    mremap @ "2.2.5" / 5 => on_mremap;
    longjmp @ "2.2.5" / 2 => on_jump::<0>;
    _longjmp @ "2.2.5" / 2 => on_jump::<1>;
    siglongjmp @ "2.2.5" / 2 => on_jump::<2>;
    __longjmp_chk @ "2.11" / 2 => on_jump::<3>;
}

static MUNMAP: Next = Next::new(c"munmap");
static MREMAP: Next = Next::new(c"mremap");
static JUMPS: [Next; 4] =
    [Next::new(c"longjmp"), Next::new(c"_longjmp"), Next::new(c"siglongjmp"), Next::new(c"__longjmp_chk")];

/// Does the look-ups ahead of time, since a signal handler cannot.
pub fn prepare() {
    for next in [&MUNMAP, &MREMAP].into_iter().chain(&JUMPS) {
        next.get();
    }
}

unsafe extern "C" fn on_munmap(address: usize, bytes: usize, caller: usize) -> c_int {
    if let Some(pages) = sys::pages_at(address, bytes)
        && local::enter(|_| heap::unmap(pages.clone(), EndOfLife::new(Cause::Freed, None, caller))).is_none()
    {
        heap::defer_free(pages);
    }
    // SAFETY: the program's own call.
    unsafe {
        match MUNMAP.get() {
            0 => libc::syscall(libc::SYS_munmap, address, bytes) as c_int,
            munmap => transmute::<usize, unsafe extern "C" fn(usize, usize) -> c_int>(munmap)(address, bytes),
        }
    }
}

unsafe extern "C" fn on_mremap(
    address: usize,
    bytes: usize,
    new_bytes: usize,
    flags: c_int,
    target: usize,
    caller: usize,
) -> usize {
    type Mremap = unsafe extern "C" fn(usize, usize, usize, c_int, ...) -> usize;
    let old = sys::pages_at(address, bytes).and_then(|pages| {
        local::enter(|_| {
            let whole =
                heap::RECORDS.find(address).filter(|record| record.base == address && record.span().end <= pages.end);
            let old = whole.and_then(|_| heap::take(address));
            heap::unmap(pages, EndOfLife::UNPROVEN);
            old
        })?
    });
    // SAFETY: the program's own call.
    let result = unsafe {
        match MREMAP.get() {
            0 => libc::syscall(libc::SYS_mremap, address, bytes, new_bytes, flags, target) as usize,
            mremap => transmute::<usize, Mremap>(mremap)(address, bytes, new_bytes, flags, target),
        }
    };
    let (new_base, bytes) = if result == libc::MAP_FAILED as usize { (0, 1) } else { (result, new_bytes) };
    local::enter(|local| {
        heap::reallocated(local, Reallocation { old, new_base, bytes, site: None, return_address: caller })
    });
    result
}

/// The frames that the jump skips have nothing to drop.
unsafe extern "C" fn on_jump<const WHICH: usize>(buffer: *const usize, value: c_int, caller: usize) -> ! {
    // SAFETY: `buffer` is the program's `jmp_buf`, and the next definition is libc's function of this type.
    unsafe {
        local::contain(|| arch::jump_target(buffer).map(|level| stack::release(level, caller)));
        transmute::<usize, unsafe extern "C" fn(*const usize, c_int) -> !>(JUMPS[WHICH].get())(buffer, value)
    }
}
