//! Tells the program's calls from those that MPI, its Fortran bindings, callbacks, other tools and the checker make.
//!
//! The Fortran bindings convert handles, constants and array descriptors and then call `MPI_X` or `PMPI_X`. So we
//! intercept both C names and check there, and a Fortran interceptor only notes who called. That way each call is
//! checked once, in the library's own interpretation, whichever binding and compiler made it.

#![allow(unsafe_code, reason = "this is where the program's calls arrive")]

use super::{Checker, Plan};
use crate::calls::{Call, Forward, Words};
use crate::host::runtime::Runtime;
use crate::host::{Journal, threads};
use std::cell::Cell;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock, PoisonError};
use typeart_mpi_library::{Control, Linked, loader};
use typeart_mpi_table::roles::{Lifecycle, Role, Semantics};
use typeart_mpi_table::{Form, procedures};
use typeart_report::{Check, INCOMPLETE, sink};

/// An intercepted symbol.
#[derive(Debug)]
pub struct Entry {
    pub symbol: &'static CStr,
    /// The position in the table of procedures.
    pub procedure: u16,
    pub form: Form,
    pub binding: Binding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    C,
    /// The `PMPI_` name.
    Profiling,
    Fortran,
}

impl Entry {
    fn semantics(&self) -> Semantics {
        procedures()[usize::from(self.procedure)].semantics
    }
}

#[derive(Clone, Copy)]
enum Inside {
    Program,
    Fortran(*const FortranCall<'static>),
    Mpi(&'static Entry),
    Checker,
}

struct FortranCall<'a> {
    entry: &'static Entry,
    site: usize,
    words: &'a Words,
    by_program: bool,
    /// Whether the binding has called the C procedure.
    is_seen: Cell<bool>,
}

#[derive(Clone, Copy)]
struct Position {
    inside: Inside,
    /// The stack pointer at the intercepted call that we are inside of.
    frame: usize,
    /// How many of the calls that we are inside of are being followed.
    depth: usize,
}

const IN_PROGRAM: Position = Position { inside: Inside::Program, frame: 0, depth: 0 };

struct ThisThread {
    position: Cell<Position>,
    /// 0 until it is needed.
    id: Cell<u32>,
    /// The runtime's, there with the id.
    scratch_switch: Cell<Option<&'static Cell<bool>>>,
}

impl ThisThread {
    #[inline]
    fn id(&self) -> u32 {
        if self.id.get() == 0 {
            self.introduce();
        }
        self.id.get()
    }

    #[cold]
    fn introduce(&self) {
        self.id.set(threads::own());
        self.scratch_switch.set(Runtime::get().scratch_switch());
    }

    #[inline(always)]
    fn switch_scratch(&self, is_on: bool) {
        self.scratch_switch.get().into_iter().for_each(|switch| switch.set(is_on));
    }
}

thread_local! {
    static THIS_THREAD: ThisThread = const { ThisThread { position: Cell::new(IN_PROGRAM), id: Cell::new(0), scratch_switch: Cell::new(None) } };
}

static CHECKER: OnceLock<Checker> = OnceLock::new();
/// The threads that MPI has started for itself.
static LIBRARY_THREADS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Restores the position, also when an error handler throws a C++ exception.
struct Leave<'a>(&'a Cell<Position>, Position);

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// Ends a call that an exception leaves.
struct Unwinding<F: FnMut()>(F);

impl<F: FnMut()> Drop for Unwinding<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Checks a call and runs it with `forward`, whose result it returns. `site` is the call's return address, and
/// `frame` the stack pointer at its entry.
///
/// # Safety
/// `words` are the arguments that the program passed to `entry`, and `forward` calls the definition that ours hides.
pub unsafe fn intercept(
    entry: &'static Entry,
    (site, frame): (usize, usize),
    words: &Words,
    forward: Forward,
) -> usize {
    // SAFETY: the variable has no destructor, so it lasts as long as this thread.
    let thread = unsafe { &*THIS_THREAD.with(std::ptr::from_ref) };
    // An error handler may have left the outer call by `longjmp`.
    let is_outermost = frame >= thread.position.get().frame;
    // SAFETY: by this function's contract.
    unsafe {
        match entry.binding {
            Binding::C | Binding::Profiling if is_outermost => {
                let _leave = Leave(&thread.position, IN_PROGRAM);
                follow::<true>(thread, entry, (true, frame, 0), (site, frame), (words, None), forward)
            }
            _ => intercept_nested(thread, entry, (site, frame), words, forward),
        }
    }
}

