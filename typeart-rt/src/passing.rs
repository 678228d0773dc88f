//! What the calls that a thread is inside of have said about their arguments, and what that means for a buffer.
//!
//! A heap block is judged by a type only while the program means it. So the pointer that a buffer was passed from has
//! the last word: a typed one picks its type among the block's, and a raw one makes the block a workspace. Nothing of
//! that stays with the block.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use typeart_layout::{Language, Shape, Type};
use typeart_rt_abi::{Origin, TypeKey, View, ViewKind};

use crate::local::{self, Local};
use crate::lookup::{self, Answer, Recent};
use crate::map::{Record, Version};
use crate::registry::{self, Described, Step, described, successor, type_info};
use crate::sys::{SparseTable, Zeroed, arch};
use crate::views::{Change, Element, end_of};
use crate::{mappings, thread};

const CAPACITY: usize = 127;
/// The stack pointer differs by less between the calls that one frame makes to us.
const SAME_FRAME: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Note {
    Pointer(usize, Pointer),
    /// The start of a container's elements, and the address of its pointer to their end.
    End(usize, usize),
    /// The start and the end of a Fortran array section.
    Section(usize, usize),
    /// The return address of a call that leads into a library.
    Caller(usize),
    /// The program never reads the status.
    Unread,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointer {
    To(TypeKey),
    /// A raw pointer that the program keeps.
    Kept,
    /// A raw pointer straight from a call.
    Returned,
    /// A Fortran dummy array, whose type matches beside the memory's own.
    Dummy(TypeKey),
}

#[derive(Default)]
struct Entry {
    kind: AtomicUsize,
    words: [AtomicUsize; 2],
    /// The stack pointer, which tells the notes of calls that never returned.
    level: AtomicUsize,
}

/// Only its own thread uses it.
pub struct Notes {
    /// It goes on counting when the entries run out.
    depth: AtomicUsize,
    entries: [Entry; CAPACITY],
    /// A halo exchange goes round dozens of addresses.
    buffers: Recent<256>,
}

// SAFETY: one thread at a time has a reference to it.
unsafe impl Sync for Notes {}
// SAFETY: it is made of integers, and of references that may be absent.
unsafe impl Zeroed for Notes {}

static OF_THREADS: SparseTable<Notes, { 1 << 14 }, { 1 << 4 }> = SparseTable::new();

/// Fortran's calls leave no note of a pointer's type, so its hints must count without one.
pub static HAS_FORTRAN_HINTS: AtomicBool = AtomicBool::new(false);

impl Entry {
    #[inline(always)]
    fn note(&self) -> Note {
        let [first, second] = self.words.each_ref().map(|word| word.load(Relaxed));
        match self.kind.load(Relaxed) {
            0 => Note::Pointer(first, Pointer::To(TypeKey(second as u32))),
            1 => Note::Pointer(first, Pointer::Kept),
            2 => Note::Pointer(first, Pointer::Returned),
            5 => Note::End(first, second),
            3 => Note::Pointer(first, Pointer::Dummy(TypeKey(second as u32))),
            6 => Note::Section(first, second),
            7 => Note::Unread,
            _ => Note::Caller(first),
        }
    }
}

impl Notes {
    /// The depth without the notes that were made below `level`.
    #[inline(always)]
    fn depth_above(&self, level: usize) -> usize {
        let mut depth = self.depth.load(Relaxed);
        while let Some(top) = depth.min(CAPACITY).checked_sub(1)
            && self.entries[top].level.load(Relaxed) < level
        {
            depth = top;
        }
        depth
    }

    #[inline(always)]
    pub fn push(&self, note: Note) {
        let level = arch::stack_pointer();
        let depth = self.depth_above(level.saturating_sub(SAME_FRAME));
        let (kind, words) = match note {
            Note::Pointer(address, Pointer::To(key)) => (0, [address, key.0 as usize]),
            Note::Pointer(address, Pointer::Kept) => (1, [address, 0]),
            Note::Pointer(address, Pointer::Returned) => (2, [address, 0]),
            Note::End(begin, end) => (5, [begin, end]),
            Note::Caller(address) => (4, [address, 0]),
            Note::Pointer(address, Pointer::Dummy(key)) => (3, [address, key.0 as usize]),
            Note::Section(begin, end) => (6, [begin, end]),
            Note::Unread => (7, [0, 0]),
        };
        if let Some(entry) = self.entries.get(depth) {
            // A signal handler must not take the entry for a stale one.
            entry.level.store(level, Relaxed);
            self.depth.store(depth + 1, Relaxed);
            entry.kind.store(kind, Relaxed);
            entry.words[0].store(words[0], Relaxed);
            entry.words[1].store(words[1], Relaxed);
        } else {
            self.depth.store(depth + 1, Relaxed);
        }
    }

    #[inline(always)]
    pub fn pop(&self, count: usize) {
        let (level, depth) = (arch::stack_pointer(), self.depth.load(Relaxed));
        let is_at_hand = |top: &Entry| (top.level.load(Relaxed) + SAME_FRAME).wrapping_sub(level) <= 2 * SAME_FRAME;
        if count <= depth && self.entries.get(depth.wrapping_sub(1)).is_some_and(is_at_hand) {
            return self.depth.store(depth - count, Relaxed);
        }
        let depth = self.depth_above(level.saturating_sub(SAME_FRAME));
        // A handler in this frame may have ended them already.
        let is_own = |top: &Entry| top.level.load(Relaxed) <= level.saturating_add(SAME_FRAME);
        let own = if self.entries.get(depth.wrapping_sub(1)).is_none_or(is_own) { count } else { 0 };
        self.depth.store(depth.saturating_sub(own), Relaxed);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.depth.load(Relaxed) == 0
    }

    /// An exception or a `longjmp` has left the calls below `level`.
    pub fn release(&self, level: usize) {
        self.depth.store(self.depth_above(level), Relaxed);
    }

    #[inline(always)]
    fn newest_first(&self) -> impl Iterator<Item = Note> {
        self.entries[..self.depth_above(arch::stack_pointer()).min(CAPACITY)].iter().rev().map(Entry::note)
    }
}

#[cold]
pub fn attach(local: &Local) -> Option<&'static Notes> {
    thread::attach(local);
    let notes = OF_THREADS.get_or_create(local.thread.get()?.index as usize)?;
    notes.depth.store(0, Relaxed);
    notes.buffers.forget_used();
    local.notes.set(Some(notes));
    Some(notes)
}

