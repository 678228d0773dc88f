//! Our callbacks. Wherever `MPI_ERRORS_ARE_FATAL` would handle an error, a handler of ours stands in, so that the
//! checker has a word before the job ends. A program that asks for the handler gets the one that it expects.

use super::{Linked, Word, ask, call};
use crate::{Handle, Hooks, Library, ThreadLevel};
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::Role;

struct Installed {
    hooks: &'static dyn Hooks,
    /// For communicators whose handler the program has never set.
    default: Handle,
    comm: Handle,
    window: Handle,
    file: Option<Handle>,
    /// A communicator that keeps the real handler.
    own: Handle,
    /// Under `MPI_THREAD_MULTIPLE`, MPICH holds its lock while a handler runs, which can therefore make no calls.
    is_locked_in: bool,
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();
static WORLD_IS_FATAL: AtomicBool = AtomicBool::new(true);

thread_local! {
    static DEFERRED: Cell<Option<Raised>> = const { Cell::new(None) };
}

/// An error for which MPI has called a stand-in.
#[derive(Clone, Copy)]
struct Raised {
    kind: Kind,
    object: Handle,
    code: c_int,
    /// In MPICH a communicator whose handler was never set has whatever `MPI_COMM_WORLD` has at the time, except
    /// when the program calls the handler itself.
    is_fatal: bool,
}

/// Open MPI passes the procedure's name as the first variable argument, which travels like a fixed one.
type Handler = unsafe extern "C-unwind" fn(object: *mut c_void, code: *mut c_int, name: *const c_char);

impl Linked {
    pub(super) fn install_handlers(&self, hooks: &'static dyn Hooks) -> Option<()> {
        let constants = &self.constants;
        let (world, alone, fatal) = (constants.comm_world, constants.comm_self, constants.errors_are_fatal);
        let is_locked_in = self.world()?.thread_level == ThreadLevel::Multiple && !self.is_open_mpi();
        let address = |handler: Handler| handler as usize;
        // SAFETY: MPI is initialised, each handle is written before it is read, and the callbacks have their types.
        unsafe {
            let for_comm = |handler| self.ask_handle(|new| pmpi!(self, Comm_create_errhandler(address(handler), new)));
            let installed = Installed {
                hooks,
                default: for_comm(by_default)?,
                comm: for_comm(on_comm)?,
                window: self.ask_handle(|new| pmpi!(self, Win_create_errhandler(address(on_window), new)))?,
                file: self.ask_handle(|new| pmpi!(self, File_create_errhandler(address(on_file), new))),
                own: self.ask_handle(|own| pmpi!(self, Comm_dup(alone, own)))?,
                is_locked_in,
            };
            pmpi!(self, Comm_set_errhandler(installed.own, fatal))?;
            let default = INSTALLED.get_or_init(|| installed).default;
            let (copy, delete) = (do_not_copy as *const (), finalizing as *const ());
            let key = ask::<c_int>(|key| pmpi!(self, Comm_create_keyval(copy, delete, key, 0)))?;
            pmpi!(self, Comm_set_attr(alone, key, 0))?;

            let mut initial = self.ask_handle(|handler| pmpi!(self, Comm_get_errhandler(world, handler)))?;
            // The launcher or another tool may have chosen another.
            if initial == fatal {
                pmpi!(self, Comm_set_errhandler(world, default))?;
                if self.is_open_mpi() {
                    pmpi!(self, Comm_set_errhandler(alone, default))?;
                }
            }
            pmpi!(self, Errhandler_free(&mut initial.0))
        }
    }

    pub(super) fn stand_in(&self, handler: Handle, (kind, object): (Kind, Handle)) -> Option<Handle> {
        let is_fatal = handler == self.constants.errors_are_fatal;
        if (kind, object) == (Kind::Comm, self.constants.comm_world) {
            WORLD_IS_FATAL.store(is_fatal, Relaxed);
        }
        let ours = INSTALLED.get().filter(|_| is_fatal)?;
        match kind {
            Kind::Win => Some(ours.window),
            Kind::File => ours.file,
            _ => Some(ours.comm),
        }
    }

