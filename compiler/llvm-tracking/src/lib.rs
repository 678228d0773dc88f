//! Emits calls to the runtime, and the tables that they refer to, into an LLVM module. Both routes use it.
//!
//! It works in two steps, so that tracking a variable does not keep the optimiser from removing it:
//!
//! 1. Before optimisation, a [`Tracker`] emits the calls for heap memory, and only *tags* variables.
//! 2. After optimisation, [`finalize`] turns the tags that are left into calls and a table of globals.

mod by_value;
mod call_sites;
mod entry;
mod escape;
mod holds;
mod libraries;
mod races;
mod readers;
mod stack;
mod tracker;
mod trap;
mod unit;

use inkwell::builder::BuilderError;
use inkwell::module::Module;
use typeart_llvm_ir as ir;

pub use call_sites::{keep_call_site, keep_external_calls};
pub use libraries::IsSystem;
pub use tracker::Tracker;
pub use trap::Trap;
pub use typeart_layout::embedded::Fault;

/// The encoded `typeart_layout::embedded::Table`.
const TABLE: &str = "typeart.table";
/// One word for each site of the table, which the runtime fills; calls name their site by its slot's address.
const SLOTS: &str = "typeart.slots";
/// The metadata kind that holds a variable's site.
const TAG: &str = "typeart.site";

/// Whether a [`Tracker`] has already finished its work on `module`.
pub fn is_instrumented(module: &Module<'_>) -> bool {
    module.get_global(TABLE).is_some()
}

/// Completes the tracking in an optimised module. It must run at every optimisation level, before any sanitizer.
///
/// It does nothing to a module that is not instrumented or already complete.
pub fn finalize(module: &Module<'_>, is_system: IsSystem<'_>) -> Result<(), BuilderError> {
    let (Some(table), Some(slots)) = (module.get_global(TABLE), module.get_global(SLOTS)) else { return Ok(()) };
    if unit::is_registered(module) {
        return Ok(());
    }
    let emitter = entry::Emitter::new(module, slots);
    call_sites::undo_jumps(module);
    holds::remove_repeated(module);
    stack::track_variables(&emitter)?;
    libraries::name_callers(&emitter, is_system)?;
    readers::guard_calls(&emitter)?;
    unit::register(&emitter, table)
}
