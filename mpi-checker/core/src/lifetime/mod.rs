//! Finds memory that dies while a request, a window or a split collective still uses it.
//!
//! Posting an operation starts a watch on its allocations, and the call that completes it asks the runtime whether
//! they have died since. Where it is unclear whether an operation is still active, its watches are dropped.

mod requests;
mod windows;

use crate::call::{Argument, Call, Signature};
use crate::checker::Checker;
use crate::findings::Subject;
use crate::{Handle, lock};
pub use requests::RequestArguments;
use requests::{Completion, Requests};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Mutex;
use typeart_mpi_shapes::explain::Verb;
use typeart_report::{Check, Finding, Place, Related};
use typeart_rt_abi::{Death, Watch};
use windows::{Synchronisation, Windows};

/// An allocation that an operation uses, and the call that posted it.
#[derive(Clone, Copy)]
pub struct Held {
    pub watch: Watch,
    pub subject: Subject,
    pub verb: Verb,
}

pub type HeldBuffers = SmallVec<[Held; 1]>;

/// Collects the dead while a lock is held, to be reported afterwards.
struct Deaths<'a> {
    checker: &'a Checker,
    found: Vec<(Held, Death)>,
}

impl Deaths<'_> {
    fn is_alive(&mut self, held: &Held) -> bool {
        let death = self.checker.runtime.death(&held.watch);
        self.found.extend(death.map(|death| (*held, death)));
        death.is_none()
    }

    /// Takes the dead out, so that each is reported once.
    fn sift(&mut self, buffers: &mut HeldBuffers) {
        buffers.retain(|held| self.is_alive(held));
    }

    #[inline]
    fn report(self, call: &Call) {
        for (held, death) in &self.found {
            report(self.checker, call, held, death);
        }
    }
}

#[cold]
fn report(checker: &Checker, call: &Call, held: &Held, death: &Death) {
    let posted = held.subject;
    let key = Subject { site: call.site, ..posted }.key(Check::BufferLifetime, Some(&death.block));
    checker.report(key, posted, || {
        let headline = |what: &str, happened: &str| format!("{what} {happened} while {} still uses it", posted.call);
        let mut finding = checker.death_finding(death, headline);
        let message = format!("posted as argument `{}` of {}", posted.argument, posted.call);
        finding.related.insert(0, Related::new(message, Place::call(posted.site)));
        Finding { label: Some(format!("the memory is dead at this {}", call.name())), ..finding }
    });
}

/// A procedure's part in the life of operations.
pub enum Plan {
    /// `access` is the window and target of a one-sided call, which a synchronisation completes too.
    Post {
        request: Argument,
        persistent: bool,
        access: Option<(Argument, Argument)>,
    },
    Access {
        window: Argument,
        target: Argument,
    },
    Expose {
        window: Argument,
    },
    Begin {
        file: Argument,
    },
    End {
        file: Argument,
    },
    Complete(Completion),
    Synchronise(Synchronisation),
    Finalize,
}

impl Plan {
    pub fn new(signature: &Signature) -> Option<Self> {
        let (name, argument) = (signature.short_name(), |name| signature.argument(name));
        if signature.procedure.transfers().is_none_or(|transfers| transfers.is_empty()) {
            return match name {
                "Finalize" => Some(Self::Finalize),
                _ if name.ends_with("_end") => Some(Self::End { file: argument("fh")? }),
                _ => Completion::new(signature)
                    .map(Self::Complete)
                    .or_else(|| Synchronisation::new(signature).map(Self::Synchronise)),
            };
        }
        Some(match (argument("request"), argument("win").zip(argument("target_rank"))) {
            (Some(request), access) => Self::Post { request, persistent: name.ends_with("_init"), access },
            (None, Some((window, target))) => Self::Access { window, target },
            (None, None) if name == "Win_create" => Self::Expose { window: argument("win")? },
            (None, None) if name.ends_with("_begin") => Self::Begin { file: argument("fh")? },
            (None, None) => return None,
        })
    }

    /// Whether the call's buffers stay in use after it.
    pub fn holds_buffers(&self) -> bool {
        matches!(self, Self::Post { .. } | Self::Access { .. } | Self::Expose { .. } | Self::Begin { .. })
    }
}

#[derive(Default)]
pub struct Pending {
    pub held: HeldBuffers,
    /// The requests as they were before MPI set the completed ones to null.
    requests: SmallVec<[Handle; 4]>,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.requests.is_empty()
    }
}

#[derive(Default)]
pub struct Lifetimes(Mutex<Operations>);

#[derive(Default)]
struct Operations {
    requests: Requests,
    windows: Windows,
    /// A file has at most one split collective at a time.
    files: FxHashMap<Handle, HeldBuffers>,
}

impl Lifetimes {
    pub fn before(&self, checker: &Checker, plan: &Plan, call: &Call, pending: &mut Pending) {
        if plan.holds_buffers() {
            return;
        }
        let mut deaths = Deaths { checker, found: Vec::new() };
        let mut operations = lock(&self.0);
        let Operations { requests, windows, files } = &mut *operations;
        match plan {
            Plan::Complete(completion) => requests.before(completion, call, &mut deaths, &mut pending.requests),
            Plan::Synchronise(synchronisation) => windows.synchronise(synchronisation, call, requests, &mut deaths),
            Plan::End { file } => deaths.sift(&mut files.remove(&call.handle(*file)).unwrap_or_default()),
            Plan::Finalize => requests.finalize(&mut deaths),
            Plan::Post { .. } | Plan::Access { .. } | Plan::Expose { .. } | Plan::Begin { .. } => {}
        }
        drop(operations);
        deaths.report(call);
    }

    pub fn after(&self, checker: &Checker, plan: &Plan, call: &Call, pending: Pending, succeeded: bool) {
        let mut deaths = Deaths { checker, found: Vec::new() };
        let mut operations = lock(&self.0);
        let Operations { requests, windows, files } = &mut *operations;
        match *plan {
            Plan::Complete(ref completion) => {
                requests.after(completion, call, &pending.requests, succeeded, &mut deaths)
            }
            _ if !succeeded => {}
            Plan::Post { request, persistent, access } => {
                let access = access.map(|(window, target)| (call.handle(window), call.integer(target)));
                if let Some(request) =
                    call.handle_at(request, 0).filter(|&handle| handle != checker.constants.request_null)
                {
                    requests.post(request, pending.held, persistent, access);
                }
            }
            Plan::Access { window, target } => windows.access(call.handle(window), call.integer(target), pending.held),
            Plan::Expose { window } => {
                call.handle_at(window, 0).into_iter().for_each(|window| windows.expose(window, &pending.held))
            }
            Plan::Begin { file } => drop(files.insert(call.handle(file), pending.held)),
            Plan::End { .. } | Plan::Synchronise(_) | Plan::Finalize => {}
        }
        drop(operations);
        deaths.report(call);
    }
}

/// Programs that never complete their operations must not make us grow without bound.
fn has_room(entries: usize) -> bool {
    const MOST_ENTRIES: usize = 1 << 17;
    if entries >= MOST_ENTRIES {
        typeart_report::sink::stand_down(&[Check::BufferLifetime], "too many operations are pending to watch them all");
    }
    entries < MOST_ENTRIES
}
