//! Lets the watchdog note where a rank stood before a signal ends it.
//!
//! A handler may do little, so ours only takes the stack, wakes the watchdog and waits for it. Then it does what the
//! signal would have done: it calls the handler that was there before, or lets the default take its course.

mod actions;

pub use actions::{has_asynchronous_handlers, sigaction, signal};

use actions::{action, covered};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use std::time::Duration;

const CRASHES: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
/// We take these only where they would end the process.
const STOPS: [c_int; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGXCPU];
const FRAMES: usize = 40;
/// The watchdog may need a lock that the interrupted code holds.
const LONGEST_WAIT: Duration = Duration::from_secs(6);
/// A program whose own handler mends a fault may have any number of them.
const MOST_SURVIVED: u32 = 3;
/// When one rank has died Hydra kills the others, which need a moment to say where they stood.
const PAUSE_FOR_OTHERS: Duration = Duration::from_millis(400);

/// What a handler has left for the watchdog.
pub struct Caught {
    pub signal: c_int,
    pub thread: u32,
    /// Addresses behind the interrupted instruction and the calls that led to it.
    pub stack: Vec<usize>,
    /// Otherwise the program has a handler of its own.
    pub is_fatal: bool,
    /// The thread may hold a lock of the checker's while it waits.
    pub is_in_checker: bool,
}

impl Caught {
    pub fn is_crash(&self) -> bool {
        CRASHES.contains(&self.signal)
    }
}

static IS_THREAD_IN_CHECKER: OnceLock<fn() -> bool> = OnceLock::new();
/// The watchdog and the handlers sleep on this word.
static PHASE: AtomicU32 = AtomicU32::new(IDLE);
const IDLE: u32 = 0;
const FILLING: u32 = 1;
const POSTED: u32 = 2;
const CLOSED: u32 = 3;
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static THREAD: AtomicU32 = AtomicU32::new(0);
static STACK: [AtomicUsize; FRAMES] = [const { AtomicUsize::new(0) }; FRAMES];
static IS_IN_CHECKER: AtomicBool = AtomicBool::new(false);
static SURVIVED: AtomicU32 = AtomicU32::new(0);

/// `is_in_checker` says whether the calling thread may hold a lock of the checker's.
pub fn install(is_in_checker: fn() -> bool) {
    IS_THREAD_IN_CHECKER.get_or_init(|| is_in_checker);
    // The first call loads the unwinder.
    take_stack(&mut [0; FRAMES]);
    provide_signal_stack();
    actions::cover_all();
}

pub fn uninstall() {
    PHASE.store(CLOSED, Release);
    wake();
    actions::uncover_all();
}

/// Without one, no handler can run when this thread's stack has overflowed.
fn provide_signal_stack() {
    const BYTES: usize = 1 << 20;
    let (protection, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: all zeros is a valid description, and the memory is new and is never given back.
    unsafe {
        let mut now: libc::stack_t = std::mem::zeroed();
        if libc::sigaltstack(std::ptr::null(), &mut now) == 0 && now.ss_flags & libc::SS_DISABLE != 0 {
            let ss_sp = libc::mmap(std::ptr::null_mut(), BYTES, protection, kind, -1, 0);
            if ss_sp != libc::MAP_FAILED {
                libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: BYTES }, std::ptr::null_mut());
            }
        }
    }
}

fn take_stack(room: &mut [usize; FRAMES]) {
    // SAFETY: there is room for as many addresses as `backtrace` is told.
    unsafe { libc::backtrace(room.as_mut_ptr().cast(), FRAMES as c_int) };
}

