//! Error handlers that stand in for `MPI_ERRORS_ARE_FATAL`, so that the checks have a word before the job ends.

use crate::library::{ask, success};
use mpi::ffi;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_core::{ErrorClass, Handle, as_checker, before_fatal_error, is_intercepting, running_call};

struct StandIns {
    /// For communicators whose handler the program has never set, and for those where it has.
    default: Handle,
    chosen: Handle,
    /// A communicator that keeps the real one.
    own: Handle,
}

static STAND_INS: OnceLock<StandIns> = OnceLock::new();
static WORLD_IS_FATAL: AtomicBool = AtomicBool::new(true);
/// Under `MPI_THREAD_MULTIPLE`, MPICH holds its lock while a handler runs, which can therefore make no calls.
static HANDLERS_ARE_LOCKED_IN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static PUT_OFF: Cell<Option<Error>> = const { Cell::new(None) };
}

/// Open MPI passes the procedure's name as the first variable argument, which travels like a fixed one.
type Handler = unsafe extern "C-unwind" fn(*mut ffi::MPI_Comm, *mut c_int, *const c_char, *const c_void);

fn handler_of(handle: Handle) -> ffi::MPI_Errhandler {
    ffi::MPI_Errhandler(handle.0 as _)
}

fn is_stand_in(handler: ffi::MPI_Errhandler) -> bool {
    STAND_INS.get().is_some_and(|ours| [ours.default, ours.chosen].contains(&Handle(handler.0 as i64)))
}

/// # Safety
/// MPI has just been initialised, and `own` is a copy of `MPI_COMM_WORLD`.
pub unsafe fn stand_in(own: ffi::MPI_Comm) -> Option<()> {
    // SAFETY: by this function's contract, and each handle is written before it is read.
    unsafe {
        let create = |function: Handler| {
            let mut handler = handler_of(Handle(0));
            let function = transmute::<Handler, ffi::MPI_Comm_errhandler_function>(function);
            success(ffi::PMPI_Comm_create_errhandler(function, &mut handler)).map(|()| Handle(handler.0 as i64))
        };
        let (fatal, mut initial) = (handler_of(Handle(constant!(MPI_ERRORS_ARE_FATAL))), handler_of(Handle(0)));
        success(ffi::PMPI_Comm_get_errhandler(own, &mut initial))?;
        success(ffi::PMPI_Comm_set_errhandler(own, fatal))?;
        let ours = StandIns { default: create(by_default)?, chosen: create(end_job)?, own: Handle(own.0 as i64) };
        let default = handler_of(STAND_INS.get_or_init(|| ours).default);
        let is_threaded = ask(|level| ffi::PMPI_Query_thread(level)) == Some(ffi::RSMPI_THREAD_MULTIPLE);
        HANDLERS_ARE_LOCKED_IN.store(is_threaded && cfg!(not(open_mpi)), Relaxed);
        // The launcher may have chosen another.
        if initial.0 == fatal.0 {
            success(ffi::PMPI_Comm_set_errhandler(ffi::RSMPI_COMM_WORLD, default))?;
            #[cfg(open_mpi)]
            success(ffi::PMPI_Comm_set_errhandler(ffi::RSMPI_COMM_SELF, default))?;
        }
        success(ffi::PMPI_Errhandler_free(&mut initial))
    }
}

pub fn in_place_of(handler: Handle, comm: Handle) -> Option<Handle> {
    let is_fatal = handler == Handle(constant!(MPI_ERRORS_ARE_FATAL));
    // SAFETY: a constant of the library.
    if comm == Handle(unsafe { ffi::RSMPI_COMM_WORLD }.0 as i64) {
        WORLD_IS_FATAL.store(is_fatal, Relaxed);
    }
    STAND_INS.get().filter(|_| is_fatal).map(|ours| ours.chosen)
}

/// # Safety
/// The address holds a reference to an error handler, which the program will free.
pub unsafe fn hide(handler: *mut ffi::MPI_Errhandler) {
    // SAFETY: by this function's contract. One reference is traded for another.
    unsafe {
        if let Some(ours) = STAND_INS.get().filter(|_| is_stand_in(*handler)) {
            ffi::PMPI_Errhandler_free(handler);
            ffi::PMPI_Comm_get_errhandler(ffi::MPI_Comm(ours.own.0 as _), handler);
        }
    }
}

