//! The operations behind each request.
//!
//! Libraries give all sends that finish at once the same handle, and routine sends keep it. When that handle is completed we
//! cannot be sure which of them is meant. None of them had been completed before, so the buffers of all are released.

use super::operations::Operations;
use super::{Change, Event, MemoryModel, Misuse, Model, OperationId};
use crate::calls::{Call, CallSite, Integers};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use typeart_mpi_library::Handle;
use typeart_mpi_table::roles::{RequestAction, Timing};

/// Polling a long array again and again must stay cheap, so there only what completes is verified.
const MOST_TO_VERIFY_AHEAD: usize = 16;
const MOST_WITH_ONE_HANDLE: usize = 1 << 12;
const MOST_ENDED: usize = 1 << 12;

/// The entry stays when its requests have ended, as MPI will soon use the handle again.
#[derive(Default)]
struct Entry {
    /// Oldest first.
    operations: VecDeque<OperationId>,
    /// How many more there are, which are not followed.
    unlisted: u64,
    /// The call that ended the last of them, unless the handle has ever been shared.
    ended: Option<CallSite>,
    was_shared: bool,
}

#[derive(Default)]
pub struct Requests {
    entries: FxHashMap<Handle, Entry>,
    /// Of the calls that make a communicator and do not wait for it, with some that have ended.
    constructors: Vec<Handle>,
    /// With this many entries, those that have ended are forgotten.
    limit: usize,
}

impl Entry {
    /// The position of the one whose handle was written to this address, or else of the oldest.
    #[inline(always)]
    fn choose(&self, slot: usize, operations: &Operations) -> Option<usize> {
        const MOST_TO_SEARCH: usize = 32;
        let last = self.operations.len().checked_sub(1)?;
        let is_there =
            |position: &usize| operations[self.operations[*position]].request.is_some_and(|(_, own)| own == slot);
        if last == 0 || (is_there(&0) && !is_there(&last)) {
            return Some(0);
        }
        (0..=last).rev().take(MOST_TO_SEARCH).find(is_there).or(Some(0))
    }

    #[inline(always)]
    fn end(&mut self, position: Option<usize>, by: CallSite, operations: &mut Operations) {
        match position.and_then(|position| {
            if position == 0 { self.operations.pop_front() } else { self.operations.remove(position) }
        }) {
            Some(id) => operations[id].request = None,
            None => self.unlisted = self.unlisted.saturating_sub(1),
        }
        self.ended = (!self.was_shared).then_some(by);
    }
}

impl Requests {
    /// The operation that a call with this handle at this address is about.
    pub fn find(&self, handle: Handle, slot: usize, operations: &Operations) -> Option<OperationId> {
        let entry = self.entries.get(&handle)?;
        Some(entry.operations[entry.choose(slot, operations)?])
    }

    /// Whether the request that the call has made has the handle of others.
    #[inline]
    pub fn would_be_shared(&self, call: &Call) -> bool {
        let entry = call.new_request().and_then(|(handle, _)| self.entries.get(&handle));
        entry.is_some_and(|entry| entry.was_shared || !entry.operations.is_empty())
    }

    pub fn is_making_communicator(&mut self, operations: &Operations) -> bool {
        let makes_one = |&id: &OperationId| operations[id].site.signature.new_object.is_some();
        self.constructors.retain(|it| self.entries.get(it).is_some_and(|entry| entry.operations.iter().any(makes_one)));
        !self.constructors.is_empty()
    }

    /// The entry, unless the handle is null, unknown or has ended.
    #[inline]
    fn open(&mut self, handle: Handle, misuses: &mut Vec<Misuse>, by_program: bool) -> Option<&mut Entry> {
        let misuse = match self.entries.get_mut(&handle) {
            Some(entry) if !entry.operations.is_empty() || entry.unlisted > 0 => return Some(entry),
            Some(entry) => entry.ended.map(Misuse::Ended),
            None => Some(if handle == Handle(0) { Misuse::Null } else { Misuse::Unknown }),
        };
        misuses.extend(misuse.filter(|_| by_program));
        None
    }

