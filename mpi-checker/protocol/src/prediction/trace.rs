//! One rank's sends, receives, collectives and waits, in their order. Full chunks of them are compressed, and leave
//! memory when they fill a file: making a file takes as long as a thousand calls.

use crate::descriptor::{Descriptor, Payload};
use crate::record::{Context, ContextId, Pattern, Position, Rank};
use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::rc::Rc;

/// The ranks share this many events evenly, which bounds the files at 64 MB and the replay at about a second.
const MOST_EVENTS: u32 = 1 << 22;
pub(super) const EVENTS_IN_A_CHUNK: usize = 1 << 12;
const BYTES_IN_A_FILE: usize = 1 << 17;
const MOST_DEFINITIONS: usize = 1 << 12;
pub(super) const PREFIX: &str = "trace-";

pub(super) fn index_name(rank: Rank) -> String {
    format!("{PREFIX}{rank}")
}

fn file_name(rank: Rank, file: u32) -> String {
    format!("{PREFIX}{rank}-{file}")
}

#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct Event {
    pub kind: u8,
    pub flags: u8,
    /// Positions in the index.
    pub context: u16,
    pub descriptor: u16,
    /// A send's rank, or a receive's source. A wildcard has the one that it met, here and as its tag.
    pub peer: u16,
    /// Also the first event that a wait is for, or a thread's id.
    pub tag: i32,
    /// Items, or the events that a wait is for.
    pub count: u32,
}

impl Event {
    pub const SEND: u8 = 0;
    pub const RECEIVE: u8 = 1;
    pub const PROBE: u8 = 2;
    pub const COLLECTIVE: u8 = 3;
    pub const WAIT: u8 = 4;
    pub const THREAD: u8 = 5;
    /// A call that may have waited for other ranks in a way that we do not model.
    pub const OPAQUE: u8 = 6;

    /// The rank has blocked until it completed. On a wait: it had no other way on.
    pub const BLOCKS: u8 = 1;
    pub const ANY_SOURCE: u8 = 2;
    pub const ANY_TAG: u8 = 4;
    /// A wildcard whose message is not known.
    pub const UNRESOLVED: u8 = 8;
    pub const CANCELLED: u8 = 16;
    /// The program has not asked which message its wildcard took.
    pub const UNASKED: u8 = 32;
    /// The same bit, on a send.
    pub const BUFFERED: u8 = 32;
    /// The two bits of a [`Departure`].
    pub const MAY_WAIT: u8 = 64;
    pub const MUST_WAIT: u8 = 128;

    pub fn has(self, flags: u8) -> bool {
        self.flags & flags != 0
    }
}

/// Whether a send or a collective can complete before its partners have begun.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Departure {
    /// A buffered send of which the buffer is not known.
    AtOnce = 0,
    /// A buffered send that completes when it leaves the buffer.
    FromBuffer = Event::MAY_WAIT | Event::BUFFERED,
    /// A standard send, or a collective that gives this rank nothing.
    Either = Event::MAY_WAIT,
    /// A collective that needs some of its partners, and that MPI may hold until all have come.
    AfterSome = Event::MAY_WAIT | Event::MUST_WAIT,
    /// A synchronous send, or a collective that needs its neighbours alone.
    AfterPartners = Event::MUST_WAIT,
}

/// The number of an event, from 1. The default stands for one that was not traced.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Traced(u32);

/// What a rank writes last.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index {
    pub descriptors: Vec<Rc<Descriptor>>,
    pub contexts: Vec<Context>,
    /// The outcomes of the receives whose chunk had been compressed: flags to set, and a wildcard's source and tag.
    pub outcomes: FxHashMap<u32, Outcome>,
    files: u32,
    /// The compressed chunks that have not filled a file.
    last_file: Vec<u8>,
    last_chunk: Vec<Event>,
    /// Whether the rank has made calls after the last event.
    pub is_cut: bool,
    pub may_race: bool,
    pub is_threaded: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Outcome {
    flags: u8,
    envelope: Option<(u16, i32)>,
}

impl Outcome {
    #[inline]
    pub fn apply(self, event: &mut Event) {
        event.flags = event.flags & !Event::UNRESOLVED | self.flags;
        (event.peer, event.tag) = self.envelope.unwrap_or((event.peer, event.tag));
    }
}

impl Index {
    /// Ranks that run the same code have the same descriptors, of which `shared` keeps one copy.
    pub fn decode(bytes: &[u8], shared: &mut FxHashMap<u64, Rc<Descriptor>>) -> Option<Self> {
        let mut index: Self = postcard::from_bytes(bytes).ok()?;
        index.descriptors.iter_mut().for_each(|own| *own = shared.entry(own.id).or_insert_with(|| own.clone()).clone());
        Some(index)
    }
}

