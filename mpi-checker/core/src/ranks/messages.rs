//! Sends, receives and probes.

use super::buffered::Room;
use super::descriptors::Items;
use super::{CallContext, Pending, Receiving, Recorder, Recording, Waits, Wishes};
use crate::calls::{Argument, Call, Signature};
use typeart_mpi_library::SendForm;
use typeart_mpi_protocol::{Context, Departure, Need, Pattern, Payload, Rank};
use typeart_mpi_table::roles::{SendMode, Timing};

/// A procedure that sends or receives, but not a partitioned one, which matches only its own kind.
pub struct Transfer {
    mode: SendMode,
    /// How `--strict` makes its send synchronous.
    strict: Option<SendForm>,
    /// Each is a count and a datatype.
    sent: (Argument, Argument),
    received: (Argument, Argument),
}

/// A send and a receive with their ranks worked out, either of which may be missing. A persistent request keeps one.
pub(super) struct Prepared {
    context: Context,
    send: Option<(Outgoing, Payload)>,
    receive: Option<(Pattern, Payload)>,
    is_new: bool,
}

#[derive(Clone, Copy)]
struct Outgoing {
    to: Rank,
    tag: i32,
    mode: SendMode,
    /// For a buffered send, if that is known.
    room: Option<Room>,
}

impl Transfer {
    pub fn new(signature: &Signature, mode: SendMode, is_strict: bool) -> Option<Self> {
        let side = |count, datatype| {
            signature.any_argument(&[count, "count"]).zip(signature.any_argument(&[datatype, "datatype"]))
        };
        let (sent, received) = (side("sendcount", "sendtype")?, side("recvcount", "recvtype")?);
        let strict = match (signature.send.and(Some(signature.receive)), signature.semantics.timing) {
            _ if !is_strict || mode != SendMode::Standard => None,
            (Some(None), Timing::Blocking) => Some(SendForm::Blocking),
            (Some(None), Timing::Persistent) => Some(SendForm::Persistent),
            (Some(None), _) => Some(SendForm::NonBlocking),
            (Some(Some(_)), Timing::Blocking) if sent.0 != received.0 => Some(SendForm::WithReceive),
            _ => None,
        };
        Some(Self { mode, strict, sent, received })
    }
}

#[inline]
fn items(context: CallContext, (count, datatype): (Argument, Argument)) -> Items {
    Items { count: context.call.integer(count), datatype: context.call.handle(datatype) }
}

/// A persistent request may be started with another buffer.
fn room(CallContext { call, model, .. }: CallContext) -> Option<Room> {
    let is_known = !model.attached.has_others && call.signature.semantics.timing != Timing::Persistent;
    let bytes = model.attached.bytes.filter(|_| is_known)?.unsigned_abs();
    Some(Room { bytes, overhead: model.constants.bsend_overhead.unsigned_abs() })
}

/// What the call receives or probes for. `None` for `MPI_PROC_NULL`, and for what MPI will refuse.
#[inline]
pub(super) fn pattern(CallContext { call, event, model, .. }: CallContext) -> Option<Pattern> {
    let (envelope, context) = (call.signature.receive?, event.communicator.as_ref()?.context.as_ref()?);
    let (source, tag) = (call.integer(envelope.peer), call.integer(envelope.tag));
    let source = if source == model.constants.any_source { None } else { Some(context.partner(source)?) };
    let tag = if tag == model.constants.any_tag { None } else { Some((tag >= 0).then_some(tag as i32)?) };
    Some(Pattern { context: context.id, source, tag })
}

impl Recorder {
    /// `None` on a communicator that has no name.
    #[inline(never)]
    pub(super) fn prepare_message(&mut self, transfer: &Transfer, context: CallContext) -> Option<Prepared> {
        let (call, communicator) = (context.call, context.event.communicator.as_ref()?);
        let own = communicator.context?;
        let mode = if transfer.strict.is_some() && call.by_program { SendMode::Synchronous } else { transfer.mode };
        let send = call.signature.send.and_then(|envelope| {
            let tag = Some(call.integer(envelope.tag) as i32).filter(|&tag| tag >= 0)?;
            let to = communicator.world_rank(own.partner(call.integer(envelope.peer))?)?;
            Some((
                Outgoing { to, tag, mode, room: room(context).filter(|_| mode == SendMode::Buffered) },
                self.payload(context, items(context, transfer.sent)),
            ))
        });
        let Some(pattern) = pattern(context) else {
            return Some(Prepared { context: own, send, receive: None, is_new: false });
        };
        let (payload, is_new) = self.describe(context, items(context, transfer.received), None);
        Some(Prepared { context: own, send, receive: Some((pattern, payload)), is_new })
    }

    /// A repeat has tags and counts of its own. No count is larger than it was, and a wildcard has stayed one.
    #[inline(always)]
    pub(super) fn repeat_message(
        &mut self,
        prepared: &mut Prepared,
        transfer: &Transfer,
        call: &Call,
        own: &mut Option<Pending>,
    ) {
        if let (Some((outgoing, payload)), Some(envelope)) = (&mut prepared.send, &call.signature.send) {
            (outgoing.tag, payload.count) =
                (call.address(envelope.tag) as i32, call.integer(transfer.sent.0).unsigned_abs());
        }
        if let (Some((pattern, payload)), Some(envelope)) = (&mut prepared.receive, &call.signature.receive) {
            pattern.tag.iter_mut().for_each(|tag| *tag = call.address(envelope.tag) as i32);
            payload.count = call.integer(transfer.received.0).unsigned_abs();
        }
        self.start_message(prepared, own);
    }

