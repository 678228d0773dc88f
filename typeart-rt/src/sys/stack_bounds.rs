//! Where the calling thread's stack lies.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::{arch, keeping_errno};

/// Under `ulimit -s unlimited`, libc reports everything down to the next mapping, where the heap may yet grow.
const LARGEST_STACK: usize = 64 << 30;

#[derive(Clone, Copy, Default)]
pub struct StackBounds {
    pub low: usize,
    pub high: usize,
    /// If false, other memory may lie at the low end.
    pub exact: bool,
}

impl StackBounds {
    pub fn of_this_thread() -> Option<Self> {
        // libc calls `malloc` to answer, which a signal handler must not.
        let exact = is_main_thread() || !may_be_in_signal_handler();
        let range = keeping_errno(|| if exact { ask_libc() } else { ask_kernel() })?;
        Some(Self { low: range.start.max(range.end.saturating_sub(LARGEST_STACK)), high: range.end, exact })
    }

    #[inline(always)]
    pub fn contains(self, address: usize) -> bool {
        (self.low..self.high).contains(&address)
    }
}

/// The word at `address`, if that is in the calling thread's stack and has been part of a frame.
///
/// Stack pages stay mapped once they have been used.
#[inline(always)]
pub fn word_in_own_stack(address: usize) -> Option<usize> {
    let bounds = arch::local().bounds.get();
    // SAFETY: the word lies within this thread's stack.
    (address >= bounds.low
        && address + size_of::<usize>() <= bounds.high
        && address.is_multiple_of(align_of::<usize>()))
    .then(|| unsafe { ptr::read_volatile(address as *const usize) })
}

fn is_main_thread() -> bool {
    // SAFETY: neither call has preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t == libc::getpid() }
}

/// A handler runs with its own signal blocked.
fn may_be_in_signal_handler() -> bool {
    let mut blocked = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: this only reads the mask into `blocked`.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), blocked.as_mut_ptr());
        (1..=libc::SIGRTMAX()).any(|signal| libc::sigismember(blocked.as_ptr(), signal) == 1)
    }
}

fn ask_libc() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used only after `pthread_getattr_np` has filled them, and are destroyed once.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(low as usize..low as usize + size)
}

/// libc puts a thread's descriptor at the top of its stack.
fn ask_kernel() -> Option<Range<usize>> {
    // SAFETY: it has no preconditions.
    let top = unsafe { libc::pthread_self() } as usize;
    let mapping = |line: Vec<u8>| {
        let range = line.split(|&byte| byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    let lines = BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n');
    lines.map_while(Result::ok).filter_map(mapping).find(|range| range.contains(&top)).map(|range| range.start..top)
}