/// # Safety
/// As for [`intercept`].
#[inline(never)]
unsafe fn intercept_nested(
    thread: &ThisThread,
    entry: &'static Entry,
    (site, frame): (usize, usize),
    words: &Words,
    forward: Forward,
) -> usize {
    let outer = Some(thread.position.get()).filter(|outer| frame < outer.frame).unwrap_or(IN_PROGRAM);
    let _leave = Leave(&thread.position, outer);
    let enter = |inside, depth| thread.position.set(Position { inside, frame, depth });
    let (mut by_program, mut origin, mut fortran_words) = (true, (site, frame), None);
    match (outer.inside, entry.binding) {
        (Inside::Program, Binding::C | Binding::Profiling) => {}
        (Inside::Program | Inside::Mpi(_), Binding::Fortran) => {
            let by_program = matches!(outer.inside, Inside::Program);
            let call = FortranCall { entry, site, words, by_program, is_seen: Cell::new(false) };
            enter(Inside::Fortran((&raw const call).cast()), outer.depth);
            let result = forward(words);
            if let Some(checker) = CHECKER.get().filter(|_| !call.is_seen.get()) {
                enter(Inside::Checker, outer.depth);
                guarded(|| checker.note_unseen(checker.plan(entry.procedure.into(), entry.form), thread.id()));
            }
            return result;
        }
        (Inside::Checker, _) | (_, Binding::Fortran) => return forward(words),
        // Another tool passes on the call that we have given it.
        (Inside::Mpi(running), Binding::Profiling)
            if (running.binding, running.procedure) == (Binding::C, entry.procedure) =>
        {
            enter(Inside::Mpi(entry), outer.depth);
            return forward(words);
        }
        // MPI does one call through others.
        (Inside::Mpi(running), Binding::Profiling) if !running.semantics().runs_callbacks => return forward(words),
        (Inside::Mpi(_), _) => by_program = false,
        (Inside::Fortran(call), _) => {
            // SAFETY: it lies in the Fortran interceptor's frame, which is still above ours.
            let call = unsafe { &*call };
            let is_its_own = call.entry.procedure == entry.procedure;
            call.is_seen.update(|is_seen| is_seen || is_its_own);
            (by_program, origin) = (call.by_program && is_its_own, (call.site, outer.frame));
            fortran_words = (by_program && call.entry.form == entry.form).then_some(call.words);
        }
    }
    // SAFETY: by this function's contract.
    unsafe { follow::<false>(thread, entry, (by_program, frame, outer.depth), origin, (words, fortran_words), forward) }
}

/// # Safety
/// As for [`intercept`]. `origin` is where the program has called, which may be a Fortran binding. Outermost calls
/// get a copy of their own, in which the compiler knows the depth.
#[inline(always)]
unsafe fn follow<const IS_OUTERMOST: bool>(
    thread: &ThisThread,
    entry: &'static Entry,
    (by_program, frame, depth): (bool, usize, usize),
    origin: (usize, usize),
    (words, fortran_words): (&Words, Option<&Words>),
    forward: Forward,
) -> usize {
    let enter = |inside, depth| thread.position.set(Position { inside, frame, depth });
    enter(Inside::Checker, depth);
    let Some((checker, plan)) = guarded(|| plan(entry)) else { return forward(words) };
    // SAFETY: by this function's contract, and the plan is that of `entry`.
    let call =
        unsafe { Call::new(&plan.signature, (by_program, thread.id()), origin, (words, fortran_words), forward) };
    let Some(errands) = guarded(
        #[inline(always)]
        || checker.before(plan, &call, depth),
    ) else {
        return forward(words);
    };
    let unwinding = Unwinding(|| {
        thread.switch_scratch(false);
        enter(Inside::Checker, depth);
        guarded(|| checker.ask_and_finish(plan, &call, depth, None, -1));
    });
    enter(Inside::Mpi(entry), depth + 1);
    thread.switch_scratch(plan.only_needs_scratch);
    let result = match &errands {
        None => call.run(),
        Some(errands) => checker.run(&call, errands),
    };
    thread.switch_scratch(false);
    if result as i32 != 0 {
        checker.control.into_iter().for_each(Control::handle_deferred_error);
    }
    std::mem::forget(unwinding);
    enter(Inside::Checker, depth);
    guarded(
        #[inline(always)]
        || checker.after(plan, &call, depth, errands, result as i32),
    );
    result
}

