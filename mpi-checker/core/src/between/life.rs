//! Connects the ranks in `MPI_Init`, and closes their books in `MPI_Finalize`.

use super::contexts::{Context, Contexts};
use super::docket::Docket;
use super::exchange::{Exchange, State, one};
use super::roll_call::RollCall;
use super::routine::Log;
use super::{CHECKS, threads, watchdog};
use crate::call::{Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::entry::{as_checker, running_call};
use crate::{ThreadLevel, lock};
use std::ops::ControlFlow::{self, Continue};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use typeart_mpi_protocol::{Books, ContextId, Fault, Need, Rank};
use typeart_mpi_table::Handle as Kind;
use typeart_report::{Check, sink};

pub fn plan_start(signature: &Signature, steps: &mut Steps) {
    match signature.short_name() {
        _ if !crate::is_selected(&CHECKS) => {}
        "Init" | "Init_thread" => steps.push(Box::new(Start::default())),
        "Session_init" => steps.push(Box::new(Session)),
        _ => {}
    }
}

struct Session;

impl Step for Session {
    fn before(&self, _: &Checker, _: &Call, _: &mut Notes) -> ControlFlow<()> {
        sink::stand_down(&CHECKS, super::contexts::FOREIGN_COMMUNICATORS);
        Continue(())
    }
}

/// The roll call, and the threads that were there before MPI started its own.
#[derive(Default)]
struct Start(OnceLock<(Result<RollCall, &'static str>, Vec<u32>)>);

impl Step for Start {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        if call.by_program && checker.order.world().is_none() {
            self.0.get_or_init(|| (RollCall::sign_in(), threads::all()));
            notes.follow_up = true;
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, succeeded: bool) {
        let Some((roll_call, earlier_threads)) = self.0.get().filter(|_| succeeded && call.by_program) else { return };
        let exchange =
            match roll_call.as_ref().map_err(|&reason| reason).and_then(|roll_call| connect(checker, roll_call)) {
                Ok(exchange) => exchange,
                Err(reason) => return stand_down(checker, reason),
            };
        let _ = checker.exchange.set(exchange);
        let mut helpers = threads::all();
        helpers.retain(|thread| !earlier_threads.contains(thread));
        if watchdog::start(helpers).is_none() {
            sink::stand_down(&[Check::Deadlock], "no thread could be started to watch for it");
        }
    }
}

/// Without a report folder there is no summary to say it.
fn stand_down(checker: &Checker, reason: &'static str) {
    sink::stand_down(&CHECKS, reason);
    if sink::settings().report_dir.is_none() && checker.order.world().is_some_and(|world| world.group.rank == 0) {
        sink::warn(format_args!("ranks are not compared with each other: {reason}"));
    }
}

fn connect(checker: &Checker, roll_call: &RollCall) -> Result<Exchange, &'static str> {
    const FAILED: &str = "MPI gave the checker no communicator";
    let world = checker.order.world().ok_or(FAILED)?;
    let (rank, size) = (world.group.rank as Rank, world.group.size as Rank);
    roll_call.await_all(rank, size)?;
    let comm = checker.library.connect().ok_or(FAILED)?;
    let time = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let job = checker.library.largest(comm, time >> 1).ok_or(FAILED)?;

    let (mut books, mut contexts) = (Books::new(rank), Contexts::default());
    let everyone = Context::new(ContextId::WORLD, (0..size).collect(), None, rank).ok_or(FAILED)?;
    let alone = Context::new(ContextId::SELF, vec![rank], None, rank).ok_or(FAILED)?;
    for (handle, context) in [(checker.constants.comm_world, everyone.clone()), (checker.constants.comm_self, alone)] {
        books.open(context.id);
        contexts.insert(Kind::Comm, handle, context);
    }
    books.open(ContextId::FAREWELL);
    Ok(Exchange {
        state: Mutex::new(State::new(books, contexts)),
        log: Log::default(),
        postman: Mutex::default(),
        comm,
        rank,
        world: everyone,
        docket: Docket::new(roll_call.folder.clone(), job),
        is_threaded: world.thread_level == ThreadLevel::Multiple,
        is_strict: sink::settings().strict,
        is_over: false.into(),
    })
}

/// The program has made its last call. Waits until all ranks have, and then judges what is left.
pub fn last_words() {
    let call = running_call().unwrap_or(("MPI_Finalize", 0));
    as_checker(|| {
        let Some((checker, exchange)) =
            Checker::existing().and_then(|checker| Some((checker, checker.exchange.get()?)))
        else {
            return;
        };
        {
            let mut state = exchange.lock();
            let number = state.books.enter(ContextId::FAREWELL);
            state.block(
                threads::own(),
                call,
                one(Need::Collective { context: ContextId::FAREWELL, number, is_synchronous: true }),
                false,
            );
            state.books.seal();
        }
        let rounds_until = |is_done: &dyn Fn() -> bool| {
            let mut pause = Duration::ZERO;
            while {
                exchange.do_round(checker);
                !is_done()
            } {
                // The other ranks may need our core for a long time yet.
                std::thread::sleep(pause);
                pause = (pause + Duration::from_micros(10)).min(Duration::from_millis(1));
            }
        };
        // A rank enters the barrier when its letters have been fetched, so after the barrier all have been.
        rounds_until(&|| !exchange.lock().books.has_mail() && lock(&exchange.postman).has_no_letters());
        if let Some(barrier) = checker.library.begin_barrier(exchange.comm) {
            rounds_until(&|| checker.library.complete(barrier, false));
        }
        exchange.is_over.store(true, Relaxed);
        let faults = exchange.lock().books.close();
        if faults.iter().any(Fault::is_left_in_buffer) && crate::is_selected(&[Check::MessageUnreceived]) {
            watchdog::limit_finalize(checker, exchange);
        }
        checker.report_faults(faults);
        exchange.docket.close(exchange.rank);
    });
}
