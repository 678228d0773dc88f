//! Runs the traces on a model of MPI until no rank can go on. What to do then is for the caller to say.

use super::trace::{EVENTS_IN_A_CHUNK, Event, Index, Source};
use crate::descriptor::{Descriptor, Payload};
use crate::record::{Channel, Context, ContextId, Lane, Pattern, Position, Rank};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;

/// So many of a rank's held receives are compared with each other.
const WINDOW: usize = 32;
/// The searches that no event pays for take at most this many steps in all.
const MOST_WORK: usize = 1 << 27;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Semantics {
    /// Whatever MPI may hold back, it does.
    Strict,
    /// Nothing is held back, and no receive from any source is matched until the caller says so.
    Lazy,
}

#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub rank: Rank,
    pub number: u32,
    pub event: Event,
    pub context: &'a Context,
    pub descriptor: &'a Rc<Descriptor>,
    /// A collective's number in its context.
    pub ordinal: u32,
}

impl Operation<'_> {
    /// That of its message.
    pub fn channel(&self) -> Channel {
        let source = if self.event.kind == Event::SEND { self.context.own } else { self.event.peer.into() };
        Channel { context: self.context.id, source, lane: Lane::Tag(self.event.tag) }
    }

    pub fn pattern(&self) -> Pattern {
        let Event { peer, tag, .. } = self.event;
        let (any_source, any_tag) = (self.event.has(Event::ANY_SOURCE), self.event.has(Event::ANY_TAG));
        Pattern {
            context: self.context.id,
            source: (!any_source).then_some(peer.into()),
            tag: (!any_tag).then_some(tag),
        }
    }

    pub fn payload(&self) -> Payload {
        Payload { descriptor: self.descriptor.clone(), count: self.event.count.into() }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) enum Standing<'a> {
    #[default]
    Running,
    /// For the operations from `first` up to `end`.
    Waiting {
        first: u32,
        end: u32,
        blocks: bool,
    },
    Probing(Operation<'a>),
    Opaque,
    Finalized,
    /// Nothing is known of what it does next.
    Cut,
}

#[derive(Default)]
pub(super) struct Process<'a> {
    pub standing: Standing<'a>,
    is_ready: bool,
    source: Source,
    chunk: Vec<Event>,
    /// How many events fit into the chunks so far.
    chunks_end: u32,
    /// How many events it has done.
    done: u32,
    pub thread: i32,
    /// By number, the operations that a wait would block on.
    pub open: FxHashMap<u32, Operation<'a>>,
    /// In their order: the wildcards, and the receives that must let one of these go first.
    pub held: VecDeque<Operation<'a>>,
    /// Receives that will be cancelled, but could take a message until then.
    pub cancelled: Vec<Operation<'a>>,
    pub messages: Queues<'a>,
    receives: Queues<'a>,
    spare: Spare<'a>,
    pub entered: FxHashMap<ContextId, u32>,
}

/// Hears what a replay does.
pub(super) trait Observer<'a> {
    fn begins(&mut self, _thread: i32, _operation: &Operation<'a>) {}
    /// A receive takes a message, or a probe sees one.
    fn meets(&mut self, _receive: &Operation<'a>) {}
}

impl Observer<'_> for () {}

pub(super) struct Replay<'a> {
    pub indexes: &'a [Index],
    read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    semantics: Semantics,
    pub processes: Vec<Process<'a>>,
    pub members: FxHashMap<ContextId, FxHashMap<Position, Rank>>,
    /// The members that have entered each collective which some have not.
    collectives: FxHashMap<(ContextId, u32), Vec<(Rank, u32)>>,
    ready: Vec<Rank>,
    /// Whether MPI could be in this state. After a guess it is again when all ranks meet in a collective.
    pub is_exact: bool,
    pub has_cut: bool,
    pub work: usize,
}

type Queues<'a> = FxHashMap<Channel, VecDeque<Operation<'a>>>;

/// Queues that have become empty. Most hold one operation for a moment, and should cost no allocation.
#[derive(Default)]
struct Spare<'a>(Vec<VecDeque<Operation<'a>>>);