/// Reads one rank's chunks in their order.
#[derive(Default)]
pub(super) struct Source {
    files_read: u32,
    file: Vec<u8>,
    offset: usize,
    has_ended: bool,
}

impl Source {
    /// `None` if a file is missing or damaged.
    pub fn next_chunk(
        &mut self,
        rank: Rank,
        index: &Index,
        read: &dyn Fn(&str) -> Option<Vec<u8>>,
    ) -> Option<Vec<Event>> {
        while self.offset == self.file.len() {
            let file = match self.files_read.cmp(&index.files) {
                Ordering::Less => read(&file_name(rank, self.files_read)).filter(|it| it.len() >= BYTES_IN_A_FILE)?,
                Ordering::Equal => index.last_file.clone(),
                Ordering::Greater if std::mem::replace(&mut self.has_ended, true) => return Some(Vec::new()),
                Ordering::Greater => return Some(index.last_chunk.clone()),
            };
            (self.file, self.offset, self.files_read) = (file, 0, self.files_read + 1);
        }
        let (compressed, rest): (&[u8], _) = postcard::take_from_bytes(&self.file[self.offset..]).ok()?;
        self.offset = self.file.len() - rest.len();
        let mut chunk = vec![Event::default(); EVENTS_IN_A_CHUNK];
        let room = bytemuck::cast_slice_mut(&mut chunk);
        (lz4_flex::block::decompress_into(compressed, room).ok()? == room.len()).then_some(chunk)
    }
}

#[derive(Default)]
pub struct Trace {
    rank: Rank,
    index: Index,
    /// How many more events it takes. At 0 it has ended, or was never on.
    room: u32,
    /// The number of the last event.
    last: u32,
    contexts: FxHashMap<ContextId, u16>,
    last_context: Option<(ContextId, u16)>,
    thread: u32,
    /// Each with its file's name.
    files: Vec<(String, Vec<u8>)>,
}

impl Trace {
    /// In a larger job each rank's share of the events would say little.
    pub const MOST_RANKS: u32 = 1 << 10;

    pub fn new(rank: Rank, size: u32) -> Option<Self> {
        (size <= Self::MOST_RANKS).then(|| Self { rank, room: MOST_EVENTS / size, ..Self::default() })
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.room > 0
    }

    /// What follows cannot be replayed.
    #[cold]
    pub fn cut(&mut self) {
        self.index.is_cut |= std::mem::take(&mut self.room) > 0;
    }

    #[inline(always)]
    fn push(&mut self, event: Event) -> Traced {
        if self.room <= 1 {
            self.cut();
            return Traced(0);
        }
        if self.index.last_chunk.len() == EVENTS_IN_A_CHUNK {
            self.close_chunk();
        }
        self.index.last_chunk.push(event);
        (self.room, self.last) = (self.room - 1, self.last + 1);
        Traced(self.last)
    }

    #[cold]
    fn close_chunk(&mut self) {
        let Index { files, last_file, last_chunk, .. } = &mut self.index;
        let compressed = lz4_flex::block::compress(bytemuck::cast_slice(last_chunk));
        // In postcard a slice is its length and its bytes.
        last_file.extend(postcard::to_stdvec(&compressed.len()).unwrap_or_else(|error| unreachable!("{error}")));
        last_file.extend(compressed);
        last_chunk.clear();
        if last_file.len() >= BYTES_IN_A_FILE {
            self.files.push((file_name(self.rank, *files), std::mem::take(last_file)));
            *files += 1;
        }
    }

    #[inline(always)]
    fn operation(
        &mut self,
        (kind, flags): (u8, u8),
        context: &Context,
        (peer, tag): (u32, i32),
        payload: &Payload,
    ) -> Traced {
        if !self.is_on() {
            return Traced(0);
        }
        let known = self.last_context.filter(|(id, _)| *id == context.id).zip(payload.descriptor.traced.get());
        let (context, descriptor) =
            known.map_or_else(|| self.define(context, &payload.descriptor), |((_, context), it)| (context, it));
        let count = payload.count.min(u32::MAX.into()) as u32;
        self.push(Event { kind, flags, context, descriptor, peer: peer as u16, tag, count })
    }

    #[inline(never)]
    fn define(&mut self, context: &Context, descriptor: &Rc<Descriptor>) -> (u16, u16) {
        fn add<T>(all: &mut Vec<T>, new: T) -> u16 {
            all.push(new);
            all.len() as u16 - 1
        }
        let Index { contexts, descriptors, .. } = &mut self.index;
        let position = *self.contexts.entry(context.id).or_insert_with(|| add(contexts, *context));
        let traced = descriptor.traced.get().unwrap_or_else(|| add(descriptors, descriptor.clone()));
        descriptor.traced.set(Some(traced));
        self.last_context = Some((context.id, position));
        if contexts.len().max(descriptors.len()) > MOST_DEFINITIONS {
            self.cut();
        }
        (position, traced)
    }

