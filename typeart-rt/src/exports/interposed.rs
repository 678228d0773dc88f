//! Functions of libc that we stand in front of, so that records end even when uninstrumented code ends their memory.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};

use typeart_rt_abi::Cause;

use crate::deaths::Ending;
use crate::heap::{self, Reallocation};
use crate::local::{self, Local};
use crate::map::Record;
use crate::sys::arch::{self, export_with_caller};
use crate::sys::{self, loader};
use crate::{quarantine, stack};

/// By this much glibc may round up a request. A block with no more room to spare holds no other records.
const MALLOC_SLACK: usize = 24;

export_with_caller! {
    free / 1 => on_free;
    realloc / 2 => on_realloc;
    munmap / 2 => on_munmap;
    mremap / 5 => on_mremap;
    longjmp / 2 => on_longjmp;
    _longjmp / 2 => on_longjmp;
    siglongjmp / 2 => on_longjmp;
    __longjmp_chk / 2 => on_checked_longjmp;
}

/// The definition that ours hides.
struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

static FREE: Next = Next::new(c"free");
static REALLOC: Next = Next::new(c"realloc");
static MUNMAP: Next = Next::new(c"munmap");
static MREMAP: Next = Next::new(c"mremap");
/// In glibc the three plain spellings are one function.
static LONGJMP: Next = Next::new(c"siglongjmp");
static CHECKED_LONGJMP: Next = Next::new(c"__longjmp_chk");
/// The `malloc_usable_size` of the allocator behind `FREE`, or 0.
static USABLE_SIZE: AtomicUsize = AtomicUsize::new(0);

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// 0 while this thread is looking it up: `dlsym` may call `free`.
    #[inline(always)]
    fn get(&self) -> usize {
        match self.address.load(Ordering::Relaxed) {
            0 => self.look_up(),
            address => address,
        }
    }

    #[cold]
    fn look_up(&self) -> usize {
        let local = arch::local();
        if local.is_looking_up.replace(true) {
            return 0;
        }
        // If the program has libc ahead of us, nothing follows.
        let address = match loader::next_definition(self.name) {
            0 => loader::first_definition(self.name),
            address => address,
        };
        self.address.store(address, Ordering::Relaxed);
        local.is_looking_up.set(false);
        address
    }
}

/// Does the look-ups ahead of time, since a signal handler cannot.
pub fn prepare() {
    for next in [&FREE, &REALLOC, &MUNMAP, &MREMAP, &LONGJMP, &CHECKED_LONGJMP] {
        next.get();
    }
    let usable_size = loader::next_definition(c"malloc_usable_size");
    if loader::module_of(usable_size) == loader::module_of(FREE.get()) {
        USABLE_SIZE.store(usable_size, Ordering::Relaxed);
    }
    hook_sanitizer();
}

/// A sanitizer's `free` comes before ours and does not call it, but it offers a hook.
fn hook_sanitizer() {
    type Install = unsafe extern "C" fn(extern "C" fn(usize, usize), extern "C" fn(usize)) -> c_int;
    extern "C" fn allocated(_block: usize, _bytes: usize) {}
    extern "C" fn freed(block: usize) {
        forget_block(block..block.saturating_add(1), 0);
    }
    let install = loader::first_definition(c"__sanitizer_install_malloc_and_free_hooks");
    if install != 0 {
        // SAFETY: this is the function's type in `sanitizer/allocator_interface.h`.
        unsafe { transmute::<usize, Install>(install)(allocated, freed) };
    }
}

/// The bytes that the allocator takes back with `block`, as far as it tells.
#[inline(always)]
unsafe fn usable_size(block: usize) -> usize {
    match USABLE_SIZE.load(Ordering::Relaxed) {
        0 => 1,
        // SAFETY: the program passes a block of this allocator.
        function => unsafe { transmute::<usize, unsafe extern "C" fn(usize) -> usize>(function)(block) }.max(1),
    }
}

#[inline(never)]
fn forget_block(block: std::ops::Range<usize>, caller: usize) {
    if local::enter(|_| heap::forget_range(block.clone(), Ending::new(Cause::Freed, None, caller))).is_none() {
        heap::defer_free(block);
    }
}

#[inline(always)]
unsafe fn really_free(block: usize) {
    match FREE.get() {
        0 => {}
        // SAFETY: it is the next `free`, and the program has freed this block.
        free => unsafe { transmute::<usize, unsafe extern "C" fn(usize)>(free)(block) },
    }
}

unsafe extern "C" fn on_free(block: usize, caller: usize) {
    if block == 0 {
        return;
    }
    let local = arch::local();
    // SAFETY: the program passes a block of its allocator.
    let usable = unsafe { usable_size(block) };
    let ended = Some(local.just_ended.get()).filter(|ended| ended.base == block && !local.is_busy());
    if ended.is_none_or(|ended| usable > ended.bytes + MALLOC_SLACK) {
        forget_block(block..block.saturating_add(usable), caller);
    }
    if let Some(ended) = ended {
        local.just_ended.set(Record { base: 0, ..ended });
        if quarantine::takes(&ended) && local.thread.get().is_some() {
            return delay_free(local, ended, caller);
        }
    }
    // SAFETY: the program's own call.
    unsafe { really_free(block) }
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
        unsafe { really_free(block) };
    }
}

unsafe extern "C" fn on_realloc(block: usize, bytes: usize, caller: usize) -> usize {
    let is_ours_to_track = block != 0 && arch::local().reallocating.get().base != block;
    let mut old = None;
    if is_ours_to_track {
        // SAFETY: the program passes a block of its allocator.
        let span = block..block.saturating_add(unsafe { usable_size(block) });
        let taken = local::enter(|_| {
            old = heap::take(block);
            heap::forget_range(span.clone(), Ending::UNPROVEN);
        });
        taken.unwrap_or_else(|| heap::defer_free(span));
    }
    let new_base = match REALLOC.get() {
        0 => 0,
        // SAFETY: the program's own call, to the next `realloc`.
        realloc => unsafe { transmute::<usize, unsafe extern "C" fn(usize, usize) -> usize>(realloc)(block, bytes) },
    };
    if old.is_some() {
        local::enter(|local| {
            heap::reallocated(local, Reallocation { old, new_base, bytes, site: None, return_address: caller })
        });
    }
    new_base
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
