//! What each thread waits for. That is worked out only when a snapshot is taken.

use super::{Pending, Recorder, Recording, Waits};
use crate::calls::CallSite;
use crate::model::{Event, Model, OperationId};
use typeart_mpi_library::Handle;
use typeart_mpi_protocol::{Blocked, Context, ContextId, Membership, Need, Pattern, Snapshot};
use typeart_mpi_table::Handle as Kind;

impl Pending {
    fn needs(&self) -> impl Iterator<Item = Need> + use<> {
        let receive = self.receive.map(|it| if it.is_cancelled { Need::Unknown } else { Need::Receive(it.number) });
        receive.into_iter().chain((receive.is_none() || self.need != Need::Nothing).then_some(self.need))
    }
}

impl Recording {
    /// Whether the call may wait for other ranks.
    pub fn is_blocking(&self) -> bool {
        !matches!(self.waits, Waits::No)
    }
}

impl Recorder {
    /// The program has made its last call, and waits until all ranks have.
    pub fn enter_finalize(&mut self, recording: &mut Recording) {
        let need = Need::Collective { context: ContextId::FINALIZE, number: 1, is_synchronous: true };
        (recording.own, recording.waits) = (Some(Pending::of(need)), Waits::Own);
        (self.has_finalized, self.progress) = (true, self.progress + 1);
        self.log.seal();
    }

    fn needs_of(&self, id: OperationId) -> Vec<Need> {
        self.pending(id).map_or(vec![Need::Unknown], |pending| pending.needs().collect())
    }

    /// `None` unless the call may wait for other ranks.
    pub fn blocked(&mut self, model: &Model, event: &Event, recording: &Recording) -> Option<Blocked> {
        let own = event.communicator.as_ref().and_then(|communicator| communicator.context);
        let needs = match recording.waits {
            Waits::No => return None,
            Waits::Own => {
                let beyond = event.site.signature.semantics.may_wait.then_some(Need::Unknown);
                recording.own?.needs().chain(beyond).collect()
            }
            Waits::Requests => {
                let needs = |handle| match model.requests.find(handle, 0, &model.operations) {
                    Some(id) if model.operations[id].is_active() => self.needs_of(id),
                    Some(_) => Vec::new(),
                    None => vec![Need::Unknown],
                };
                let handles = event.handles.view().iter().map(Handle);
                handles.filter(|&handle| handle != model.constants.request_null).flat_map(needs).collect()
            }
            Waits::Posts(window) | Waits::Completes(window) => {
                let (epochs, context) = (&model.windows.get(window)?.epochs, own?.id);
                let counts = |peer| epochs.counts.get(&peer).copied().unwrap_or_default();
                // `MPI_Win_complete` has counted itself already.
                let ahead = u64::from(event.group.is_some());
                match recording.waits {
                    Waits::Posts(_) => epochs
                        .started
                        .as_ref()?
                        .iter()
                        .map(|&target| Need::Post { context, target, count: counts(target).completes + ahead })
                        .collect(),
                    _ => epochs
                        .posted
                        .as_ref()?
                        .iter()
                        .map(|&origin| Need::Complete { context, origin, count: counts(origin).posts })
                        .collect(),
                }
            }
        };
        Some(self.in_call(event.site, needs, event.site.signature.waits_for_any()))
    }

    fn in_call(&mut self, site: CallSite, needs: Vec<Need>, any: bool) -> Blocked {
        Blocked { call: site.signature.procedure.name.to_owned(), stack: self.descriptors.stack(site), needs, any }
    }

    /// `source 1, tag 0`, for a message that is under way. A source counts in its communicator, and `to` is a world rank.
    pub fn envelope(&mut self, id: OperationId) -> Option<String> {
        let pending = *self.pending(id)?;
        let number = |number: Option<i64>| number.map_or("any".to_owned(), |it| it.to_string());
        match (pending.receive, pending.need) {
            (Some(receive), _) => self.log.pattern_of(receive.number).map(|Pattern { source, tag, .. }| {
                format!("source {}, tag {}", number(source.map(Into::into)), number(tag.map(Into::into)))
            }),
            (_, Need::Send { to, tag, .. }) => Some(format!("to rank {to}, tag {tag}")),
            _ => None,
        }
    }

    /// How many calls have found nothing.
    pub fn polls(&self) -> u64 {
        self.polling.calls
    }

    /// For a rank that polls: all that could give it something to do.
    pub fn polling(&mut self, model: &Model) -> Option<Blocked> {
        let (site, _) = self.polling.last.filter(|&(_, progress)| progress == self.progress)?;
        let requests = model
            .operations
            .iter()
            .filter(|(_, operation)| operation.is_active())
            .flat_map(|(id, _)| self.needs_of(id));
        let window = site.signature.object.filter(|object| object.kind == Kind::Win).map(|_| Need::Unknown);
        let needs = requests.chain(self.polling.probes.iter().copied().map(Need::Probe)).chain(window).collect();
        Some(self.in_call(site, needs, true))
    }

    /// The log must have been settled.
    pub fn snapshot(&self, model: &Model, size: u32) -> Snapshot {
        let memberships = model.communicators().filter_map(|(key, communicator)| {
            let mut membership = Membership::new(communicator.context?, communicator.entered());
            if let Some(window) =
                key.filter(|&(kind, _)| kind == Kind::Win).and_then(|(_, window)| model.windows.get(window))
            {
                let lock = |(target, is_exclusive): (&Option<i64>, &Option<bool>)| {
                    Some((target.map(|it| it as u32), (*is_exclusive)?))
                };
                membership.locks = window.epochs.locks.iter().filter_map(lock).collect();
                membership.epochs = window.epochs.counts.clone();
            }
            Some(membership)
        });
        let finalize = Membership::new(Context::new(ContextId::FINALIZE, self.rank, size), self.has_finalized.into());
        let mut snapshot = self.log.snapshot(memberships.chain([finalize]).collect());
        snapshot.most_bytes = self.most_bytes;
        snapshot
    }
}
