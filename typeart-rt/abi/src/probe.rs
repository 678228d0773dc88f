//! Whether the host can read an address, for the runtime and the checker alike.

use core::ffi::{c_int, c_long, c_ulong};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    /// The end of glibc's heap.
    safe static __curbrk: AtomicUsize;
    safe fn getauxval(kind: c_ulong) -> usize;
    safe fn __errno_location() -> *mut c_int;
}

/// Whether it lies in the executable, in the heap behind it or on the main stack. It makes no system call.
#[inline]
pub fn is_plainly_host(address: usize) -> bool {
    const AT_PHDR: c_ulong = 3;
    const AT_RANDOM: c_ulong = 25;
    /// The kernel maps nothing within twice this distance below the main stack's top.
    const STACK: usize = 64 << 20;
    static EXECUTABLE: AtomicUsize = AtomicUsize::new(0);
    static STACK_TOP: AtomicUsize = AtomicUsize::new(0);
    if EXECUTABLE.load(Relaxed) == 0 {
        STACK_TOP.store(getauxval(AT_RANDOM), Relaxed);
        EXECUTABLE.store(getauxval(AT_PHDR), Relaxed);
    }
    (EXECUTABLE.load(Relaxed)..__curbrk.load(Relaxed)).contains(&address)
        || STACK_TOP.load(Relaxed).wrapping_sub(address) < STACK
}

/// Asks the kernel if need be, and keeps `errno`.
pub fn is_readable(address: usize) -> bool {
    const RT_SIGPROCMASK: c_long = if cfg!(target_arch = "x86_64") { 14 } else { 135 };
    const EFAULT: c_int = 14;
    // SAFETY: the kernel fetches the word, and only then refuses the operation, which does not exist.
    is_plainly_host(address)
        || unsafe {
            let errno = __errno_location();
            let before = *errno;
            syscall(RT_SIGPROCMASK, -1 as c_long, address & !7, 0usize, 8usize);
            errno.replace(before) != EFAULT
        }
}
