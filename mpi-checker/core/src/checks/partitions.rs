//! `invalid-argument`: a partition exists, belongs to a request that has been started, and is marked as ready only once.

use super::{CheckModule, Context};
use crate::calls::{Argument, CallSite, Signature};
use crate::model::{Change, Operation, OperationId};
use rustc_hash::FxHashMap;
use typeart_mpi_table::roles::{RequestAction, Role};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Partitions(FxHashMap<OperationId, Request>);

struct Request {
    partitions: i64,
    /// The calls that have marked them since the start.
    ready: FxHashMap<i64, CallSite>,
}

pub enum Step {
    Make(Argument),
    /// The partitions from the first to the second, or those of a list.
    Range(Argument, Argument),
    List(Argument),
    Follow,
}

impl CheckModule for Partitions {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    type Plan = Step;

    fn plan(signature: &Signature, _: &Settings) -> Option<Step> {
        let border = |name| signature.any_argument(&["partition", name]);
        let range = || Some(Step::Range(border("partition_low")?, border("partition_high")?));
        match signature.semantics.role {
            Role::Partitioned => signature.argument("partitions").map(Step::Make),
            Role::Request(RequestAction::Start | RequestAction::Free) => Some(Step::Follow),
            _ => signature.argument("array_of_partitions").map(Step::List).or_else(range),
        }
    }

    #[inline(never)]
    fn before(&mut self, step: &Step, context: &Context) {
        let call = context.call;
        match *step {
            Step::Range(first, last) => self.judge(first, call.integer(first)..=call.integer(last), context),
            Step::List(list) if context.event.can_read(list) => self.judge(list, call.values(list).iter(), context),
            _ => None,
        };
    }

    #[inline(never)]
    fn after(&mut self, step: &Step, context: &Context) {
        if let (&Step::Make(count), [(Change::Posted, id)]) = (step, &context.event.changes[..]) {
            self.0.insert(*id, Request { partitions: context.call.integer(count), ready: FxHashMap::default() });
        }
    }

    fn on_change(&mut self, (change, id, _): (Change, OperationId, &Operation), _: &Context) {
        match change {
            Change::Started => self.0.get_mut(&id).into_iter().for_each(|request| request.ready.clear()),
            Change::Freed => drop(self.0.remove(&id)),
            _ => {}
        }
    }
}

impl Partitions {
    fn judge(&mut self, argument: Argument, mut named: impl Iterator<Item = i64>, context: &Context) -> Option<()> {
        let (call, model) = (context.call, context.model);
        let handle = call.first_handle(call.signature.requests?).filter(|_| context.is_judged())?;
        let id = model.requests.find(handle, 0, &model.operations)?;
        let (operation, marks) = (&model.operations[id], call.signature.flag.is_none());
        let request = self.0.get_mut(&id).filter(|_| operation.site.signature.semantics.role == Role::Partitioned)?;
        let made = || operation.site.related("the request was made");
        let (fault, related) = named.find_map(|partition| {
            if !(0..request.partitions).contains(&partition) {
                Some((format!("partition {partition} of a request that has {}", request.partitions), made()))
            } else if marks && operation.started.is_none() {
                Some(("a request that has not been started".to_owned(), made()))
            } else {
                let earlier = marks.then(|| request.ready.insert(partition, context.event.site))??;
                Some((format!("partition {partition}, which is ready already"), earlier.related("marked as ready")))
            }
        })?;
        context.fault(Check::InvalidArgument, argument.name(), || Finding {
            related: vec![related],
            ..Finding::new(Check::InvalidArgument, format!("{} is given {fault}", call.name()))
        });
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn each_start_lets_each_partition_be_marked_once() {
        let (rank, mut request) = (Rank::new(), 0);
        let info = rank.constants().info_null.0;
        call!(rank, MPI_Psend_init(rank.ints(3), 3, 1, INT, 1, 0, WORLD, info, &mut request));
        call!(rank, MPI_Pready(0, request));
        rank.expect(["invalid-argument: MPI_Pready is given a request that has not been started"]);
        for _ in 0..2 {
            call!(rank, MPI_Start(&mut request));
            call!(rank, MPI_Pready_range(0, 1, request));
            call!(rank, MPI_Pready_list(1, &mut [2], request));
            call!(rank, MPI_Wait(&mut request, 0));
        }
        rank.expect([]);
        call!(rank, MPI_Start(&mut request));
        call!(rank, MPI_Pready_range(1, 3, request));
        call!(rank, MPI_Pready(2, request));
        rank.expect([
            "invalid-argument: MPI_Pready_range is given partition 3 of a request that has 3",
            "invalid-argument: MPI_Pready is given partition 2, which is ready already",
        ]);
    }
}
