//! The checks between ranks: `message-*`, `collective-mismatch` and `deadlock`.
//!
//! The steps here write each call into the rank's books and leave the judging to `typeart-mpi-protocol`. Letters
//! between the books travel on a communicator of our own, and no call ever waits for one. A watchdog thread, which
//! makes no MPI call, takes over through files when the rank has stalled.

mod collectives;
mod contexts;
mod docket;
mod exchange;
mod failure;
mod flows;
mod life;
mod messages;
mod messenger;
mod one_sided;
mod origins;
mod post;
mod requests;
mod roll_call;
mod routine;
mod threads;
mod watchdog;

pub use exchange::{Exchange, Progress};
pub use failure::before_fatal_error;
pub use life::{last_words, plan_start};
pub use messenger::{ErrorClass, Messenger, Status};

use crate::call::{Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use std::ops::ControlFlow::{self, Continue};
use typeart_report::Check;

const CHECKS: [Check; 5] =
    [Check::MessageType, Check::MessageTruncated, Check::MessageUnreceived, Check::Deadlock, Check::CollectiveMismatch];

/// The checks that need to know which receive gets which message.
const MESSAGE_CHECKS: &[Check] = CHECKS.as_slice().split_at(4).0;

/// One call, as the parts of this module see it.
#[derive(Clone, Copy)]
struct Scene<'a> {
    checker: &'a Checker,
    exchange: &'a Exchange,
    call: &'a Call<'a>,
}

/// A step that runs only while the ranks are connected.
trait Part: Send + Sync + 'static {
    /// `None` if there was nothing to do.
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()>;

    fn after(&self, _scene: Scene, _notes: &mut Notes, _succeeded: bool) -> Option<()> {
        None
    }
}

struct Connected<P>(P);

impl<'a> Scene<'a> {
    #[inline]
    fn new(checker: &'a Checker, call: &'a Call) -> Option<Self> {
        let exchange = checker.exchange.get().filter(|exchange| !call.by_library && !exchange.is_over())?;
        Some(Self { checker, exchange, call })
    }
}

impl<P: Part> Step for Connected<P> {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        Scene::new(checker, call).and_then(|scene| self.0.before(scene, notes));
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, notes: &mut Notes, succeeded: bool) {
        Scene::new(checker, call).and_then(|scene| self.0.after(scene, notes, succeeded));
    }
}

fn add(steps: &mut Steps, part: Option<impl Part>) {
    steps.extend(part.map(|part| Box::new(Connected(part)) as Box<dyn Step>));
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    if !crate::is_selected(&CHECKS) {
        return;
    }
    add(steps, contexts::Release::new(signature));
    add(steps, contexts::Arrival::new(signature));
    add(steps, collectives::Collective::new(signature));
    add(steps, messages::Transfer::new(signature));
    add(steps, messages::Probe::new(signature));
    add(steps, requests::Completion::new(signature));
    add(steps, requests::Handling::new(signature));
    add(steps, requests::Unmodelled::new(signature));
    add(steps, one_sided::Access::new(signature));
    add(steps, failure::Errors::new(signature));
}