impl<'a> Spare<'a> {
    fn push(&mut self, queues: &mut Queues<'a>, operation: Operation<'a>) {
        queues.entry(operation.channel()).or_insert_with(|| self.0.pop().unwrap_or_default()).push_back(operation);
    }

    #[inline]
    fn pop(&mut self, queues: &mut Queues<'a>, channel: Channel) -> Option<Operation<'a>> {
        let Entry::Occupied(mut queue) = (!queues.is_empty()).then(|| queues.entry(channel))? else { return None };
        let first = queue.get_mut().pop_front();
        if queue.get().is_empty() {
            self.0.push(queue.remove());
        }
        first
    }
}

impl<'a> Process<'a> {
    pub fn awaited(&self) -> Option<&Operation<'a>> {
        match &self.standing {
            Standing::Waiting { first, .. } => self.open.get(first),
            Standing::Probing(probe) => Some(probe),
            _ => None,
        }
    }

    /// The held receives that no earlier one stands in the way of, with their positions.
    pub fn unhindered(&self) -> impl Iterator<Item = (usize, &Operation<'a>)> {
        let is_first = |&(position, own): &(usize, &Operation)| {
            !self.held.range(..position).any(|it| it.pattern().meets(own.pattern()))
        };
        self.held.iter().enumerate().take(WINDOW).filter(is_first)
    }

    pub fn has_message_for(&self, receive: &Operation) -> bool {
        self.messages.contains_key(&receive.channel())
    }
}

impl<'a> Replay<'a> {
    pub fn new(indexes: &'a [Index], read: &'a dyn Fn(&str) -> Option<Vec<u8>>, semantics: Semantics) -> Self {
        let mut members = FxHashMap::<_, FxHashMap<_, _>>::default();
        for (index, rank) in indexes.iter().zip(0..) {
            index
                .contexts
                .iter()
                .for_each(|context| _ = members.entry(context.id).or_default().insert(context.own, rank));
        }
        let (processes, ready) =
            (indexes.iter().map(|_| Process::default()).collect(), (0..indexes.len() as Rank).collect());
        Self {
            indexes,
            read,
            semantics,
            processes,
            members,
            collectives: FxHashMap::default(),
            ready,
            is_exact: true,
            has_cut: false,
            work: 0,
        }
    }

