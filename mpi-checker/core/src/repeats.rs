//! Programs repeat their calls. A thread remembers those that passed, so that the next time only the steps run that
//! write something down.
//!
//! A verdict holds while the arguments, the allocations behind the buffers and the MPI objects stay the same, and no
//! operation is pending that a buffer could overlap.

use crate::buffers::Tally;
use crate::call::{Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::runtime;
use std::cell::RefCell;
use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use typeart_mpi_table::{Handle as Kind, Intent, Kind as ParameterKind};
use typeart_rt_abi::Block;

pub const SLOTS: usize = 128;
const MOST_WORDS: usize = 12;

/// Grows when an object is freed, MPI ends, or a fault is found.
#[derive(Default)]
pub struct Era(AtomicU64);

impl Era {
    #[inline]
    pub fn now(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn end(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// The buffers of a call, all known to match.
#[derive(Clone, Copy, Default)]
pub struct Matched {
    homes: [Home; 2],
    pub count: u8,
    pub raw: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Home {
    address: usize,
    base: usize,
    bytes: usize,
    description: usize,
}

impl Home {
    #[inline]
    fn new(address: usize, block: &Block) -> Self {
        Self { address, base: block.base, bytes: block.bytes, description: runtime::identity(block) }
    }
}

impl Matched {
    /// `None` if there are too many.
    #[inline]
    pub fn add(&mut self, address: usize, block: &Block, is_raw: bool) -> Option<()> {
        *self.homes.get_mut(usize::from(self.count))? = Home::new(address, block);
        (self.count, self.raw) = (self.count + 1, self.raw + u8::from(is_raw));
        Some(())
    }
}

#[derive(Clone, Copy, Default)]
struct Passed {
    place: (usize, usize),
    era: u64,
    words: [usize; MOST_WORDS],
    matched: Matched,
    rest: Rest,
}

/// What is left to do for a call that has passed before.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Rest {
    /// The steps that write something down.
    #[default]
    Steps,
    /// The short way of the checks between ranks.
    Routine,
    Nothing,
}

/// What tells one call from another.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// [`Entry::number`](crate::Entry::number) and the return address.
    pub place: (usize, usize),
    pub words: &'a [usize],
}

impl Key<'_> {
    #[inline(always)]
    fn slot(self) -> usize {
        const GOLDEN_RATIO: usize = 0x9e37_79b9_7f4a_7c15;
        // The buffer, and usually the count and the other rank.
        let mixed = self.words.iter().take(4).fold(self.place.1, |mixed, word| mixed.rotate_left(13) ^ word);
        mixed.wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - SLOTS.ilog2())
    }
}

struct Memory {
    passed: Box<[Passed; SLOTS]>,
    tally: Arc<Tally>,
}

impl Memory {
    #[cold]
    fn new(checker: &Checker) -> Self {
        Self { passed: Box::new([Passed::default(); SLOTS]), tally: checker.counts.for_thread() }
    }
}

thread_local! {
    static MEMORY: RefCell<Option<Memory>> = const { RefCell::new(None) };
}

/// A call that has passed before.
#[derive(Clone, Copy)]
pub struct Recalled {
    pub slot: u8,
    pub has_data: bool,
    pub rest: Rest,
}

/// Whether a procedure's words say all that its checks depend on.
pub fn can_repeat(signature: &Signature) -> bool {
    let is_plain = |kind, intent| match kind {
        ParameterKind::Buffer | ParameterKind::Status => true,
        ParameterKind::Integer(_) | ParameterKind::Handle(_) => intent == Intent::In,
        _ => false,
    };
    let mut parameters = signature.arguments.iter().map(|argument| argument.parameter);
    signature.arguments.len() <= MOST_WORDS
        && parameters.all(|parameter| parameter.extents.is_empty() && is_plain(parameter.kind, parameter.intent))
}

/// Counts the call's buffers if it has passed before, and what is left of it is `wanted`.
#[inline(always)]
pub fn recall(checker: &Checker, key: Key, wanted: impl FnOnce(Rest) -> bool) -> Option<Recalled> {
    // SAFETY: it is not dropped before this function returns, since the thread is at work here.
    let memory = unsafe { &*MEMORY.try_with(std::ptr::from_ref).ok()? };
    let (memory, slot) = (memory.try_borrow().ok()?, key.slot());
    let Memory { passed, tally } = memory.as_ref()?;
    let Passed { place, era, words, matched, rest } = &passed[slot];
    let is_same = (*place, *era) == (key.place, checker.era.now())
        && wanted(*rest)
        && words.iter().zip(key.words).all(|(then, now)| then == now);
    if !is_same || checker.operations.has_footprints() {
        return None;
    }
    for home in matched.homes.iter().take(matched.count.into()) {
        if Home::new(home.address, &checker.runtime.lookup(home.address)?) != *home {
            return None;
        }
    }
    tally.add_alone(matched);
    Some(Recalled { slot: slot as u8, has_data: matched.count > 0, rest: *rest })
}

/// `era` is the one in which the call's checks began, so a fault among them keeps it from being recalled.
pub fn remember(checker: &Checker, key: Key, era: u64, matched: Matched, rest: Rest) {
    // While the thread ends there is nothing to remember it in, which only costs time.
    let _ = MEMORY.try_with(|memory| {
        let Ok(mut memory) = memory.try_borrow_mut() else { return };
        let entry = &mut memory.get_or_insert_with(|| Memory::new(checker)).passed[key.slot()];
        (entry.place, entry.era, entry.matched, entry.rest) = (key.place, era, matched, rest);
        entry.words.iter_mut().zip(key.words).for_each(|(kept, &word)| *kept = word);
    });
}

pub fn mark_as_routine(slot: u8) {
    MEMORY.with_borrow_mut(|memory| {
        memory.iter_mut().for_each(|memory| memory.passed[usize::from(slot)].rest = Rest::Routine)
    });
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    let frees = signature.arguments.iter().map(|argument| argument.parameter).any(|parameter| {
        let is_object =
            matches!(parameter.kind, ParameterKind::Handle(kind) if ![Kind::Request, Kind::Message].contains(&kind));
        is_object && parameter.intent == Intent::InOut
    });
    if frees || matches!(signature.short_name(), "Finalize" | "Session_init") {
        steps.push(Box::new(EndsEra));
    }
}

struct EndsEra;

impl Step for EndsEra {
    fn before(&self, checker: &Checker, _: &Call, notes: &mut Notes) -> ControlFlow<()> {
        checker.era.end();
        notes.follow_up = true;
        Continue(())
    }

    /// Again, for the calls that callbacks have made meanwhile.
    fn after(&self, checker: &Checker, _: &Call, _: &mut Notes, _: bool) {
        checker.era.end();
    }
}
