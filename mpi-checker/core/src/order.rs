//! `call-order`: initialisation, finalisation and the thread level. While MPI is not running, no other step runs.

use crate::call::{Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::{Subject, WithHelp};
use crate::{ThreadLevel, World, process};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use typeart_report::{Check, Finding, Related, sink};

#[derive(Default)]
pub struct Order {
    /// The world model and each session count once.
    running: AtomicUsize,
    start: OnceLock<Start>,
    end: OnceLock<Subject>,
    /// Under `MPI_THREAD_SERIALIZED`, the thread that is inside MPI, or 0.
    occupant: AtomicUsize,
}

struct Start {
    call: Subject,
    world: World,
    thread: usize,
    process: u32,
}

impl Order {
    pub fn world(&self) -> Option<&World> {
        self.start.get().map(|start| &start.world)
    }

    pub fn has_ended(&self) -> bool {
        self.end.get().is_some()
    }

    /// Whether a call that finalises would leave nothing of MPI running.
    pub fn is_last_user(&self) -> bool {
        self.running.load(Relaxed) == 1
    }

    /// Whether a thread that may call MPI now may do so until it ends.
    pub fn is_steady(&self) -> bool {
        self.sole_start().is_some_and(|start| start.world.thread_level != ThreadLevel::Serialized)
    }

    /// The start of the world model, unless sessions, which have thread levels of their own, are in use.
    fn sole_start(&self) -> Option<&Start> {
        self.start.get().filter(|_| self.is_last_user() && self.end.get().is_none())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Init,
    SessionInit,
    Finalize,
    SessionFinalize,
    Abort,
    /// Allowed at any time and on any thread.
    Always,
    /// Only reads what never changes, which no library minds another thread doing.
    Harmless,
    Ordinary,
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    const ALWAYS: [&str; 12] = [
        "Initialized",
        "Finalized",
        "Get_version",
        "Get_library_version",
        "Info_",
        "Error_",
        "Add_error_",
        "Remove_error_",
        "Errhandler_free",
        "Session_create_errhandler",
        "Session_call_errhandler",
        "Abi_",
    ];
    steps.push(Box::new(match signature.short_name() {
        "Init" | "Init_thread" => Role::Init,
        "Session_init" => Role::SessionInit,
        "Finalize" => Role::Finalize,
        "Session_finalize" => Role::SessionFinalize,
        "Abort" => Role::Abort,
        "Query_thread" | "Is_thread_main" | "Comm_rank" | "Comm_size" | "Get_processor_name" => Role::Harmless,
        name if ALWAYS.iter().any(|prefix| name.starts_with(prefix)) => Role::Always,
        _ => Role::Ordinary,
    }));
}

impl Step for Role {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up |= matches!(self, Self::Init | Self::SessionInit | Self::Finalize | Self::SessionFinalize);
        let order = &checker.order;
        let is_running = order.running.load(Relaxed) > 0;
        match self {
            _ if !call.by_program => {}
            Self::Init if order.start.get().is_some() => {
                report(checker, call, "is called a second time", "call it once, or ask MPI_Initialized first");
                return Break(());
            }
            Self::Init | Self::SessionInit => return Continue(()),
            Self::Abort => sink::flush(),
            Self::Always => {}
            _ if !is_running && order.end.get().is_some() => {
                report(checker, call, "is called after MPI_Finalize", "call it earlier")
            }
            _ if !is_running => report(checker, call, "is called before MPI_Init", "call MPI_Init first"),
            Self::Harmless => {}
            Self::Ordinary => check_thread(checker, call, notes),
            Self::Finalize | Self::SessionFinalize => {
                check_thread(checker, call, notes);
                sink::flush();
            }
        }
        if is_running { Continue(()) } else { Break(()) }
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, succeeded: bool) {
        let order = &checker.order;
        if !call.by_program {
            return;
        }
        if order.occupant.load(Relaxed) != 0 {
            let _ = order.occupant.compare_exchange(process::thread(), 0, Relaxed, Relaxed);
        }
        match self {
            Self::Init | Self::SessionInit if succeeded => start(checker, call, *self == Self::Init),
            Self::Finalize | Self::SessionFinalize => {
                if *self == Self::Finalize {
                    order.end.get_or_init(|| call.subject(""));
                }
                order.running.fetch_sub(1, Relaxed);
                sink::flush();
            }
            _ => {}
        }
    }

    fn only_judges(&self) -> bool {
        *self == Self::Ordinary
    }
}

fn start(checker: &Checker, call: &Call, has_world: bool) {
    checker.order.running.fetch_add(1, Relaxed);
    if let Some(world) = has_world.then(|| checker.library.world()).flatten() {
        let start = Start { call: call.subject(""), world, thread: process::thread(), process: std::process::id() };
        checker.order.start.get_or_init(|| start);
    }
    // A session has no world communicator to ask, so there the launcher's word must do.
    let group = checker.order.world().map(|world| (world.group.rank as u32, world.group.size as u32));
    let (rank, size) = group.unwrap_or((sink::rank().unwrap_or(0), 0));
    checker.runtime.connect();
    sink::start_rank(rank, size, || Checker::existing().map(Checker::totals).unwrap_or_default());
}

#[inline]
fn check_thread(checker: &Checker, call: &Call, notes: &mut Notes) {
    let Some(start) = checker.order.sole_start() else { return };
    let thread = process::thread();
    notes.follow_up |= start.world.thread_level == ThreadLevel::Serialized;
    match start.world.thread_level {
        ThreadLevel::MainOnly if thread != start.thread => {
            let help = "call MPI from the thread that initialised it, or ask MPI_Init_thread for a higher level";
            report(
                checker,
                call,
                "is called by another thread than the main one, which the thread level forbids",
                help,
            );
        }
        ThreadLevel::Serialized if ![0, thread].contains(&checker.order.occupant.swap(thread, Relaxed)) => {
            let help = "put the calls under one lock, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE";
            report(checker, call, "is called while another thread is inside MPI, under MPI_THREAD_SERIALIZED", help);
        }
        ThreadLevel::MainOnly | ThreadLevel::Serialized | ThreadLevel::Multiple => {}
    }
}

#[cold]
fn report(checker: &Checker, call: &Call, fault: &str, help: &str) {
    let order = &checker.order;
    let last =
        order.end.get().map(|end| ("finalised", end)).or(order.start.get().map(|start| ("initialised", &start.call)));
    checker.fault(Check::CallOrder, call.subject(""), || Finding {
        related: last.map(|(happened, call)| Related::new(happened, call.place())).into_iter().collect(),
        ..Finding::new(Check::CallOrder, format!("{} {fault}", call.name())).with_help(help)
    });
}

/// Runs when all other exit handlers and destructors have. A program that gives up with an error is let go.
pub fn at_last_exit(status: i32) {
    let start = Checker::existing()
        .filter(|checker| checker.order.end.get().is_none())
        .and_then(|checker| checker.order.start.get());
    if let Some(start) = start.filter(|start| status == 0 && start.process == std::process::id()) {
        let describe = || {
            Finding::new(Check::CallOrder, "the program ends without MPI_Finalize").with_help("call it on every rank")
        };
        let _ = sink::report(start.call.key(Check::CallOrder, None), describe);
    }
}
