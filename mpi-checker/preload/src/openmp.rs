//! Hears from the OpenMP runtime how its threads synchronise, through the standard's interface for tools.

use std::ffi::{c_char, c_int};
use std::mem::transmute;
use typeart_mpi_core::{ThreadEvent, follows_threads, note_thread_event};
use typeart_mpi_library::loader;

/// `ompt_start_tool_result_t`
#[repr(C)]
pub struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, usize) -> c_int,
    finalize: extern "C" fn(usize),
    data: u64,
}

type Lookup = unsafe extern "C" fn(*const c_char) -> Option<unsafe extern "C" fn(c_int, *const ()) -> c_int>;

// The standard's numbers.
const BEGIN: c_int = 1;
const TASKWAIT: c_int = 5;
const TASKGROUP: c_int = 6;
const REDUCTION: c_int = 7;
const INITIAL_TASK: c_int = 1;

/// Any other tool goes first, as it would without us.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *mut Tool {
    type Start = extern "C" fn(u32, *const c_char) -> *mut Tool;
    // SAFETY: the standard gives the symbol this type.
    let next = loader::next_definition(c"ompt_start_tool").map(|next| unsafe { transmute::<usize, Start>(next) });
    let other = next.map_or(std::ptr::null_mut(), |next| next(version, runtime));
    let has_other = !other.is_null() || std::env::var_os("OMP_TOOL_LIBRARIES").is_some();
    if has_other || !follows_threads() {
        other
    } else {
        Box::into_raw(Box::new(Tool { initialize, finalize, data: 0 }))
    }
}

unsafe extern "C" fn initialize(lookup: Lookup, _: c_int, _: usize) -> c_int {
    const ALWAYS: c_int = 5;
    // A callback ignores the arguments that it has no parameter for.
    let callbacks = [
        (4, has_waited as *const ()), // parallel_end
        (6, task_schedule as *const ()),
        (18, has_waited as *const ()), // dependences
        (27, has_waited as *const ()), // mutex_acquired
        (29, has_waited as *const ()), // flush
        (3, forks as *const ()),       // parallel_begin
        (23, sync_region as *const ()),
        (7, implicit_task as *const ()),
    ];
    // SAFETY: the runtime passes its own function, and each callback fits its event.
    let set = unsafe { lookup(c"ompt_set_callback".as_ptr()) };
    // SAFETY: as above. Threads count as modelled only with the last, so only if all are set.
    set.is_some_and(|set| callbacks.into_iter().all(|(event, callback)| unsafe { set(event, callback) } == ALWAYS))
        .into()
}

extern "C" fn finalize(_: usize) {}

extern "C" fn has_waited() {
    note_thread_event(ThreadEvent::HasWaited);
}

extern "C" fn forks() {
    note_thread_event(ThreadEvent::Forks);
}

/// The word of an implicit task counts its barriers.
extern "C" fn implicit_task(endpoint: c_int, _: usize, task: Option<&mut u64>, _: u32, _: u32, flags: c_int) {
    if endpoint == BEGIN && flags & INITIAL_TASK == 0 {
        task.into_iter().for_each(|barriers| *barriers = 0);
        note_thread_event(ThreadEvent::Begins);
    }
}

extern "C" fn sync_region(kind: c_int, endpoint: c_int, _: usize, task: Option<&mut u64>) {
    match (kind, task) {
        (TASKWAIT | TASKGROUP | REDUCTION, _) | (_, None) => has_waited(),
        (_, Some(barriers)) if endpoint == BEGIN => {
            BARRIER.set(Some(*barriers));
            note_thread_event(ThreadEvent::EntersBarrier(*barriers));
        }
        (_, Some(barriers)) => {
            BARRIER.set(None);
            note_thread_event(ThreadEvent::LeavesBarrier(*barriers));
            *barriers += 1;
        }
    }
}

/// A thread that waits in a barrier runs tasks, which precede the barrier's end too.
extern "C" fn task_schedule() {
    has_waited();
    BARRIER.get().into_iter().for_each(|number| note_thread_event(ThreadEvent::EntersBarrier(number)));
}

thread_local! {
    /// The one that this thread waits in.
    static BARRIER: std::cell::Cell<Option<u64>> = const { std::cell::Cell::new(None) };
}
