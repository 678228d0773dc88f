//! `invalid-argument`: in a collective with a root, only the root may pass `MPI_IN_PLACE`.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::{Argument, Signature};
use typeart_mpi_table::roles::Collective;
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct InPlace;

impl CheckModule for InPlace {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    /// The root, and the other ranks' buffer with its count.
    type Plan = [Argument; 3];

    fn plan(signature: &Signature, _: &Settings) -> Option<Self::Plan> {
        let (buffer, count) = match signature.semantics.collective? {
            Collective::ToRoot => ("sendbuf", "sendcount"),
            Collective::FromRoot => ("recvbuf", "recvcount"),
            _ => return None,
        };
        Some([signature.root?, signature.argument(buffer)?, signature.any_argument(&[count, "count"])?])
    }

    #[inline(never)]
    fn before(&mut self, &[root, buffer, count]: &Self::Plan, context: &Context) {
        let (call, group) = (context.call, context.event.communicator.as_ref().map(|it| it.group));
        let is_in_place = call.address(buffer) as i64 == context.model.constants.in_place && call.integer(count) > 0;
        let is_other = group.is_some_and(|it| it.remote_size.is_none() && call.integer(root) != i64::from(it.rank));
        if is_in_place && is_other && context.is_judged() {
            context.fault(Check::InvalidArgument, buffer.name(), || {
                Finding::new(Check::InvalidArgument, format!("{} is given MPI_IN_PLACE off the root", call.name()))
                    .with_help(format!("the other ranks pass their data as `{}`", buffer.name()))
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn only_the_root_works_in_place() {
        let rank = Rank::new();
        let (in_place, data) = (rank.constants().in_place, rank.ints(4));
        call!(rank, MPI_Gather(in_place, 1, INT, data, 1, INT, 0, WORLD));
        call!(rank, MPI_Gather(data, 1, INT, in_place, 1, INT, 1, WORLD));
        rank.expect([]);
        call!(rank, MPI_Gather(in_place, 1, INT, data, 1, INT, 1, WORLD));
        rank.expect(["invalid-argument: MPI_Gather is given MPI_IN_PLACE off the root"]);
    }
}