    pub fn process(&self, rank: Rank) -> &Process<'a> {
        &self.processes[rank as usize]
    }

    pub fn is_exhausted(&self) -> bool {
        self.work > MOST_WORK
    }

    /// All ranks, from this one on.
    pub fn ranks_from(&self, first: Rank) -> impl Iterator<Item = Rank> + use<> {
        (first..self.processes.len() as Rank).chain(0..first)
    }

    /// Runs until no rank can go on.
    pub fn run(&mut self, observer: &mut impl Observer<'a>) {
        while let Some(rank) = self.ready.pop() {
            self.processes[rank as usize].is_ready = false;
            // Ranks take turns, or one that only sends would fill the memory.
            if (0..EVENTS_IN_A_CHUNK).all(|_| self.step(rank, observer)) {
                self.ready.insert(0, rank);
            }
        }
    }

    fn wake(&mut self, rank: Rank) {
        if !std::mem::replace(&mut self.processes[rank as usize].is_ready, true) {
            self.ready.push(rank);
        }
    }

    pub fn set_standing(&mut self, rank: Rank, standing: Standing<'a>) {
        self.has_cut |= matches!(standing, Standing::Cut);
        self.processes[rank as usize].standing = standing;
        self.wake(rank);
    }

    /// The operation completes, with or without its partners.
    pub fn release(&mut self, rank: Rank, number: u32) {
        if self.processes[rank as usize].open.remove(&number).is_some() {
            self.wake(rank);
        }
    }

    #[inline]
    fn operation(&self, rank: Rank, number: u32, mut event: Event) -> Option<Operation<'a>> {
        let index = &self.indexes[rank as usize];
        (event.kind < Event::WAIT).then_some(())?;
        index.outcomes.get(&number).into_iter().for_each(|outcome| outcome.apply(&mut event));
        let (context, descriptor) =
            (index.contexts.get(usize::from(event.context))?, index.descriptors.get(usize::from(event.descriptor))?);
        Some(Operation { rank, number, event, context, descriptor, ordinal: 0 })
    }

    /// The next operations of a rank, as far as they are in memory, each with its thread.
    pub fn upcoming(&self, rank: Rank) -> impl Iterator<Item = (i32, Operation<'a>)> {
        let Process { chunk, done, thread, .. } = self.process(rank);
        let (rest, mut thread) = (chunk.iter().skip((*done as usize).wrapping_sub(1) % EVENTS_IN_A_CHUNK + 1), *thread);
        rest.zip(done + 1..).filter_map(move |(&event, number)| {
            thread = if event.kind == Event::THREAD { event.tag } else { thread };
            Some((thread, self.operation(rank, number, event)?))
        })
    }

    /// The error says how the trace ends.
    #[inline]
    fn next_event(&mut self, rank: Rank) -> Result<Event, Standing<'a>> {
        let (index, process) = (&self.indexes[rank as usize], &mut self.processes[rank as usize]);
        let position = process.done as usize % EVENTS_IN_A_CHUNK;
        if process.chunks_end == process.done {
            process.chunk = process.source.next_chunk(rank, index, self.read).ok_or(Standing::Cut)?;
            process.chunks_end += EVENTS_IN_A_CHUNK as u32;
        }
        let event =
            *process.chunk.get(position).ok_or(if index.is_cut { Standing::Cut } else { Standing::Finalized })?;
        process.done += 1;
        Ok(event)
    }

    /// False if the rank cannot go on.
    fn step(&mut self, rank: Rank, observer: &mut impl Observer<'a>) -> bool {
        let process = &mut self.processes[rank as usize];
        match process.standing {
            Standing::Running => {}
            Standing::Waiting { first, end, blocks } => {
                process.cancelled.retain(|receive| !(first..end).contains(&receive.number));
                if let Some(first) = (first..end).find(|number| process.open.contains_key(number)) {
                    process.standing = Standing::Waiting { first, end, blocks };
                    return false;
                }
            }
            Standing::Probing(probe)
                if process.has_message_for(&probe)
                    && !process.held.iter().take(WINDOW).any(|it| it.pattern().accepts(probe.channel())) =>
            {
                observer.meets(&probe);
            }
            _ => return false,
        }
        let standing = self.next_event(rank).map_or_else(|end| end, |event| self.begin(rank, event, observer));
        self.has_cut |= matches!(standing, Standing::Cut);
        self.processes[rank as usize].standing = standing;
        true
    }

    fn begin(&mut self, rank: Rank, event: Event, observer: &mut impl Observer<'a>) -> Standing<'a> {
        let (process, blocks) = (&mut self.processes[rank as usize], event.has(Event::BLOCKS));
        let (number, thread) = (process.done, process.thread);
        match event.kind {
            Event::WAIT => {
                return Standing::Waiting { first: event.tag as u32, end: event.tag as u32 + event.count, blocks };
            }
            Event::OPAQUE if self.semantics == Semantics::Lazy => return Standing::Opaque,
            Event::OPAQUE => return Standing::Running,
            Event::THREAD => {
                process.thread = event.tag;
                return Standing::Running;
            }
            _ => {}
        }
        let Some(operation) = self.operation(rank, number, event).filter(|it| !it.event.has(Event::UNRESOLVED)) else {
            return Standing::Cut;
        };
        observer.begins(thread, &operation);
        let waits = event.has(if self.semantics == Semantics::Strict {
            Event::MAY_WAIT | Event::MUST_WAIT
        } else {
            Event::MUST_WAIT
        });
        match event.kind {
            Event::SEND if usize::from(event.peer) < self.processes.len() => self.send(operation, waits, observer),
            Event::RECEIVE => self.post(operation, observer),
            Event::COLLECTIVE => self.enter(operation, waits),
            Event::PROBE => return Standing::Probing(operation),
            _ => return Standing::Cut,
        }
        if blocks { Standing::Waiting { first: number, end: number + 1, blocks } } else { Standing::Running }
    }

    fn send(&mut self, message: Operation<'a>, waits: bool, observer: &mut impl Observer<'a>) {
        let to = Rank::from(message.event.peer);
        let target = &mut self.processes[to as usize];
        if let Some(receive) = target.spare.pop(&mut target.receives, message.channel()) {
            observer.meets(&receive);
            return self.release(to, receive.number);
        }
        target.spare.push(&mut target.messages, message);
        if waits {
            self.processes[message.rank as usize].open.insert(message.number, message);
        }
        self.review(to, observer);
        self.wake(to);
    }

    fn post(&mut self, receive: Operation<'a>, observer: &mut impl Observer<'a>) {
        let (process, pattern) = (&mut self.processes[receive.rank as usize], receive.pattern());
        if receive.event.has(Event::CANCELLED) {
            self.work += process.cancelled.len();
            return process.cancelled.push(receive);
        }
        process.open.insert(receive.number, receive);
        if pattern.has_wildcard()
            || process.held.len() >= WINDOW
            || process.held.iter().any(|it| it.pattern().meets(pattern))
        {
            process.held.push_back(receive);
            self.review(receive.rank, observer);
        } else {
            self.pair(receive, observer);
        }
    }

    fn pair(&mut self, receive: Operation<'a>, observer: &mut impl Observer<'a>) {
        let process = &mut self.processes[receive.rank as usize];
        let Some(message) = process.spare.pop(&mut process.messages, receive.channel()) else {
            return process.spare.push(&mut process.receives, receive);
        };
        observer.meets(&receive);
        self.release(message.rank, message.number);
        self.release(receive.rank, receive.number);
    }

    /// Lets go of the held receives that may be matched by now.
    fn review(&mut self, rank: Rank, observer: &mut impl Observer<'a>) {
        while !self.process(rank).held.is_empty() {
            let process = self.process(rank);
            let is_due = |receive: &Operation| match receive.pattern() {
                Pattern { source: None, .. } if self.semantics == Semantics::Lazy => false,
                pattern => !pattern.has_wildcard() || process.has_message_for(receive),
            };
            let Some((position, _)) = process.unhindered().find(|(_, receive)| is_due(receive)) else { return };
            let receive = self.processes[rank as usize].held.remove(position);
            receive.into_iter().for_each(|receive| self.pair(receive, observer));
        }
    }

    /// A held receive takes the message that it took in the run.
    pub fn let_go(&mut self, rank: Rank, position: usize, observer: &mut impl Observer<'a>) {
        let receive = self.processes[rank as usize].held.remove(position);
        receive.into_iter().for_each(|receive| self.pair(receive, observer));
        self.review(rank, observer);
        self.wake(rank);
    }

    /// Guesses that a held receive whose message has come was hindered in vain. False if there is none.
    pub fn force_held(&mut self, rank: Rank, observer: &mut impl Observer<'a>) -> bool {
        let process = self.process(rank);
        let position = process.held.iter().position(|receive| process.has_message_for(receive));
        self.work += position.unwrap_or(process.held.len());
        self.is_exact &= position.is_none();
        position.inspect(|&position| self.let_go(rank, position, observer)).is_some()
    }

    fn enter(&mut self, collective: Operation<'a>, waits: bool) {
        let (process, context) = (&mut self.processes[collective.rank as usize], collective.context);
        let ordinal = *process.entered.entry(context.id).and_modify(|entered| *entered += 1).or_insert(1);
        if waits {
            process.open.insert(collective.number, Operation { ordinal, ..collective });
        }
        let entered = self.collectives.entry((context.id, ordinal)).or_default();
        entered.push((collective.rank, collective.number));
        if entered.len() >= context.size as usize {
            let entered = self.collectives.remove(&(context.id, ordinal)).unwrap_or_default();
            let is_inside = |&(rank, number): &(Rank, u32)| self.process(rank).done == number;
            self.is_exact |= entered.len() == self.processes.len() && entered.iter().all(is_inside);
            entered.into_iter().for_each(|(rank, number)| self.release(rank, number));
        }
    }
}
