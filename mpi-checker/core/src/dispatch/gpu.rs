//! Leads a call of a GPU's library through the runtime's map, the model and the checks.

use super::{State, entry};
use crate::calls::GpuCall;
use crate::host::runtime::Runtime;
use std::cell::Cell;
use typeart_gpu_table::Action;
use typeart_report::Check;

thread_local! {
    /// One interface may be built on another.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs the call with `forward`, whose result it returns.
pub fn intercept_gpu(call: &GpuCall, forward: &dyn Fn() -> usize) -> usize {
    if IS_INSIDE.replace(true) {
        return forward();
    }
    // Afterwards another thread may already own the address.
    if let Action::Free { .. } = call.function.action {
        entry::guarded(|| Runtime::get().free_gpu_block(call.words[0], call.return_address));
    }
    let result = forward();
    if let Some(block) = call.new_block(result) {
        entry::guarded(|| Runtime::get().track_gpu_block(block, call.return_address));
    } else if entry::is_in_program() {
        entry::as_checker(|thread| _ = follow(call, result, thread));
    }
    IS_INSIDE.set(false);
    result
}

/// MPI's own copies are how it moves the program's data, so its threads are left out like its calls.
fn follow(call: &GpuCall, result: usize, thread: u32) -> Option<()> {
    let checker = entry::existing().filter(|it| it.sink.settings().checks.contains(Check::BufferRace))?;
    (!entry::library_threads().contains(&thread)).then_some(())?;
    let mut state = checker.state.lock(thread);
    let State { model, checks, reporter, stacks, .. } = &mut *state;
    model
        .follow_gpu_call(call, result, (thread, stacks), |model, access| checks.on_gpu_access(access, model, reporter));
    reporter.has_error.set(false);
    let must_halt = reporter.must_halt.take();
    drop(state);
    must_halt.then(|| checker.halt())
}
