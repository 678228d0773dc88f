//! Finds the record that contains an address, wherever it is kept.

use std::cell::Cell;

use typeart_rt_abi::{Block, Cause, Death};

use crate::heap::RECORDS;
use crate::local::{self, Local};
use crate::lockfree::VariableStack;
use crate::map::{AddressMap, KeptStamp, Record, Stamp};
use crate::registry::{Described, described};
use crate::sys::arch;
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
    #[inline(always)]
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

/// A thread's last answers from [`RECORDS`]: a program passes the same few buffers to MPI again and again.
pub struct Recent([Answer; 4]);

struct Answer {
    address: Cell<usize>,
    base: Cell<usize>,
    value: Cell<u64>,
    stamp: KeptStamp,
}

impl Recent {
    #[inline(always)]
    fn place_for(&self, address: usize) -> &Answer {
        &self.0[spread(address as u64, self.0.len())]
    }

    #[inline(always)]
    fn get(&self, address: usize) -> Option<Record> {
        let answer = self.place_for(address);
        (answer.address.get() == address && RECORDS.holds(&answer.stamp))
            .then(|| Record::from_value(answer.base.get(), answer.value.get()))
    }

    #[inline(always)]
    fn set(&self, address: usize, record: Record, stamp: Stamp) {
        let answer = self.place_for(address);
        answer.address.set(address);
        answer.base.set(record.base);
        answer.value.set(record.value());
        answer.stamp.set(stamp);
    }

    pub fn forget(&self) {
        self.0.iter().for_each(|answer| answer.stamp.clear());
    }
}

/// An index into a table whose length is a power of two.
#[inline(always)]
pub fn spread(key: u64, length: usize) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (key.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - length.ilog2())) as usize
}

/// Whether no stack variable can hide what [`RECORDS`] has at `address`.
#[inline(always)]
pub fn records_come_first(local: &Local, address: usize) -> bool {
    !stack::any_elsewhere() && !local.bounds.get().contains(address)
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
    search_records(local, address).map(in_records).or_else(|| stack::find_in_other_thread(local, address))
}

#[inline(always)]
fn search_records(local: &Local, address: usize) -> Option<Record> {
    if local.is_interrupting() {
        return RECORDS.find(address);
    }
    if let Some(record) = local.recent.get(address) {
        return Some(record);
    }
    let (record, stamp) = RECORDS.find_stamped(address)?;
    stamp.into_iter().for_each(|stamp| local.recent.set(address, record, stamp));
    Some(record)
}

/// A client's query. Each of its two paths has its own copy of `answer`, so that the quick one stays in registers.
#[inline(always)]
pub fn query<T>(address: usize, answer: impl FnOnce(Option<(Record, &'static Described)>) -> T) -> T {
    #[inline(never)]
    fn anywhere<T>(address: usize, answer: impl FnOnce(Option<(Record, &'static Described)>) -> T) -> T {
        let mut found = local::enter_to_read(|local| find(local, address)).flatten();
        if found.is_none() {
            found = find_new_thread_local(address);
        }
        trace::queried(found.is_some());
        answer(found.and_then(|found| Some((found.record, described(found.record.description)?))))
    }
    match find_quickly(address).and_then(|record| Some((record, described(record.description)?))) {
        None => anywhere(address, answer),
        found => answer(found),
    }
}

/// Declines unless the answer is a recent one or a small block.
#[inline(always)]
fn find_quickly(address: usize) -> Option<Record> {
    let local = arch::local();
    if local.is_busy() || trace::is_on() || !records_come_first(local, address) {
        return None;
    }
    local.mark_busy();
    let mut record = local.recent.get(address);
    if record.is_none()
        && let Some((found, stamp)) = RECORDS.find_nearby(address)
    {
        local.recent.set(address, found, stamp);
        record = Some(found);
    }
    local.leave();
    record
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
