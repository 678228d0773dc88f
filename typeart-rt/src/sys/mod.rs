//! What the runtime needs from the machine and from libc, behind safe interfaces.

pub mod allocator;
pub mod arch;
pub mod barrier;
pub mod hdf5;
pub mod imports;
pub mod loader;
mod spinlock;
pub mod stack_bounds;
mod table;

use std::ptr::NonNull;

pub use spinlock::{ForkLock, SpinLock};
pub use table::{SparseTable, Zeroed};

/// Runs `work` and puts `errno` back as it was.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: libc gives each thread a valid `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: as above.
    let saved = unsafe { errno.read() };
    let result = work();
    // SAFETY: as above.
    unsafe { errno.write(saved) };
    result
}

/// Zeroed pages that take up memory only once they are written.
///
/// This and [`unmap_pages`] are raw system calls, because MPI libraries, sanitizers and we ourselves hook libc's.
fn map_pages(bytes: usize) -> Option<NonNull<u8>> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    // SAFETY: a new anonymous mapping affects no other memory.
    let start =
        keeping_errno(|| unsafe { libc::syscall(libc::SYS_mmap, 0usize, bytes, access, flags, -1isize, 0usize) });
    if start == -1 { None } else { NonNull::new(start as *mut u8) }
}

/// # Safety
/// The pages come from [`map_pages`] and are not used again.
unsafe fn unmap_pages(start: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    keeping_errno(|| unsafe { libc::syscall(libc::SYS_munmap, start, bytes) });
}

/// Asks for huge pages wherever whole ones fit in `range`, which spares searches their misses in the TLB.
pub fn prefer_huge_pages(range: std::ops::Range<usize>) {
    // SAFETY: the advice changes no contents.
    keeping_errno(|| unsafe { libc::syscall(libc::SYS_madvise, range.start, range.len(), libc::MADV_HUGEPAGE) });
}

/// The pages that `munmap` takes away, or `None` if it will refuse.
pub fn pages_at(address: usize, bytes: usize) -> Option<std::ops::Range<usize>> {
    let end = address.checked_add(bytes.checked_next_multiple_of(page_size())?)?;
    (bytes > 0 && address.is_multiple_of(page_size())).then_some(address..end)
}

pub fn page_size() -> usize {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// Waits a little for another thread, and longer as `attempt` grows: that thread may need our core.
#[cold]
pub fn back_off(attempt: u32) {
    match attempt {
        0..64 => std::hint::spin_loop(),
        64..128 => std::thread::yield_now(),
        // Not `nanosleep`, where a thread can be cancelled.
        _ => keeping_errno(|| {
            let pause = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
            // SAFETY: `pause` is valid, and the remaining time is not asked for.
            unsafe { libc::syscall(libc::SYS_nanosleep, &raw const pause, 0usize) };
        }),
    }
}

/// One unbuffered write, so that the lines of threads and ranks do not mix.
pub fn write_to_stderr(text: &str) {
    // SAFETY: the pointer and the length are the string's.
    keeping_errno(|| unsafe { libc::syscall(libc::SYS_write, libc::STDERR_FILENO, text.as_ptr(), text.len()) });
}

/// Flushes C's streams and ends the process without running the program's exit handlers.
pub fn stop(status: u8) -> ! {
    // SAFETY: neither call has preconditions.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status.into())
    }
}
