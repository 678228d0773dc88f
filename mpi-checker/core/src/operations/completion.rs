//! The procedures that start, complete and free requests.

use super::{Ledger, with_ledger};
use crate::Handle;
use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step};
use crate::objects::Need;
use std::ops::ControlFlow::{self, Continue};
use typeart_mpi_table::Handle as Kind;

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

    /// The address of the program's variable.
    fn slot(self, call: &Call, index: usize) -> usize {
        call.address(self.requests) + index * usize::from(self.requests.bytes)
    }
}

pub struct Completion {
    arguments: RequestArguments,
    action: Action,
}

enum Action {
    Start,
    /// The operations are over when the call returns.
    Wait,
    Cancel,
    Free,
    /// The results say which operations are over. Asking for a status leaves their requests to be completed.
    Poll {
        flag: Option<Argument>,
        which: Which,
        completes: bool,
    },
}

/// Which of its requests a call that waits or polls has found complete.
#[derive(Clone, Copy)]
pub enum Which {
    All,
    One { index: Argument },
    Some { count: Argument, indices: Argument },
}

impl Which {
    pub fn new(signature: &Signature) -> Self {
        let argument = |name| signature.argument(name);
        match (argument("index"), argument("outcount").zip(argument("array_of_indices"))) {
            (Some(index), _) => Self::One { index },
            (None, Some((count, indices))) => Self::Some { count, indices },
            (None, None) => Self::All,
        }
    }

    /// The positions among the call's `requests`, in the order of its statuses.
    pub fn indices<'a>(self, call: &'a Call, requests: usize) -> impl Iterator<Item = usize> + 'a {
        // `MPI_UNDEFINED` is negative, and so selects nothing.
        let number = |argument, index| usize::try_from(call.integer_at(argument, index)?).ok();
        let (count, listed) = match self {
            Self::All => (requests, None),
            Self::One { index } => (1, Some(index)),
            Self::Some { count, indices } => (number(count, 0).unwrap_or(0), Some(indices)),
        };
        (0..count).map_while(move |at| listed.map_or(Some(at), |indices| number(indices, at)))
    }
}

impl Completion {
    pub fn new(signature: &Signature) -> Option<Self> {
        let (name, argument) = (signature.short_name(), |name| signature.argument(name));
        let action = match name {
            "Start" | "Startall" => Action::Start,
            "Wait" | "Waitall" => Action::Wait,
            "Cancel" => Action::Cancel,
            "Request_free" => Action::Free,
            _ if ["Wait", "Test", "Request_get_status"].iter().any(|verb| name.starts_with(verb)) => Action::Poll {
                flag: argument("flag"),
                which: Which::new(signature),
                completes: !name.starts_with("Request"),
            },
            _ => return None,
        };
        Some(Self { arguments: RequestArguments::new(signature)?, action })
    }
}

impl Step for Completion {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up |= matches!(self.action, Action::Poll { .. });
        // Polling a long array again and again must stay cheap, so there only what completes is verified.
        const MOST_TO_VERIFY_AHEAD: usize = 16;
        let (subject, null) = (call.subject(self.arguments.requests.name()), checker.constants.request_null);
        notes.requests.extend(self.arguments.read(call));
        if matches!(self.action, Action::Poll { .. }) && notes.requests.len() > MOST_TO_VERIFY_AHEAD {
            return Continue(());
        }
        let need =
            if matches!(self.action, Action::Wait | Action::Poll { .. }) { Need::AliveOrNull } else { Need::Alive };
        with_ledger(checker, call, |Ledger { requests, mut verifier, .. }| {
            for (index, &handle) in notes.requests.iter().enumerate() {
                let (slot, verifier) = (self.arguments.slot(call, index), &mut verifier);
                match self.action {
                    _ if handle == null || handle == Handle(0) => {
                        let _ = call.by_program.then(|| checker.validate(subject, Kind::Request, handle, need));
                    }
                    Action::Start => requests.start(handle, subject, verifier),
                    Action::Wait => requests.complete(handle, slot, subject, verifier),
                    Action::Cancel => requests.release(handle, subject, verifier),
                    Action::Free => requests.free(handle, slot, subject, verifier),
                    Action::Poll { .. } => requests.inspect(handle, subject, verifier),
                }
            }
        });
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, notes: &mut Notes, succeeded: bool) {
        let polled = &notes.requests;
        if !succeeded {
            return with_ledger(checker, call, |mut ledger| {
                polled.iter().for_each(|&handle| ledger.requests.forget(handle, &mut ledger.verifier))
            });
        }
        let Action::Poll { flag, which, completes } = self.action else { return };
        if flag.is_some_and(|flag| call.integer_at(flag, 0) == Some(0)) {
            return;
        }
        let subject = call.subject(self.arguments.requests.name());
        with_ledger(checker, call, |Ledger { requests, mut verifier, .. }| {
            let finish = |index: usize| match polled.get(index) {
                Some(&handle) if completes => {
                    requests.complete(handle, self.arguments.slot(call, index), subject, &mut verifier)
                }
                Some(&handle) => requests.release(handle, subject, &mut verifier),
                None => {}
            };
            which.indices(call, polled.len()).for_each(finish);
        });
    }
}
