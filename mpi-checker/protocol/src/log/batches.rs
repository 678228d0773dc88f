//! Batches carry a rank's records to the rank that they concern.
//!
//! A call whose descriptor the other rank has not heard of leaves at once, ahead of the message that it describes.
//! Everything else waits until a batch is worth sending, and equal calls share an entry.

use crate::descriptor::{Descriptor, Payload};
use crate::record::{Channel, ContextId, Lane, Rank, Record, Terms};
use bytemuck::{Pod, Zeroable};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

/// So that libraries send a batch eagerly, and its receiver never waits for the sender.
const ENTRIES_IN_A_BATCH: usize = 72;
const CALLS_IN_A_BATCH: u32 = 1024;
/// Both ends forget their descriptors when they have more.
const MOST_DESCRIPTORS: usize = 512;

/// A record and its channel, as they travel. All ranks run one build of the checker on one architecture.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Entry {
    context: u64,
    pub descriptor: u64,
    count: u64,
    number: u64,
    /// The tag, the root or the shares.
    detail: u64,
    source: u32,
    kind: u16,
    repeats: u16,
}

impl Entry {
    #[inline(always)]
    fn new(channel: Channel, descriptor: u64, count: u64, terms: Terms, number: u64) -> Self {
        let (kind, detail) = match (channel.lane, terms) {
            (Lane::Tag(tag), Terms::Buffered) => (0, tag as u64),
            (Lane::Tag(tag), _) => (1, tag as u64),
            (Lane::Ring, Terms::Rooted(root)) => (2, root.into()),
            (Lane::Ring, Terms::Shares(shares)) => (3, shares),
            (Lane::Ring, Terms::Settings(settings)) => (4, settings),
            (Lane::Ring, _) => (5, 0),
            (Lane::Window, _) => (6, 0),
            (Lane::Blocks, _) => (7, 0),
        };
        Self { context: channel.context.0, descriptor, count, number, detail, source: channel.source, kind, repeats: 1 }
    }

    #[inline]
    pub fn unpack(self, rank: Rank, descriptor: Rc<Descriptor>) -> (Channel, Record) {
        let (lane, terms) = match self.kind {
            0 => (Lane::Tag(self.detail as i32), Terms::Buffered),
            1 => (Lane::Tag(self.detail as i32), Terms::Plain),
            2 => (Lane::Ring, Terms::Rooted(self.detail as u32)),
            3 => (Lane::Ring, Terms::Shares(self.detail)),
            4 => (Lane::Ring, Terms::Settings(self.detail)),
            5 => (Lane::Ring, Terms::Plain),
            6 => (Lane::Window, Terms::Plain),
            _ => (Lane::Blocks, Terms::Plain),
        };
        let payload = Payload { descriptor, count: self.count };
        let record = Record { rank, repeats: self.repeats.into(), number: self.number, payload, terms };
        (Channel { context: ContextId(self.context), source: self.source, lane }, record)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub to: Rank,
    /// Its place among those from its writer to that rank.
    pub number: u64,
    pub entries: Vec<Entry>,
    /// The channels on which the writer's records may not be what MPI did: their context and source.
    pub doubts: Vec<(ContextId, u32)>,
    /// Those that the entries use.
    #[serde(skip)]
    pub descriptors: Vec<Rc<Descriptor>>,
}

/// What precedes the entries in a packet.
#[derive(Serialize, Deserialize)]
struct Header {
    new_descriptors: Vec<Rc<Descriptor>>,
    doubts: Vec<(ContextId, u32)>,
    forgets_descriptors: bool,
}

/// A batch as bytes. Its receipt is to be confirmed when the other rank has it.
pub struct Packet {
    pub to: Rank,
    pub receipt: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct Recipient {
    open: Batch,
    calls: u32,
    messages: u64,
    told: FxHashSet<u64>,
    new_descriptors: Vec<Rc<Descriptor>>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    recipients: FxHashMap<Rank, Recipient>,
    /// Those whose open batch may have entries.
    active: FxHashSet<Rank>,
    /// By receipt. Kept until they have arrived, since an analysis may have to deliver them.
    unconfirmed: BTreeMap<u64, Batch>,
    pub packets: VecDeque<Packet>,
    receipts: u64,
}

impl Outbox {
    /// Returns the record's number. Messages, which have none yet, are numbered for each recipient.
    #[inline(always)]
    pub fn write(&mut self, to: Rank, channel: Channel, payload: &Payload, terms: Terms, number: Option<u64>) -> u64 {
        let Some(recipient) = self.recipients.get_mut(&to) else {
            return self.write_first(to, channel, payload, terms, number);
        };
        let number = number.unwrap_or_else(|| {
            recipient.messages += 1;
            recipient.messages
        });
        let entry = Entry::new(channel, payload.descriptor.id, payload.count, terms, number);
        match recipient.open.entries.last_mut() {
            Some(last) if Entry { number: last.number + u64::from(last.repeats), repeats: 1, ..*last } == entry => {
                last.repeats += 1;
            }
            Some(_) => recipient.add(entry, &payload.descriptor),
            None => {
                self.active.insert(to);
                recipient.add(entry, &payload.descriptor);
            }
        }
        recipient.calls += 1;
        let is_full = recipient.calls >= CALLS_IN_A_BATCH || recipient.open.entries.len() >= ENTRIES_IN_A_BATCH;
        if is_full || !recipient.new_descriptors.is_empty() {
            self.seal(to);
        }
        number
    }

