//! `call-order`: no thread level lets two threads be in collectives on one communicator, window or file.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::{Argument, CallSite, Signature};
use typeart_mpi_library::{Handle, ThreadLevel};
use typeart_report::{Check, Finding, Settings};

/// Each thread that is in a collective, with its object.
#[derive(Default)]
pub struct ConcurrentCollectives(Vec<(u32, Handle, CallSite)>);

impl CheckModule for ConcurrentCollectives {
    const FINDS: &[Check] = &[Check::CallOrder];
    type Plan = Argument;

    fn plan(signature: &Signature, _: &Settings) -> Option<Argument> {
        // MPI may give the handle of an object that is being freed to another thread.
        let object = signature.object.filter(|object| !object.argument.is_pointer());
        signature.semantics.collective.and(object).map(|object| object.argument)
    }

    fn rests(context: &Context) -> bool {
        context.model.lifecycle.start.is_some_and(|start| start.world.thread_level != ThreadLevel::Multiple)
    }

    #[inline]
    fn before(&mut self, &object: &Argument, context: &Context) {
        let start = context.model.lifecycle.start.as_ref();
        if start.is_none_or(|start| start.world.thread_level == ThreadLevel::Multiple) && context.is_judged() {
            self.enter(object, context);
        }
    }

    #[inline]
    fn after(&mut self, _: &Argument, context: &Context) {
        if !self.0.is_empty() && context.call.by_program {
            self.0.retain(|&(thread, ..)| thread != context.call.thread);
        }
    }
}

impl ConcurrentCollectives {
    #[inline(never)]
    fn enter(&mut self, object: Argument, context: &Context) {
        let (call, handle) = (context.call, context.call.handle(object));
        self.after(&object, context);
        if let Some(&(.., other)) = self.0.iter().find(|&&(_, own, _)| own == handle) {
            context.fault(Check::CallOrder, object.name(), || {
                let message = format!(
                    "{} is called while another thread is in {} on the same `{}`",
                    call.name(),
                    other.name(),
                    object.name()
                );
                Finding {
                    related: vec![other.related("the other thread is")],
                    ..Finding::new(Check::CallOrder, message)
                }
                .with_help("give each thread its own copy from MPI_Comm_dup, or order the calls alike on all ranks")
            });
        }
        self.0.push((call.thread, handle, context.event.site));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{Rank, WORLD, call};

    #[test]
    fn two_threads_need_two_communicators() {
        let (rank, mut copy) = (Rank::threaded(), 0);
        call!(rank, MPI_Comm_dup(WORLD, &mut copy));
        for (comm, findings) in [(copy, 0), (WORLD, 1)] {
            rank.thread.set(1);
            rank.run("MPI_Barrier", &[WORLD as usize], |_| {
                rank.thread.set(2);
                call!(rank, MPI_Barrier(comm));
            });
            assert_eq!(rank.findings().len(), findings);
        }
    }
}