pub fn class(code: c_int) -> ErrorClass {
    let mut class = None;
    // SAFETY: the query writes one integer.
    as_checker(|| class = ask(|class| unsafe { ffi::PMPI_Error_class(code, class) }).map(i64::from));
    let vague = [constant!(MPI_ERR_IN_STATUS), constant!(MPI_ERR_OTHER), constant!(MPI_ERR_INTERN)];
    match class {
        Some(class) if class == constant!(MPI_ERR_TRUNCATE) => ErrorClass::Truncation,
        Some(class) if vague.contains(&class) => ErrorClass::Vague,
        _ => ErrorClass::Local,
    }
}

/// An error for which MPI has called a stand-in.
#[derive(Clone, Copy)]
struct Error {
    comm: ffi::MPI_Comm,
    code: c_int,
    /// In MPICH a communicator whose handler was never set has whatever `MPI_COMM_WORLD` has at the time, except
    /// when the program calls the handler itself.
    is_fatal: bool,
}

unsafe extern "C-unwind" fn by_default(
    comm: *mut ffi::MPI_Comm,
    code: *mut c_int,
    name: *const c_char,
    _: *const c_void,
) {
    let is_asked_for = running_call().is_some_and(|(name, _)| name == "MPI_Comm_call_errhandler");
    let is_fatal = cfg!(open_mpi) || is_asked_for || WORLD_IS_FATAL.load(Relaxed);
    // SAFETY: MPI passes valid addresses.
    unsafe { Error { comm: *comm, code: *code, is_fatal }.raise(name) }
}

unsafe extern "C-unwind" fn end_job(comm: *mut ffi::MPI_Comm, code: *mut c_int, name: *const c_char, _: *const c_void) {
    // SAFETY: MPI passes valid addresses.
    unsafe { Error { comm: *comm, code: *code, is_fatal: true }.raise(name) }
}

/// Handles the error that was put off, now that its call has returned.
pub fn catch_up() {
    if let Some(error) = PUT_OFF.take() {
        // SAFETY: no MPI that we put errors off for looks at the name.
        unsafe { error.handle(std::ptr::null()) };
    }
}

impl Error {
    /// # Safety
    /// `name` is what MPI gave the handler.
    unsafe fn raise(self, name: *const c_char) {
        if !HANDLERS_ARE_LOCKED_IN.load(Relaxed) {
            // SAFETY: by this function's contract.
            unsafe { self.handle(name) };
        } else if is_intercepting() {
            PUT_OFF.set(Some(self));
        } else if self.is_fatal {
            self.exit();
        }
    }

    /// # Safety
    /// As for [`Self::raise`].
    unsafe fn handle(self, name: *const c_char) {
        let Self { mut comm, mut code, is_fatal } = self;
        // SAFETY: the communicator is the one that MPI named. Open MPI's own handler takes what ours was given.
        unsafe {
            if !is_fatal {
                type CallHandler = unsafe extern "C-unwind" fn(ffi::MPI_Comm, c_int) -> c_int;
                let call = crate::loader::hidden_definition(c"PMPI_Comm_call_errhandler");
                transmute::<*mut c_void, CallHandler>(call)(ffi::RSMPI_COMM_WORLD, code);
                return;
            }
            before_fatal_error(class(code));
            as_checker(|| {
                if let Some(original) = crate::loader::in_any_object(c"ompi_mpi_errors_are_fatal_comm_handler") {
                    transmute::<*mut c_void, Handler>(original)(&mut comm, &mut code, name, std::ptr::null());
                }
                ffi::PMPI_Comm_set_errhandler(comm, handler_of(Handle(constant!(MPI_ERRORS_ARE_FATAL))));
                ffi::PMPI_Comm_call_errhandler(comm, code);
            });
        }
    }

    /// For a procedure that we do not intercept. Even `MPI_Abort` would wait for the lock.
    fn exit(self) -> ! {
        let mut text = [0u8; ffi::MPI_MAX_ERROR_STRING as usize];
        let mut length = None;
        // SAFETY: the query takes no lock, and there is room for the longest text.
        let mut query = |length| unsafe { ffi::PMPI_Error_string(self.code, text.as_mut_ptr().cast(), length) };
        as_checker(|| length = ask(&mut query));
        eprintln!("Fatal error in MPI: {}", String::from_utf8_lossy(&text[..length.unwrap_or(0) as usize]));
        before_fatal_error(ErrorClass::Local);
        std::process::exit(1)
    }
}