    /// For a rank whose threads may call MPI at once: the one that makes the calls from here on.
    pub fn switch_to(&mut self, thread: u32) {
        if self.is_on() && std::mem::replace(&mut self.thread, thread) != thread {
            self.index.is_threaded |= self.last > 0;
            self.index.may_race |= self.index.is_threaded;
            self.push(Event { kind: Event::THREAD, tag: thread as i32, ..Event::default() });
        }
    }

    #[inline]
    pub fn send(&mut self, to: Rank, context: &Context, tag: i32, payload: &Payload, departure: Departure) -> Traced {
        self.operation((Event::SEND, departure as u8), context, (to, tag), payload)
    }

    #[inline(always)]
    pub fn post(&mut self, context: &Context, pattern: Pattern, payload: &Payload) -> Traced {
        let flags = wildcards(pattern) | if pattern.has_wildcard() { Event::UNRESOLVED } else { 0 };
        self.index.may_race |= pattern.source.is_none();
        self.operation(
            (Event::RECEIVE, flags),
            context,
            (pattern.source.unwrap_or(0), pattern.tag.unwrap_or(0)),
            payload,
        )
    }

    /// One that has found a message.
    pub fn probe(
        &mut self,
        context: &Context,
        pattern: Pattern,
        found: (Position, i32),
        payload: &Payload,
        blocks: bool,
    ) {
        self.operation(
            (Event::PROBE, wildcards(pattern) | if blocks { Event::BLOCKS } else { 0 }),
            context,
            found,
            payload,
        );
    }

    #[inline]
    pub fn collective(&mut self, context: &Context, payload: &Payload, departure: Departure) -> Traced {
        self.operation((Event::COLLECTIVE, departure as u8), context, (0, 0), payload)
    }

    pub fn opaque(&mut self) {
        if self.is_on() && self.index.last_chunk.last().is_none_or(|last| last.kind != Event::OPAQUE) {
            self.push(Event { kind: Event::OPAQUE, ..Event::default() });
        }
    }

    /// A wildcard has taken the message with this source and tag. `is_asked` if the program has got its status.
    #[inline]
    pub fn resolve(&mut self, receive: Traced, (source, tag): (Position, i32), is_asked: bool) {
        self.amend(
            receive,
            Outcome { flags: if is_asked { 0 } else { Event::UNASKED }, envelope: Some((source as u16, tag)) },
        );
    }

    pub fn withdraw(&mut self, receive: Traced) {
        self.amend(receive, Outcome { flags: Event::CANCELLED, envelope: None });
    }

    #[inline]
    fn amend(&mut self, Traced(number): Traced, outcome: Outcome) {
        let chunk = &mut self.index.last_chunk;
        match chunk.len().checked_sub(1 + (self.last - number) as usize) {
            _ if number == 0 => {}
            Some(position) => outcome.apply(&mut chunk[position]),
            None => drop(self.index.outcomes.insert(number, outcome)),
        }
    }

    /// The program has learnt that an operation is over. `blocks` unless it would have gone on without.
    #[inline(always)]
    pub fn complete(&mut self, Traced(number): Traced, blocks: bool) {
        let flags = if blocks { Event::BLOCKS } else { 0 };
        match self.index.last_chunk.last_mut() {
            _ if number == 0 || self.room == 0 => {}
            Some(last) if number == self.last && blocks => last.flags |= flags,
            Some(last)
                if (last.kind, last.flags, (last.tag as u32).wrapping_add(last.count))
                    == (Event::WAIT, flags, number) =>
            {
                last.count += 1
            }
            _ => drop(self.push(Event { kind: Event::WAIT, flags, tag: number as i32, count: 1, ..Event::default() })),
        }
    }

    #[inline]
    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    /// Those that are to be written now, each with its name.
    pub fn take_files(&mut self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut self.files)
    }

    /// The rank has made its last call. Its index joins the files.
    pub fn close(&mut self) {
        let index =
            (self.is_on() || self.index.is_cut).then(|| postcard::to_stdvec(&std::mem::take(&mut self.index)).ok());
        self.files.extend(index.flatten().map(|bytes| (index_name(self.rank), bytes)));
        self.room = 0;
    }
}

#[inline]
fn wildcards(pattern: Pattern) -> u8 {
    pattern.source.map_or(Event::ANY_SOURCE, |_| 0) | pattern.tag.map_or(Event::ANY_TAG, |_| 0)
}
