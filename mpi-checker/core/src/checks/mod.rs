//! The checks that a rank makes by itself.
//!
//! A check is one file with its state, its wording and its tests, and its line in the list below. It reads the model and the event,
//! reports, and knows no other check.

mod arguments;
mod attached_buffer;
mod buffers;
mod concurrent_collectives;
mod context;
mod epochs;
mod files;
mod gpu_pointers;
mod gpu_races;
mod handles;
mod in_place;
mod leaks;
mod lifetime;
mod modified;
mod operators;
mod order;
mod overlap;
mod partitions;
mod reductions;
mod shared_windows;
mod subarrays;
mod topologies;
mod uninitialised;
mod window_range;

pub use context::{Context, Task, Unlocked};

use crate::calls::Signature;
use crate::host::reporter::Reporter;
use crate::model::{Change, Event, GpuAccess, Model, Operation, OperationId};
use typeart_report::{Check, Settings};

macro_rules! checks {
    ($($module:ident::$check:ident,)*) => {
        /// The state of all checks.
        #[derive(Default)]
        pub struct Checks {
            $($module: $module::$check,)*
        }

        /// The plans of all checks for one procedure.
        pub struct Plans {
            $($module: Option<<$module::$check as CheckModule>::Plan>,)*
        }

        impl Plans {
            pub fn new(signature: &Signature, settings: &Settings) -> Self {
                Self { $($module: plan::<$module::$check>(signature, settings),)* }
            }

            /// Whether repeats of this call need no check's `before` or `after`, as long as none is roused.
            pub fn all_rest(&self, context: &Context) -> bool {
                $((self.$module.is_none() || $module::$check::rests(context)))&&*
            }
        }

        impl Checks {
            #[inline]
            pub fn before(&mut self, plans: &Plans, context: &Context) {
                $(if let Some(plan) = &plans.$module && !($module::$check::JUDGES_ARGUMENTS_ALONE && context.event.is_repeat) {
                    self.$module.before(plan, context);
                })*
                self.follow(plans, context);
            }

            #[inline]
            pub fn after(&mut self, plans: &Plans, context: &Context) {
                $(plans.$module.iter().for_each(|plan| self.$module.after(plan, context));)*
                self.follow(plans, context);
            }

            #[inline(always)]
            pub fn follow(&mut self, plans: &Plans, context: &Context) {
                for (change, id, operation) in context.changes() {
                    $(if plans.$module.is_some() {
                        self.$module.on_change((change, id, operation), context);
                    })*
                }
            }

            #[inline(always)]
            pub fn is_any_roused(&self, event: &Event, model: &Model) -> bool {
                $(self.$module.is_roused(event, model))||*
            }
        }
    };
}

checks! {
    order::Order,
    handles::Handles,
    arguments::Arguments,
    in_place::InPlace,
    topologies::Topologies,
    subarrays::Subarrays,
    buffers::Buffers,
    gpu_pointers::GpuPointers,
    gpu_races::GpuRaces,
    operators::Operators,
    files::Files,
    partitions::Partitions,
    attached_buffer::AttachedBuffer,
    concurrent_collectives::ConcurrentCollectives,
    epochs::Epochs,
    window_range::WindowRange,
    lifetime::Lifetime,
    shared_windows::SharedWindows,
    overlap::Overlap,
    modified::Modified,
    uninitialised::Uninitialised,
    leaks::Leaks,
    reductions::Reductions,
}

impl Checks {
    /// A call of a GPU's library starts work that makes this access.
    pub fn on_gpu_access(&mut self, access: &GpuAccess, model: &Model, reporter: &Reporter) {
        self.gpu_races.on_access(access, model, reporter);
    }
}

pub trait CheckModule: Default {
    /// It does not run unless one of these is selected.
    const FINDS: &[Check];
    /// Whether [`Self::before`] has nothing to say about a call that repeats one without a finding.
    const JUDGES_ARGUMENTS_ALONE: bool = false;

    /// What it works out once for each procedure.
    type Plan: Send + Sync;

    /// `None` if it has nothing to do in this procedure's calls.
    fn plan(signature: &Signature, settings: &Settings) -> Option<Self::Plan>;

    /// Runs before MPI sees the call.
    fn before(&mut self, _plan: &Self::Plan, _context: &Context) {}

    /// Runs when MPI has returned, whether or not the call has succeeded.
    fn after(&mut self, _plan: &Self::Plan, _context: &Context) {}

    /// Runs behind either of those, for each thing that this half of the call has done to an operation.
    #[inline(always)]
    fn on_change(&mut self, _change: (Change, OperationId, &Operation), _context: &Context) {}

    /// Whether `before` and `after` can be left out in repeats of this call, while it is not roused.
    fn rests(_context: &Context) -> bool {
        Self::JUDGES_ARGUMENTS_ALONE
    }

    /// Whether it has to see this repeat after all.
    #[inline(always)]
    fn is_roused(&self, _event: &Event, _model: &Model) -> bool {
        false
    }
}

fn plan<C: CheckModule>(signature: &Signature, settings: &Settings) -> Option<C::Plan> {
    C::FINDS.iter().any(|&check| settings.checks.contains(check)).then(|| C::plan(signature, settings))?
}
