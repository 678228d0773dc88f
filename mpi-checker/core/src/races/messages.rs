//! The order that messages and collectives give.
//!
//! Both sides count the messages of each sender, receiver, communicator and tag, and so name each alike. Where a count
//! is in doubt, the receiver may have waited for anybody.

use super::{CallContext, Tracer};
use crate::model::Change;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use typeart_mpi_protocol::{Context, ContextId, Position};
use typeart_mpi_races::{Meeting, Step};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Collective, Role, SendMode, Timing};

const MOST_CHANNELS: usize = 1 << 18;

/// The context, the sender, the receiver and the tag.
type Channel = (ContextId, Position, Position, i64);

#[derive(Default)]
pub struct Messages {
    sent: Counts,
    received: Counts,
    /// The receives that get their number only when their status is known, oldest first.
    unnumbered: BTreeSet<u64>,
    posted: u64,
    /// By operation.
    operations: Vec<Operation>,
    /// What each thread's running call waits for.
    running: FxHashMap<u32, Awaited>,
}

#[derive(Default)]
struct Counts {
    all: FxHashMap<Channel, u64>,
    are_lost: bool,
}

#[derive(Default)]
struct Operation {
    persistent: Option<Envelopes>,
    awaited: Option<Awaited>,
}

#[derive(Clone, Copy)]
struct Envelopes {
    context: Context,
    send: Option<(Position, i64)>,
    /// `None` is a wildcard.
    receive: Option<(Option<Position>, Option<i64>)>,
    is_synchronous: bool,
}

#[derive(Clone, Copy)]
enum Awaited {
    Nobody,
    Anybody,
    Givers {
        meeting: Meeting,
        givers: u32,
        is_certain: bool,
    },
    /// With its place among the unnumbered, and its source and tag if they are known.
    Status(Context, u64, Option<(Position, i64)>),
}

impl Counts {
    fn next(&mut self, channel: Channel) -> Option<Meeting> {
        (!self.are_lost && (self.all.len() < MOST_CHANNELS || self.all.contains_key(&channel))).then_some(())?;
        let count = self.all.entry(channel).or_default();
        *count += 1;
        Some(Meeting::of((channel, *count)))
    }

    fn awaited(&mut self, channel: Channel) -> Awaited {
        self.next(channel).map_or(Awaited::Anybody, |meeting| Awaited::Givers { meeting, givers: 1, is_certain: false })
    }
}

fn context_of(context: CallContext) -> Option<Context> {
    context.event.communicator.as_ref()?.context
}

impl Envelopes {
    fn of(context @ CallContext { call, model, .. }: CallContext) -> Option<Self> {
        let (own, constants, signature) = (context_of(context)?, &model.constants, call.signature);
        let send = signature.send.and_then(|it| Some((own.partner(call.integer(it.peer))?, call.integer(it.tag))));
        let receive = signature.receive.and_then(|it| {
            let (source, tag) = (call.integer(it.peer), call.integer(it.tag));
            let source = if source == constants.any_source { None } else { Some(own.partner(source)?) };
            Some((source, Some(tag).filter(|&tag| tag != constants.any_tag)))
        });
        Some(Self {
            context: own,
            send,
            receive,
            is_synchronous: signature.semantics.role == Role::Message(SendMode::Synchronous),
        })
    }
}

impl Messages {
    fn start(
        &mut self,
        Envelopes { context, send, receive, is_synchronous }: Envelopes,
        tracer: &mut Tracer,
    ) -> Awaited {
        if let Some(meeting) = send.and_then(|(to, tag)| self.sent.next((context.id, context.own, to, tag))) {
            tracer.step(Step::Give(meeting, 1));
        }
        match receive {
            Some((Some(source), Some(tag))) if self.unnumbered.is_empty() => {
                self.received.awaited((context.id, source, context.own, tag))
            }
            Some((source, tag)) => {
                self.posted += 1;
                self.unnumbered.insert(self.posted);
                Awaited::Status(context, self.posted, source.zip(tag))
            }
            // Its receiver has got as far as the receive.
            None if is_synchronous && send.is_some() => Awaited::Anybody,
            None => Awaited::Nobody,
        }
    }

    /// `status` is its position among the call's.
    fn finish(&mut self, awaited: Awaited, status: Option<usize>, context: CallContext, tracer: &mut Tracer) {
        match awaited {
            Awaited::Nobody => {}
            Awaited::Anybody => tracer.step(Step::AwaitAnybody),
            Awaited::Givers { meeting, givers, is_certain } => tracer.step(Step::Take { meeting, givers, is_certain }),
            Awaited::Status(own, place, known) => {
                let (constants, is_oldest) = (&context.model.constants, self.unnumbered.first() == Some(&place));
                self.unnumbered.remove(&place);
                let told = || {
                    let status = context.call.status(status?, context.statuses, constants)?;
                    let (source, tag) = constants.envelope(&status.0)?;
                    Some((own.partner(source.into())?, tag.into()))
                };
                let channel = known.or_else(told).map(|(source, tag)| (own.id, source, own.own, tag));
                self.received.are_lost |= channel.is_none();
                // An older one may have taken an earlier message of the channel.
                let awaited = channel.map(|channel| self.received.awaited(channel)).filter(|_| is_oldest);
                self.finish(awaited.unwrap_or(Awaited::Anybody), None, context, tracer);
            }
        }
    }

