//! What is under way behind each request, and the calls that start, complete, cancel and free them.

use super::exchange::{Needs, State, one};
use super::messages::Plan;
use super::{Part, Scene, Status};
use crate::Handle;
use crate::call::{Argument, Signature};
use crate::checker::Notes;
use crate::operations::{RequestArguments, Which};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typeart_mpi_protocol::{Arrival, Members, Need};

#[derive(Default)]
pub(super) struct Requests {
    /// All sends that finish at once share one handle, and so one entry.
    pub active: FxHashMap<Handle, Underway>,
    pub persistent: FxHashMap<Handle, Plan>,
    /// The receive that stands for each message of a matching probe.
    pub messages: FxHashMap<Handle, u64>,
    /// For each receive with a wildcard, since its communicator may be freed before it completes.
    pub senders: FxHashMap<u64, Members>,
    stray_barriers: Vec<Handle>,
    /// Under `--strict`, the sends that the program tries to cancel.
    cancelled: Vec<Need>,
}

impl Requests {
    pub fn take_stray_barriers(&mut self) -> Vec<Handle> {
        std::mem::take(&mut self.stray_barriers)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Underway {
    /// That of its send or collective.
    pub need: Need,
    pub receive: Option<Receiving>,
    /// Whether its origin is new, so that the other side's is likely to be as well.
    pub is_new: bool,
    /// With `--strict`, what makes a non-blocking collective synchronise.
    pub barrier: Option<Handle>,
}

#[derive(Clone, Copy)]
pub(super) struct Receiving {
    pub number: u64,
    pub is_wild: bool,
    pub wants_status: bool,
    pub is_cancelled: bool,
}

impl Underway {
    pub fn of(need: Need) -> Self {
        Self { need, receive: None, is_new: false, barrier: None }
    }

    #[inline]
    pub fn needs(self) -> Needs {
        let Some(Receiving { number, is_cancelled, .. }) = self.receive else { return one(self.need) };
        let receive = if is_cancelled { Need::Unknown } else { Need::Receive(number) };
        if matches!(self.need, Need::Nothing) { one(receive) } else { Needs::from_buf([receive, self.need]) }
    }

    #[inline]
    pub fn wants_status(self) -> bool {
        self.receive.is_some_and(|receive| receive.wants_status)
    }

    fn is_same(self, other: Self) -> bool {
        let number = |underway: Self| underway.receive.map(|receive| receive.number);
        (self.need, number(self)) == (other.need, number(other))
    }
}

impl State {
    #[inline]
    pub fn finish(&mut self, underway: Underway, status: Option<Status>, has_failed: bool) {
        if let Some(barrier) = underway.barrier {
            self.requests.stray_barriers.push(barrier);
        }
        if let Some(index) = self.requests.cancelled.iter().position(|&need| need == underway.need) {
            self.requests.cancelled.swap_remove(index);
            self.doubt(underway.need);
        }
        let Some(Receiving { number, is_wild, is_cancelled, .. }) = underway.receive else { return };
        let senders = is_wild.then(|| self.requests.senders.remove(&number)).flatten();
        match status {
            None if is_cancelled => self.books.abandon(number),
            Some(status) if is_cancelled && status.is_cancelled => self.books.withdraw(number),
            _ => {
                let envelope = status.and_then(|status| Some((senders?.get(status.source as usize)?, status.tag)));
                self.books
                    .complete(number, Arrival { envelope, bytes: status.and_then(|status| status.bytes), has_failed });
            }
        }
    }

    /// It is not known whether the operation has happened.
    pub fn abandon(&mut self, underway: Underway) {
        self.doubt(underway.need);
        if let Some(Receiving { number, .. }) = underway.receive {
            self.requests.senders.remove(&number);
            self.books.abandon(number);
        }
    }

    fn doubt(&mut self, need: Need) {
        if let Need::Send { to, context, .. } | Need::Buffered { to, context } = need {
            self.books.doubt(to, context);
        }
    }
}

/// The procedures that wait for requests or test them.
pub(super) struct Completion {
    requests: RequestArguments,
    which: Which,
    flag: Option<Argument>,
    statuses: Argument,
    blocks: bool,
}

impl Completion {
    pub fn new(signature: &Signature) -> Option<Self> {
        let (name, argument) = (signature.short_name(), |name| signature.argument(name));
        (name.starts_with("Wait") || name.starts_with("Test")).then_some(Self {
            requests: RequestArguments::new(signature)?,
            which: Which::new(signature),
            flag: argument("flag"),
            statuses: argument("status").or(argument("array_of_statuses"))?,
            blocks: name.starts_with("Wait"),
        })
    }

    /// Each operation that the call has completed, with the position of its status.
    fn completed(&self, scene: Scene, notes: &Notes) -> SmallVec<[(Handle, Underway, Option<usize>); 2]> {
        let awaited = &notes.progress.awaited;
        let find = |(position, index)| {
            let (_, handle, underway) = awaited[awaited.binary_search_by_key(&index, |entry| entry.0).ok()?];
            Some((handle, underway, Some(position)))
        };
        let requests = awaited.last().map_or(0, |entry| entry.0 + 1);
        self.which.indices(scene.call, requests).enumerate().filter_map(find).collect()
    }

    /// After an error, only a handle that has become null shows that its operation is over.
    #[cold]
    fn ended(&self, scene: Scene, notes: &Notes) -> SmallVec<[(Handle, Underway, Option<usize>); 2]> {
        let now: Vec<_> = self.requests.read(scene.call).collect();
        let (mut state, mut ended) = (scene.exchange.lock(), SmallVec::new());
        for &(index, handle, underway) in &notes.progress.awaited {
            if now.get(index) == Some(&scene.checker.constants.request_null) {
                ended.push((handle, underway, matches!(self.which, Which::All).then_some(index)));
            } else if state.requests.persistent.contains_key(&handle) {
                state.requests.active.remove(&handle);
                state.abandon(underway);
            }
        }
        ended
    }
}

impl Part for Completion {
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()> {
        let (mut state, mut needs, mut count) = (scene.exchange.lock(), Needs::new(), 0);
        let waits_for_all = self.blocks && matches!(self.which, Which::All);
        let mut barriers = Vec::new();
        for handle in self.requests.read(scene.call) {
            count += 1;
            if handle == scene.checker.constants.request_null {
                continue;
            }
            let Requests { active, persistent, .. } = &mut state.requests;
            match active.get_mut(&handle) {
                Some(underway) => {
                    barriers.extend(underway.barrier.take_if(|_| waits_for_all));
                    notes.progress.awaited.push((count - 1, handle, *underway));
                    if self.blocks {
                        needs.extend_from_slice(&underway.needs());
                    }
                }
                None if !self.blocks || persistent.contains_key(&handle) => {}
                None => needs.push(Need::Unknown),
            }
        }
        if self.blocks {
            scene.block(&mut state, needs, !waits_for_all);
        }
        drop(state);
        for barrier in barriers {
            scene.checker.library.complete(barrier, true);
        }
        if notes.progress.awaited.iter().any(|(.., underway)| underway.wants_status()) {
            scene.ask_for_statuses(self.statuses, count, notes);
        }
        notes.follow_up |= self.blocks || !notes.progress.awaited.is_empty();
        Some(())
    }

    fn after(&self, scene: Scene, notes: &mut Notes, succeeded: bool) -> Option<()> {
        (!succeeded || self.flag.is_none_or(|flag| scene.call.integer_at(flag, 0) != Some(0))).then_some(())?;
        let completed = if succeeded { self.completed(scene, notes) } else { self.ended(scene, notes) };
        (self.blocks || !completed.is_empty()).then_some(())?;
        let status = |&(_, underway, position): &(Handle, Underway, Option<usize>)| {
            scene.status(self.statuses, position.filter(|_| underway.wants_status())?, notes)
        };
        let statuses: SmallVec<[_; 2]> = completed.iter().map(status).collect();
        let (mut state, mut is_curious) = (scene.exchange.lock(), !succeeded);
        for ((handle, underway, _), status) in completed.into_iter().zip(statuses) {
            // Another thread may have been given the handle again, or have cancelled the receive meanwhile.
            let current = state.requests.active.get(&handle).copied().filter(|current| current.is_same(underway));
            current.map(|_| state.requests.active.remove(&handle));
            state.finish(current.unwrap_or(underway), status, !succeeded);
            is_curious |= underway.is_new;
        }
        scene.conclude(state, is_curious);
        Some(())
    }
}

pub(super) struct Handling(RequestArguments, Action);

#[derive(Clone, Copy)]
enum Action {
    Start,
    Cancel,
    Free,
}

impl Handling {
    pub fn new(signature: &Signature) -> Option<Self> {
        let action = match signature.short_name() {
            "Start" | "Startall" => Action::Start,
            "Cancel" => Action::Cancel,
            "Request_free" => Action::Free,
            _ => return None,
        };
        Some(Self(RequestArguments::new(signature)?, action))
    }
}

impl Part for Handling {
    fn before(&self, scene: Scene, _: &mut Notes) -> Option<()> {
        let mut state = scene.exchange.lock();
        state.activity += 1;
        for handle in self.0.read(scene.call) {
            match self.1 {
                Action::Start if state.requests.active.contains_key(&handle) => {}
                Action::Start => {
                    let Some(plan) = state.requests.persistent.get_mut(&handle).map(Plan::repeat) else { continue };
                    let underway = plan.start(&mut state, scene.exchange.is_threaded);
                    state.requests.active.insert(handle, underway);
                }
                Action::Cancel => {
                    let Some(underway) = state.requests.active.get_mut(&handle) else { continue };
                    underway
                        .receive
                        .iter_mut()
                        .for_each(|receive| (receive.is_cancelled, receive.wants_status) = (true, true));
                    match underway.need {
                        // Libraries cannot cancel it, so the wait for it must not be left to hang.
                        need @ Need::Send { is_synchronous: true, .. } if scene.exchange.is_strict => {
                            state.requests.cancelled.push(need);
                        }
                        need => {
                            underway.need = Need::Unknown;
                            state.doubt(need);
                        }
                    }
                }
                Action::Free => {
                    state.requests.persistent.remove(&handle);
                    let Some(underway) = state.requests.active.remove(&handle) else { continue };
                    state.finish(underway, None, false);
                }
            }
        }
        scene.set_out(state);
        Some(())
    }

    fn after(&self, scene: Scene, _: &mut Notes, succeeded: bool) -> Option<()> {
        let mut state = (!succeeded && matches!(self.1, Action::Start)).then(|| scene.exchange.lock())?;
        for handle in self.0.read(scene.call) {
            state.requests.active.remove(&handle).into_iter().for_each(|underway| state.abandon(underway));
        }
        scene.conclude(state, true);
        Some(())
    }
}

/// A procedure that may wait for other ranks in a way that we do not model.
pub(super) struct Unmodelled;

impl Unmodelled {
    pub fn new(signature: &Signature) -> Option<Self> {
        const NAMES: &str = "Win_start Win_complete Win_wait Win_lock Win_lock_all Buffer_detach Comm_create_group Comm_join Comm_disconnect";
        NAMES.split(' ').any(|name| name == signature.short_name()).then_some(Self)
    }
}

impl Part for Unmodelled {
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()> {
        scene.block(&mut scene.exchange.lock(), one(Need::Unknown), false);
        notes.follow_up = true;
        Some(())
    }

    fn after(&self, scene: Scene, _: &mut Notes, _: bool) -> Option<()> {
        scene.conclude(scene.exchange.lock(), false);
        Some(())
    }
}
