//! What has been logged for each request, and the calls that start, complete, cancel and free them.

use super::messages::Prepared;
use super::{CallContext, Outcome, Pending, Plan, Receiving, Recorder, Recording, Waits, Wishes};
use crate::model::{Change, Model, OperationId};
use typeart_mpi_library::Handle;
use typeart_mpi_protocol::{Arrival, Need, Traced};
use typeart_mpi_table::roles::{RequestAction, Role, Timing};

#[derive(Default)]
pub(super) struct Tracked {
    /// `None` if it is not active, or not modelled.
    pub pending: Option<Pending>,
    pub persistent: Option<Box<Prepared>>,
}

impl Pending {
    /// Whether its end needs neither a status nor any work for `--strict`.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.barrier.is_none()
            && !self.is_doubtful
            && self.receive.is_none_or(|it| !it.wants_status && !it.is_cancelled && it.first_partner.is_none())
    }
}

/// Whether the call had no other way on than to see its operations complete.
#[inline]
fn blocks(CallContext { call, event, .. }: CallContext) -> bool {
    let signature = call.signature;
    signature.requests.is_none()
        || (signature.semantics.role == Role::Request(RequestAction::Wait)
            && !signature.waits_for_any()
            && !event.is_guessed)
}

impl Recorder {
    #[inline]
    fn track(&mut self, id: OperationId, pending: Option<Pending>) {
        let receive = pending.as_ref().and_then(|pending| pending.receive);
        self.wanting_status += usize::from(receive.is_some_and(|receive| receive.wants_status));
        self.cancelled_receives += usize::from(receive.is_some_and(|receive| receive.is_cancelled));
        id.entry(&mut self.operations).pending = pending;
    }

    #[inline]
    fn untrack(&mut self, id: OperationId) -> Option<Pending> {
        let pending = self.operations.get_mut(id.index())?.pending.take()?;
        if let Some(receive) = &pending.receive {
            self.wanting_status -= usize::from(receive.wants_status);
            self.cancelled_receives -= usize::from(receive.is_cancelled);
        }
        Some(pending)
    }

    /// Does what [`Self::finish`] would, for a plain operation that has succeeded.
    #[inline(always)]
    pub(super) fn finish_plain(&mut self, receive: Option<u64>, traced: [Traced; 2], blocks: bool) {
        if let Some(number) = receive {
            self.log.complete_as_posted(number);
        }
        for traced in traced {
            self.trace.complete(traced, blocks);
        }
    }

    /// The operation is over. `status` is the position of its status among the call's.
    #[inline(never)]
    fn finish(&mut self, pending: &Pending, context: CallContext, status: Option<(usize, &Recording, &Outcome)>) {
        self.stray_barriers.extend(pending.barrier);
        if pending.is_doubtful {
            self.doubt(pending.need);
        }
        if let Some(receive) = pending.receive {
            self.finish_receive((receive, pending.traced[1]), context, status);
        }
        if status.is_some() {
            pending.traced.into_iter().for_each(|traced| self.trace.complete(traced, blocks(context)));
        }
    }

    #[inline]
    fn finish_receive(
        &mut self,
        (receive, traced): (Receiving, Traced),
        context: CallContext,
        status: Option<(usize, &Recording, &Outcome)>,
    ) {
        let Receiving { number, first_partner, wants_status, is_cancelled } = receive;
        let has_failed = !context.event.has_succeeded && status.is_some();
        let Some((position, recording, outcome)) = status.filter(|_| wants_status) else {
            return match is_cancelled || first_partner.is_some() && status.is_some() {
                true => self.abandon_receive(number),
                false => self.log.complete(number, Arrival { has_failed, ..Arrival::default() }),
            };
        };
        let (constants, details) = (&context.model.constants, outcome.details.get(position));
        let envelope = first_partner.and_then(|first| {
            let (source, tag) =
                constants.envelope(&context.call.status(position, &recording.statuses, constants)?.0)?;
            Some((first + u32::try_from(source).ok()?, tag))
        });
        match details {
            None if is_cancelled => self.abandon_receive(number),
            Some(details) if is_cancelled && details.is_cancelled => {
                self.trace.withdraw(traced);
                self.log.withdraw(number);
            }
            _ => {
                envelope.into_iter().for_each(|envelope| {
                    let is_ignored =
                        context.call.ignores_statuses(constants) || context.model.memory.allocations.is_status_unread();
                    self.trace.resolve(traced, envelope, !is_ignored)
                });
                self.log.complete(
                    number,
                    Arrival { envelope, bytes: details.and_then(|details| details.bytes), has_failed },
                );
            }
        }
    }

