//! MPI ends the job over a message that is too long. This finds out why before it does.
//!
//! Wherever `MPI_ERRORS_ARE_FATAL` would be a communicator's error handler, one of ours stands in, looks, and then does
//! what that one does. A program that asks for the handler gets the one that it expects.

use super::exchange::Exchange;
use super::{ErrorClass, Part, Scene, threads};
use crate::call::{Argument, Signature};
use crate::checker::{Checker, Detour, Notes};
use crate::entry::{as_checker, running_call};
use crate::findings::Subject;
use std::time::{Duration, Instant};
use typeart_mpi_protocol::{Fault, Inquest, Need};
use typeart_report::{Check, Finding, sink};

/// How long a letter that was sent ahead of its message may still take.
const FOR_A_LETTER: Duration = Duration::from_millis(500);
/// How long the other ranks' watchdogs need to notice that they have stalled.
const FOR_SNAPSHOTS: Duration = Duration::from_millis(2000);

pub(super) enum Errors {
    SetHandler(Argument, Argument),
    GetHandler(Argument),
    Abort,
}

impl Errors {
    pub fn new(signature: &Signature) -> Option<Self> {
        match signature.short_name() {
            "Comm_set_errhandler" => {
                Some(Self::SetHandler(signature.argument("errhandler")?, signature.argument("comm")?))
            }
            "Comm_get_errhandler" => signature.argument("errhandler").map(Self::GetHandler),
            name => (name == "Abort").then_some(Self::Abort),
        }
    }
}

impl Part for Errors {
    fn before(&self, Scene { checker, exchange, call }: Scene, notes: &mut Notes) -> Option<()> {
        match *self {
            Self::SetHandler(handler, comm) => {
                let stand_in = checker.library.stand_in_for(call.handle(handler), call.handle(comm))?;
                notes.detour = Some(Detour::Replace(handler, stand_in.0 as usize));
            }
            Self::GetHandler(_) => notes.follow_up = true,
            Self::Abort => {
                exchange.look_ahead(checker);
                sink::flush();
            }
        }
        Some(())
    }

    fn after(&self, Scene { checker, call, .. }: Scene, _: &mut Notes, succeeded: bool) -> Option<()> {
        let (&Self::GetHandler(handler), true) = (self, succeeded) else { return None };
        // SAFETY: the call has just written it.
        unsafe { checker.library.hide_stand_in(call.address(handler)) };
        Some(())
    }
}

/// MPI is about to end the job for an error of this class.
pub fn before_fatal_error(class: ErrorClass) {
    let subject = running_call().map(|(call, site)| Subject { call, argument: "", site });
    as_checker(|| {
        let connected = Checker::existing().and_then(|checker| Some((checker, checker.exchange.get()?)));
        if let Some((checker, exchange)) =
            connected.filter(|(_, exchange)| class != ErrorClass::Local && !exchange.is_over())
        {
            exchange.explain(checker, class, subject);
        }
        sink::flush();
    });
}

impl Exchange {
    /// Reads the mail and reports what pending receives are bound to get. Says whether that is an error.
    fn look_ahead(&self, checker: &Checker) -> bool {
        self.lock().is_due = true;
        self.do_round(checker);
        let faults = self.lock().books.foresee();
        let has_error = faults.iter().any(Fault::is_error);
        checker.report_faults(faults.into_iter().filter(|_| has_error));
        has_error
    }

    fn explain(&self, checker: &Checker, class: ErrorClass, subject: Option<Subject>) {
        let own = self.lock().waits.iter().find(|wait| wait.thread == threads::own()).map(|wait| wait.needs.clone());
        let needs = own.unwrap_or_default();
        let has_collective = needs.iter().any(|need| matches!(need, Need::Collective { .. }));
        let is_disputed = |need: &Need| matches!(*need, Need::Collective { context, number, .. } if self.lock().books.is_disputed(context, number));
        let deadline = Instant::now() + if has_collective { FOR_SNAPSHOTS } else { FOR_A_LETTER };
        while Instant::now() < deadline {
            if self.look_ahead(checker) || needs.iter().any(is_disputed) {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }

        let others =
            self.docket.statements(0..self.world.group.size as u32).into_iter().map(|statement| statement.snapshot);
        let own = self.lock().snapshot();
        let inquest = Inquest::hold(others.filter(|snapshot| snapshot.rank() != self.rank).chain([own]));
        let faults = inquest.faults.into_iter().chain(inquest.foreseen).filter(Fault::is_error).collect::<Vec<_>>();
        if !faults.is_empty() || (has_collective && inquest.has_dispute) || class != ErrorClass::Truncation {
            return checker.report_faults(faults);
        }
        let is_ours = |receive| needs.is_empty() || needs.contains(&Need::Receive(receive));
        let guess = self.lock().books.guess_truncation(is_ours);
        match (guess, subject) {
            (Some(fault), _) => checker.report_faults([fault]),
            // What a rank sends to itself has been compared already.
            (None, _) if has_collective && self.lock().has_odd_own_block => {}
            (None, Some(subject)) => {
                let check = if has_collective { Check::CollectiveMismatch } else { Check::MessageTruncated };
                checker.fault(check, subject, || {
                    Finding::new(check, format!("{} is sent more than it has room for", subject.call))
                });
            }
            (None, None) => {}
        }
    }
}
