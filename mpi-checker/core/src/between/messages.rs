//! Sends, receives and probes.

use super::contexts::Context;
use super::exchange::{State, one};
use super::origins::Items;
use super::requests::{Receiving, Underway};
use super::routine::Deed;
use super::{ErrorClass, Part, Scene};
use crate::call::{Argument, Signature};
use crate::checker::{Detour, Notes};
use std::sync::MutexGuard;
use typeart_mpi_protocol::{Books, ContextId, Load, Members, Need, Pattern, Rank};
use typeart_mpi_table::Handle as Kind;

/// A send and a receive with their ranks worked out, either of which may be missing. A persistent request keeps one.
#[derive(Clone, Default)]
pub(super) struct Plan {
    send: Option<(Outgoing, Load)>,
    receive: Option<(Incoming, Load)>,
    is_new: bool,
}

#[derive(Clone, Copy)]
struct Outgoing {
    to: Rank,
    context: ContextId,
    tag: i32,
    mode: Mode,
}

#[derive(Clone)]
struct Incoming {
    pattern: Pattern,
    /// For a wildcard: who the ranks in a status are.
    senders: Option<Members>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

impl Plan {
    /// For the next start of a persistent request.
    pub fn repeat(&mut self) -> Self {
        Self { is_new: std::mem::take(&mut self.is_new), ..self.clone() }
    }

    /// Whether it has no wildcard, and so needs no status.
    fn is_exact(&self) -> bool {
        self.receive.as_ref().is_none_or(|(incoming, _)| incoming.senders.is_none())
    }

    /// Starts an exact plan and finishes it well.
    #[inline]
    pub fn happen(&self, books: &mut Books) {
        if let Some((Outgoing { to, context, tag, .. }, load)) = &self.send {
            books.send(*to, *context, *tag, &load.origin, load.count);
        }
        if let Some((incoming, load)) = &self.receive {
            books.receive(incoming.pattern, load);
        }
    }

    pub fn start(self, state: &mut State, wants_status: bool) -> Underway {
        let need = self.send.map_or(Need::Nothing, |(outgoing, load)| outgoing.start(state, &load));
        let receive = self.receive.map(|(incoming, load)| incoming.start(state, Some(load), wants_status));
        Underway { need, receive, is_new: self.is_new, barrier: None }
    }
}

impl Outgoing {
    #[inline]
    fn start(self, state: &mut State, load: &Load) -> Need {
        let Self { to, context, tag, mode } = self;
        state.note_size(load);
        let number = state.books.send(to, context, tag, &load.origin, load.count);
        match mode {
            Mode::Buffered => Need::Buffered { to, context },
            _ => Need::Send { to, context, tag, number, is_synchronous: mode == Mode::Synchronous },
        }
    }
}

impl Incoming {
    #[inline]
    fn start(self, state: &mut State, load: Option<Load>, wants_status: bool) -> Receiving {
        let number = state.books.post(self.pattern, load);
        let is_wild = self.senders.map(|senders| state.requests.senders.insert(number, senders)).is_some();
        Receiving { number, is_wild, wants_status: wants_status || is_wild, is_cancelled: false }
    }
}

/// The arguments that name the other rank and the tag.
#[derive(Clone, Copy)]
struct Envelope {
    peer: Argument,
    tag: Argument,
}

impl Envelope {
    fn new(signature: &Signature, peer: &str, tag: &str) -> Option<Self> {
        Some(Self { peer: signature.argument(peer)?, tag: signature.argument(tag).or(signature.argument("tag"))? })
    }

    /// `None` for `MPI_PROC_NULL`, and for what MPI will refuse.
    #[inline]
    fn outgoing(self, scene: Scene, context: &Context, mode: Mode) -> Option<Outgoing> {
        let tag = Some(scene.call.integer(self.tag) as i32).filter(|&tag| tag >= 0)?;
        Some(Outgoing { to: context.partner(scene.call.integer(self.peer))?, context: context.id, tag, mode })
    }

    #[inline]
    fn incoming(self, Scene { checker, call, .. }: Scene, context: &Context) -> Option<Incoming> {
        let (source, tag) = (call.integer(self.peer), call.integer(self.tag));
        let source = if source == checker.constants.any_source { None } else { Some(context.partner(source)?) };
        let tag = if tag == checker.constants.any_tag { None } else { Some((tag >= 0).then_some(tag as i32)?) };
        let senders = (source.is_none() || tag.is_none()).then(|| context.partners.clone());
        Some(Incoming { pattern: Pattern { context: context.id, source, tag }, senders })
    }
}

impl Scene<'_> {
    #[inline]
    fn is_proc_null(self, envelope: Envelope) -> bool {
        self.call.integer(envelope.peer) == self.checker.constants.proc_null
    }
}

