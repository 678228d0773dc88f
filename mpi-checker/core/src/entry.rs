//! Tells the program's calls from those that MPI, its Fortran bindings, other tools and the checker make.
//!
//! The Fortran bindings convert handles, constants and array descriptors and then call `MPI_X` or `PMPI_X`. So we
//! intercept both C names and check there, and a Fortran interceptor only notes who called. That way each call is
//! checked once, in the library's own interpretation, whichever binding and compiler made it.

use crate::Library;
use crate::call::{Call, Forward, Origin, Signature, succeeded};
use crate::checker::{Checker, Detour, Notes, Plan, Step};
use crate::repeats::{self, Key, Recalled, Rest};
use std::cell::Cell;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use typeart_mpi_table::{Form, procedures};

/// An intercepted symbol.
#[derive(Debug)]
pub struct Entry {
    pub symbol: &'static CStr,
    /// The position in the table of procedures.
    pub procedure: u16,
    pub form: Form,
    pub binding: Binding,
}

impl Entry {
    pub(crate) const FORMS: usize = 2;

    /// The same for all bindings of one form of a procedure.
    #[inline]
    pub(crate) fn number(&self) -> usize {
        Self::FORMS * usize::from(self.procedure) + usize::from(self.form == Form::Large)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    C,
    /// The `PMPI_` name.
    Profiling,
    Fortran,
}

#[derive(Clone, Copy)]
enum Inside {
    Program,
    Fortran(*const FortranCall<'static>),
    /// With the call's return address.
    Mpi(&'static Entry, usize),
    Checker,
}

struct FortranCall<'a> {
    entry: &'static Entry,
    site: usize,
    words: &'a [usize],
}

#[derive(Clone, Copy)]
struct Position {
    inside: Inside,
    /// The stack pointer at the intercepted call that we are inside of.
    frame: usize,
}

const IN_PROGRAM: Position = Position { inside: Inside::Program, frame: 0 };

thread_local! {
    static POSITION: Cell<Position> = const { Cell::new(IN_PROGRAM) };
}

/// Restores the position, also when an error handler throws a C++ exception.
struct Leave<'a>(&'a Cell<Position>, Position);

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// Checks a call and runs it with `forward`, whose result it returns. `site` is the call's return address, and
/// `frame` the caller's stack pointer.
///
/// # Safety
/// `words` are the arguments that the program passed to `entry`, and `forward` calls the library's own definition.
#[inline(always)]
pub unsafe fn intercept<const WORDS: usize>(
    library: &'static dyn Library,
    entry: &'static Entry,
    (site, frame): (usize, usize),
    words: &[usize; WORDS],
    forward: impl Fn(&[usize]) -> usize,
) -> usize {
    // SAFETY: the variable has no destructor, so it lasts as long as this thread.
    let position = unsafe { &*POSITION.with(std::ptr::from_ref) };
    // Most calls are the program's own and have passed before, so this part is compiled for each number of words.
    let key = Key { place: (entry.number(), site), words };
    if matches!(position.get().inside, Inside::Program)
        && entry.binding != Binding::Fortran
        && let Some(checker) = Checker::existing()
        && let Some(recalled) = repeats::recall(checker, key, |rest| rest != Rest::Steps)
    {
        let _leave = Leave(position, IN_PROGRAM);
        let enter = |inside| position.set(Position { inside, frame });
        return run_recalled(checker, Inside::Mpi(entry, site), recalled, || forward(words), enter);
    }
    // SAFETY: by this function's contract.
    unsafe { intercept_any(library, entry, position, (site, frame), words, &forward) }
}

/// # Safety
/// As for [`intercept`].
unsafe fn intercept_any(
    library: &'static dyn Library,
    entry: &'static Entry,
    position: &Cell<Position>,
    (site, frame): (usize, usize),
    words: &[usize],
    forward: Forward,
) -> usize {
    let outer = position.get();
    // An error handler may have left the outer call by `longjmp`.
    let inside = if frame < outer.frame { outer.inside } else { Inside::Program };
    let _leave = Leave(position, Position { inside, ..outer });
    let enter = |inside| position.set(Position { inside, frame });
    let (mut origin, mut fortran_words) = (Origin { site, frame, by_program: true, by_library: false }, None);
    match (inside, entry.binding) {
        (Inside::Program, Binding::C | Binding::Profiling) => {}
        (Inside::Program, Binding::Fortran) => {
            let call = FortranCall { entry, site, words };
            enter(Inside::Fortran((&raw const call).cast()));
            return forward(words);
        }
        (Inside::Checker, _) | (_, Binding::Fortran) => return forward(words),
        // Another tool passes on the call that we have given it.
        (Inside::Mpi(outer, _), Binding::Profiling)
            if (outer.binding, outer.procedure) == (Binding::C, entry.procedure) =>
        {
            return forward(words);
        }
        (Inside::Mpi(outer, _), binding) => {
            origin.by_program = false;
            origin.by_library = binding == Binding::Profiling && !runs_attribute_callbacks(outer);
        }
        (Inside::Fortran(call), _) => {
            // SAFETY: it lies in the Fortran interceptor's frame, which is still above ours.
            let call = unsafe { &*call };
            let by_program = call.entry.procedure == entry.procedure;
            origin = Origin { site: call.site, frame: outer.frame, by_program, by_library: !by_program };
            fortran_words = (origin.by_program && call.entry.form == entry.form).then_some(call.words);
        }
    }
    enter(Inside::Checker);
    let checker = Checker::get(library);
    let plan = checker.plan(entry);
    // SAFETY: by this function's contract, and the plan is that of `entry`.
    let call = unsafe { Call::new(&plan.signature, origin, words, fortran_words, forward) };
    let recalled = guarded(|| plan.recall(checker, &call)).flatten();
    match recalled {
        Some((_, recalled)) if recalled.rest != Rest::Steps => {
            run_recalled(checker, Inside::Mpi(entry, origin.site), recalled, || forward(words), enter)
        }
        // SAFETY: by this function's contract.
        _ => unsafe { check_and_run(checker, plan, entry, &call, recalled, (words, forward), &enter) },
    }
}

/// Runs a call that no step has to see.
#[inline(always)]
fn run_recalled(
    checker: &Checker,
    inside: Inside,
    Recalled { slot, rest, .. }: Recalled,
    forward: impl FnOnce() -> usize,
    enter: impl Fn(Inside),
) -> usize {
    let exchange = if rest == Rest::Routine { checker.exchange.get() } else { None };
    exchange.into_iter().for_each(|exchange| exchange.begin_routine(slot));
    enter(inside);
    let result = forward();
    if !succeeded(result) {
        checker.library.handle_error();
        enter(Inside::Checker);
        guarded(|| exchange.map(|exchange| exchange.fail_routine(checker, result as i32)));
    } else if let Some(exchange) = exchange.filter(|exchange| exchange.end_routine()) {
        enter(Inside::Checker);
        guarded(|| exchange.catch_up(checker));
    }
    result
}

/// # Safety
/// As for [`intercept`].
#[inline(never)]
unsafe fn check_and_run(
    checker: &Checker,
    plan: &Plan,
    entry: &'static Entry,
    call: &Call,
    recalled: Option<(&[&'static dyn Step], Recalled)>,
    (words, forward): (&[usize], Forward),
    enter: &impl Fn(Inside),
) -> usize {
    let mut notes = Notes::default();
    if let Some((steps, Recalled { slot, has_data, .. })) = recalled {
        (notes.has_data, notes.recalled_in) = (has_data, (steps.len() == 1).then_some(slot));
    }
    let steps =
        guarded(|| plan.before(checker, call, recalled.map(|(steps, _)| steps), &mut notes)).unwrap_or_default();
    enter(Inside::Mpi(entry, call.site));
    let result = match notes.detour {
        None => forward(words),
        // SAFETY: by this function's contract, and a step asks only for what its procedure can take.
        Some(detour) => unsafe { take_detour(checker.library, &plan.signature, detour, words, forward, enter) },
    };
    if !succeeded(result) {
        enter(Inside::Mpi(entry, call.site));
        checker.library.handle_error();
    }
    if notes.follow_up || !succeeded(result) {
        notes.code = result as i32;
        enter(Inside::Checker);
        guarded(|| steps.iter().rev().for_each(|step| step.after(checker, call, &mut notes, succeeded(result))));
    }
    result
}

/// # Safety
/// As for [`intercept`], and the detour must make a valid call.
#[inline(never)]
unsafe fn take_detour(
    library: &dyn Library,
    signature: &Signature,
    detour: Detour,
    words: &[usize],
    forward: Forward,
    enter: impl Fn(Inside),
) -> usize {
    let mut words = smallvec::SmallVec::<[usize; 16]>::from_slice(words);
    if let Detour::Replace(argument, word) | Detour::Synchronise(Some((argument, word))) = detour {
        words[usize::from(argument.index())] = word;
    }
    if let Detour::Replace(..) = detour {
        return forward(&words);
    }
    enter(Inside::Checker);
    // SAFETY: by this function's contract.
    unsafe { library.send_synchronously(&signature.name, &words) as usize }
}

/// A Fortran callback reaches us by a `PMPI_` name, as MPI's own calls do. These procedures make none of those that
/// communicate.
#[cold]
fn runs_attribute_callbacks(entry: &Entry) -> bool {
    let name = procedures()[usize::from(entry.procedure)].name;
    ["_Finalize", "_free", "_disconnect", "dup", "_attr", "_Attr_"].iter().any(|part| name.contains(part))
}

/// For callbacks of our own: runs `work`, whose MPI calls are then not taken for the program's.
pub fn as_checker(work: impl FnOnce()) {
    let outer = POSITION.replace(Position { inside: Inside::Checker, frame: usize::MAX });
    guarded(work);
    POSITION.set(outer);
}

/// Whether this thread is inside a call that we have intercepted.
pub fn is_intercepting() -> bool {
    !matches!(POSITION.get().inside, Inside::Program)
}

/// The name and return address of the call that MPI is running on this thread.
pub fn running_call() -> Option<(&'static str, usize)> {
    let Inside::Mpi(entry, site) = POSITION.get().inside else { return None };
    Some((procedures()[usize::from(entry.procedure)].name, site))
}

/// A fault in the checker must not end the program. The panic's message has been printed.
#[inline]
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