/// The block is gone, and the next one at its address has nothing to do with what was passed.
#[inline(always)]
pub fn forget(local: &Local, record: Record) {
    let Some(notes) = local.notes.get() else { return };
    for entry in &notes.entries[..notes.depth.load(Relaxed).min(CAPACITY)] {
        if entry.words.iter().any(|word| record.span().contains(&word.load(Relaxed))) {
            entry.words[0].store(0, Relaxed);
        }
    }
}

/// Where the user's code has called the library that this thread is in.
#[inline(always)]
pub fn caller(local: &Local) -> Option<usize> {
    local
        .notes
        .get()?
        .newest_first()
        .find_map(|note| if let Note::Caller(address) = note { Some(address) } else { None })
}

/// Where the array section ends that this thread's call has been given at `address`.
pub fn section_end(address: usize) -> Option<usize> {
    let end = |note| if let Note::Section(begin, end) = note { (begin == address).then_some(end) } else { None };
    arch::local().notes.get()?.newest_first().find_map(end)
}

pub fn is_status_unread() -> bool {
    arch::local().notes.get().is_some_and(|notes| notes.newest_first().any(|note| note == Note::Unread))
}

/// The record at an address that has been a buffer before, unless it has changed since. It makes no call.
#[inline(always)]
pub fn recall(address: usize) -> Option<(Answer, Version)> {
    let local = arch::local();
    local.notes.get().filter(|_| !local.is_busy())?.buffers.get_versioned(address)
}

/// Makes [`recall`] know the address, if it can.
pub fn remember(address: usize) {
    let local = arch::local();
    if let Some(notes) = local.notes.get().filter(|_| lookup::may_remember(local, address)) {
        lookup::query_with(&notes.buffers, address);
    }
}