    #[cold]
    fn forget_ended(&mut self) {
        self.entries.retain(|_, entry| entry.ended.is_none());
        self.limit = 2 * self.entries.len() + MOST_ENDED;
    }
}

impl Model {
    #[inline(never)]
    pub fn post_request(&mut self, call: &Call, event: &mut Event) -> Option<OperationId> {
        let (handle, slot) = call.new_request().filter(|&(handle, _)| handle != self.constants.request_null)?;
        if self.requests.entries.len() >= self.requests.limit {
            self.requests.forget_ended();
        }
        if call.signature.new_object.is_some() {
            self.requests.constructors.push(handle);
        }
        let (entry, operations) = (self.requests.entries.entry(handle).or_default(), &mut self.operations);
        let is_persistent = call.signature.semantics.timing == Timing::Persistent;
        if let Some(&last) = entry.operations.back() {
            entry.was_shared = true;
            // A persistent request never shares its handle, so the earlier one has ended where we could not see it.
            let has_ended = is_persistent || operations[last].is_persistent();
            while let Some(id) = has_ended.then(|| entry.operations.pop_front()).flatten() {
                operations[id].request = None;
                operations.drop_buffers(id, event);
                event.changes.push((Change::Abandoned, id));
            }
        }
        entry.ended = None;
        let has_room = entry.operations.len() < MOST_WITH_ONE_HANDLE;
        let Some(id) = has_room.then(|| operations.add(call, event, &self.memory)).flatten() else {
            (entry.unlisted, entry.was_shared) = (entry.unlisted + 1, true);
            return None;
        };
        operations[id].request = Some((handle, slot));
        entry.operations.push_back(id);
        event.changes.push((Change::Posted, id));
        if !is_persistent {
            operations.hold(id, event);
        }
        Some(id)
    }

    #[inline(never)]
    pub(super) fn begin_requests(&mut self, call: &Call, event: &mut Event, action: RequestAction) {
        let Some(argument) = call.signature.requests else { return };
        let requests = if event.can_read(argument) { call.values(argument) } else { Integers::EMPTY };
        requests.save(&mut event.handles);
        let is_polling = matches!(action, RequestAction::Test | RequestAction::Peek) || call.signature.waits_for_any();
        if is_polling && requests.len() > MOST_TO_VERIFY_AHEAD {
            return;
        }
        let (operations, memory) = (&mut self.operations, &self.memory);
        for (index, handle) in requests.iter().map(Handle).enumerate() {
            if handle == self.constants.request_null {
                let needs_one = matches!(action, RequestAction::Start | RequestAction::Cancel | RequestAction::Free);
                event.misuses.extend((needs_one && call.by_program).then_some(Misuse::Null));
                continue;
            }
            let Some(entry) = self.requests.open(handle, &mut event.misuses, call.by_program) else { continue };
            let mut holding = entry.operations.iter().rev().copied();
            match action {
                _ if is_polling => {
                    let newest = holding.next().filter(|&id| operations[id].holds_buffers);
                    newest.into_iter().for_each(|id| operations.verify(id, memory, event));
                }
                RequestAction::Wait
                    if !entry.was_shared
                        && entry.operations.back().is_some_and(|&id| {
                            !operations[id].holds_buffers && event.changes.contains(&(Change::Released, id))
                        }) =>
                {
                    event.misuses.push(Misuse::Twice)
                }
                RequestAction::Wait | RequestAction::Cancel => {
                    while let Some(id) = holding.next().filter(|&id| operations[id].holds_buffers) {
                        operations.release(id, memory, event);
                    }
                }
                _ => {}
            }
            if is_polling || action == RequestAction::Wait {
                continue;
            }
            let position = entry.choose(requests.address(index), operations);
            match (action, position.map(|position| entry.operations[position])) {
                (RequestAction::Start, Some(id)) => start(id, operations, memory, event),
                (RequestAction::Cancel, Some(id)) => event.changes.push((Change::Cancelled, id)),
                (RequestAction::Free, id) => {
                    if let Some(id) = id {
                        let operation = &operations[id];
                        let is_receiving = operation.holds_buffers && operation.writes() && operation.access.is_none();
                        event.misuses.extend(
                            (is_receiving && !entry.was_shared && call.by_program).then_some(Misuse::FreedReceive(id)),
                        );
                        event.changes.push((Change::Freed, id));
                    }
                    let holding: Vec<_> =
                        entry.operations.iter().rev().copied().take_while(|&id| operations[id].holds_buffers).collect();
                    holding.into_iter().for_each(|id| operations.drop_buffers(id, event));
                    entry.end(position, event.site, operations);
                }
                _ => {}
            }
        }
    }

