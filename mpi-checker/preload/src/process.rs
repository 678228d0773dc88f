//! Our part in the start and end of the process and of its threads, and in its signals.

use crate::visibility;
use std::ffi::{c_int, c_void};
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use typeart_mpi_core::host::signals;
use typeart_mpi_library::loader;

unsafe extern "C" {
    safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Exit handlers run in reverse order, and a preloaded library is set up before the program and even before the
/// handler that runs the libraries' destructors. So ours comes after every chance to call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn end(status: c_int, _: *mut c_void) {
        let _ = catch_unwind(|| typeart_mpi_core::on_exit(status));
    }
    extern "C" fn start() {
        on_exit(end, std::ptr::null_mut());
        let _ = catch_unwind(visibility::at_start);
    }
    start
};

/// The start-up code of each library calls this if it exists, after relocation and before the library's constructors.
/// So we learn that a plugin has brought MPI along, and need not stand between `dlopen` and its caller's run path.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    let _ = catch_unwind(visibility::after_loading);
}

/// # Safety
/// As for libc's, to which the call is passed on.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: by this function's contract.
    unsafe { signals::sigaction(signal, new, old) }
}

/// # Safety
/// As above.
#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: usize) -> usize {
    // SAFETY: by this function's contract.
    unsafe { signals::signal(signal, handler, false) }
}

/// # Safety
/// As above.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: usize) -> usize {
    // SAFETY: by this function's contract.
    unsafe { signals::signal(signal, handler, true) }
}

/// Only the one who starts a thread knows whether it is MPI's own, which never sends for the program.
///
/// # Safety
/// As for libc's, to which the call is passed on.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut libc::pthread_t,
    attributes: usize,
    start: usize,
    argument: usize,
) -> c_int {
    type Create = unsafe extern "C" fn(*mut libc::pthread_t, usize, usize, usize) -> c_int;
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if NEXT.load(Relaxed) == 0 {
        let Some(next) = loader::next_definition(c"pthread_create") else { return libc::ENOSYS };
        NEXT.store(next, Relaxed);
    }
    // Once the thread runs it may free the caller's variable, so it is read only where MPI has started the thread.
    let is_wanted = typeart_mpi_core::starts_library_threads();
    let (start, argument) = match typeart_mpi_core::starts_checked_thread() {
        true => ((begin_thread as *const ()).addr(), Box::into_raw(Box::new([start, argument])).expose_provenance()),
        false => (start, argument),
    };
    // SAFETY: by this function's contract.
    unsafe {
        let code = std::mem::transmute::<usize, Create>(NEXT.load(Relaxed))(thread, attributes, start, argument);
        if code == 0 && is_wanted {
            typeart_mpi_core::note_library_thread(*thread);
        }
        code
    }
}

/// Runs a thread that code with `--typeart-races` has started, and that will therefore tell how it synchronises.
unsafe extern "C-unwind" fn begin_thread(work: *mut [usize; 2]) -> usize {
    // SAFETY: `pthread_create` has put the program's function and its argument into this box.
    unsafe {
        let [start, argument] = *Box::from_raw(work);
        typeart_mpi_core::note_thread_event(typeart_mpi_core::ThreadEvent::Begins);
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize) -> usize>(start)(argument)
    }
}
