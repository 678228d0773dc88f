//! Lets the watchdog note where a rank stood before a signal ends it.
//!
//! A handler may do little, so ours only takes the stack, wakes the watchdog and waits for it. Then it does what the
//! signal would have done: it calls the handler that was there before, or lets the default take its course.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use std::time::Duration;
use typeart_mpi_library::loader::Module;

const CRASHES: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
/// We take these only where they would end the process.
const STOPS: [c_int; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGXCPU];
const FRAMES: usize = 40;
/// The watchdog may need a lock that the interrupted code holds.
const LONGEST_WAIT: Duration = Duration::from_secs(6);
/// A program whose own handler mends a fault may have any number of them.
const MOST_SURVIVED: u32 = 3;

struct Installed {
    process: u32,
    /// Each with whether it ends the process.
    earlier: Vec<(c_int, libc::sigaction, bool)>,
    /// Whether the calling thread may hold a lock of the checker's.
    is_in_checker: fn() -> bool,
}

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

static INSTALLED: OnceLock<Installed> = OnceLock::new();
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

fn action(signal: c_int, new: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    // SAFETY: all zeros is a valid action, and a new one is ours or one that was there before.
    unsafe {
        let mut old = std::mem::zeroed();
        (libc::sigaction(signal, new.map_or(std::ptr::null(), std::ptr::from_ref), &mut old) == 0).then_some(old)
    }
}

/// These libraries' handlers only print a stack, and then let the process die.
fn belongs_to_a_library(handler: usize) -> bool {
    const LIBRARIES: [&str; 7] =
        ["libucs.", "libopen-pal.", "libevent", "libpsm", "libinfinipath.", "libmpi", "libgfortran."];
    let is_listed = |module: Module| {
        let path = module.path.to_string_lossy();
        LIBRARIES.iter().any(|name| path.rsplit('/').next().is_some_and(|file| file.starts_with(name)))
    };
    Module::containing(handler).is_some_and(is_listed)
}

/// Whether a handler of the program's could run at any moment.
pub fn has_asynchronous_handlers() -> bool {
    let is_programs = |action: libc::sigaction| {
        ![libc::SIG_DFL, libc::SIG_IGN, handle as Handler as usize].contains(&action.sa_sigaction)
            && !belongs_to_a_library(action.sa_sigaction)
    };
    (1..=libc::SIGRTMAX())
        .filter(|signal| !CRASHES.contains(signal))
        .filter_map(|signal| action(signal, None))
        .any(is_programs)
}

pub fn install(is_in_checker: fn() -> bool) {
    let earlier = CRASHES.into_iter().chain(STOPS).filter_map(|signal| {
        let earlier = action(signal, None).filter(|earlier| earlier.sa_sigaction != libc::SIG_IGN)?;
        let is_default = earlier.sa_sigaction == libc::SIG_DFL;
        (is_default || CRASHES.contains(&signal))
            .then(|| (signal, earlier, is_default || belongs_to_a_library(earlier.sa_sigaction)))
    });
    let installed =
        INSTALLED.get_or_init(|| Installed { process: std::process::id(), earlier: earlier.collect(), is_in_checker });
    // The first call loads the unwinder.
    take_stack(&mut [0; FRAMES]);
    for &(signal, earlier, _) in &installed.earlier {
        let restarts = if earlier.sa_sigaction == libc::SIG_DFL { libc::SA_RESTART | libc::SA_ONSTACK } else { 0 };
        let sa_flags = earlier.sa_flags | restarts | libc::SA_SIGINFO;
        action(signal, Some(&libc::sigaction { sa_sigaction: handle as Handler as usize, sa_flags, ..earlier }));
    }
}

/// Puts the earlier handlers back, where the program has not chosen others since.
pub fn uninstall() {
    PHASE.store(CLOSED, Release);
    wake();
    for (signal, earlier, _) in INSTALLED.get().into_iter().flat_map(|installed| &installed.earlier) {
        if action(*signal, None).is_some_and(|now| now.sa_sigaction == handle as Handler as usize) {
            action(*signal, Some(earlier));
        }
    }
}

fn take_stack(room: &mut [usize; FRAMES]) {
    // SAFETY: there is room for as many addresses as `backtrace` is told.
    unsafe { libc::backtrace(room.as_mut_ptr().cast(), FRAMES as c_int) };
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
    let (signal, earlier) = (SIGNAL.load(Relaxed), INSTALLED.get().into_iter().flat_map(|it| &it.earlier));
    let is_fatal = { earlier }.any(|&(own, _, is_fatal)| own == signal && is_fatal);
    let stack = STACK.iter().map(|address| address.load(Relaxed)).take_while(|&address| address != 0).collect();
    let is_deferred = IS_IN_CHECKER.load(Relaxed) && STOPS.contains(&signal);
    let is_in_checker = IS_IN_CHECKER.load(Relaxed) && !is_deferred;
    note(Caught { signal, thread: THREAD.load(Relaxed), stack, is_fatal, is_in_checker });
    PHASE.store(if is_fatal { CLOSED } else { IDLE }, Release);
    wake();
    if is_deferred {
        // SAFETY: it is the signal that this process was sent.
        unsafe { libc::kill(libc::getpid(), signal) };
    }
}

type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// A program that has saved this handler may call it with one argument, so the others are only passed on.
unsafe extern "C-unwind" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(installed) = INSTALLED.get() else { return };
    let Some(&(_, earlier, is_fatal)) = installed.earlier.iter().find(|(own, ..)| *own == signal) else { return };
    // SAFETY: the location is this thread's own.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let is_in_charge =
        action(signal, None).is_some_and(|now| [handle as Handler as usize, libc::SIG_DFL].contains(&now.sa_sigaction));
    let is_wanted = installed.process == std::process::id()
        && (is_in_charge || earlier.sa_sigaction != libc::SIG_DFL)
        && (is_fatal || SURVIVED.fetch_add(1, Relaxed) < MOST_SURVIVED);
    let is_deferred = is_wanted && post(signal, (installed.is_in_checker)());
    // SAFETY: the earlier handler gets what the kernel would have given it, and ignores what it has no parameter for.
    unsafe {
        *errno = saved;
        if earlier.sa_sigaction != libc::SIG_DFL {
            std::mem::transmute::<usize, Handler>(earlier.sa_sigaction)(signal, info, context);
        } else if is_in_charge && !is_deferred {
            // It is blocked until we return. Where a later handler has called us, it would have found none to call.
            action(signal, Some(&earlier));
            libc::raise(signal);
        }
    }
}

/// Says whether the watchdog will send the signal again. That lets a thread that is told to stop leave the checker.
#[inline(never)]
fn post(signal: c_int, is_in_checker: bool) -> bool {
    let is_first = PHASE.compare_exchange(IDLE, FILLING, AcqRel, Acquire).is_ok();
    if is_first {
        let mut stack = [0; FRAMES];
        take_stack(&mut stack);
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