    fn enter_collective(collective: Collective, context: CallContext, tracer: &mut Tracer) -> Option<Awaited> {
        let (own, signature) = (context_of(context).filter(|own| !own.is_inter())?, context.call.signature);
        let meeting = Meeting::of((own.id, context.event.collective));
        let is_root = signature.root.is_some_and(|root| context.call.integer(root) == i64::from(own.own));
        // How many take what this rank gives, and how many give what it takes.
        let (takers, givers) = match collective {
            Collective::FromRoot => {
                if is_root {
                    (own.size - 1, 0)
                } else {
                    (0, 1)
                }
            }
            Collective::ToRoot => (1, if is_root { own.size } else { 0 }),
            _ => (own.size, own.size),
        };
        (takers > 0).then(|| tracer.step(Step::Give(meeting, takers)));
        // A rank may leave a fence early, but its accesses wait until their target has entered.
        let is_certain = matches!(signature.semantics.role, Role::Synchronise(_));
        Some(if givers > 0 { Awaited::Givers { meeting, givers, is_certain } } else { Awaited::Nobody })
    }

    pub fn before(&mut self, context @ CallContext { call, event, .. }: CallContext, tracer: &mut Tracer) {
        let (signature, semantics) = (call.signature, call.signature.semantics);
        let awaited = match (semantics.role, semantics.collective) {
            _ if semantics.timing == Timing::Persistent => None,
            // Its members give and take as it opens.
            _ if signature.new_object.is_some_and(|object| object.kind == Kind::Win) => None,
            (_, Some(collective)) => {
                Some(Self::enter_collective(collective, context, tracer).unwrap_or(Awaited::Anybody))
            }
            (Role::Message(_), _) if signature.message.is_some() => Some(Awaited::Anybody),
            (Role::Message(_), _) => Some(Envelopes::of(context).map_or(Awaited::Anybody, |it| self.start(it, tracer))),
            (Role::Probe | Role::NewContext(_), _) => Some(Awaited::Anybody),
            (Role::Plain, _) if semantics.may_wait || signature.requests.is_some() => Some(Awaited::Anybody),
            _ => None,
        };
        if let Some(outer) = awaited.and_then(|awaited| self.running.insert(call.thread, awaited)) {
            // This call comes from a callback.
            self.finish(outer, None, context, tracer);
        }
        for &(change, id) in &event.changes {
            match change {
                Change::Started => {
                    let envelopes = id.entry(&mut self.operations).persistent;
                    id.entry(&mut self.operations).awaited =
                        Some(envelopes.map_or(Awaited::Anybody, |it| self.start(it, tracer)));
                }
                // A receive that takes no message only makes later ones take in more than they should.
                Change::Cancelled => self.sent.are_lost |= !context.model.operations[id].writes(),
                Change::Freed => {
                    let awaited = id.entry(&mut self.operations).awaited.take();
                    awaited.into_iter().for_each(|awaited| self.finish(awaited, None, context, tracer));
                }
                _ => {}
            }
        }
    }

    pub fn after(&mut self, context @ CallContext { call, event, .. }: CallContext, tracer: &mut Tracer) {
        let (signature, mut own) = (call.signature, self.running.remove(&call.thread));
        if own.is_none() && signature.semantics.collective.is_some() && signature.semantics.runs_callbacks {
            own = Some(Awaited::Anybody);
        }
        for &(change, id) in &event.changes {
            match change {
                Change::Posted => {
                    let is_persistent = signature.semantics.timing == Timing::Persistent;
                    let is_message = matches!(signature.semantics.role, Role::Message(_));
                    let persistent = (is_persistent && is_message).then(|| Envelopes::of(context)).flatten();
                    // Not every library fills in the status of a send with a receive.
                    self.received.are_lost |=
                        signature.send.is_some() && matches!(own, Some(Awaited::Status(.., None)));
                    *id.entry(&mut self.operations) = Operation { persistent, awaited: own.take() };
                }
                Change::Completed(_) | Change::Abandoned => {
                    let status = if let Change::Completed(status) = change { status } else { None };
                    let awaited = id.entry(&mut self.operations).awaited.take();
                    awaited.into_iter().for_each(|awaited| self.finish(awaited, status, context, tracer));
                }
                _ => {}
            }
        }
        if !call.is_flagged() {
            return;
        }
        // A matching probe takes its message.
        if let Some(envelopes) =
            Envelopes::of(context).filter(|_| signature.semantics.role == Role::Probe && signature.message.is_some())
        {
            own = Some(self.start(envelopes, tracer));
        }
        own.into_iter().for_each(|awaited| self.finish(awaited, Some(0), context, tracer));
    }
}
