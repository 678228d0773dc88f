//! Writes the calls that concern other ranks into the log, and leaves the judging to `typeart-mpi-protocol`.
//!
//! Like a check, it reads the model and calls no MPI. What it needs done around a call, it asks for in [`Wishes`].

mod buffered;
mod collectives;
mod descriptors;
mod flows;
mod messages;
mod one_sided;
mod requests;
mod routine;
mod targets;
mod waits;

use crate::calls::{Argument, Call, CallSite, Signature};
use crate::host::reporter::Reporter;
use crate::model::{Event, Missing, Model};
use rustc_hash::FxHashMap;
use typeart_mpi_library::{Handle, SendForm, StatusDetails};
use typeart_mpi_protocol::{CallLog, Fault, Need, Pattern, Position, Rank, Trace, Traced};
use typeart_mpi_table::roles::{NewContext, RequestAction, Role, Synchronisation};
use typeart_report::{Check, Settings};

pub const CHECKS: [Check; 7] = [
    Check::MessageType,
    Check::MessageTruncated,
    Check::MessageUnreceived,
    Check::Deadlock,
    Check::CollectiveMismatch,
    Check::DeadlockPossible,
    Check::MessageRace,
];
pub const PREDICTIONS: &[Check] = CHECKS.as_slice().split_at(5).1;
/// The checks that need to know which receive gets which message.
const MESSAGE_CHECKS: &[Check] = CHECKS.as_slice().split_at(4).0;
pub const FOREIGN_COMMUNICATORS: &str = "communicators with other jobs and from sessions are not modelled";

/// How much progress there is between two looks at the other ranks' batches. A call counts once or twice.
const PROGRESS_BETWEEN_ROUNDS: u64 = 512;

pub struct Recorder {
    pub log: CallLog,
    pub trace: Trace,
    buffered: buffered::Buffered,
    targets: targets::Targets,
    rank: Rank,
    /// Whether several threads may be inside MPI at once.
    is_threaded: bool,
    is_strict: bool,
    descriptors: descriptors::Descriptors,
    /// By operation.
    operations: Vec<requests::Tracked>,
    /// How many of those are receives whose status we need, and how many have been cancelled.
    wanting_status: usize,
    cancelled_receives: usize,
    /// The receive that stands for each message of a matching probe.
    messages: FxHashMap<Handle, u64>,
    /// The barriers of `--strict` that nobody waits for.
    pub stray_barriers: Vec<Handle>,
    polling: Polling,
    /// Grows whenever a call is logged or ends.
    pub progress: u64,
    next_round: u64,
    /// The largest transfer so far, which says how long one may take.
    most_bytes: u64,
    has_finalized: bool,
}

/// The calls that have found nothing.
#[derive(Default)]
struct Polling {
    calls: u64,
    /// The last of them, and the progress at that time.
    last: Option<(CallSite, u64)>,
    /// What has been probed for since there was progress.
    probes: Vec<Pattern>,
}

/// What the recorder does in one procedure's calls.
pub enum Plan {
    Message(messages::Transfer),
    Probe,
    Collective(Box<collectives::Plan>),
    Requests(RequestAction),
    Access(one_sided::Access),
    Synchronise(Synchronisation),
    /// It adds memory to a dynamic window: its base and size.
    Attach([Argument; 2]),
    /// It may wait, make a communicator or post a request, in a way that we do not model.
    Other,
}

/// What the recorder remembers between the two halves of a call.
#[derive(Default)]
pub struct Recording {
    /// The call's own operation.
    own: Option<Pending>,
    waits: Waits,
    /// These stay for a call that repeats.
    message: Option<messages::Prepared>,
    collective: Option<collectives::Prepared>,
    /// Room for the statuses that the program ignores and we need.
    pub statuses: Vec<u64>,
}

#[derive(Clone, Copy, Default)]
enum Waits {
    #[default]
    No,
    /// For its own operation.
    Own,
    Requests,
    /// For the group of an access epoch to post, or for that of an exposure epoch to complete.
    Posts(Handle),
    Completes(Handle),
}

/// A send, a receive, both, or a collective, that has been logged and has not completed.
#[derive(Clone, Copy)]
struct Pending {
    /// That of its send or collective.
    need: Need,
    receive: Option<Receiving>,
    /// Whether its descriptor is new, so that the other side's is likely to be as well.
    is_new: bool,
    /// With `--strict`, what makes a non-blocking collective synchronise.
    barrier: Option<Handle>,
    /// With `--strict`, a send that the program has tried to cancel.
    is_doubtful: bool,
    /// Its send or collective, and its receive.
    traced: [Traced; 2],
}