    #[inline(never)]
    pub(super) fn finish_requests(&mut self, call: &Call, event: &mut Event, action: RequestAction) {
        let Some(now) = call.signature.requests.map(|argument| call.values(argument)) else { return };
        if !event.has_succeeded {
            return self.fail_requests(call, event, action, now);
        }
        let mut guessed = None;
        if matches!(action, RequestAction::Wait | RequestAction::Test | RequestAction::Peek) {
            for (status, index) in call.completed().enumerate() {
                let handle =
                    event.handles.view().get(index).map(Handle).filter(|&handle| handle != self.constants.request_null);
                if let Some(handle) = handle {
                    let ends = action != RequestAction::Peek;
                    let is_sure = self.complete(call, event, (handle, now.address(index)), Some(status), ends);
                    guessed = if is_sure { guessed } else { Some(handle) };
                }
            }
        }
        let entry = guessed.and_then(|handle| self.requests.entries.get(&handle));
        event.is_guessed = entry.is_some_and(|entry| !entry.operations.is_empty());
    }

    /// False if others have the handle too. The program may have moved them from where MPI wrote them.
    #[inline(always)]
    fn complete(
        &mut self,
        call: &Call,
        event: &mut Event,
        (handle, slot): (Handle, usize),
        status: Option<usize>,
        ends: bool,
    ) -> bool {
        let is_unverified = event.handles.view().len() > MOST_TO_VERIFY_AHEAD && call.signature.waits_for_any();
        let Some(entry) = self.requests.open(handle, &mut event.misuses, call.by_program && is_unverified) else {
            return true;
        };
        let operations = &mut self.operations;
        let position = entry.choose(slot, operations);
        let (id, mut holding) = (position.map(|position| entry.operations[position]), entry.operations.iter().rev());
        while let Some(&id) = holding.next().filter(|&&id| operations[id].holds_buffers) {
            operations.release(id, &self.memory, event);
        }
        let is_sure = entry.operations.len() < 2;
        if let Some(id) = id.filter(|&id| operations[id].is_active())
            && !std::mem::replace(&mut operations[id].is_known_complete, !ends)
        {
            event.changes.push((Change::Completed(status), id));
        }
        match id.filter(|_| ends) {
            Some(id) if operations[id].is_persistent() => operations[id].started = None,
            _ if ends => entry.end(position, event.site, operations),
            _ => {}
        }
        is_sure
    }

    /// After an error, only a handle that has become null shows that its operation is over.
    #[cold]
    fn fail_requests(&mut self, call: &Call, event: &mut Event, action: RequestAction, now: Integers) {
        let handles: Vec<_> = event.handles.view().iter().map(Handle).enumerate().collect();
        for (index, handle) in handles {
            let Some(id) = self.requests.find(handle, now.address(index), &self.operations) else { continue };
            self.operations.drop_buffers(id, event);
            if now.get(index) == Some(self.constants.request_null.0) {
                let status = (!call.signature.waits_for_any()).then_some(index);
                self.complete(call, event, (handle, now.address(index)), status, true);
            } else if action != RequestAction::Cancel && self.operations[id].started.take().is_some() {
                event.changes.push((Change::Abandoned, id));
            }
        }
    }
}

fn start(id: OperationId, operations: &mut Operations, memory: &MemoryModel, event: &mut Event) {
    match operations[id].started {
        Some(started) => event.misuses.push(Misuse::Active(started)),
        None if !operations[id].is_persistent() => event.misuses.push(Misuse::NotPersistent(operations[id].site)),
        None => {
            operations[id].started = Some(event.site);
            operations.verify(id, memory, event);
            event.changes.push((Change::Started, id));
            operations.hold(id, event);
        }
    }
}
