//! The variables on one thread's stack. Only that thread changes the list; any thread may search it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;

use super::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use super::published::Published;
use super::seqlock::{SeqLock, WriteGuard};

const FIRST_CAPACITY: usize = if cfg!(test) { 2 } else { 64 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub address: usize,
    /// Never 0.
    pub bytes: usize,
    pub description: u32,
    pub watched: bool,
    /// Where its frame keeps its return address, and that address. If they differ, the frame is gone.
    pub frame: usize,
    pub return_address: usize,
}

#[derive(Default)]
struct Slot {
    address: AtomicUsize,
    bytes: AtomicUsize,
    description: AtomicU32,
    watched: AtomicBool,
    frame: AtomicUsize,
    return_address: AtomicUsize,
}

impl Slot {
    #[inline(always)]
    fn address(&self) -> usize {
        self.address.load(Relaxed)
    }

    #[inline(always)]
    fn end(&self) -> usize {
        self.address().wrapping_add(self.bytes.load(Relaxed))
    }

    #[inline(always)]
    fn get(&self) -> Variable {
        Variable {
            address: self.address(),
            bytes: self.bytes.load(Relaxed),
            description: self.description.load(Relaxed),
            watched: self.watched.load(Relaxed),
            frame: self.frame.load(Relaxed),
            return_address: self.return_address.load(Relaxed),
        }
    }

    #[inline(always)]
    fn set(&self, variable: Variable) {
        self.address.store(variable.address, Relaxed);
        self.bytes.store(variable.bytes, Relaxed);
        self.description.store(variable.description, Relaxed);
        self.watched.store(variable.watched, Relaxed);
        self.frame.store(variable.frame, Relaxed);
        self.return_address.store(variable.return_address, Relaxed);
    }
}

/// Variables that do not overlap, from the highest address down: the newest frame's come last.
#[derive(Default)]
pub struct VariableStack {
    lock: SeqLock,
    /// The stack pointer of the writer at work, or 0.
    writer_level: AtomicUsize,
    length: AtomicUsize,
    /// An outgrown array is never freed, as a reader may still be in it. Together they are smaller than the newest.
    slots: Published<Vec<Slot>>,
}

impl VariableStack {
    #[inline(always)]
    fn all_slots(&self) -> &'static [Slot] {
        self.slots.get().map_or(&[], Vec::as_slice)
    }

    #[inline(always)]
    fn live_slots(&self) -> &'static [Slot] {
        self.all_slots().get(..self.length.load(Acquire)).unwrap_or_default()
    }

    #[inline(always)]
    fn slot_containing(&self, address: usize) -> Option<&'static Slot> {
        let slots = self.live_slots();
        slots.get(slots.partition_point(|slot| slot.address() > address)).filter(|slot| address < slot.end())
    }

    /// The outer `None` means that the owner was changing the list.
    #[inline(always)]
    pub fn try_find(&self, address: usize) -> Option<Option<Variable>> {
        self.lock.try_read(|| self.slot_containing(address).map(Slot::get))
    }

    /// From another thread than the owner, this may miss or hit a neighbour. Either only changes what gets logged.
    pub fn watch(&self, address: usize) {
        if let Some(slot) = self.slot_containing(address) {
            slot.watched.store(true, Relaxed);
        }
    }

    pub fn redescribe(&self, address: usize, old: u32, new: u32) -> bool {
        self.slot_containing(address)
            .is_some_and(|slot| slot.description.compare_exchange(old, new, Relaxed, Relaxed).is_ok())
    }

    /// For the owner only, whose stack is at `level`. `None` in a signal handler that has interrupted another writer.
    #[inline(always)]
    pub fn writer(&self, level: usize) -> Option<Writer<'_>> {
        self.writer_level().is_none().then(|| {
            self.writer_level.store(level, Relaxed);
            compiler_fence(SeqCst);
            Writer { stack: self, guard: Some(self.lock.lock_as_owner()) }
        })
    }

    /// The owner's quick way to add a variable, if it ends at `end`, below all others, and there is room.
    #[inline(always)]
    pub fn push_lowest(&self, end: usize, variable: impl FnOnce() -> Option<Variable>, level: usize) -> bool {
        if self.writer_level().is_some() {
            return false;
        }
        self.writer_level.store(level, Relaxed);
        compiler_fence(SeqCst);
        let push = || {
            let length = self.length.load(Relaxed);
            let (free, live) = self.all_slots().get(..=length)?.split_last()?;
            if live.last().is_some_and(|lowest| lowest.address() < end) {
                return None;
            }
            // Only a reader from before the last pop can be looking at this slot.
            self.lock.fail_current_reads();
            free.set(variable()?);
            self.length.store(length + 1, Release);
            Some(())
        };
        let is_pushed = push().is_some();
        compiler_fence(SeqCst);
        self.writer_level.store(0, Relaxed);
        is_pushed
    }

    /// Like [`Self::push_lowest`], among the variables of the newest frame, whose order the compiler has chosen.
    #[inline(always)]
    pub fn push_in_frame(&self, variable: Variable, level: usize) -> bool {
        let Some(_writer) = self.writer(level) else { return false };
        let length = self.length.load(Relaxed);
        let Some(slots) = self.all_slots().get(..=length) else { return false };
        let is_below = |slot: &&Slot| {
            slot.end() <= variable.address
                && slot.frame.load(Relaxed) == variable.frame
                && slot.return_address.load(Relaxed) == variable.return_address
        };
        let position = length - slots[..length].iter().rev().take_while(is_below).count();
        let is_clear =
            slots[..position].last().is_none_or(|above| above.address() >= variable.address + variable.bytes);
        if is_clear {
            slots[position..].windows(2).rev().for_each(|pair| pair[1].set(pair[0].get()));
            slots[position].set(variable);
            self.length.store(length + 1, Relaxed);
        }
        is_clear
    }

    /// The owner's quick way to remove a variable, if it is the lowest and not watched. It is one store, and a signal
    /// handler that comes before that changes only what lies below.
    #[inline(always)]
    pub fn pop_lowest(&self, address: usize) -> bool {
        let last = self.length.load(Relaxed).wrapping_sub(1);
        let Some(lowest) = self.all_slots().get(last).filter(|_| self.writer_level().is_none()) else { return false };
        let is_it = lowest.address() == address && !lowest.watched.load(Relaxed);
        if is_it {
            self.length.store(last, Release);
        }
        is_it
    }

    /// For the owner only.
    #[inline(always)]
    pub fn writer_level(&self) -> Option<usize> {
        Some(self.writer_level.load(Relaxed)).filter(|&level| level != 0)
    }

    /// For the owner only: whether no variable starts below `level`, and no writer is at work.
    #[inline(always)]
    pub fn is_idle_below(&self, level: usize) -> bool {
        self.writer_level().is_none() && self.live_slots().last().is_none_or(|lowest| lowest.address() >= level)
    }

    /// Forgets everything, even if a writer was at work.
    pub fn reset(&self) {
        let _writer = Writer { stack: self, guard: Some(self.lock.lock_as_owner()) };
        self.length.store(0, Relaxed);
    }
}