    #[inline(always)]
    pub(super) fn start_message(
        &mut self,
        Prepared { context, send, receive, is_new }: &mut Prepared,
        own: &mut Option<Pending>,
    ) {
        let pending = own.insert(Pending { is_new: std::mem::take(is_new), ..Pending::of(Need::Nothing) });
        if let Some((Outgoing { to, tag, mode, room }, ref payload)) = *send {
            let (number, own) = (self.log.send(to, context, tag, payload, mode == SendMode::Buffered), context.own);
            let send = |is_synchronous| Need::Send { to, context: context.id, own, tag, number, is_synchronous };
            let departure;
            (pending.need, departure) = match mode {
                SendMode::Standard => (send(false), Departure::Either),
                SendMode::Synchronous => (send(true), Departure::AfterPartners),
                SendMode::Buffered => (Need::Buffered { to, context: context.id, own }, Departure::AtOnce),
            };
            match room {
                Some(room) => self.buffered.add(&mut self.trace, room, payload.bytes().unwrap_or(0), |trace| {
                    trace.send(to, context, tag, payload, Departure::FromBuffer)
                }),
                None => pending.traced[0] = self.trace.send(to, context, tag, payload, departure),
            }
        }
        if let Some((pattern, ref payload)) = *receive {
            pending.traced[1] = self.trace.post(context, pattern, payload);
            pending.receive = Some(Receiving {
                number: self.log.post(pattern, Some(payload.clone())),
                first_partner: pattern.has_wildcard().then_some(context.partners.0),
                wants_status: self.is_threaded || pattern.has_wildcard(),
                is_cancelled: false,
            });
        }
    }

    /// Ranks that share memory can take turns without a call, which may leave a wildcard no choice.
    fn allow_for_shared_memory(&mut self, context: CallContext) {
        if pattern(context).is_some_and(|pattern| pattern.source.is_none()) && context.model.windows.has_shared() {
            self.trace.opaque();
        }
    }

    /// A message that a matching probe has set aside gets its receive.
    #[inline(never)]
    fn take_message(&mut self, transfer: &Transfer, context: CallContext, message: Argument) -> Option<Pending> {
        let number = self.messages.remove(&context.call.first_handle(message)?)?;
        let (payload, is_new) = self.describe(context, items(context, transfer.received), None);
        self.log.describe(number, payload);
        let receive =
            Some(Receiving { number, first_partner: None, wants_status: self.is_threaded, is_cancelled: false });
        Some(Pending { receive, is_new, ..Pending::of(Need::Nothing) })
    }

    #[inline(never)]
    pub(super) fn begin_message(
        &mut self,
        transfer: &Transfer,
        context: CallContext,
        recording: &mut Recording,
        wishes: &mut Wishes,
    ) {
        let (call, timing) = (context.call, context.call.signature.semantics.timing);
        let is_named =
            || context.event.communicator.as_ref().is_some_and(|communicator| communicator.context.is_some());
        wishes.synchronous_send = transfer.strict.filter(|_| call.by_program && is_named());
        self.allow_for_shared_memory(context);
        match call.signature.message {
            _ if timing == Timing::Persistent => return,
            Some(message) => recording.own = self.take_message(transfer, context, message),
            None => match &mut recording.message {
                Some(prepared) if context.event.is_repeat => {
                    self.repeat_message(prepared, transfer, call, &mut recording.own)
                }
                prepared => {
                    *prepared = self.prepare_message(transfer, context);
                    prepared.iter_mut().for_each(|prepared| self.start_message(prepared, &mut recording.own));
                }
            },
        }
        if let (Some(pending), Timing::Blocking) = (&recording.own, timing) {
            recording.waits = Waits::Own;
            wishes.statuses = pending.receive.is_some_and(|receive| receive.wants_status);
            wishes.details = wishes.statuses && self.is_threaded;
        }
    }

    #[inline(never)]
    pub(super) fn begin_probe(&mut self, context: CallContext, recording: &mut Recording, wishes: &mut Wishes) {
        self.allow_for_shared_memory(context);
        let pattern = pattern(context);
        wishes.statuses = pattern.is_some_and(Pattern::has_wildcard);
        if let Some(pattern) = pattern.filter(|_| context.call.signature.flag.is_none()) {
            (recording.own, recording.waits) = (Some(Pending::of(Need::Probe(pattern))), Waits::Own);
        }
    }

    /// A matching probe takes its message, and so counts as a receive.
    #[inline(never)]
    pub(super) fn end_probe(&mut self, context: CallContext, recording: &Recording) -> bool {
        let CallContext { call, event, model, .. } = context;
        self.progress += 1;
        let find = || {
            let (pattern, own) = (pattern(context)?, event.communicator.as_ref()?.context?);
            let told = || {
                let (source, tag) =
                    model.constants.envelope(&call.status(0, &recording.statuses, &model.constants)?.0)?;
                Some((own.partner(source.into())?, tag))
            };
            Some((own, pattern, pattern.source.zip(pattern.tag).or_else(told)?))
        };
        let Some((own, pattern, (source, tag))) = event.has_succeeded.then(find).flatten() else {
            self.trace.opaque();
            return false;
        };
        let (payload, found) =
            (self.payload(context, Items::NONE), Pattern { source: Some(source), tag: Some(tag), ..pattern });
        let blocks = call.signature.flag.is_none();
        let Some(message) = call.signature.message.and_then(|message| call.first_handle(message)) else {
            self.trace.probe(&own, pattern, (source, tag), &payload, blocks);
            return false;
        };
        // It has room for any message.
        let traced = self.trace.post(&own, pattern, &Payload { count: u64::MAX, ..payload });
        self.trace.resolve(traced, (source, tag), !call.ignores_statuses(&model.constants));
        self.trace.complete(traced, blocks);
        self.messages.insert(message, self.log.post(found, None));
        false
    }
}
