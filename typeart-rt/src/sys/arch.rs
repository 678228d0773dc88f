//! The few things that stable Rust can only say in assembly.

use std::arch::{asm, global_asm};
use std::sync::atomic::{AtomicU16, AtomicU32};

use crate::local::Local;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("the runtime supports Linux on x86-64 and AArch64");

// `thread_local!` would go through `__tls_get_addr`, which is slower and may itself call `free`.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".globl typeart_local",
    ".hidden typeart_local",
    ".balign 16",
    "typeart_local:",
    ".zero {bytes}",
    ".popsection",
    bytes = const size_of::<Local>(),
);

/// This thread's [`Local`].
#[inline(always)]
pub fn local() -> &'static Local {
    let local: *const Local;
    // SAFETY: this is the ABI's initial-exec sequence for the variable above. All zeros are a valid `Local`, and as
    // it is not `Sync` the reference cannot outlive its thread.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + typeart_local@GOTTPOFF]",
            out(reg) local,
            options(nostack, pure, nomem),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "adrp {0}, :gottprel:typeart_local",
            "ldr {0}, [{0}, :gottprel_lo12:typeart_local]",
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) local,
            out(reg) _,
            options(nostack, pure, nomem),
        );
        &*local
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let level;
    // SAFETY: it only reads a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, rsp", out(reg) level, options(nostack, nomem, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("mov {}, sp", out(reg) level, options(nostack, nomem, preserves_flags));
    }
    level
}

/// How many of the sorted `keys` are at most `key`. All are below 2^31.
#[inline(always)]
pub fn count_up_to(keys: &[AtomicU32; 31], key: u32) -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and each load is of four of the keys.
    unsafe {
        use std::arch::x86_64::*;
        let key = _mm_set1_epi32(key as i32);
        macro_rules! above {
            ($first:literal) => {
                _mm_cmpgt_epi32(load_vector::<_, { 4 * $first }>(keys), key)
            };
        }
        let bits = |a, b, c, d| _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))) as u32;
        let low = bits(above!(0), above!(4), above!(8), above!(12));
        let high = bits(above!(15), above!(19), above!(23), above!(27));
        (low | high << 15 | 1 << 31).trailing_zeros() as usize
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        // Two rounds of independent comparisons beat five dependent ones.
        let at_most = |index: usize| usize::from(keys[index].load(std::sync::atomic::Ordering::Relaxed) <= key);
        let group = 8 * (at_most(7) + at_most(15) + at_most(23));
        group + (0..7).map(|index| at_most(group + index)).sum::<usize>()
    }
}

/// The index of the first of `keys` that is above `key`, or else of the last. All are below 2^15.
#[inline(always)]
pub fn count_short_up_to(keys: &[AtomicU16; 32], key: u16) -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `count_up_to`, with eight keys in each load.
    unsafe {
        use std::arch::x86_64::*;
        let key = _mm_set1_epi16(key as i16);
        let above = |eight| _mm_cmpgt_epi16(eight, key);
        let bits = |a, b| _mm_movemask_epi8(_mm_packs_epi16(above(a), above(b))) as u32;
        let low = bits(load_vector::<_, 0>(keys), load_vector::<_, 16>(keys));
        let high = bits(load_vector::<_, 32>(keys), load_vector::<_, 48>(keys));
        (low | high << 16 | 1 << 31).trailing_zeros() as usize
    }
    #[cfg(not(target_arch = "x86_64"))]
    keys[..31].iter().take_while(|other| other.load(std::sync::atomic::Ordering::Relaxed) <= key).count()
}

/// As assembly, this is no data race but a relaxed load of each atomic.
///
/// # Safety
/// `atomics` has 16 bytes from `OFFSET` on.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn load_vector<T, const OFFSET: usize>(atomics: &[T]) -> std::arch::x86_64::__m128i {
    let vector;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "movdqu {}, [{} + {}]",
            out(xmm_reg) vector,
            in(reg) atomics.as_ptr(),
            const OFFSET,
            options(nostack, readonly, preserves_flags),
        );
    }
    vector
}

pub const CACHE_LINE: usize = 64;

/// Starts to load the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// The stack pointer that a `longjmp` to `buffer` restores. glibc scrambles it, in a way that we know for x86-64.
///
/// # Safety
/// `buffer` is a `jmp_buf`.
pub unsafe fn jump_target(buffer: *const usize) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    {
        const STACK_POINTER_INDEX: usize = 6;
        const ROTATION: u32 = 17;
        let guard: usize;
        // SAFETY: the thread control block holds the pointer guard at this offset; the index is within a `jmp_buf`.
        unsafe {
            asm!("mov {}, qword ptr fs:[0x30]", out(reg) guard, options(nostack, pure, readonly, preserves_flags));
            Some(buffer.add(STACK_POINTER_INDEX).read().rotate_right(ROTATION) ^ guard)
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = buffer;
        None
    }
}

/// Exports `$name`, which takes `$count` arguments and jumps to `$body` with its return address as one more.
/// Without the semicolon it defines one such function, and does not export it.
#[cfg(not(test))]
macro_rules! export_with_caller {
    ($($name:ident / $count:tt => $body:path;)*) => {$(
        export_with_caller!(#[unsafe(no_mangle)] $name / $count => $body);
    )*};
    ($(#[$attribute:meta])* $name:ident / $count:tt => $body:path) => {
        #[unsafe(naked)]
        $(#[$attribute])*
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(concat!("mov ", export_with_caller!(@x86 $count), ", [rsp]"), "jmp {}", sym $body);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(concat!("mov x", $count, ", x30"), "b {}", sym $body);
        }
    };
    (@x86 1) => { "rsi" };
    (@x86 2) => { "rdx" };
    (@x86 3) => { "rcx" };
    (@x86 4) => { "r8" };
    (@x86 5) => { "r9" };
}

/// Like [`export_with_caller`] for functions of libc, each with its symbol version on x86-64.
///
/// The version is not marked as the default. So the calls of loaded modules come here, while `dlsym` and the linker
/// pass over these definitions: MPI's memory hooks patch the `munmap` that `dlsym` finds, which must be libc's, and a
/// program that links its own allocator must still get it.
#[cfg(not(test))]
macro_rules! interpose {
    ($($name:ident @ $version:literal / $count:tt => $body:path;)*) => {$(
        #[cfg(target_arch = "x86_64")]
        interpose!(@stub $name, $version, $body,
            concat!("mov ", $crate::sys::arch::export_with_caller!(@x86 $count), ", [rsp]; jmp {}"));
        #[cfg(target_arch = "aarch64")]
        interpose!(@stub $name, "2.17", $body, concat!("mov x", $count, ", x30; b {}"));
    )*};
    (@stub $name:ident, $version:literal, $body:path, $code:expr) => {
        std::arch::global_asm!(
            ".pushsection .text.typeart_interposed,\"ax\",%progbits",
            ".balign 32",
            concat!(".globl typeart_", stringify!($name)),
            concat!(".type typeart_", stringify!($name), ",%function"),
            concat!("typeart_", stringify!($name), ":"),
            $code,
            // Room for the jump of someone who patches it all the same.
            ".balign 32",
            concat!(".size typeart_", stringify!($name), ",32"),
            concat!(".symver typeart_", stringify!($name), ",", stringify!($name), "@GLIBC_", $version),
            ".popsection",
            sym $body,
        );
    };
}

#[cfg(not(test))]
pub(crate) use {export_with_caller, interpose};
