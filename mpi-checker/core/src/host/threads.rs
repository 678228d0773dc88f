//! What the process's threads are doing, since under `MPI_THREAD_MULTIPLE` any of them might yet send.

use std::fs;
use std::mem::MaybeUninit;

/// The kernel's number for the calling thread.
pub fn own() -> u32 {
    // SAFETY: this call has no precondition.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The kernel's number for a thread that has just been created, unless it has ended.
pub fn id_of(thread: libc::pthread_t) -> Option<u32> {
    let mut clock = 0;
    // SAFETY: glibc keeps the descriptor of a thread that has ended for the next one.
    let is_known = unsafe { libc::pthread_getcpuclockid(thread, &mut clock) } == 0;
    // That is how Linux names a thread's clock.
    is_known.then_some(!(clock >> 3) as u32)
}

pub fn all() -> Vec<u32> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A thread that only code of this process can wake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Parked {
    /// How often it has gone to sleep so far.
    sleeps: u64,
    /// It waits for another thread to end, which no signal handler can bring about.
    pub is_joining: bool,
}

pub fn parked(thread: u32, all: &[u32]) -> Option<Parked> {
    let read = |name| fs::read_to_string(format!("/proc/self/task/{thread}/{name}")).ok();
    let (status, call) = (read("status")?, read("syscall")?);
    let (number, arguments) = call.split_once(' ')?;
    let arguments: Vec<_> = arguments.split_whitespace().map_while(hexadecimal).collect();
    let &[address, operation, value, timeout, ..] = &arguments[..] else { return None };
    let operation = operation as libc::c_int;
    let waits = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(operation & libc::FUTEX_CMD_MASK));
    let is_shared = operation & libc::FUTEX_PRIVATE_FLAG == 0;
    (number.parse() == Ok(libc::SYS_futex) && waits && timeout == 0 && (!is_shared || is_private(address)))
        .then_some(())?;
    let sleeps = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?.trim().parse().ok()?;
    // The kernel clears a word with the thread's number when the thread ends.
    Some(Parked { sleeps, is_joining: is_shared && all.contains(&(value as u32)) })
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
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Option<()> {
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
pub fn flush_output() {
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
pub fn end_process(status: u8) -> ! {
    // SAFETY: ending the process is always possible.
    unsafe { libc::_exit(status.into()) }
}