    fn abandon_receive(&mut self, number: u64) {
        self.trace.cut();
        self.log.abandon(number);
    }

    /// It is not known whether the operation has happened.
    fn abandon(&mut self, pending: Pending) {
        self.doubt(pending.need);
        pending.receive.into_iter().for_each(|receive| self.abandon_receive(receive.number));
    }

    fn doubt(&mut self, need: Need) {
        if let Need::Send { to, context, own, .. } | Need::Buffered { to, context, own } = need {
            self.trace.cut();
            self.log.doubt(to, context, own);
        }
    }

    /// Ends a call that has at most one operation of its own. Says whether a batch about that is probably waiting.
    #[inline(never)]
    pub(super) fn end_own(
        &mut self,
        plan: &Plan,
        context: CallContext,
        recording: &mut Recording,
        outcome: &Outcome,
    ) -> bool {
        let (signature, event) = (context.call.signature, context.event);
        self.progress += 1;
        if signature.new_request.is_none() || !event.has_succeeded {
            let is_modelled = |pending: &&Pending| {
                matches!(plan, Plan::Message(_) | Plan::Collective(_)) && pending.need != Need::Unknown
            };
            let own = recording.own.as_ref().filter(is_modelled);
            if signature.semantics.may_wait || (own.is_none() && !matches!(plan, Plan::Access(_))) {
                self.trace.opaque();
            }
            let Some(pending) = own else { return false };
            match event.has_succeeded || outcome.is_truncated {
                true => self.finish(pending, context, Some((0, recording, outcome))),
                false => self.abandon(*pending),
            }
            return pending.is_new;
        }
        let mut own = recording.own.take().filter(|_| signature.semantics.timing == Timing::NonBlocking);
        if let Some(pending) = &mut own {
            pending.barrier = outcome.barrier;
            // MPICH leaves the status of `MPI_Isendrecv` empty.
            pending.receive.iter_mut().for_each(|receive| receive.wants_status &= signature.send.is_none());
        }
        for &(change, id) in &event.changes {
            match (change, plan) {
                (Change::Posted, Plan::Message(transfer)) if signature.semantics.timing == Timing::Persistent => {
                    *id.entry(&mut self.operations) =
                        Tracked { pending: None, persistent: self.prepare_message(transfer, context).map(Box::new) };
                }
                (Change::Posted, _) => {
                    id.entry(&mut self.operations).persistent = None;
                    self.track(id, own.take());
                }
                (Change::Abandoned, _) => self.untrack(id).into_iter().for_each(|pending| self.abandon(pending)),
                _ => {}
            }
        }
        // The model has had no room for it, so its completion will not be seen.
        own.into_iter().for_each(|pending| self.finish(&pending, context, None));
        false
    }

    #[inline(never)]
    pub(super) fn begin_requests(
        &mut self,
        action: RequestAction,
        context: CallContext,
        recording: &mut Recording,
        wishes: &mut Wishes,
    ) {
        if let RequestAction::Wait | RequestAction::Test | RequestAction::Peek = action {
            recording.waits = if action == RequestAction::Wait { Waits::Requests } else { Waits::No };
            wishes.statuses = self.wanting_status > 0 || self.is_threaded;
            wishes.details = self.cancelled_receives > 0 || self.is_threaded;
            if self.is_strict && action == RequestAction::Wait && !context.call.signature.waits_for_any() {
                let handles = context.event.handles.view().iter().map(Handle);
                let ids =
                    handles.filter_map(|handle| context.model.requests.find(handle, 0, &context.model.operations));
                wishes.barriers = ids
                    .filter_map(|id| self.operations.get_mut(id.index())?.pending.as_mut()?.barrier.take())
                    .collect();
            }
            return;
        }
        for &(change, id) in &context.event.changes {
            match change {
                Change::Started => {
                    let mut prepared = id.entry(&mut self.operations).persistent.take();
                    let mut pending = None;
                    prepared.iter_mut().for_each(|prepared| self.start_message(prepared, &mut pending));
                    id.entry(&mut self.operations).persistent = prepared;
                    self.track(id, pending);
                }
                Change::Cancelled => self.cancel(id),
                Change::Freed => self.untrack(id).into_iter().for_each(|pending| self.finish(&pending, context, None)),
                _ => {}
            }
        }
    }