#[inline(always)]
fn plan(entry: &Entry) -> (&'static Checker, &'static Plan) {
    let checker = CHECKER.get().unwrap_or_else(make_checker);
    (checker, checker.plan(entry.procedure.into(), entry.form))
}

#[cold]
fn make_checker() -> &'static Checker {
    CHECKER.get_or_init(|| {
        let library = Linked::get().unwrap_or_else(|reason| {
            eprintln!("typeart: error: {reason}");
            threads::end_process(INCOMPLETE)
        });
        if sink::settings().checks.contains(Check::BufferLifetime) {
            Runtime::get().delay_frees();
        }
        Checker::new((library, Some(library)), Runtime::get(), &Journal)
    })
}

/// The process's checker, if it has called MPI.
pub(super) fn existing() -> Option<&'static Checker> {
    CHECKER.get()
}

/// For callbacks of our own: runs `work` with this thread's id, and takes none of its MPI calls for the program's.
pub(super) fn as_checker(work: impl FnOnce(u32)) {
    THIS_THREAD.with(|thread| {
        let _leave = Leave(
            &thread.position,
            thread.position.replace(Position { inside: Inside::Checker, frame: usize::MAX, depth: 0 }),
        );
        guarded(|| work(thread.id()));
    });
}

pub(super) fn is_in_checker() -> bool {
    THIS_THREAD.with(|thread| matches!(thread.position.get().inside, Inside::Checker))
}

/// A signal handler may ask this, though it may have come while the position was only half written.
pub(super) fn is_in_program() -> bool {
    THIS_THREAD.with(|thread| matches!(thread.position.get().inside, Inside::Program))
}

/// The role of the intercepted call that this thread is inside of.
pub(super) fn running_role() -> Option<Role> {
    match THIS_THREAD.with(|thread| thread.position.get().inside) {
        Inside::Program => None,
        Inside::Mpi(entry) => Some(entry.semantics().role),
        Inside::Fortran(_) | Inside::Checker => Some(Role::Plain),
    }
}

/// Whether a thread that this one starts now is MPI's own: this one is, or is inside the library's initialisation.
pub fn starts_library_threads() -> bool {
    let is_initialising = |entry: &Entry| {
        matches!(entry.semantics().role, Role::Lifecycle(Lifecycle::Init | Lifecycle::SessionInit))
            && Linked::get()
                .is_ok_and(|library| loader::hidden_definition(entry.symbol).is_some_and(|it| library.contains(it)))
    };
    let answer = || match THIS_THREAD.with(|thread| thread.position.get().inside) {
        Inside::Mpi(entry) => is_initialising(entry),
        // The process may have forked while another thread held the lock.
        _ => LIBRARY_THREADS.try_lock().is_ok_and(|known| known.contains(&threads::own())),
    };
    guarded(answer).unwrap_or(false)
}

pub fn note_library_thread(thread: libc::pthread_t) {
    LIBRARY_THREADS.lock().unwrap_or_else(PoisonError::into_inner).extend(threads::id_of(thread));
}

pub(super) fn library_threads() -> Vec<u32> {
    LIBRARY_THREADS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// A fault in the checker must not end the program. The panic's message has been printed.
#[inline(always)]
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| note_own_fault()).ok()
}

#[cold]
fn note_own_fault() {
    sink::stand_down(Check::ALL, "the checker has had a fault of its own, and has skipped a call");
}