/// Whether [`find_buffer`] would leave the answer as it is, in the usual cases. It makes no call.
#[inline(always)]
pub fn is_plain((record, described): Answer) -> bool {
    let Some(notes) = arch::local().notes.get() else { return false };
    let Some(entries) = notes.entries.get(..notes.depth.load(Relaxed)) else { return false };
    let agrees = |entry: &Entry| {
        let offset = entry.words[0].load(Relaxed).wrapping_sub(record.base);
        offset >= record.bytes.max(1)
            || match (described.views(), entry.note()) {
                ([only], Note::Pointer(_, Pointer::To(key) | Pointer::Dummy(key))) => starts_element(only, offset, key),
                (views, note) => {
                    views.is_empty() && matches!(note, Note::Pointer(_, Pointer::Kept | Pointer::Returned))
                }
            }
    };
    let origin = described.public.origin;
    (origin == Origin::Program || origin == Origin::Uninstrumented && described.views().is_empty())
        && entries.iter().all(agrees)
}

/// The allocation at `address`, as a buffer of the current call.
pub fn find_buffer(address: usize) -> Option<Answer> {
    let local = arch::local();
    let found = match local.notes.get().or_else(|| attach(local)) {
        Some(notes) => recall(address).map(|(found, _)| found).or_else(|| lookup::query_with(&notes.buffers, address)),
        None => lookup::query(address, |found| found),
    };
    as_buffer(found?, address)
}

#[inline(always)]
fn as_buffer((record, described): Answer, address: usize) -> Option<Answer> {
    if described.keeps_its_type()
        && !described.has_objects
        && described.public.language != Language::Fortran as u8
        && described.only_type.is_some_and(|whole| matches!(whole.ty.innermost().0.shape(), Shape::Scalar(_)))
    {
        return Some((record, described));
    }
    let record = if described.public.origin == Origin::Mapping { mappings::whole(record)? } else { record };
    let notes = arch::local().notes.get();
    let (mut pointer, mut bytes) = (None, None);
    // The very address counts first. Failing that, a callee has moved the pointer.
    let is_nearer = |at, known| known != address && (at == address || known > address && at < address);
    for note in notes.into_iter().flat_map(Notes::newest_first) {
        match note {
            Note::Pointer(at, kind)
                if record.span().contains(&at) && pointer.is_none_or(|(known, _)| is_nearer(at, known)) =>
            {
                pointer = Some((at, kind));
            }
            Note::End(begin, end) if begin == record.base => {
                // SAFETY: the container is an argument's, and [`forget`] has ended the note if its block has been freed.
                let end = unsafe { std::ptr::with_exposed_provenance::<usize>(end).read_volatile() };
                bytes = bytes.or(end.checked_sub(begin).filter(|&bytes| bytes <= record.bytes));
            }
            _ => {}
        }
    }
    // A library may pass its own block, which it has put to another use since the program held it.
    if pointer.is_none() && described.public.origin == Origin::Uninstrumented && !HAS_FORTRAN_HINTS.load(Relaxed) {
        pointer = Some((address, Pointer::Kept));
    }
    if notes.is_some_and(|notes| notes.depth.load(Relaxed) > CAPACITY) {
        (pointer, bytes) = (Some((address, Pointer::Kept)), None);
    }
    let step = pointer.and_then(|(at, element)| step_for(described, at - record.base, element));
    let record = Record { bytes: bytes.unwrap_or(record.bytes), ..record };
    let answer = step.map_or(Some((record, described)), |step| after(record, described, step));
    // A dummy array may reach MPI through a wrapper that declares its buffer as anything.
    notes.into_iter().flat_map(Notes::newest_first).try_fold(answer?, |(record, described), note| match note {
        Note::Pointer(at, Pointer::Dummy(key)) if (record.base..=address).contains(&at) => {
            step_for_dummy(described.views(), at - record.base, key)
                .map_or(Some((record, described)), |step| after(record, described, step))
        }
        _ => Some((record, described)),
    })
}

#[inline(never)]
fn after(record: Record, before: &Described, step: Step) -> Option<Answer> {
    Some((record, described(local::enter(|_| successor(before.id, step))??)?))
}

/// `None` if the block's own views are right.
#[inline(always)]
fn step_for(described: &Described, offset: usize, pointer: Pointer) -> Option<Step> {
    // Behind its first element, a record may be the header of something else.
    let is_header = |element: &Element| {
        offset > 0 && type_info(element.key).is_none_or(|it| matches!(it.ty.shape(), Shape::Record(_)))
    };
    match (described.views(), pointer) {
        ([only], Pointer::To(key)) if starts_element(only, offset, key) => None,
        (_, Pointer::To(key)) => step_for_type(described, offset, key),
        ([], _) => None,
        (_, Pointer::Dummy(_)) => None,
        _ if described.keeps_its_type() => None,
        (_, Pointer::Returned) if described.site.element.is_some_and(|element| !is_header(element)) => None,
        _ => Some(Step::Keep(0)),
    }
}