    #[cold]
    #[inline(never)]
    fn write_first(&mut self, to: Rank, channel: Channel, payload: &Payload, terms: Terms, number: Option<u64>) -> u64 {
        self.recipients.insert(to, Recipient::default());
        self.write(to, channel, payload, terms, number)
    }

    pub fn doubt(&mut self, to: Rank, channels: (ContextId, u32)) {
        self.recipients.entry(to).or_default().open.doubts.push(channels);
        self.seal(to);
    }

    pub fn seal_all(&mut self) {
        std::mem::take(&mut self.active).into_iter().for_each(|to| self.seal(to));
    }

    #[inline(never)]
    fn seal(&mut self, to: Rank) {
        let Some(Recipient { open, calls, told, new_descriptors, .. }) = self.recipients.get_mut(&to) else { return };
        let next =
            Batch { number: open.number + 1, entries: Vec::with_capacity(open.entries.len()), ..Batch::default() };
        let batch = Batch { to, ..std::mem::replace(open, next) };
        let forgets_descriptors = told.len() > MOST_DESCRIPTORS;
        if forgets_descriptors {
            told.clear();
        }
        let header = Header {
            new_descriptors: std::mem::take(new_descriptors),
            doubts: batch.doubts.clone(),
            forgets_descriptors,
        };
        let room = Vec::with_capacity(size_of_val(&batch.entries[..]) + 8);
        let mut bytes = postcard::to_extend(&header, room).unwrap_or_else(|error| unreachable!("{error}"));
        bytes.extend_from_slice(bytemuck::cast_slice(&batch.entries));
        (*calls, self.receipts) = (0, self.receipts + 1);
        self.active.remove(&to);
        self.packets.push_back(Packet { to, receipt: self.receipts, bytes });
        self.unconfirmed.insert(self.receipts, batch);
    }

    pub fn confirm(&mut self, receipt: u64) {
        self.unconfirmed.remove(&receipt);
    }

    pub fn is_empty(&self) -> bool {
        self.active.is_empty() && self.unconfirmed.is_empty()
    }

    /// All that may not have arrived, in order for each recipient.
    pub fn undelivered(&self) -> Vec<Batch> {
        let open = self.active.iter().map(|&to| Batch { to, ..self.recipients[&to].open.clone() });
        self.unconfirmed.values().cloned().chain(open).collect()
    }

    /// How many batches each recipient must have read to know all.
    pub fn written(&self) -> Vec<(Rank, u64)> {
        let written = |open: &Batch| open.number + u64::from(!open.entries.is_empty());
        self.recipients.iter().map(|(&to, recipient)| (to, written(&recipient.open))).collect()
    }
}

impl Recipient {
    #[inline(always)]
    fn add(&mut self, entry: Entry, descriptor: &Rc<Descriptor>) {
        self.open.entries.push(entry);
        if self.open.descriptors.last().is_none_or(|last| !Rc::ptr_eq(last, descriptor)) {
            self.use_descriptor(descriptor);
        }
    }

    #[inline(never)]
    fn use_descriptor(&mut self, descriptor: &Rc<Descriptor>) {
        if !self.open.descriptors.iter().rev().any(|used| Rc::ptr_eq(used, descriptor)) {
            self.open.descriptors.push(descriptor.clone());
            self.new_descriptors.extend(self.told.insert(descriptor.id).then(|| descriptor.clone()));
        }
    }
}

#[derive(Default)]
struct Writer {
    batches: u64,
    descriptors: FxHashMap<u64, Rc<Descriptor>>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    writers: FxHashMap<Rank, Writer>,
    /// Ranks that run the same code have the same descriptors, of which one copy is enough.
    shared: FxHashMap<u64, Rc<Descriptor>>,
}

impl Inbox {
    /// Returns the one copy of a descriptor, and whether it is new.
    pub fn intern(&mut self, descriptor: Rc<Descriptor>) -> (Rc<Descriptor>, bool) {
        if self.shared.len() > 8 * MOST_DESCRIPTORS {
            self.shared.clear();
        }
        let shared = self.shared.entry(descriptor.id).or_insert_with(|| descriptor.clone());
        (shared.clone(), Rc::ptr_eq(shared, &descriptor))
    }

    /// Passes on the records of the next packet from a rank, and returns its doubts.
    #[inline]
    pub fn read(
        &mut self,
        from: Rank,
        bytes: &[u8],
        mut file: impl FnMut(Channel, Record),
    ) -> Option<Vec<(ContextId, u32)>> {
        let (header, entries): (Header, _) = postcard::take_from_bytes(bytes).ok()?;
        let new: Vec<_> = header.new_descriptors.into_iter().map(|descriptor| self.intern(descriptor).0).collect();
        let writer = self.writers.entry(from).or_default();
        writer.batches += 1;
        writer.descriptors.extend(new.into_iter().map(|descriptor| (descriptor.id, descriptor)));
        let mut last: Option<&Rc<Descriptor>> = None;
        for entry in entries.chunks_exact(size_of::<Entry>()).map(bytemuck::pod_read_unaligned::<Entry>) {
            last =
                last.filter(|last| last.id == entry.descriptor).or_else(|| writer.descriptors.get(&entry.descriptor));
            let (channel, record) = entry.unpack(from, last?.clone());
            file(channel, record);
        }
        if header.forgets_descriptors {
            writer.descriptors.clear();
        }
        Some(header.doubts)
    }

    pub fn read_so_far(&self) -> FxHashMap<Rank, u64> {
        self.writers.iter().map(|(&from, writer)| (from, writer.batches)).collect()
    }
}