    pub(super) fn original(&self, mut handler: Handle) -> Option<Handle> {
        let ours = INSTALLED.get()?;
        ([ours.default, ours.comm, ours.window].contains(&handler) || Some(handler) == ours.file).then_some(())?;
        // SAFETY: the program's reference to our handler is traded for one to the real handler.
        unsafe {
            pmpi!(self, Errhandler_free(&mut handler.0));
            self.ask_handle(|real| pmpi!(self, Comm_get_errhandler(ours.own, real)))
        }
    }

    /// Handles the error that was deferred, now that its call has returned.
    pub(super) fn catch_up(&self) {
        if let Some(raised) = DEFERRED.take() {
            self.handle(raised, std::ptr::null());
        }
    }

    /// `name` is what MPI gave the handler, and only Open MPI looks at it.
    fn handle(&self, Raised { kind, mut object, mut code, is_fatal }: Raised, name: *const c_char) {
        let fatal = self.constants.errors_are_fatal;
        if !is_fatal {
            // SAFETY: the world's handler takes any code.
            unsafe { pmpi!(self, Comm_call_errhandler(self.constants.comm_world, code)) };
            return;
        }
        INSTALLED.get().into_iter().for_each(|ours| ours.hooks.on_fatal_error(&self.error(code)));
        let original = format!("ompi_mpi_errors_are_fatal_{}_handler", kind.type_name()[4..].to_lowercase());
        // SAFETY: the object is the one that MPI named. Open MPI's own handler takes what ours was given.
        unsafe {
            if let Some(original) = self.procedure(&original).filter(|_| self.is_open_mpi()) {
                call(original, &[(&mut object.0).word(), (&mut code).word(), name.word()]);
            }
            match kind {
                Kind::Win => {
                    pmpi!(self, Win_set_errhandler(object, fatal)).and(pmpi!(self, Win_call_errhandler(object, code)))
                }
                Kind::File => {
                    pmpi!(self, File_set_errhandler(object, fatal)).and(pmpi!(self, File_call_errhandler(object, code)))
                }
                _ => {
                    pmpi!(self, Comm_set_errhandler(object, fatal)).and(pmpi!(self, Comm_call_errhandler(object, code)))
                }
            };
        }
    }
}

/// # Safety
/// The other arguments are those that MPI gave a handler for this kind of object.
unsafe fn raise(kind: Kind, is_default: bool, object: *mut c_void, code: *mut c_int, name: *const c_char) {
    let Some((linked, ours)) = Linked::get().ok().zip(INSTALLED.get()) else { return };
    let is_narrow = linked.constants.handle_bytes == 4 && kind != Kind::File;
    // SAFETY: by this function's contract.
    let (object, code) = unsafe { (if is_narrow { (*object.cast::<i32>()).into() } else { *object.cast() }, *code) };
    let running = ours.hooks.running_role();
    let is_fatal =
        !is_default || linked.is_open_mpi() || running == Some(Role::CallHandler) || WORLD_IS_FATAL.load(Relaxed);
    let raised = Raised { kind, object: Handle(object), code, is_fatal };
    if !ours.is_locked_in {
        linked.handle(raised, name);
    } else if running.is_some() {
        DEFERRED.set(Some(raised));
    } else if is_fatal {
        // We do not intercept this procedure, and even `MPI_Abort` would wait for the lock.
        eprintln!("Fatal error in MPI: {}", linked.error(code).reason);
        std::process::exit(1)
    }
}

macro_rules! handlers {
    ($($name:ident: $kind:ident, $is_default:literal;)*) => {$(
        unsafe extern "C-unwind" fn $name(object: *mut c_void, code: *mut c_int, name: *const c_char) {
            // SAFETY: it is registered for this kind of object.
            unsafe { raise(Kind::$kind, $is_default, object, code, name) }
        }
    )*};
}

handlers! {
    by_default: Comm, true;
    on_comm: Comm, false;
    on_window: Win, false;
    on_file: File, false;
}

/// `MPI_Finalize` deletes the attributes of `MPI_COMM_SELF` first, and of those the oldest last.
extern "C" fn finalizing() -> c_int {
    INSTALLED.get().into_iter().for_each(|ours| ours.hooks.on_finalize());
    0
}

unsafe extern "C" fn do_not_copy(_: usize, _: c_int, _: usize, _: usize, _: usize, copies: *mut c_int) -> c_int {
    // SAFETY: MPI passes the address of a flag.
    unsafe { copies.write(0) };
    0
}
