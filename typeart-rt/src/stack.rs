//! The life of stack variables.
//!
//! Those on a thread's own stack go into that thread's list, which takes no lock. Those that lie elsewhere (on a
//! coroutine's or a signal stack, or in AddressSanitizer's fake frames) go into a map that all threads share.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use typeart_rt_abi::Cause;

use crate::deaths::EndOfLife;
use crate::heap::RECORDS;
use crate::local::{self, Local};
use crate::lockfree::{Variable, VariableStack, Writer};
use crate::lookup::{Found, Home};
use crate::map::{AddressMap, Record};
use crate::passing::Notes;
use crate::sys::arch::{self, local};
use crate::sys::stack_bounds::word_in_own_stack;
use crate::thread::{self, Thread};
use crate::trace;

static ELSEWHERE: AddressMap = AddressMap::new();
static ANY_ELSEWHERE: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn any_elsewhere() -> bool {
    ANY_ELSEWHERE.load(Ordering::Relaxed)
}

#[inline(always)]
pub fn record_of(variable: Variable) -> Record {
    Record {
        base: variable.address,
        bytes: variable.bytes,
        description: variable.description,
        watched: variable.watched,
    }
}

/// Catches the frames that were left without a word, as by an exception that uninstrumented code has caught.
#[inline(always)]
fn frame_is_intact(variable: &Variable) -> bool {
    word_in_own_stack(variable.frame) == Some(variable.return_address)
}

/// The writer for `address`, if that is on this thread's stack. A signal handler may have to use the second list.
#[inline(always)]
fn writer_for(local: &Local, address: usize) -> Option<Writer<'static>> {
    let [first, second] = &local.thread.get().filter(|_| local.bounds.get().contains(address))?.variables;
    let level = arch::stack_pointer();
    first.writer(level).or_else(|| second.writer(level))
}

/// Declines all but the usual case, which it does without a call.
#[inline(always)]
pub fn push_quickly(address: usize, bytes: usize, variable: impl FnOnce() -> Option<Variable>) -> bool {
    let (local, end) = (local(), address.wrapping_add(bytes));
    let Some(list) = local.untraced_variables.get() else { return false };
    local.bounds.get().contains(address) && end > address && list.push_lowest(end, variable, arch::stack_pointer())
}

/// The second try, for a frame with several variables.
#[inline(always)]
pub fn push_in_frame(variable: Variable) -> bool {
    let local = local();
    let list = local.untraced_variables.get().filter(|_| local.bounds.get().contains(variable.address));
    list.is_some_and(|list| list.push_in_frame(variable, arch::stack_pointer()))
}

#[inline(always)]
pub fn pop_quickly(address: usize) -> bool {
    local().untraced_variables.get().is_some_and(|list| !any_elsewhere() && list.pop_lowest(address))
}

#[inline(never)]
pub fn push(variable: Variable) {
    let local = local();
    thread::attach(local);
    let inserted = writer_for(local, variable.address).is_some_and(|mut writer| {
        // A frame inside a live variable belongs to a coroutine that uses the variable as its stack.
        let is_carved = writer.find(variable.frame).is_some_and(|outer| frame_is_intact(&outer));
        if !is_carved {
            while writer.pop_below(arch::stack_pointer()).is_some() {}
            local::contain(|| writer.insert(variable));
        }
        !is_carved
    });
    if !inserted {
        local::enter(|_| push_elsewhere(record_of(variable)));
    } else if trace::is_on() {
        local::enter(|_| trace::began(record_of(variable), true));
    }
}

/// Only inside `local::enter`.
pub fn push_elsewhere(record: Record) {
    if !any_elsewhere() {
        // Any block may now hide a variable.
        RECORDS.invalidate_versions();
        ANY_ELSEWHERE.store(true, Ordering::Release);
    }
    ELSEWHERE.evict_around(record);
    trace::began(record, ELSEWHERE.insert(record));
}

/// It is harmless if there is no variable at `address`.
#[inline(always)]
pub fn pop(address: usize, return_address: usize) {
    let popped = writer_for(local(), address).and_then(|mut writer| writer.remove(address)).map(record_of);
    if popped.is_some_and(|record| record.watched) || any_elsewhere() || trace::is_on() {
        finish_pop(address, popped, return_address);
    }
}

#[inline(never)]
fn finish_pop(address: usize, popped: Option<Record>, return_address: usize) {
    let end_of_life = EndOfLife::new(Cause::LeftScope, None, return_address);
    let done = local::enter(|_| match popped {
        Some(record) => end_own(record, end_of_life),
        None => pop_elsewhere(address, end_of_life),
    });
    if done.is_none() && popped.is_none() && local::enter_to_read(|_| find_elsewhere(address)).flatten().is_some() {
        local().defer_free(address..address + 1);
    }
}

