//! Repeats that ask nothing of dispatch, and whose end needs no status.

use super::{CallContext, Outcome, Plan, Recorder, Recording, Waits};
use crate::model::Change;
use typeart_mpi_table::roles::Timing;

impl Recorder {
    /// For a repeat whose first half has just been logged: whether the next ones can be as [`Self::begin_routine`] does.
    pub fn is_routine(&self, recording: &Recording) -> bool {
        !self.is_threaded && !self.is_strict && recording.own.as_ref().is_some_and(|own| own.is_plain())
    }

    #[inline(always)]
    pub fn begin_routine(&mut self, plan: &Plan, context: CallContext, recording: &mut Recording) {
        match (plan, &mut recording.message) {
            (Plan::Message(transfer), Some(prepared)) => {
                self.repeat_message(prepared, transfer, context.call, &mut recording.own)
            }
            (Plan::Collective(plan), _) => _ = self.log_collective(plan, context, recording),
            _ => {}
        }
        self.progress += u64::from(!matches!(recording.waits, Waits::No));
    }

    /// Says whether the other ranks' batches are to be fetched now.
    #[inline(always)]
    pub fn end_routine(&mut self, plan: &Plan, context: CallContext, recording: &mut Recording) -> bool {
        match (&recording.own, context.call.signature.semantics.timing, &context.event.changes[..]) {
            (Some(own), Timing::Blocking, _) => self.finish_plain(own.receive.map(|it| it.number), own.traced, true),
            (Some(_), _, &[(Change::Posted, id), _]) => {
                let tracked = id.entry(&mut self.operations);
                tracked.pending = recording.own;
                if tracked.persistent.is_some() {
                    tracked.persistent = None;
                }
            }
            _ => return self.end_own(plan, context, recording, &Outcome::default()),
        }
        self.progress += 1;
        self.progress >= self.next_round
    }
}