#[derive(Clone, Copy)]
struct Payload {
    count: Argument,
    datatype: Argument,
}

impl Payload {
    fn new(signature: &Signature, count: &str, datatype: &str) -> Option<Self> {
        let either = |own, plain| signature.argument(own).or(signature.argument(plain));
        Some(Self { count: either(count, "count")?, datatype: either(datatype, "datatype")? })
    }

    #[inline]
    fn items(self, Scene { call, .. }: Scene) -> Items {
        Items { count: call.integer(self.count), datatype: call.handle(self.datatype) }
    }
}

/// Every procedure that sends or receives, but the partitioned ones, which match only each other.
pub(super) struct Transfer {
    route: Route,
    mode: Mode,
    /// Whether `--strict` turns the send into a synchronous one.
    is_made_synchronous: bool,
    request: Option<Argument>,
    is_persistent: bool,
    status: Option<Argument>,
}

type Started<'a> = (MutexGuard<'a, State>, Underway);

enum Route {
    Comm {
        comm: Argument,
        send: Option<(Envelope, Payload)>,
        receive: Option<(Envelope, Payload)>,
    },
    /// A message that a matching probe has set aside.
    Message(Argument, Payload),
}

impl Transfer {
    pub fn new(signature: &Signature) -> Option<Self> {
        let family = signature.procedure.family()?;
        let mode = match &*family {
            "send" | "rsend" | "sendrecv" | "sendrecv_replace" | "recv" | "mrecv" => Mode::Standard,
            "ssend" => Mode::Synchronous,
            "bsend" => Mode::Buffered,
            _ => return None,
        };
        let (sent, received) =
            (Payload::new(signature, "sendcount", "sendtype")?, Payload::new(signature, "recvcount", "recvtype")?);
        let route = match signature.argument("message") {
            Some(message) => Route::Message(message, received),
            None => Route::Comm {
                comm: signature.argument("comm")?,
                send: Envelope::new(signature, "dest", "sendtag").zip(Some(sent)),
                receive: Envelope::new(signature, "source", "recvtag").zip(Some(received)),
            },
        };
        let is_made_synchronous = typeart_report::sink::settings().strict
            && (matches!(&*family, "send" | "rsend") || signature.short_name() == "Sendrecv");
        Some(Self {
            route,
            mode: if is_made_synchronous { Mode::Synchronous } else { mode },
            is_made_synchronous,
            request: signature.argument("request"),
            is_persistent: signature.short_name().ends_with("_init"),
            status: signature.argument("status"),
        })
    }

    #[inline(always)]
    fn plan<'a>(&self, scene: Scene<'a>) -> Option<(MutexGuard<'a, State>, Plan)> {
        let Route::Comm { comm, send, receive } = self.route else { return None };
        // With `MPI_PROC_NULL` the datatype may be anything.
        let counts = |&(envelope, _): &(Envelope, Payload)| !scene.is_proc_null(envelope);
        let (send, receive) = (send.filter(counts), receive.filter(counts));
        let sent = receive.and(send).map(|(_, payload)| scene.load(payload.items(scene)));
        let (state, load, is_new) =
            scene.describe(receive.or(send).map_or(Items::NONE, |(_, payload)| payload.items(scene)), None);
        let context = state.contexts.get(Kind::Comm, scene.call.handle(comm))?;
        let (sent, received) = if receive.is_some() { (sent, Some(load)) } else { (Some(load), None) };
        let plan = Plan {
            send: send.and_then(|(envelope, _)| envelope.outgoing(scene, context, self.mode)).zip(sent),
            receive: receive.and_then(|(envelope, _)| envelope.incoming(scene, context)).zip(received),
            is_new: is_new && receive.is_some(),
        };
        Some((state, plan))
    }

    fn take_message<'a>(scene: Scene<'a>, message: Argument, payload: Payload) -> Option<Started<'a>> {
        let message = scene.call.handle_at(message, 0)?;
        let number = scene.exchange.lock().requests.messages.remove(&message)?;
        let (mut state, load, is_new) = scene.describe(payload.items(scene), None);
        state.books.describe(number, load);
        let receive = Some(Receiving { number, is_wild: false, wants_status: true, is_cancelled: false });
        Some((state, Underway { need: Need::Nothing, receive, is_new, barrier: None }))
    }
}

