//! Functions of libc that we stand in front of, so that records end even when uninstrumented code ends their memory.
//! `free` and `realloc` are in [`super::malloc`].

use std::ffi::c_int;
use std::mem::transmute;

use typeart_rt_abi::Cause;

use crate::deaths::Ending;
use crate::heap::{self, Reallocation};
use crate::sys::arch::{self, export_with_caller};
use crate::sys::loader::Next;
use crate::{local, stack, sys};

export_with_caller! {
    munmap / 2 => on_munmap;
    mremap / 5 => on_mremap;
    longjmp / 2 => on_longjmp;
    _longjmp / 2 => on_longjmp;
    siglongjmp / 2 => on_longjmp;
    __longjmp_chk / 2 => on_checked_longjmp;
}

static MUNMAP: Next = Next::new(c"munmap");
static MREMAP: Next = Next::new(c"mremap");
/// In glibc the three plain spellings are one function.
static LONGJMP: Next = Next::new(c"siglongjmp");
static CHECKED_LONGJMP: Next = Next::new(c"__longjmp_chk");

/// Does the look-ups ahead of time, since a signal handler cannot.
pub fn prepare() {
    for next in [&MUNMAP, &MREMAP, &LONGJMP, &CHECKED_LONGJMP] {
        next.get();
    }
}

unsafe extern "C" fn on_munmap(address: usize, bytes: usize, caller: usize) -> c_int {
    if let Some(pages) = sys::pages_at(address, bytes)
        && local::enter(|_| heap::unmap(pages.clone(), Ending::new(Cause::Freed, None, caller))).is_none()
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
            heap::unmap(pages, Ending::UNPROVEN);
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

unsafe extern "C" fn on_longjmp(buffer: *const usize, value: c_int, caller: usize) -> ! {
    // SAFETY: the program's own call.
    unsafe { jump(&LONGJMP, buffer, value, caller) }
}

unsafe extern "C" fn on_checked_longjmp(buffer: *const usize, value: c_int, caller: usize) -> ! {
    // SAFETY: the program's own call.
    unsafe { jump(&CHECKED_LONGJMP, buffer, value, caller) }
}

/// The frames that the jump skips have nothing to drop.
unsafe fn jump(next: &Next, buffer: *const usize, value: c_int, caller: usize) -> ! {
    // SAFETY: `buffer` is the program's `jmp_buf`, and `next` is libc's function of this type.
    unsafe {
        arch::jump_target(buffer).into_iter().for_each(|level| stack::release(level, caller));
        transmute::<usize, unsafe extern "C" fn(*const usize, c_int) -> !>(next.get())(buffer, value)
    }
}
