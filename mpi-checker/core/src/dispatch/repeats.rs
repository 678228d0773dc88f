//! The checker's one fast path.
//!
//! A call with the stack and the arguments of an earlier one without a finding is a repeat. It keeps that one's event.
//! A repeat is routine if the checks rest and the log has no wishes, and then it is only counted, logged and posted.

use super::threads::CallState;
use super::{Checker, Plan, State};
use crate::calls::{Call, CallSite, Signature};
use crate::checks;
use crate::ranks::CallContext;
use std::sync::atomic::Ordering::Relaxed;
use typeart_mpi_table::roles::{Role, Timing};

pub(super) fn may_be_routine(signature: &Signature) -> bool {
    let semantics = signature.semantics;
    !semantics.may_wait
        && matches!(
            (semantics.role, semantics.timing),
            (Role::Message(_) | Role::Plain, Timing::Blocking) | (Role::Message(_), Timing::NonBlocking)
        )
}

impl Checker {
    /// Finds the call's state. If it is routine, does its first half and says whether batches are to be sent.
    #[inline(always)]
    pub(super) fn repeat(&self, state: &mut State, plan: &Plan, call: &Call, start: (CallSite, usize)) -> Option<bool> {
        let State { model, checks, recorder, reporter, threads, .. } = state;
        let CallState { event, recording, routine, .. } =
            threads.get(call.thread).begin(call, start, plan.key.as_ref(), model);
        let tally = (*routine)?;
        if checks.is_any_roused(event, model) {
            return None;
        }
        model.enter(call, event);
        self.counts.add(tally);
        let (Some(recorder), Some(plan)) = (recorder, &plan.recording) else { return Some(false) };
        recorder.begin_routine(plan, CallContext { call, event, model, reporter }, recording);
        self.progress.set(recorder.progress);
        Some(recorder.has_output())
    }

    /// If the call is routine and has succeeded, does its second half and says whether a round is due.
    #[inline(always)]
    pub(super) fn finish_routine(&self, state: &mut State, plan: &Plan, call: &Call, depth: usize) -> Option<bool> {
        let State { model, checks, recorder, reporter, tasks, threads, .. } = state;
        let thread = threads.get(call.thread);
        thread.call(depth).routine?;
        thread.running = depth;
        let CallState { event, recording, .. } = thread.call(depth);
        event.has_succeeded = true;
        let posts = plan.signature.semantics.timing == Timing::NonBlocking;
        if posts {
            model.post_request(call, event);
            checks.follow(&plan.checks, &checks::Context { call, event, model, reporter, tasks });
        }
        let mut has_round = false;
        if let (Some(recorder), Some(plan)) = (recorder, &plan.recording) {
            has_round = recorder.end_routine(plan, CallContext { call, event, model, reporter }, recording)
                || self.is_round_due.load(Relaxed);
            self.progress.set(recorder.progress);
        }
        if posts {
            model.clear_changes(event);
        }
        Some(has_round)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn a_repeat_may_have_fewer_items_and_another_tag() {
        let rank = Rank::new();
        let data = rank.ints(4);
        let send = |count, tag| rank.again(|| call!(rank, MPI_Send(data, count, INT, 1, tag, WORLD)));
        let warm_up = || (0..5).for_each(|tag| send(4, tag));
        for (count, tag, finding) in
            [(5, 0, "buffer-overflow"), (-1, 0, "invalid-argument"), (4, -7, "invalid-argument")]
        {
            warm_up();
            send(count, tag);
            rank.expect([finding]);
        }
        warm_up();
        call!(rank, MPI_Irecv(data + 8, 2, INT, 1, 0, WORLD, &mut 0i64));
        send(2, 9);
        rank.expect([]);
        send(3, 9);
        rank.expect(["buffer-overlap"]);
    }

    #[test]
    fn a_routine_send_is_followed_like_any_other() {
        let (rank, mut request) = (Rank::new(), 0);
        let data = rank.ints(4);
        for (count, changed) in [(4, None), (4, None), (4, None), (4, None), (2, Some(2)), (3, Some(2))] {
            rank.expect([]);
            rank.again(|| call!(rank, MPI_Isend(data, count, INT, 1, 0, WORLD, &mut request)));
            changed.into_iter().for_each(|index| rank.set(data, index, count));
            call!(rank, MPI_Wait(&mut request, 0));
        }
        rank.expect(["buffer-modified"]);
    }

    #[test]
    fn a_repeated_call_sees_what_has_changed_around_it() {
        let (rank, mut pair) = (Rank::new(), 0);
        let data = rank.ints(2);
        call!(rank, MPI_Type_contiguous(2, INT, &mut pair));
        call!(rank, MPI_Type_commit(&mut pair));
        let repeat =
            |datatype: i64| (0..4).for_each(|_| rank.again(|| call!(rank, MPI_Send(data, 1, datatype, 1, 0, WORLD))));
        repeat(pair);
        call!(rank, MPI_Type_free(&mut { pair }));
        rank.expect([]);
        repeat(pair);
        rank.expect(["invalid-handle"]);
        repeat(INT);
        call!(rank, MPI_Irecv(data, 1, INT, 1, 0, WORLD, &mut 0i64));
        repeat(INT);
        rank.expect(["buffer-overlap"]);
        rank.free(data);
        repeat(INT);
        rank.expect(["buffer-lifetime"]);
    }
}
