//! `buffer-lifetime`: memory dies while a request, a window or a split collective uses it.

use super::context::Subject;
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::model::{Event, Model, OperationId};
use typeart_mpi_table::roles::{Role, Synchronisation};
use typeart_report::{Check, Finding, Settings, Severity};
use typeart_rt_abi::Death;

#[derive(Default)]
pub struct Lifetime {
    has_stood_down: bool,
}

impl CheckModule for Lifetime {
    const FINDS: &[Check] = &[Check::BufferLifetime];
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        signature.may_change_operations().then_some(())
    }

    /// A call that only posts an operation finds no death.
    fn rests(_: &Context) -> bool {
        true
    }

    #[inline(always)]
    fn is_roused(&self, _: &Event, model: &Model) -> bool {
        model.operations.has_overflowed
    }

    #[inline]
    fn before(&mut self, _: &(), context: &Context) {
        context.event.deaths.iter().for_each(|death| report(context, death));
    }

    #[inline]
    fn after(&mut self, plan: &(), context: &Context) {
        self.before(plan, context);
        if context.model.operations.has_overflowed && !std::mem::replace(&mut self.has_stood_down, true) {
            let checks = [Check::BufferLifetime, Check::BufferOverlap, Check::BufferModified, Check::RequestLost];
            context.reporter.stand_down(&checks, "too many operations are pending to watch them all");
        }
    }
}

#[cold]
fn report(context: &Context, &(id, position, ref death): &(OperationId, usize, Death)) {
    let operation = &context.model.operations[id];
    let subject = Subject { site: operation.site, argument: operation.uses[position].argument };
    context.report(Check::BufferLifetime, subject, Some(&death.block), || {
        let headline =
            |what: &str, happened: &str| format!("{what} {happened} while {} still uses it", operation.site.name());
        let mut finding = context.death_finding(death, headline);
        finding.related.insert(0, subject.posted());
        // No rank need have accessed the window.
        if context.call.signature.semantics.role == Role::Synchronise(Synchronisation::Free) {
            finding.severity = Severity::Warning;
        }
        Finding { label: Some(format!("the memory is dead at this {}", context.call.name())), ..finding }
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn a_buffer_must_outlive_its_operation_and_its_death_is_told_once() {
        let (rank, mut request) = (Rank::new(), 0);
        let data = rank.ints(4);
        call!(rank, MPI_Irecv(data, 4, INT, 1, 0, WORLD, &mut request));
        rank.free(data);
        call!(rank, MPI_Test(&mut request, &mut 0, 0));
        call!(rank, MPI_Wait(&mut request, 0));
        rank.expect(["buffer-lifetime: `int[4]` was freed while MPI_Irecv still uses it"]);
    }

    #[test]
    fn an_inactive_request_needs_no_buffer_until_it_is_started() {
        let (rank, mut request) = (Rank::new(), 0);
        let data = rank.ints(4);
        call!(rank, MPI_Send_init(data, 4, INT, 1, 0, WORLD, &mut request));
        rank.free(data);
        call!(rank, MPI_Wait(&mut request, 0));
        rank.expect([]);
        call!(rank, MPI_Start(&mut request));
        rank.expect(["buffer-lifetime: `int[4]` was freed while MPI_Send_init still uses it"]);
    }

    #[test]
    fn a_flush_ends_the_accesses_to_its_own_target_only() {
        let rank = Rank::new();
        let (window, first, second) = (rank.window(4), rank.ints(1), rank.ints(2));
        call!(rank, MPI_Win_lock_all(0, window));
        call!(rank, MPI_Put(first, 1, INT, 1, 0, 1, INT, window));
        call!(rank, MPI_Put(second, 1, INT, 2, 0, 1, INT, window));
        call!(rank, MPI_Win_flush(1, window));
        [first, second].into_iter().for_each(|data| rank.free(data));
        call!(rank, MPI_Win_unlock_all(window));
        rank.expect(["buffer-lifetime: `int[2]` was freed while MPI_Put still uses it"]);
    }
}
