//! The entry points that tell about the arguments of a call.

use typeart_rt_abi::entries::Reader;

use crate::passing::{self, Note, Pointer};
use crate::registry::{Slot, Step};
use crate::sys::arch;
use crate::{local, readers, typing};

#[inline(always)]
fn push(note: Note) {
    #[cold]
    #[inline(never)]
    fn push_first(note: Note) {
        local::contain(|| passing::attach(arch::local()).map(|notes| notes.push(note)));
    }
    arch::local().notes.get().map_or_else(|| push_first(note), |notes| notes.push(note));
}

pub extern "C" fn pass(address: usize, slot: &Slot, _caller: usize) {
    match (slot.known_site(), arch::local().notes.get()) {
        (Some(site), Some(notes)) => notes.push(Note::Pointer(address, site.pointer)),
        _ => pass_first(address, slot),
    }
}

#[cold]
#[inline(never)]
extern "C" fn pass_first(address: usize, slot: &Slot) {
    let site = slot.known_site().or_else(|| super::generated::first_visit(slot));
    push(Note::Pointer(address, site.map_or(Pointer::Kept, |site| site.pointer)));
}

pub extern "C" fn pass_end(begin: usize, end: usize, _caller: usize) {
    push(Note::End(begin, end));
}

pub extern "C" fn pass_section(begin: usize, bytes: usize, _caller: usize) {
    push(Note::Section(begin, begin.wrapping_add(bytes)));
}

pub extern "C" fn pass_caller(caller: usize) {
    push(Note::Caller(caller));
}

/// Printed C calls it without testing for the reader, but not `passed`.
pub extern "C" fn pass_unread(_caller: usize) {
    if readers::has(Reader::Checks) {
        push(Note::Unread);
    }
}

pub extern "C" fn passed(count: usize, _caller: usize) {
    if let Some(notes) = arch::local().notes.get() {
        notes.pop(count);
    }
}

pub extern "C" fn forget_types(address: usize, _slot: &Slot, _caller: usize) {
    let drop_views =
        |old: &crate::registry::Described, _| (!old.is_declared && !old.views().is_empty()).then_some(Step::DropViews);
    local::enter(|local| typing::take_step(local, address, drop_views));
}