/// Only inside `local::enter`.
pub fn pop_elsewhere(address: usize, end_of_life: EndOfLife) {
    ELSEWHERE.remove(address, |_| true).into_iter().for_each(|record| end_of_life.ends(record));
}

fn end_own(record: Record, end_of_life: EndOfLife) {
    end_of_life.ends(record);
    forget_elsewhere(record.span(), end_of_life);
}

/// Only inside `local::enter`.
pub fn forget_elsewhere(range: Range<usize>, end_of_life: EndOfLife) {
    if any_elsewhere() {
        ELSEWHERE.drain(range, |record| end_of_life.ends(record));
    }
}

/// The stack pointer moves up to `level`, which ends the variables below it on that stack.
pub fn release(level: usize, return_address: usize) {
    let local = local();
    // So it is each time that `setjmp` returns 0.
    let is_idle = |thread: &Thread| thread.variables.iter().all(|list| list.is_idle_below(level));
    if local.thread.get().is_some_and(is_idle)
        && !local.is_busy()
        && local.notes.get().is_none_or(Notes::is_empty)
        && !any_elsewhere()
    {
        return;
    }
    let end_of_life = EndOfLife::new(Cause::LeftScope, None, return_address);
    if is_on_own_stack(local, level) {
        recover_from_jump(local, level);
        local.notes.get().into_iter().for_each(|notes| notes.release(level));
        while let Some(variable) = writer_for(local, level).and_then(|mut writer| writer.pop_below(level)) {
            local::enter(|_| end_own(record_of(variable), end_of_life));
        }
    } else if any_elsewhere() {
        local::enter(|_| {
            let stack = find_own(local, level).map(|found| found.record).or_else(|| RECORDS.find(level));
            // The block may hold the stacks of several coroutines, so nothing is proven.
            stack.map(|stack| forget_elsewhere(stack.base..level, EndOfLife::UNPROVEN))
        });
    }
}

/// A signal handler may have left by `siglongjmp` while its thread was in the runtime.
fn recover_from_jump(local: &Local, level: usize) {
    local.forget_entry_below(level);
    let lists = local.thread.get().into_iter().flat_map(|thread| &thread.variables);
    lists.filter(|list| list.writer_level().is_some_and(|writer| writer < level)).for_each(VariableStack::reset);
}

/// False on the stack of a coroutine, even if that is a variable of this thread.
fn is_on_own_stack(local: &Local, level: usize) -> bool {
    local.bounds.get().contains(level) && find_own(local, level).is_none_or(|outer| outer.record.base == level)
}

pub fn has_returned_from(local: &Local, address: usize, stack_pointer: usize) -> bool {
    let bounds = local.bounds.get();
    bounds.exact && (bounds.low..stack_pointer).contains(&address) && is_on_own_stack(local, stack_pointer)
}

#[inline(always)]
pub fn find_elsewhere(address: usize) -> Option<Found> {
    if any_elsewhere() {
        ELSEWHERE.find(address).map(|record| Found { record, home: Home::Map(&ELSEWHERE) })
    } else {
        None
    }
}

#[inline(always)]
fn found_in(stack: &'static VariableStack, variable: Variable) -> Found {
    Found { record: record_of(variable), home: Home::Stack(stack) }
}

#[inline(always)]
pub fn find_own(local: &Local, address: usize) -> Option<Found> {
    local.thread.get()?.variables.iter().find_map(|stack| {
        // A read fails if a signal handler has come between, or if we are in one that has interrupted the writer.
        let found = loop {
            match stack.try_find(address) {
                None if stack.writer_level().is_none() => {}
                attempt => break attempt.flatten(),
            }
        };
        found.filter(frame_is_intact).map(|variable| found_in(stack, variable))
    })
}

#[inline(never)]
pub fn find_in_other_thread(local: &Local, address: usize) -> Option<Found> {
    /// Its owner may be stopped in the middle of a change, or may have jumped out of one.
    const MAX_ATTEMPTS: u32 = 20_000;
    let [stack, _] = &thread::owner_of(address).filter(|_| !local.bounds.get().contains(address))?.variables;
    let attempt = |number| {
        stack.try_find(address).or_else(|| {
            crate::sys::back_off(number);
            None
        })
    };
    (0..MAX_ATTEMPTS).find_map(attempt)?.map(|variable| found_in(stack, variable))
}