    fn cancel(&mut self, id: OperationId) {
        let Some(mut pending) = self.untrack(id) else { return };
        pending.receive.iter_mut().for_each(|receive| (receive.is_cancelled, receive.wants_status) = (true, true));
        match pending.need {
            // Libraries cannot cancel it, so the wait for it must not be left to hang.
            Need::Send { is_synchronous: true, .. } if self.is_strict => pending.is_doubtful = true,
            need => {
                pending.need = Need::Unknown;
                self.doubt(need);
            }
        }
        self.track(id, Some(pending));
    }

    /// Says whether a batch about a completed operation is probably waiting.
    #[inline(never)]
    pub(super) fn end_requests(&mut self, context: CallContext, recording: &Recording, outcome: &Outcome) -> bool {
        let mut is_curious = false;
        // `MPI_Testsome` has no flag to say that it has found nothing.
        if context.event.changes.is_empty()
            && matches!(context.call.signature.semantics.role, Role::Request(RequestAction::Test | RequestAction::Peek))
        {
            return self.note_poll(context);
        }
        self.progress += 1;
        let blocks = blocks(context);
        for &(change, id) in &context.event.changes {
            match change {
                Change::Completed(status) => {
                    if let Some(Tracked { pending: slot, .. }) = self.operations.get_mut(id.index())
                        && let Some(pending) = slot.as_ref().filter(|it| it.is_plain() && context.event.has_succeeded)
                    {
                        let (receive, traced) = (pending.receive.map(|receive| receive.number), pending.traced);
                        (is_curious, *slot) = (is_curious | pending.is_new, None);
                        self.finish_plain(receive, traced, blocks);
                        continue;
                    }
                    let Some(pending) = self.untrack(id) else {
                        self.trace.opaque();
                        continue;
                    };
                    self.finish(&pending, context, Some((status.unwrap_or(usize::MAX), recording, outcome)));
                    is_curious |= pending.is_new;
                }
                Change::Abandoned => self.untrack(id).into_iter().for_each(|pending| self.abandon(pending)),
                _ => {}
            }
        }
        is_curious
    }

    /// The request of a wildcard receive that has its message and keeps many others from being compared.
    pub fn obstacle(&self, model: &Model) -> Option<(OperationId, Handle)> {
        let number = self.log.obstacle().filter(|_| !self.is_threaded)?;
        let is_it = |pending: &Pending| pending.receive.is_some_and(|it| it.number == number && !it.is_cancelled);
        let (id, operation) = model.operations.iter().find(|(id, _)| self.pending(*id).is_some_and(is_it))?;
        Some((id, operation.request?.0))
    }

    /// MPI has said which message that receive has taken.
    pub fn resolve_obstacle(&mut self, id: OperationId, (source, tag): (i32, i32)) {
        let Some(mut pending) = self.untrack(id) else { return };
        if let Some(Receiving { number, first_partner, .. }) = pending.receive.take() {
            let envelope = first_partner.zip(u32::try_from(source).ok()).map(|(first, source)| (first + source, tag));
            envelope.into_iter().for_each(|envelope| self.trace.resolve(pending.traced[1], envelope, true));
            self.log.complete(number, Arrival { envelope, ..Arrival::default() });
        }
        self.track(id, Some(pending));
    }

    pub(super) fn pending(&self, id: OperationId) -> Option<&Pending> {
        self.operations.get(id.index())?.pending.as_ref()
    }
}