pub struct Writer<'a> {
    stack: &'a VariableStack,
    guard: Option<WriteGuard<'a>>,
}

impl Drop for Writer<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.guard = None;
        compiler_fence(SeqCst);
        self.stack.writer_level.store(0, Relaxed);
    }
}

impl Writer<'_> {
    pub fn find(&self, address: usize) -> Option<Variable> {
        self.stack.slot_containing(address).map(Slot::get)
    }

    /// Adds a variable in the place of all that it overlaps. Without memory, it only removes those.
    #[inline(always)]
    pub fn insert(&mut self, variable: Variable) {
        let position = first_below(self.stack.live_slots(), variable.address + variable.bytes);
        while let Some(rest @ [overlapped, ..]) = self.stack.live_slots().get(position..)
            && overlapped.end() > variable.address
        {
            self.remove_first_of(rest);
        }
        let length = self.stack.length.load(Relaxed);
        let Some(slots) = self.stack.all_slots().get(..=length).or_else(|| self.grow()?.get(..=length)) else { return };
        slots[position..].windows(2).rev().for_each(|pair| pair[1].set(pair[0].get()));
        slots[position].set(variable);
        self.stack.length.store(length + 1, Relaxed);
    }

    #[inline(always)]
    pub fn remove(&mut self, address: usize) -> Option<Variable> {
        let slots = self.stack.live_slots();
        let rest = &slots[first_below(slots, address + 1)..];
        let variable = rest.first().filter(|slot| slot.address() == address)?.get();
        self.remove_first_of(rest);
        Some(variable)
    }

    /// Removes the lowest variable if it starts below `level`.
    pub fn pop_below(&mut self, level: usize) -> Option<Variable> {
        let (lowest, others) = self.stack.live_slots().split_last().filter(|(lowest, _)| lowest.address() < level)?;
        self.stack.length.store(others.len(), Relaxed);
        Some(lowest.get())
    }

    /// `rest` is the end of the live slots.
    #[inline(always)]
    fn remove_first_of(&mut self, rest: &[Slot]) {
        rest.windows(2).for_each(|pair| pair[0].set(pair[1].get()));
        self.stack.length.store(self.stack.length.load(Relaxed) - 1, Relaxed);
    }

    #[cold]
    fn grow(&self) -> Option<&'static [Slot]> {
        let old = self.stack.all_slots();
        let capacity = (2 * old.len()).max(FIRST_CAPACITY);
        let mut new = Vec::new();
        new.try_reserve_exact(capacity).ok()?;
        new.resize_with(capacity, Slot::default);
        new.iter().zip(old).for_each(|(new, old)| new.set(old.get()));
        self.stack.slots.set(Box::leak(Box::new(new)));
        Some(self.stack.all_slots())
    }
}

/// Searches from the end, where the current frame is.
#[inline(always)]
fn first_below(slots: &[Slot], limit: usize) -> usize {
    slots.iter().rposition(|slot| slot.address() >= limit).map_or(0, |above| above + 1)
}
