//! `invalid-argument`: a subarray lies inside its array.

use super::{CheckModule, Context};
use crate::calls::{Argument, Signature};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Subarrays;

impl CheckModule for Subarrays {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    /// The sizes of the array and of the part, and where the part starts.
    type Plan = [Argument; 3];

    fn plan(signature: &Signature, _: &Settings) -> Option<Self::Plan> {
        let [sizes, parts, starts] =
            ["array_of_sizes", "array_of_subsizes", "array_of_starts"].map(|name| signature.argument(name));
        Some([sizes?, parts?, starts?])
    }

    #[inline(never)]
    fn before(&mut self, plan: &Self::Plan, context: &Context) {
        if !context.is_judged() || !plan.iter().all(|&array| context.event.can_read(array)) {
            return;
        }
        let [sizes, parts, starts] = plan.map(|array| context.call.values(array).iter());
        // The standard wants at least one element, but MPICH takes an empty part.
        let is_outside = |&(_, ((size, part), start)): &(usize, ((i64, i64), i64))| {
            part < 0 || start < 0 || start.saturating_add(part) > size
        };
        if let Some((dimension, ((size, part), start))) = sizes.zip(parts).zip(starts).enumerate().find(is_outside) {
            context.fault(Check::InvalidArgument, plan[2].name(), || {
                let call = context.call.name();
                let message = format!("{call} is given {part} elements from {start} on, in a dimension of {size}");
                let help = "starts count from 0, also in Fortran".to_owned();
                let label = format!("entry {dimension} of the three arrays, counted from 0");
                Finding { label: Some(label), help: Some(help), ..Finding::new(Check::InvalidArgument, message) }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, call};

    #[test]
    fn a_part_may_reach_the_end_and_no_further() {
        let rank = Rank::new();
        call!(rank, MPI_Type_create_subarray(2, &mut [4, 5], &mut [2, 3], &mut [0, 2], 0, INT, &mut 0i64));
        rank.expect([]);
        call!(rank, MPI_Type_create_subarray(2, &mut [4, 5], &mut [2, 3], &mut [1, 3], 0, INT, &mut 0i64));
        rank.expect(["invalid-argument: MPI_Type_create_subarray is given 3 elements from 3 on, in a dimension of 5"]);
    }
}