/// A call through a wild pointer leaves the unwinder no code to start from, so that call is undone meanwhile.
#[cfg(target_arch = "x86_64")]
fn take_stack_of(interrupted: Option<&mut libc::ucontext_t>, room: &mut [usize; FRAMES]) {
    use super::memory::is_mapped;
    let [code, top] = [libc::REG_RIP, libc::REG_RSP].map(|register| register as usize);
    let is_wild = |it: &&mut [i64; _]| !is_mapped(it[code] as usize) && is_mapped(it[top] as usize);
    let Some(registers) = interrupted.map(|it| &mut it.uc_mcontext.gregs).filter(is_wild) else {
        return take_stack(room);
    };
    let saved = *registers;
    // SAFETY: the top of the stack is mapped.
    let return_address = unsafe { std::ptr::with_exposed_provenance::<i64>(saved[top] as usize).read_unaligned() };
    if is_mapped(return_address as usize) {
        (registers[code], registers[top]) = (return_address - 1, saved[top] + 8);
        // The unwinder reads them where the kernel has put them.
        std::hint::black_box(&mut *registers);
        take_stack(room);
        *registers = saved;
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn take_stack_of(_: Option<&mut libc::ucontext_t>, room: &mut [usize; FRAMES]) {
    take_stack(room);
}

fn sleep_while(phase: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    // SAFETY: the word is static, and the kernel only reads the time.
    unsafe {
        libc::syscall(libc::SYS_futex, PHASE.as_ptr(), libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, phase, &limit)
    };
}

fn wake() {
    // SAFETY: the word is static.
    unsafe { libc::syscall(libc::SYS_futex, PHASE.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, c_int::MAX) };
}

/// Sleeps for the time, unless a signal comes. Then it has `note` called, and lets the signal go on.
pub fn wait(time: Duration, note: impl FnOnce(Caught)) {
    let phase = PHASE.load(Acquire);
    if phase != POSTED {
        sleep_while(phase, time);
    }
    if PHASE.load(Acquire) != POSTED {
        return;
    }
    let signal = SIGNAL.load(Relaxed);
    let is_fatal = covered(signal).is_fatal.load(Relaxed);
    let stack = STACK.iter().map(|address| address.load(Relaxed)).take_while(|&address| address != 0).collect();
    let is_deferred = IS_IN_CHECKER.load(Relaxed) && STOPS.contains(&signal);
    let is_in_checker = IS_IN_CHECKER.load(Relaxed) && !is_deferred;
    note(Caught { signal, thread: THREAD.load(Relaxed), stack, is_fatal, is_in_checker });
    if STOPS.contains(&signal) {
        std::thread::sleep(PAUSE_FOR_OTHERS);
    }
    PHASE.store(if is_fatal { CLOSED } else { IDLE }, Release);
    wake();
    if is_deferred {
        // SAFETY: it is the signal that this process was sent.
        unsafe { libc::kill(libc::getpid(), signal) };
    }
}

type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// A program that has got hold of this handler may call it from its own, with one argument.
unsafe extern "C-unwind" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let (earlier, is_fatal) = (covered(signal).handler.load(Relaxed), covered(signal).is_fatal.load(Relaxed));
    // SAFETY: the location is this thread's own.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let is_in_charge =
        action(signal, None).is_some_and(|now| actions::is_ours(now.sa_sigaction) || now.sa_sigaction == libc::SIG_DFL);
    let is_wanted = actions::are_covered()
        && (is_in_charge || earlier != libc::SIG_DFL)
        && (is_fatal || SURVIVED.fetch_add(1, Relaxed) < MOST_SURVIVED);
    let is_in_checker = IS_THREAD_IN_CHECKER.get().is_some_and(|ask| ask());
    // SAFETY: the kernel has called us, and passed the context.
    let interrupted = is_in_charge.then(|| unsafe { context.cast::<libc::ucontext_t>().as_mut() }).flatten();
    let is_deferred = is_wanted && post(signal, is_in_checker, interrupted);
    // SAFETY: the earlier handler gets what the kernel would have given it, and ignores what it has no parameter for.
    unsafe {
        *errno = saved;
        if earlier != libc::SIG_DFL {
            std::mem::transmute::<usize, Handler>(earlier)(signal, info, context);
        } else if is_in_charge && !is_deferred {
            // It is blocked until we return. Where a later handler has called us, it would have found none to call.
            actions::uncover(signal);
            libc::raise(signal);
        }
    }
}

/// Says whether the watchdog will send the signal again. That lets a thread that is told to stop leave the checker.
#[inline(never)]
fn post(signal: c_int, is_in_checker: bool, interrupted: Option<&mut libc::ucontext_t>) -> bool {
    let is_first = PHASE.compare_exchange(IDLE, FILLING, AcqRel, Acquire).is_ok();
    if is_first {
        let mut stack = [0; FRAMES];
        take_stack_of(interrupted, &mut stack);
        // Behind this function, the handler and the kernel's way back comes the interrupted instruction itself.
        let ours = stack.iter().position(|&address| is_return_from_signal(address)).map_or(0, |position| position + 1);
        let outer =
            stack[ours..].iter().enumerate().map(|(depth, &address)| address + usize::from(depth == 0 && address != 0));
        STACK.iter().zip(outer.chain(std::iter::repeat(0))).for_each(|(slot, address)| slot.store(address, Relaxed));
        SIGNAL.store(signal, Relaxed);
        THREAD.store(super::threads::own(), Relaxed);
        IS_IN_CHECKER.store(is_in_checker, Relaxed);
        PHASE.store(POSTED, Release);
        wake();
    }
    let is_open = || [FILLING, POSTED].contains(&PHASE.load(Acquire));
    if is_in_checker && STOPS.contains(&signal) {
        return is_first;
    }
    const STEPS: u32 = 600;
    (0..STEPS).take_while(|_| is_open()).for_each(|_| sleep_while(PHASE.load(Acquire), LONGEST_WAIT / STEPS));
    false
}

/// Whether the address is that of the code through which a handler returns.
fn is_return_from_signal(address: usize) -> bool {
    #[cfg(target_arch = "x86_64")]
    return action(libc::SIGSEGV, None).and_then(|action| action.sa_restorer).is_some_and(|it| it as usize == address);
    // It lies in the page that the kernel maps into each process.
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: this call has no precondition.
    return address.wrapping_sub(unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize) < 1 << 14;
}
