//! The buffers of pending requests.
//!
//! Both Open MPI and MPICH give all sends that finish at once the same handle. When that handle is completed we cannot
//! tell which of them is meant. None of them had been completed before, so all are verified, and all are dropped.

use super::{Deaths, HeldBuffers, has_room};
use crate::Handle;
use crate::call::{Argument, Call, Signature};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use typeart_mpi_shapes::explain::Verb;

/// A procedure that acts on requests.
pub struct Completion {
    requests: RequestArguments,
    action: Action,
}

/// A procedure's request or array of requests.
#[derive(Clone, Copy)]
pub struct RequestArguments {
    requests: Argument,
    count: Option<Argument>,
    by_value: bool,
}

impl RequestArguments {
    pub fn new(signature: &Signature) -> Option<Self> {
        let argument = |names: [&str; 2]| names.into_iter().find_map(|name| signature.argument(name));
        let (requests, count) = (argument(["request", "array_of_requests"])?, argument(["count", "incount"]));
        Some(Self { requests, count, by_value: signature.short_name() == "Request_get_status" })
    }

    pub fn read<'a>(self, call: &'a Call) -> impl Iterator<Item = Handle> + 'a {
        let count = self.count.map_or(1, |count| call.integer(count).max(0) as usize);
        let read = move |index| {
            if self.by_value { Some(call.handle(self.requests)) } else { call.handle_at(self.requests, index) }
        };
        (0..count).map_while(read)
    }
}

enum Action {
    Start,
    /// The operations are over when the call returns, or at least no longer need their buffers.
    Finish,
    Free,
    /// The results say which operations are over.
    Poll {
        flag: Option<Argument>,
        which: Which,
    },
}

enum Which {
    All,
    One { index: Argument },
    Some { count: Argument, indices: Argument },
}

impl Completion {
    pub fn new(signature: &Signature) -> Option<Self> {
        let (name, argument) = (signature.short_name(), |name| signature.argument(name));
        let action = match name {
            "Start" | "Startall" => Action::Start,
            "Wait" | "Waitall" | "Cancel" => Action::Finish,
            "Request_free" => Action::Free,
            _ if ["Wait", "Test", "Request_get_status"].iter().any(|verb| name.starts_with(verb)) => {
                let which = match (argument("index"), argument("outcount").zip(argument("array_of_indices"))) {
                    (Some(index), _) => Which::One { index },
                    (None, Some((count, indices))) => Which::Some { count, indices },
                    (None, None) => Which::All,
                };
                Action::Poll { flag: argument("flag"), which }
            }
            _ => return None,
        };
        Some(Self { requests: RequestArguments::new(signature)?, action })
    }
}

struct Request {
    buffers: HeldBuffers,
    state: State,
    /// The window and target of a one-sided operation.
    access: Option<(Handle, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Pending,
    Inactive,
    Started,
}

#[derive(Default)]
pub struct Requests {
    requests: FxHashMap<Handle, Request>,
    /// Whether any may have an `access`.
    has_one_sided: bool,
}

impl Requests {
    pub fn post(&mut self, handle: Handle, buffers: HeldBuffers, persistent: bool, access: Option<(Handle, i64)>) {
        const MOST_WITH_ONE_HANDLE: usize = 1024;
        let room = has_room(self.requests.len());
        self.has_one_sided |= access.is_some();
        let request = Request { buffers, state: if persistent { State::Inactive } else { State::Pending }, access };
        match self.requests.entry(handle) {
            Entry::Vacant(entry) if room => drop(entry.insert(request)),
            Entry::Vacant(_) => {}
            Entry::Occupied(mut entry) => match entry.get_mut() {
                known if (known.state, known.access) != (State::Pending, access) || persistent => *known = request,
                known if known.buffers.len() < MOST_WITH_ONE_HANDLE => known.buffers.extend(request.buffers),
                _ => {}
            },
        }
    }

    pub fn before(&mut self, plan: &Completion, call: &Call, deaths: &mut Deaths, polled: &mut SmallVec<[Handle; 4]>) {
        // Polling a long array again and again must stay cheap, so there only what completes is verified.
        const MOST_TO_VERIFY_AHEAD: usize = 16;
        if self.requests.is_empty() {
            return;
        }
        let handles = plan.requests.read(call);
        match plan.action {
            Action::Start => handles.for_each(|handle| self.start(handle, deaths)),
            Action::Finish => handles.for_each(|handle| self.finish(handle, deaths)),
            Action::Free => handles.for_each(|handle| drop(self.requests.remove(&handle))),
            Action::Poll { .. } => {
                polled.extend(handles);
                for handle in polled.iter().filter(|_| polled.len() <= MOST_TO_VERIFY_AHEAD) {
                    if let Some(request) =
                        self.requests.get_mut(handle).filter(|request| request.state != State::Inactive)
                    {
                        deaths.sift(&mut request.buffers);
                    }
                }
            }
        }
    }

    pub fn after(&mut self, plan: &Completion, call: &Call, polled: &[Handle], succeeded: bool, deaths: &mut Deaths) {
        let Action::Poll { flag, ref which } = plan.action else { return };
        if succeeded && flag.is_some_and(|flag| call.integer_at(flag, 0) == Some(0)) {
            return;
        }
        // `MPI_UNDEFINED` is negative, and so selects nothing.
        let number = |argument, index| usize::try_from(call.integer_at(argument, index)?).ok();
        let mut finish = |index: usize| polled.get(index).into_iter().for_each(|&handle| self.finish(handle, deaths));
        match *which {
            Which::One { index } if succeeded => number(index, 0).into_iter().for_each(finish),
            Which::Some { count, indices } if succeeded => {
                (0..number(count, 0).unwrap_or(0)).filter_map(|index| number(indices, index)).for_each(finish);
            }
            _ => (0..polled.len()).for_each(&mut finish),
        }
    }

    fn start(&mut self, handle: Handle, deaths: &mut Deaths) {
        if let Some(request) = self.requests.get_mut(&handle).filter(|request| request.state == State::Inactive) {
            deaths.sift(&mut request.buffers);
            request.state = State::Started;
        }
    }

    fn finish(&mut self, handle: Handle, deaths: &mut Deaths) {
        let Entry::Occupied(mut entry) = self.requests.entry(handle) else { return };
        match entry.get().state {
            State::Pending => deaths.sift(&mut entry.remove().buffers),
            State::Started => {
                deaths.sift(&mut entry.get_mut().buffers);
                entry.get_mut().state = State::Inactive;
            }
            State::Inactive => {}
        }
    }

    /// A synchronisation completes the one-sided operations that `ends` selects by their window and target.
    pub fn finish_accesses(&mut self, ends: impl Fn(Handle, i64) -> bool, deaths: &mut Deaths) {
        if self.has_one_sided {
            let ended = self
                .requests
                .extract_if(|_, request| request.access.is_some_and(|(window, target)| ends(window, target)));
            ended.for_each(|(_, mut request)| deaths.sift(&mut request.buffers));
            self.has_one_sided = self.requests.values().any(|request| request.access.is_some());
        }
    }

    /// A send that is never waited for has usually long been delivered. A receive may still write.
    pub fn finalize(&mut self, deaths: &mut Deaths) {
        for (_, mut request) in self.requests.drain().filter(|(_, request)| request.state != State::Inactive) {
            request.buffers.retain(|held| held.verb == Verb::Writes);
            deaths.sift(&mut request.buffers);
        }
    }
}
