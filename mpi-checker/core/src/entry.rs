//! Tells the program's calls from those that MPI, its Fortran bindings, other tools and the checker make.
//!
//! The Fortran bindings convert handles, constants and array descriptors and then call `MPI_X` or `PMPI_X`. So we
//! intercept both C names and check there, and a Fortran interceptor only notes who called. That way each call is
//! checked once, in the library's own interpretation, whichever binding and compiler made it.

use crate::Library;
use crate::call::{Call, Forward, Origin, succeeded};
use crate::checker::{Checker, Notes};
use std::cell::Cell;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use typeart_mpi_table::Form;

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

#[derive(Clone, Copy)]
enum Inside {
    Program,
    Fortran { entry: &'static Entry, site: usize, words: *const [usize] },
    Mpi(&'static Entry),
    Checker,
}

#[derive(Clone, Copy)]
struct Position {
    inside: Inside,
    /// The stack pointer at the intercepted call that we are inside of.
    frame: usize,
}

thread_local! {
    static POSITION: Cell<Position> = const { Cell::new(Position { inside: Inside::Program, frame: 0 }) };
}

/// Restores the position, also when an error handler throws a C++ exception.
struct Leave<'a>(&'a Cell<Position>, Position);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// Checks a call and runs it with `forward`, whose result it returns. `site` is the call's return address, and
/// `frame` the caller's stack pointer.
///
/// # Safety
/// `words` are the arguments that the program passed to `entry`, and `forward` calls the library's own definition.
#[inline]
pub unsafe fn intercept(
    library: &'static dyn Library,
    entry: &'static Entry,
    (site, frame): (usize, usize),
    words: &[usize],
    forward: Forward,
) -> usize {
    POSITION.with(|position| {
        let outer = position.get();
        // An error handler may have left the outer call by `longjmp`.
        let inside = if frame < outer.frame { outer.inside } else { Inside::Program };
        let _leave = Leave(position, Position { inside, ..outer });
        let enter = |inside| position.set(Position { inside, frame });
        let own = |by_program| Origin { site, frame, by_program };
        let (origin, fortran_words) = match (inside, entry.binding) {
            (Inside::Checker, _) | (Inside::Fortran { .. } | Inside::Mpi(_), Binding::Fortran) => {
                return forward(words);
            }
            // Another tool passes on the call that we have given it.
            (Inside::Mpi(outer), Binding::Profiling)
                if (outer.binding, outer.procedure) == (Binding::C, entry.procedure) =>
            {
                return forward(words);
            }
            (Inside::Program, Binding::Fortran) => {
                enter(Inside::Fortran { entry, site, words });
                return forward(words);
            }
            (Inside::Program, _) => (own(true), None),
            (Inside::Fortran { entry: called, site, words }, _) if called.procedure == entry.procedure => {
                // SAFETY: the words belong to the Fortran interceptor's frame, which is still above ours.
                let words = (called.form == entry.form).then(|| unsafe { &*words });
                (Origin { site, frame: outer.frame, by_program: true }, words)
            }
            (Inside::Fortran { .. } | Inside::Mpi(_), _) => (own(false), None),
        };
        enter(Inside::Checker);
        let checker = Checker::get(library);
        let plan = checker.plan(entry);
        // SAFETY: by this function's contract, and the plan is that of `entry`.
        let call = unsafe { Call::new(&plan.signature, origin, words, fortran_words, forward) };
        let mut notes = Notes::default();
        let steps = guarded(|| plan.before(checker, &call, &mut notes)).unwrap_or_default();
        enter(Inside::Mpi(entry));
        let result = forward(words);
        enter(Inside::Checker);
        guarded(|| steps.iter().rev().for_each(|step| step.after(checker, &call, &mut notes, succeeded(result))));
        result
    })
}

/// A fault in the checker must not end the program. The panic's message has been printed.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
