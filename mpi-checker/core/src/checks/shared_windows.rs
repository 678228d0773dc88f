//! Tells the runtime which parts of a shared window lie side by side, since a buffer may span them all.

use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::host::Allocations;
use rustc_hash::FxHashMap;
use std::ops::Range;
use typeart_mpi_library::Handle;
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Role, Synchronisation};
use typeart_report::{Check, Settings};

/// The number of ranks in each shared window.
#[derive(Default)]
pub struct SharedWindows(FxHashMap<Handle, u32>);

pub enum Step {
    Allocate,
    Free,
}

impl CheckModule for SharedWindows {
    const FINDS: &[Check] = Check::ALL;
    type Plan = Step;

    fn plan(signature: &Signature, _: &Settings) -> Option<Step> {
        match signature.semantics.role {
            Role::Synchronise(Synchronisation::Free) => Some(Step::Free),
            _ => signature.semantics.shares_memory.then_some(Step::Allocate),
        }
    }

    fn before(&mut self, step: &Step, context: &Context) {
        let window = context.call.signature.object.filter(|it| matches!(step, Step::Free) && it.kind == Kind::Win);
        if let Some((window, ranks)) =
            window.and_then(|it| self.0.remove_entry(&context.call.first_handle(it.argument)?))
        {
            for_each_stretch(context, window, ranks, |allocations, stretch| allocations.untrack(stretch.start));
        }
    }

    fn after(&mut self, step: &Step, context: &Context) {
        let made =
            context.call.signature.new_object.filter(|_| matches!(step, Step::Allocate) && context.event.has_succeeded);
        let ranks = context.event.communicator.as_ref().map(|communicator| communicator.group.size);
        if let Some((window, ranks)) = made.and_then(|it| context.call.first_handle(it.argument)).zip(ranks) {
            self.0.insert(window, ranks);
            for_each_stretch(context, window, ranks, |allocations, stretch| allocations.announce_mapping(stretch));
        }
    }
}

fn for_each_stretch(context: &Context, window: Handle, ranks: u32, work: fn(&dyn Allocations, Range<usize>)) {
    let allocations = context.model.memory.allocations;
    context.later(move |unlocked| {
        let parts = (0..ranks).filter_map(|rank| unlocked.library.shared_part(window, rank));
        joined(parts).into_iter().for_each(|stretch| work(allocations, stretch));
    });
}

fn joined(parts: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for part in parts.filter(|part| !part.is_empty()) {
        match stretches.last_mut() {
            Some(last) if last.end == part.start => last.end = part.end,
            _ => stretches.push(part),
        }
    }
    stretches
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_adjacent_parts_are_joined_and_empty_ones_part_nothing() {
        assert_eq!(super::joined([8..16, 0..0, 16..24, 32..40].into_iter()), [8..24, 32..40]);
    }
}