#[derive(Clone, Copy)]
struct Receiving {
    number: u64,
    /// For a wildcard: the position of the rank that a status calls 0.
    first_partner: Option<Position>,
    wants_status: bool,
    is_cancelled: bool,
}

impl Pending {
    #[inline]
    fn of(need: Need) -> Self {
        Self { need, receive: None, is_new: false, barrier: None, is_doubtful: false, traced: Default::default() }
    }
}

/// What is to be done around a call, outside the lock.
#[derive(Default)]
pub struct Wishes {
    /// Batches are to be fetched now, and not only sent.
    pub round: bool,
    /// MPI is to write the statuses that the program ignores into [`Recording::statuses`].
    pub statuses: bool,
    /// The [`StatusDetails`] are needed.
    pub details: bool,
    pub synchronous_send: Option<SendForm>,
    /// A barrier is to be entered on this communicator first, or else only begun.
    pub barrier: Option<(Handle, bool)>,
    /// These barriers are to be completed first.
    pub barriers: Vec<Handle>,
}

impl Wishes {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.round
            || self.statuses
            || self.details
            || self.synchronous_send.is_some()
            || self.barrier.is_some()
            || !self.barriers.is_empty()
    }
}

/// What has come of the wishes, and of the call.
#[derive(Default)]
pub struct Outcome {
    /// It has failed, but has taken its message.
    pub is_truncated: bool,
    /// For each status.
    pub details: Vec<StatusDetails>,
    pub barrier: Option<Handle>,
}

/// One half of a call, as the recorder sees it.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub call: &'a Call<'a>,
    pub event: &'a Event,
    pub model: &'a Model,
    pub reporter: &'a Reporter,
}

impl Plan {
    pub fn new(signature: &Signature, settings: &Settings) -> Option<Self> {
        let semantics = signature.semantics;
        Some(match semantics.role {
            _ if semantics.collective.is_some() => Self::Collective(Box::new(collectives::Plan::new(signature))),
            Role::Message(mode) => Self::Message(messages::Transfer::new(signature, mode, settings.strict)?),
            Role::Probe => Self::Probe,
            Role::Request(action) => Self::Requests(action),
            Role::Access(direction) => Self::Access(one_sided::Access::new(signature, direction)?),
            Role::Synchronise(synchronisation) => Self::Synchronise(synchronisation),
            Role::NewContext(_) => Self::Other,
            _ if let [Some(base), Some(size)] = ["base", "size"].map(|name| signature.argument(name)) => {
                Self::Attach([base, size])
            }
            _ => (semantics.may_wait || signature.new_request.is_some()).then_some(Self::Other)?,
        })
    }

    /// The world ranks that the call's records go to must be known before any is written.
    #[inline]
    pub fn prepare(&self, call: &Call, event: &Event, model: &Model) -> Result<(), Missing> {
        let Some((communicator, context)) = event.communicator.as_ref().and_then(|it| Some((it, it.context?))) else {
            return Ok(());
        };
        match (self, call.signature.send) {
            (Self::Message(_), Some(send)) => {
                communicator.require_ranks(call, context.partner(call.integer(send.peer)))
            }
            (Self::Access(_), _) => one_sided::Access::prepare(call, communicator, &context),
            (Self::Collective(plan), _) => plan.prepare(call, model, communicator, &context),
            _ => Ok(()),
        }
    }
}

impl Recording {
    #[inline]
    pub fn reset(&mut self) {
        (self.own, self.waits) = (None, Waits::No);
    }
}

impl Recorder {
    pub fn new(rank: Rank, is_threaded: bool, is_strict: bool, trace: Trace) -> Self {
        let (targets, descriptors, operations, messages, stray_barriers, polling) = Default::default();
        let (wanting_status, cancelled_receives, progress, next_round, most_bytes, has_finalized) = Default::default();
        Self {
            log: CallLog::new(rank),
            trace,
            buffered: Default::default(),
            targets,
            rank,
            is_threaded,
            is_strict,
            descriptors,
            operations,
            wanting_status,
            cancelled_receives,
            messages,
            stray_barriers,
            polling,
            progress,
            next_round,
            most_bytes,
            has_finalized,
        }
    }

