//! Finds the record that contains an address, wherever it is kept.

use typeart_rt_abi::{Block, Cause, Death};

use crate::heap::RECORDS;
use crate::local::{self, Local};
use crate::lockfree::VariableStack;
use crate::map::{AddressMap, Record};
use crate::registry::{Described, described};
use crate::{stack, statics, trace};

#[derive(Clone, Copy)]
pub enum Home {
    Map(&'static AddressMap),
    Stack(&'static VariableStack),
}

#[derive(Clone, Copy)]
pub struct Found {
    pub record: Record,
    pub home: Home,
}

impl Found {
    /// Fails if the record has changed since it was found.
    pub fn redescribe(self, description: u32) -> bool {
        let Record { base, description: old, .. } = self.record;
        match self.home {
            Home::Map(map) => map
                .update(self.record, |now| (now.description == old).then_some(Record { description, ..now }))
                .is_some(),
            Home::Stack(stack) => stack.redescribe(base, old, description),
        }
    }

    pub fn mark_as_watched(self) {
        match self.home {
            _ if self.record.watched => {}
            Home::Map(map) => _ = map.update(self.record, |now| Some(Record { watched: true, ..now })),
            Home::Stack(stack) => stack.watch(self.record.base),
        }
    }
}

/// Inner records come first: a coroutine's stack is itself a variable or a heap block.
#[inline(always)]
pub fn find(local: &Local, address: usize) -> Option<Found> {
    if let Some(found) = stack::find_elsewhere(address) {
        return Some(found);
    }
    if local.bounds.get().contains(address)
        && let Some(found) = stack::find_own(local, address)
    {
        return Some(found);
    }
    let in_records = |record| Found { record, home: Home::Map(&RECORDS) };
    let (last, stamp) = local.last_found.get();
    if !local.is_interrupting() && address.wrapping_sub(last.base) < last.bytes && stamp.holds() {
        return Some(in_records(last));
    }
    search_records(local, address).map(in_records).or_else(|| stack::find_in_other_thread(local, address))
}

#[inline(never)]
fn search_records(local: &Local, address: usize) -> Option<Record> {
    let Some(small) = RECORDS.find_small(address) else { return RECORDS.find_large(address) };
    if !local.is_interrupting() {
        local.last_found.set(small);
    }
    Some(small.0)
}

/// A client's query.
#[inline(always)]
pub fn query(address: usize) -> Option<(Found, &'static Described)> {
    let found = local::enter_to_read(|local| find(local, address)).flatten().or_else(|| find_new_thread_local(address));
    trace::queried(found.is_some());
    found.and_then(|found| Some((found, described(found.record.description)?)))
}

#[inline(never)]
fn find_new_thread_local(address: usize) -> Option<Found> {
    statics::record_thread_locals().then(|| local::enter_to_read(|local| find(local, address)))??
}

#[inline(always)]
pub fn block_of(record: Record, described: &'static Described) -> Block {
    Block { base: record.base, bytes: record.bytes, description: &described.public }
}

/// Proof that an address without a record is dead.
pub fn death_at(local: &Local, address: usize, stack_pointer: usize) -> Option<Death> {
    if stack::has_returned_from(local, address, stack_pointer) {
        return Some(Death { cause: Cause::LeftScope, ..Death::default() });
    }
    local.thread.get()?;
    let (record, ending) = local.with_extras(|extras| extras.quarantine.find(address))?;
    ending.of(block_of(record, described(record.description)?))
}
