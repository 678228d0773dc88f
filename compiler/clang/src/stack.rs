//! A stack large enough for generated sources, whose trees nest tens of thousands deep.

use std::ffi::c_void;
use std::io::Write;
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::OnceLock;

const LARGEST: usize = 8 << 30;
const SMALLEST: usize = 16 << 20;
const GUARD: usize = 1 << 20;

/// Runs `work` on a huge stack and ends the process with the status that it gives.
/// Only the pages that it touches cost memory.
///
/// Not a thread: a second thread slows `malloc` down, and makes `fork` unsafe.
pub fn run_on_large_stack(work: fn() -> i32) -> ! {
    static WORK: OnceLock<fn() -> i32> = OnceLock::new();
    extern "C" fn enter() {
        exit_now(WORK.get().and_then(|work| catch_unwind(work).ok()).unwrap_or(1));
    }
    WORK.get_or_init(|| work);

    let sizes = std::iter::successors(Some(address_space_share()), |size| Some(size / 2));
    if let Some((base, size)) = sizes.take_while(|&size| size >= SMALLEST).find_map(reserve) {
        // SAFETY: `getcontext` fills the context, the stack is never unmapped, and `enter` neither returns nor unwinds.
        unsafe {
            let mut context: libc::ucontext_t = std::mem::zeroed();
            libc::getcontext(&mut context);
            context.uc_stack = libc::stack_t { ss_sp: base, ss_flags: 0, ss_size: size };
            libc::makecontext(&mut context, enter, 0);
            libc::setcontext(&context);
        }
    }
    exit_now(work())
}

/// Skips LLVM's static destructors.
pub(crate) fn exit_now(status: i32) -> ! {
    let flushed = std::io::stdout().flush();
    // SAFETY: both calls are valid at any time.
    unsafe {
        libc::fflush(null_mut());
        libc::_exit(if flushed.is_ok() { status } else { status.max(1) })
    }
}

/// Login nodes often limit the address space, and the heap needs most of it.
fn address_space_share() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    1 << usize::try_from(limit.rlim_cur / 8).unwrap_or(LARGEST).clamp(1, LARGEST).ilog2()
}

fn reserve(size: usize) -> Option<(*mut c_void, usize)> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    // SAFETY: a new anonymous mapping disturbs nothing, and the other calls concern only that mapping.
    unsafe {
        let base = libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        (base != libc::MAP_FAILED).then(|| {
            libc::mprotect(base, GUARD, libc::PROT_NONE);
            libc::madvise(base, size, libc::MADV_NOHUGEPAGE);
            (base, size)
        })
    }
}
