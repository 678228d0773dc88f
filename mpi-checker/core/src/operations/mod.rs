//! Operations that outlast their call: requests, one-sided accesses, exposed memory and split collectives.
//!
//! Posting one starts a [`Use`] of each of its buffers, and the call that completes it verifies them. Where it is
//! unclear whether an operation is still active, its uses are dropped.

mod completion;
mod landings;
mod overlap;
mod requests;
mod uses;
mod windows;

pub use completion::{RequestArguments, Which};
pub use landings::plan_looks;
pub use uses::{Use, Uses};

use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::{Handle, lock};
use completion::Completion;
use overlap::Index;
use requests::{Mode, Requests};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow::{self, Continue};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_table::{Intent, Kind};
use typeart_report::{Check, sink};
use uses::Verifier;
use windows::{Synchronisation, Windows};

const CHECKS: [Check; 6] = [
    Check::BufferLifetime,
    Check::BufferOverlap,
    Check::BufferModified,
    Check::RequestLost,
    Check::Leak,
    Check::InvalidHandle,
];

#[derive(Default)]
pub struct Operations {
    pending: Mutex<Pending>,
    /// Whether the index has entries, so that blocking calls need not take the lock to find that it has none.
    has_footprints: AtomicBool,
    /// Whether a window has been made since the last barrier.
    has_new_window: AtomicBool,
}

#[derive(Default)]
struct Pending {
    requests: Requests,
    windows: Windows,
    /// A file has at most one split collective at a time.
    files: FxHashMap<Handle, Uses>,
    index: Index,
}

impl Operations {
    #[inline]
    pub fn has_footprints(&self) -> bool {
        self.has_footprints.load(Relaxed)
    }
}

/// The pending operations, locked, as one call sees them.
struct Ledger<'a> {
    requests: &'a mut Requests,
    windows: &'a mut Windows,
    files: &'a mut FxHashMap<Handle, Uses>,
    verifier: Verifier<'a>,
}

fn with_ledger(checker: &Checker, call: &Call, work: impl FnOnce(Ledger)) {
    let Pending { requests, windows, files, index } = &mut *lock(&checker.operations.pending);
    work(Ledger { requests, windows, files, verifier: Verifier { checker, call, index } });
    checker.operations.has_footprints.store(!index.is_empty(), Relaxed);
}

/// What a procedure's buffers are left with when it returns.
#[derive(Clone, Copy)]
enum Holder {
    /// `access` is the window and target of a one-sided call, which a synchronisation completes too.
    Request {
        request: Argument,
        mode: Mode,
        access: Option<(Argument, Argument)>,
    },
    Epoch {
        window: Argument,
        target: Argument,
    },
    Window(Argument),
    File(Argument),
}

impl Holder {
    fn new(signature: &Signature) -> Option<Self> {
        let (name, argument) = (signature.short_name(), |name| signature.argument(name));
        let request = argument("request").filter(|request| request.parameter.intent == Intent::Out);
        let mode = match name {
            "Psend_init" | "Precv_init" => Mode::Partitioned,
            _ if name.ends_with("_init") => Mode::Persistent,
            _ => Mode::Once,
        };
        Some(match (request, argument("win").zip(argument("target_rank"))) {
            (Some(request), access) => Self::Request { request, mode, access },
            (None, Some((window, target))) => Self::Epoch { window, target },
            (None, None) if name == "Win_create" => Self::Window(argument("win")?),
            (None, None) if name.ends_with("_begin") => Self::File(argument("fh")?),
            (None, None) => return None,
        })
    }
}

/// Whether a procedure's buffers stay in use after it.
pub fn keeps_buffers(signature: &Signature) -> bool {
    crate::is_selected(&CHECKS) && Holder::new(signature).is_some()
}