impl Part for Transfer {
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()> {
        if self.is_made_synchronous && scene.call.by_program {
            notes.detour = Some(Detour::Synchronise(None));
        }
        if self.is_persistent {
            notes.follow_up = true;
            return None;
        }
        scene.make_routine(notes, || self.plan(scene).map(|(_, plan)| plan).filter(Plan::is_exact).map(Deed::Transfer));
        let (mut state, underway) = match self.route {
            Route::Message(message, payload) => Self::take_message(scene, message, payload)?,
            Route::Comm { .. } => {
                let (mut state, plan) = self.plan(scene)?;
                let underway = plan.start(&mut state, scene.exchange.is_threaded);
                (state, underway)
            }
        };
        if self.request.is_none() {
            scene.block(&mut state, underway.needs(), false);
        }
        scene.set_out(state);
        if let Some(status) = self.status.filter(|_| underway.wants_status()) {
            scene.ask_for_statuses(status, 1, notes);
        }
        (notes.progress.own, notes.follow_up) = (Some(underway), true);
        Some(())
    }

    fn after(&self, scene: Scene, notes: &mut Notes, succeeded: bool) -> Option<()> {
        let request = self.request.filter(|_| succeeded).and_then(|request| scene.call.handle_at(request, 0));
        if self.is_persistent {
            let (mut state, plan) = request.and_then(|_| self.plan(scene))?;
            state.requests.persistent.insert(request?, plan);
            return Some(());
        }
        let mut underway = notes.progress.own?;
        let has_happened = succeeded || scene.checker.library.error_class(notes.code) == ErrorClass::Truncation;
        let status = self.status.filter(|_| has_happened && underway.wants_status());
        let status = status.and_then(|status| scene.status(status, 0, notes));
        let mut state = scene.exchange.lock();
        match request {
            Some(request) => {
                // MPICH leaves the status of `MPI_Isendrecv` empty.
                if let (Some(receive), Route::Comm { send: Some(_), .. }) = (&mut underway.receive, &self.route) {
                    receive.wants_status = false;
                }
                state.requests.active.insert(request, underway);
            }
            None if has_happened => state.finish(underway, status, !succeeded),
            None => state.abandon(underway),
        }
        scene.conclude(state, !succeeded || (underway.is_new && request.is_none()));
        Some(())
    }
}

/// `MPI_Probe`, which blocks, and the matching probes, which take their message.
pub(super) struct Probe {
    comm: Argument,
    envelope: Envelope,
    flag: Option<Argument>,
    message: Option<Argument>,
    status: Argument,
}

impl Probe {
    pub fn new(signature: &Signature) -> Option<Self> {
        let argument = |name| signature.argument(name);
        matches!(signature.short_name(), "Probe" | "Mprobe" | "Improbe").then_some(Self {
            comm: argument("comm")?,
            envelope: Envelope::new(signature, "source", "tag")?,
            flag: argument("flag"),
            message: argument("message"),
            status: argument("status")?,
        })
    }

    fn incoming(&self, scene: Scene, state: &State) -> Option<Incoming> {
        self.envelope.incoming(scene, state.contexts.get(Kind::Comm, scene.call.handle(self.comm))?)
    }
}

impl Part for Probe {
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()> {
        notes.follow_up = true;
        if self.message.is_some() {
            scene.ask_for_statuses(self.status, 1, notes);
        }
        let mut state = self.flag.is_none().then(|| scene.exchange.lock())?;
        let pattern = self.incoming(scene, &state)?.pattern;
        scene.block(&mut state, one(Need::Probe(pattern)), false);
        Some(())
    }

    fn after(&self, scene: Scene, notes: &mut Notes, succeeded: bool) -> Option<()> {
        self.flag.is_none_or(|flag| succeeded && scene.call.integer_at(flag, 0) != Some(0)).then_some(())?;
        let taken = self
            .message
            .filter(|_| succeeded)
            .and_then(|message| scene.call.handle_at(message, 0).zip(scene.status(self.status, 0, notes)));
        let mut state = scene.exchange.lock();
        if let Some(((message, status), Incoming { pattern, senders })) = taken.zip(self.incoming(scene, &state)) {
            let source = pattern.source.or_else(|| senders?.get(status.source as usize));
            let number = state.books.post(Pattern { source, tag: Some(status.tag), ..pattern }, None);
            state.requests.messages.insert(message, number);
        }
        scene.conclude(state, false);
        Some(())
    }
}
