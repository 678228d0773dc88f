//! `call-order`: initialisation, finalisation and the thread level.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::Signature;
use typeart_mpi_library::ThreadLevel;
use typeart_mpi_table::roles::{Availability, Lifecycle, Role};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Order {
    /// Under `MPI_THREAD_SERIALIZED`, the thread that is inside MPI.
    occupant: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Once,
    Running,
    RunningOnItsThread,
}

impl CheckModule for Order {
    const FINDS: &[Check] = &[Check::CallOrder];
    type Plan = Rule;

    fn plan(signature: &Signature, _: &Settings) -> Option<Rule> {
        match (signature.semantics.role, signature.semantics.availability) {
            (Role::Lifecycle(Lifecycle::Init), _) => Some(Rule::Once),
            (Role::Lifecycle(Lifecycle::SessionInit | Lifecycle::Abort), _) | (_, Availability::AnyTime) => None,
            (_, Availability::AnyThread) => Some(Rule::Running),
            (_, Availability::Running) => Some(Rule::RunningOnItsThread),
        }
    }

    fn rests(context: &Context) -> bool {
        context.model.lifecycle.start.is_some_and(|start| start.world.thread_level != ThreadLevel::Serialized)
    }

    #[inline]
    fn before(&mut self, &rule: &Rule, context: &Context) {
        let lifecycle = &context.model.lifecycle;
        match rule {
            _ if !context.call.by_program => {}
            Rule::Once if lifecycle.start.is_some() => {
                report(context, "is called a second time", "call it once, or ask MPI_Initialized first")
            }
            Rule::Once => {}
            _ if context.event.is_running => self.check_thread(rule, context),
            _ if lifecycle.end.is_some() => report(context, "is called after MPI_Finalize", "call it earlier"),
            _ => report(context, "is called before MPI_Init", "call MPI_Init first"),
        }
    }

    #[inline]
    fn after(&mut self, _: &Rule, context: &Context) {
        self.occupant.take_if(|&mut thread| thread == context.call.thread && context.call.by_program);
    }
}

impl Order {
    #[inline]
    fn check_thread(&mut self, rule: Rule, context: &Context) {
        let Some(start) = context.model.lifecycle.sole_start().filter(|_| rule == Rule::RunningOnItsThread) else {
            return;
        };
        let is_another = |thread| thread != context.call.thread;
        match start.world.thread_level {
            ThreadLevel::MainOnly if start.thread.is_some_and(is_another) => {
                let help = "call MPI from the thread that initialised it, or ask MPI_Init_thread for a higher level";
                report(context, "is called by another thread than the main one, which the thread level forbids", help);
            }
            ThreadLevel::Serialized if self.occupant.replace(context.call.thread).is_some_and(is_another) => {
                let help = "put the calls under one lock, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE";
                report(context, "is called while another thread is inside MPI, under MPI_THREAD_SERIALIZED", help);
            }
            _ => {}
        }
    }
}

#[cold]
fn report(context: &Context, fault: &str, help: &str) {
    let lifecycle = &context.model.lifecycle;
    let last = lifecycle.end.map(|end| ("finalised", end)).or(lifecycle.start.map(|start| ("initialised", start.site)));
    context.fault(Check::CallOrder, "", || Finding {
        related: last.map(|(happened, site)| site.related(happened)).into_iter().collect(),
        ..Finding::new(Check::CallOrder, format!("{} {fault}", context.call.name())).with_help(help)
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{Rank, WORLD, call};

    #[test]
    fn only_a_few_procedures_may_be_called_while_mpi_is_not_running() {
        let rank = Rank::before_init();
        call!(rank, MPI_Initialized(&mut 0));
        call!(rank, MPI_Barrier(WORLD));
        rank.expect(["call-order: MPI_Barrier is called before MPI_Init"]);
        call!(rank, MPI_Init(0, 0));
        call!(rank, MPI_Init(0, 0));
        rank.expect(["call-order: MPI_Init is called a second time"]);
        call!(rank, MPI_Finalize());
        call!(rank, MPI_Comm_rank(WORLD, &mut 0));
        rank.expect(["call-order: MPI_Comm_rank is called after MPI_Finalize"]);
    }

    #[test]
    fn another_thread_may_only_ask_what_never_changes() {
        let rank = Rank::new();
        rank.thread.set(2);
        call!(rank, MPI_Comm_size(WORLD, &mut 0));
        rank.expect([]);
        call!(rank, MPI_Barrier(WORLD));
        rank.expect(["call-order: MPI_Barrier is called by another thread"]);
    }

    #[test]
    fn an_initialisation_that_went_past_us_counts() {
        let rank = Rank::before_init();
        rank.library.set_running(true);
        call!(rank, MPI_Barrier(0x4321_0000));
        rank.expect([]);
    }
}