/// Whether a procedure's buffers must not overlap others. One-sided calls have finer rules, which we do not model.
pub fn compares_buffers(signature: &Signature) -> bool {
    let is_exempt = ["Pack", "Unpack", "Psend", "Precv", "_attach", "attach_"]
        .iter()
        .any(|part| signature.short_name().contains(part));
    let has_buffer = signature.arguments.iter().any(|argument| argument.parameter.kind == Kind::Buffer);
    crate::is_selected(&[Check::BufferOverlap]) && has_buffer && !is_exempt && signature.argument("win").is_none()
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    if !crate::is_selected(&CHECKS) {
        return;
    }
    let (name, holder) = (signature.short_name(), Holder::new(signature));
    if compares_buffers(signature) {
        steps.push(Box::new(Comparison { starts_now: !name.ends_with("_init") }));
    }
    let ending = || match name {
        "Finalize" | "Session_finalize" => Some(Ending::Finalize),
        _ => signature.argument("fh").filter(|_| name.ends_with("_end")).map(Ending::File),
    };
    let step = holder.map(|holder| Box::new(holder) as Box<dyn Step>);
    let step = step.or_else(|| Some(Box::new(Completion::new(signature)?)));
    let step = step.or_else(|| Some(Box::new(Synchronisation::new(signature)?)));
    let step = step.or_else(|| (name == "Barrier").then(|| Box::new(windows::Barrier) as _));
    steps.extend(step.or_else(|| Some(Box::new(ending()?))));
}

struct Comparison {
    starts_now: bool,
}

impl Step for Comparison {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        if notes.uses.is_empty() {
            return Continue(());
        }
        let against_pending = self.starts_now && checker.operations.has_footprints();
        if against_pending || !overlap::are_plainly_apart(&notes.uses) {
            with_ledger(checker, call, |mut ledger| {
                ledger.verifier.compare_among(&notes.uses);
                if against_pending {
                    ledger.verifier.compare_with_pending(&notes.uses);
                }
            });
        }
        Continue(())
    }

    fn only_judges(&self) -> bool {
        true
    }
}

impl Step for Holder {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        if let Self::Epoch { window, target } | Self::Request { access: Some((window, target)), .. } = *self {
            let access = (call.handle(window), call.integer(target));
            with_ledger(checker, call, |ledger| ledger.windows.landings.expect(call, access, &notes.uses));
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, notes: &mut Notes, succeeded: bool) {
        let uses = std::mem::take(&mut notes.uses);
        with_ledger(checker, call, |Ledger { requests, windows, files, mut verifier }| match *self {
            _ if !succeeded => {}
            Self::Request { request, mode, access } => {
                let access = access.map(|(window, target)| (call.handle(window), call.integer(target)));
                if let Some(handle) =
                    call.handle_at(request, 0).filter(|&handle| handle != checker.constants.request_null)
                {
                    requests.post(handle, call.address(request), uses, (mode, access), &mut verifier);
                }
            }
            Self::Epoch { window, target } => windows.access(call.handle(window), call.integer(target), uses),
            Self::Window(window) => {
                if let Some(window) = call.handle_at(window, 0) {
                    windows.expose(window, uses, checker);
                    checker.operations.has_new_window.store(true, Relaxed);
                }
            }
            Self::File(file) => drop(files.insert(call.handle(file), uses)),
        });
    }
}

enum Ending {
    File(Argument),
    Finalize,
}

impl Step for Ending {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        with_ledger(checker, call, |mut ledger| match *self {
            Self::File(file) => {
                ledger.verifier.finish(&mut ledger.files.remove(&call.handle(file)).unwrap_or_default())
            }
            Self::Finalize if checker.order.is_last_user() => ledger.requests.verify_receives(&mut ledger.verifier),
            Self::Finalize => {}
        });
        Continue(())
    }

    /// The attributes of `MPI_COMM_SELF` may still complete requests during `MPI_Finalize`.
    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, _: bool) {
        if matches!(self, Self::Finalize) && call.by_program && checker.order.is_last_user() {
            std::mem::take(&mut *lock(&checker.operations.pending)).requests.report_remaining(checker);
        }
    }
}

/// Programs that never complete their operations must not make us grow without bound.
fn has_room(entries: usize) -> bool {
    const MOST_ENTRIES: usize = 1 << 16;
    if entries >= MOST_ENTRIES {
        sink::stand_down(&CHECKS[..4], "too many operations are pending to watch them all");
    }
    entries < MOST_ENTRIES
}
