//! What the process's other threads are doing, since under `MPI_THREAD_MULTIPLE` any of them might yet send.

use std::cell::Cell;
use std::fs;
use std::mem::MaybeUninit;

/// The kernel's number for the calling thread.
#[inline]
pub(super) fn own() -> u32 {
    thread_local!(static OWN: Cell<u32> = const { Cell::new(0) });
    if OWN.get() == 0 {
        // SAFETY: this call has no precondition.
        OWN.set(unsafe { libc::gettid() } as u32);
    }
    OWN.get()
}

pub(super) fn all() -> Vec<u32> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// If only another thread of this process can wake the thread, how often it has gone to sleep so far.
pub(super) fn parked(thread: u32) -> Option<u64> {
    let read = |name| fs::read_to_string(format!("/proc/self/task/{thread}/{name}")).ok();
    let (status, call) = (read("status")?, read("syscall")?);
    let (number, arguments) = call.split_once(' ')?;
    let arguments: Vec<_> = arguments.split_whitespace().map_while(hexadecimal).collect();
    let &[address, operation, _, timeout, ..] = &arguments[..] else { return None };
    let operation = operation as libc::c_int;
    let waits = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(operation & libc::FUTEX_CMD_MASK));
    let is_parked = number.parse() == Ok(libc::SYS_futex)
        && waits
        && timeout == 0
        && (operation & libc::FUTEX_PRIVATE_FLAG != 0 || is_private(address));
    let sleeps = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    sleeps.filter(|_| is_parked)?.trim().parse().ok()
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn is_private(address: u64) -> bool {
    let is_private_home = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        Some((hexadecimal(start)?..hexadecimal(end)?).contains(&address) && rest.as_bytes().get(3) == Some(&b'p'))
    };
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().filter_map(is_private_home).any(|is_private| is_private)
}

/// Starts a thread that takes none of the program's signals.
pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Option<()> {
    let (mut every, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read. A new thread starts with its parent's mask.
    unsafe {
        libc::sigfillset(every.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, every.as_ptr(), before.as_mut_ptr());
        let thread = std::thread::Builder::new().name("typeart".into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        thread.ok().map(drop)
    }
}

/// Writes out what the program has printed, unless a thread is in the middle of printing.
pub(super) fn flush_output() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        fn ftrylockfile(stream: *mut libc::FILE) -> libc::c_int;
        fn funlockfile(stream: *mut libc::FILE);
    }
    // SAFETY: glibc keeps the object behind `stdout` even when it has been closed.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
            funlockfile(stdout);
        }
    }
}

/// Exit handlers would call into MPI, where the program's thread is stuck.
pub(super) fn end_process(status: u8) -> ! {
    // SAFETY: ending the process is always possible.
    unsafe { libc::_exit(status.into()) }
}
