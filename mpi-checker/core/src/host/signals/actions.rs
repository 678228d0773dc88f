//! Puts our handler in front of the program's actions, which are still all that the program sees.
//!
//! The program may change an action inside a handler, so that takes no lock and no memory here.

use super::{CRASHES, Handler, STOPS, handle};
use std::ffi::{CStr, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use typeart_mpi_library::loader::{self, Module};

/// What lies behind our handler.
pub(super) struct Covered {
    pub handler: AtomicUsize,
    flags: AtomicI32,
    /// Whether it ends the process.
    pub is_fatal: AtomicBool,
}

static COVERED: [Covered; 32] =
    [const { Covered { handler: AtomicUsize::new(0), flags: AtomicI32::new(0), is_fatal: AtomicBool::new(false) } }; _];
/// The process whose actions are covered, or 0. The child of a `vfork` shares this memory, but not the actions.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// The functions that the checker hides, and passes each call on to.
const SETTERS: [&CStr; 3] = [c"sigaction", c"signal", c"__sysv_signal"];

fn setter(index: usize) -> Option<usize> {
    static KNOWN: [AtomicUsize; SETTERS.len()] = [const { AtomicUsize::new(0) }; _];
    if KNOWN[index].load(Relaxed) == 0 {
        // All at once, since a later call may come from a handler.
        KNOWN.iter().zip(SETTERS).for_each(|(it, name)| it.store(loader::next_definition(name).unwrap_or(0), Relaxed));
    }
    Some(KNOWN[index].load(Relaxed)).filter(|&address| address != 0)
}

/// # Safety
/// As for `sigaction`.
unsafe fn real_sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
    // SAFETY: that is its type, and the caller's promise.
    setter(0).map_or(-1, |it| unsafe { std::mem::transmute::<usize, Sigaction>(it)(signal, new, old) })
}

pub(super) fn action(signal: c_int, new: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    // SAFETY: all zeros is a valid action, and a new one is ours or one that was there before.
    unsafe {
        let mut old = std::mem::zeroed();
        (real_sigaction(signal, new.map_or(std::ptr::null(), std::ptr::from_ref), &mut old) == 0).then_some(old)
    }
}

pub(super) fn is_ours(handler: usize) -> bool {
    handler == handle as Handler as usize
}

pub(super) fn covered(signal: c_int) -> &'static Covered {
    &COVERED[signal as usize % COVERED.len()]
}

pub(super) fn are_covered() -> bool {
    PROCESS.load(Relaxed) == std::process::id()
}

fn cover(signal: c_int, only_prints: fn(usize) -> bool) -> Option<libc::sigaction> {
    let now = action(signal, None).filter(|now| now.sa_sigaction != libc::SIG_IGN && !is_ours(now.sa_sigaction))?;
    let (is_default, covered) = (now.sa_sigaction == libc::SIG_DFL, covered(signal));
    (CRASHES.contains(&signal) || is_default && STOPS.contains(&signal)).then_some(())?;
    let is_fatal = is_default || only_prints(now.sa_sigaction);
    covered.handler.store(now.sa_sigaction, Relaxed);
    covered.flags.store(now.sa_flags, Relaxed);
    covered.is_fatal.store(is_fatal, Relaxed);
    // A handler of the program's runs on the stack that it has asked for.
    let sa_flags = now.sa_flags | libc::SA_SIGINFO | if is_fatal { libc::SA_RESTART | libc::SA_ONSTACK } else { 0 };
    action(signal, Some(&libc::sigaction { sa_sigaction: handle as Handler as usize, sa_flags, ..now }))
}

fn as_the_programs(signal: c_int, action: libc::sigaction) -> libc::sigaction {
    let Covered { handler, flags, .. } = covered(signal);
    match is_ours(action.sa_sigaction) {
        true => libc::sigaction { sa_sigaction: handler.load(Relaxed), sa_flags: flags.load(Relaxed), ..action },
        false => action,
    }
}

pub(super) fn uncover(signal: c_int) {
    action(signal, None)
        .filter(|now| is_ours(now.sa_sigaction))
        .map(|now| action(signal, Some(&as_the_programs(signal, now))));
}

pub(super) fn cover_all() {
    CRASHES.into_iter().chain(STOPS).for_each(|signal| _ = cover(signal, belongs_to_a_library));
    PROCESS.store(std::process::id(), Relaxed);
}

pub(super) fn uncover_all() {
    PROCESS.store(0, Relaxed);
    CRASHES.into_iter().chain(STOPS).for_each(uncover);
}

fn cover_again(signal: c_int) {
    are_covered().then(|| cover(signal, |_| false));
}

/// The program's call of `sigaction`.
///
/// # Safety
/// As for that.
pub unsafe fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let code = real_sigaction(signal, new, old);
        if code == 0 {
            old.as_mut().into_iter().for_each(|old| *old = as_the_programs(signal, *old));
            (!new.is_null()).then(|| cover_again(signal));
        }
        code
    }
}

/// The program's call of `signal`, which strict ISO C gives System V's meaning.
///
/// # Safety
/// As for that.
pub unsafe fn signal(signal: c_int, handler: usize, is_system_v: bool) -> usize {
    type Signal = unsafe extern "C" fn(c_int, usize) -> usize;
    let Some(real) = setter(1 + usize::from(is_system_v)) else { return libc::SIG_ERR };
    // SAFETY: that is its type, and the caller's promise.
    let old = unsafe { std::mem::transmute::<usize, Signal>(real)(signal, handler) };
    let old = if is_ours(old) { covered(signal).handler.load(Relaxed) } else { old };
    (old != libc::SIG_ERR).then(|| cover_again(signal));
    old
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
        ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            && !is_ours(action.sa_sigaction)
            && !belongs_to_a_library(action.sa_sigaction)
    };
    (1..=libc::SIGRTMAX())
        .filter(|signal| !CRASHES.contains(signal))
        .filter_map(|signal| action(signal, None))
        .any(is_programs)
}