    #[inline(always)]
    pub fn before(&mut self, plan: &Plan, context: CallContext, recording: &mut Recording, wishes: &mut Wishes) {
        if self.is_threaded {
            self.trace.switch_to(context.call.thread);
        }
        match plan {
            Plan::Message(transfer) => self.begin_message(transfer, context, recording, wishes),
            Plan::Probe => self.begin_probe(context, recording, wishes),
            Plan::Collective(plan) => self.begin_collective(plan, context, recording, wishes),
            &Plan::Requests(action) => self.begin_requests(action, context, recording, wishes),
            Plan::Access(access) => self.begin_access(access, context),
            &Plan::Synchronise(synchronisation) => self.begin_synchronisation(synchronisation, context, recording),
            &Plan::Attach(memory) => _ = self.attach(memory, context),
            Plan::Other if context.call.signature.semantics.role == Role::Detach => {
                self.buffered.shrink_to(0, &mut self.trace)
            }
            Plan::Other => {}
        }
        if context.call.signature.semantics.may_wait && recording.own.is_none() {
            (recording.own, recording.waits) = (Some(Pending::of(Need::Unknown)), Waits::Own);
        }
        self.progress += u64::from(!matches!(recording.waits, Waits::No));
        wishes.statuses = wishes.statuses && context.call.ignores_statuses(&context.model.constants);
    }

    /// Says whether the other ranks' batches are to be fetched now.
    #[inline(always)]
    pub fn after(&mut self, plan: &Plan, context: CallContext, recording: &mut Recording, outcome: &Outcome) -> bool {
        let CallContext { call, event, .. } = context;
        if event.has_succeeded && !call.is_flagged() {
            return self.note_poll(context);
        }
        if self.is_threaded {
            self.trace.switch_to(call.thread);
        }
        let is_curious = match plan {
            Plan::Requests(_) => self.end_requests(context, recording, outcome),
            Plan::Probe => self.end_probe(context, recording),
            Plan::Attach(_) => false,
            _ => self.end_own(plan, context, recording, outcome),
        };
        if call.signature.changes_objects && event.has_succeeded {
            self.note_new_object(context);
        }
        is_curious || !event.has_succeeded || self.progress >= self.next_round
    }

    #[inline(never)]
    fn note_new_object(&mut self, context: CallContext) {
        let CallContext { call, model, reporter, .. } = context;
        if call.signature.new_object.is_some() {
            self.expose(context);
        }
        if let Role::NewContext(NewContext::Foreign | NewContext::Agreed) = call.signature.semantics.role
            && model.has_made_foreign_communicator(call)
        {
            reporter.stand_down(&CHECKS, FOREIGN_COMMUNICATORS);
        }
    }

    /// Whether batches or files are waiting to be written.
    #[inline]
    pub fn has_output(&self) -> bool {
        self.log.has_packets() || self.trace.has_files()
    }

    #[inline(never)]
    fn note_poll(&mut self, context: CallContext) -> bool {
        let polling = &mut self.polling;
        if polling.last.is_none_or(|(_, progress)| progress != self.progress) {
            polling.probes.clear();
        }
        (polling.calls, polling.last) = (polling.calls + 1, Some((context.event.site, self.progress)));
        let probed =
            messages::pattern(context).filter(|pattern| polling.probes.len() < 8 && !polling.probes.contains(pattern));
        polling.probes.extend(probed);
        false
    }

    /// Reports what the batches have shown so far.
    pub fn settle(&mut self, model: &Model, reporter: &Reporter) {
        self.judge_accesses(model, reporter);
        self.next_round = self.progress + PROGRESS_BETWEEN_ROUNDS;
        report(reporter, &self.log.settle());
        if self.log.has_given_up() {
            reporter.stand_down(&CHECKS, "too many calls wait for their other side");
        } else if self.log.has_lost_track() {
            reporter.stand_down(
                MESSAGE_CHECKS,
                "messages like those of a cancelled send, a failed call or a freed receive cannot be paired",
            );
        }
    }
}

#[inline]
pub fn report(reporter: &Reporter, faults: &[Fault]) {
    for fault in faults {
        let key = fault.key();
        (0..fault.times).for_each(|_| reporter.report(key, || fault.finding()));
    }
}