#[inline(always)]
fn starts_element(view: &View, offset: usize, key: TypeKey) -> bool {
    view.element == key
        && (view.offset..end_of(view)).contains(&offset)
        && match (offset - view.offset, view.element_size) {
            (inside, size) if size.is_power_of_two() => inside & (size - 1) == 0,
            (inside, size) => inside.is_multiple_of(size),
        }
}

#[inline(never)]
fn step_for_type(described: &Described, offset: usize, key: TypeKey) -> Option<Step> {
    let (views, info) = (described.views(), type_info(key)?);
    let covers = |view: &&View| (view.offset..end_of(view)).contains(&offset);
    let agrees = |view: &View| {
        let inside = ((offset - view.offset) % view.element_size) as u64;
        type_info(view.element).is_some_and(|outer| lies_in(&outer.ty, inside, &|part, at| at == 0 && *part == info.ty))
    };
    // A member that is an array of bytes may hold anything, as a small vector's does.
    let is_storage = |view: &View| {
        let inside = ((offset - view.offset) % view.element_size) as u64;
        let is_bytes = |part: &Type| matches!(part.shape(), Shape::Array { .. }) && registry::is_bytes(part);
        type_info(view.element).is_some_and(|outer| lies_in(&outer.ty, inside, &|part, _| is_bytes(part)))
    };
    match views.iter().filter(covers).rfind(|view| view.kind == ViewKind::Constructed) {
        Some(object) if agrees(object) => return None,
        None if described.keeps_its_type() && !views.iter().filter(covers).any(is_storage) => return None,
        None if let Some(exact) = views.iter().position(|view| starts_element(view, offset, key)) => {
            // Older types at this place are those of earlier uses, unless the block was made for them.
            let is_first = |index| index == 0 && described.site.element.is_some();
            let stays = |&(index, view): &(usize, &View)| index >= exact || !covers(&view) || is_first(index);
            return Some(Step::Keep(views.iter().enumerate().filter(stays).map(|(index, _)| 1 << index).sum()));
        }
        None if views.iter().filter(covers).any(agrees) => return None,
        // As `header + 1` does, it points behind the only object of its type.
        None if views.iter().any(|view| view.element == key && end_of(view) == offset) => return None,
        _ => {}
    }
    Some(new_view(offset, info.element.as_ref()?))
}

/// Old programs carve arrays of all types out of one. Raw storage stays raw, since others pass anything as `buf(*)`.
fn step_for_dummy(views: &[View], offset: usize, key: TypeKey) -> Option<Step> {
    let (dummy, mut covering) = (type_info(key)?, views.iter().filter(|it| (it.offset..end_of(it)).contains(&offset)));
    let is_other = |view: &View| type_info(view.element).is_some_and(|own| *own.ty.innermost().0 != dummy.ty);
    covering.any(is_other).then(|| dummy.element.as_ref().map(|element| new_view(offset, element)))?
}

/// It starts as early as the elements' spacing allows, so that all pointers into one array share a description.
fn new_view(offset: usize, element: &'static Element) -> Step {
    const NEAR_THE_START: usize = 4096;
    match element.open_end {
        None => Step::Change(Change::to_the_end(ViewKind::Passed, offset % element.size, element)),
        Some(_) if offset < NEAR_THE_START => Step::Change(Change::to_the_end(ViewKind::Passed, offset, element)),
        Some(_) => Step::Keep(0),
    }
}

/// Whether `accept` agrees to any object that holds the byte at `offset` in `whole`. It is also given the offset in that.
fn lies_in(whole: &Type, offset: u64, accept: &dyn Fn(&Type, u64) -> bool) -> bool {
    accept(whole, offset)
        || match whole.shape() {
            Shape::Array { element, .. } => {
                offset.checked_rem(element.size()).is_some_and(|it| lies_in(element, it, accept))
            }
            Shape::Record(record) => record.members.iter().any(|member| {
                offset
                    .checked_sub(member.offset)
                    .is_some_and(|it| it < member.ty.size() && lies_in(&member.ty, it, accept))
            }),
            Shape::Scalar(_) | Shape::Vector { .. } => false,
        }
}
