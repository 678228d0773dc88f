//! Finds the record that contains an address, wherever it is kept.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use typeart_rt_abi::{Block, Cause, Death, spread};

use crate::heap::RECORDS;
use crate::local::{self, Local};
use crate::lockfree::VariableStack;
use crate::map::{AddressMap, CachedVersion, Record, Version};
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

/// A record, and what its description stands for.
pub type Answer = (Record, &'static Described);

/// A thread's last answers from [`RECORDS`]: a program passes the same few buffers to MPI again and again.
pub struct Recent<const PLACES: usize = 4> {
    /// Tells a reader that a signal handler has come between.
    changes: Cell<usize>,
    places: [Remembered; PLACES],
}

struct Remembered {
    address: Cell<usize>,
    base: Cell<usize>,
    value: Cell<u64>,
    described: Cell<Option<&'static Described>>,
    version: CachedVersion,
}

impl<const PLACES: usize> Recent<PLACES> {
    #[inline(always)]
    fn place_for(&self, address: usize) -> &Remembered {
        // Neighbours in an array must not share a place, and eight times the golden ratio is nearly whole.
        &self.places[spread(address as u64 / 4, self.places.len())]
    }

    /// Not in a signal handler that has interrupted the runtime.
    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<Answer> {
        Some(self.get_versioned(address)?.0)
    }

    #[inline(always)]
    pub fn get_versioned(&self, address: usize) -> Option<(Answer, Version)> {
        let (place, changes) = (self.place_for(address), self.changes.get());
        compiler_fence(SeqCst);
        if place.address.get() != address || !RECORDS.holds(&place.version) {
            return None;
        }
        let version = place.version.get()?;

        let answer = (Record::from_value(place.base.get(), place.value.get()), place.described.get()?);
        compiler_fence(SeqCst);
        (self.changes.get() == changes).then_some((answer, version))
    }

    /// Only while the thread is busy, and if [`may_remember`].
    #[inline(always)]
    fn set(&self, address: usize, (record, described): Answer, version: Version) {
        let place = self.place_for(address);
        self.changes.update(|changes| changes.wrapping_add(1));
        place.address.set(address);
        place.base.set(record.base);
        place.value.set(record.value());
        place.described.set(Some(described));
        place.version.set(version);
    }

    /// Like [`Self::forget`], but it touches no page that was never written.
    pub fn forget_used(&self) {
        if self.changes.get() != 0 {
            self.forget();
        }
    }

    pub fn forget(&self) {
        self.places.iter().for_each(|place| place.version.clear());
    }
}

/// Whether no stack variable can hide what [`RECORDS`] has at `address`, and no call has to be counted.
#[inline(always)]
pub fn may_remember(local: &Local, address: usize) -> bool {
    !stack::any_elsewhere() && !trace::is_on() && !local.bounds.get().contains(address)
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
    if local.is_interrupting() || !may_remember(local, address) {
        return RECORDS.find(address);
    }
    if let Some((record, _)) = local.recent.get(address) {
        return Some(record);
    }
    let (record, version) = RECORDS.find_versioned(address)?;
    if let (Some(version), Some(described)) = (version, described(record.description)) {
        local.recent.set(address, (record, described), version);
    }
    Some(record)
}

/// A client's query.
#[inline(always)]
pub fn query<T>(address: usize, answer: impl FnOnce(Option<Answer>) -> T) -> T {
    answer(recall(address).or_else(|| find_nearby(address)).or_else(|| find_distant(address)))
}

/// Like [`query`], with the thread's larger table of answers.
#[inline(never)]
pub fn query_with<const PLACES: usize>(recent: &Recent<PLACES>, address: usize) -> Option<Answer> {
    let found = search_and_remember(recent, address, || RECORDS.find_versioned(address));
    found.or_else(|| find_anywhere(address))
}

/// The first step of a [`query`]. It makes no call.
#[inline(always)]
pub fn recall(address: usize) -> Option<Answer> {
    let local = arch::local();
    if local.is_busy() { None } else { local.recent.get(address) }
}

/// The second step, which finds most small blocks.
#[inline(always)]
pub fn find_nearby(address: usize) -> Option<Answer> {
    search_and_remember(
        &arch::local().recent,
        address,
        #[inline(always)]
        || RECORDS.find_nearby(address).map(|(record, version)| (record, Some(version))),
    )
}

/// The last step, which finds all that there is.
#[inline(never)]
pub fn find_distant(address: usize) -> Option<Answer> {
    search_and_remember(
        &arch::local().recent,
        address,
        #[inline(always)]
        || RECORDS.find_versioned(address),
    )
    .or_else(|| find_anywhere(address))
}

#[inline(always)]
fn search_and_remember<const PLACES: usize>(
    recent: &Recent<PLACES>,
    address: usize,
    search: impl FnOnce() -> Option<(Record, Option<Version>)>,
) -> Option<Answer> {
    let local = arch::local();
    if local.is_busy() || !may_remember(local, address) {
        return None;
    }
    let (record, version) = search()?;
    let answer = (record, described(record.description)?);
    if let Some(version) = version {
        local.mark_busy();
        recent.set(address, answer, version);
        local.leave();
    }
    Some(answer)
}

#[inline(never)]
fn find_anywhere(address: usize) -> Option<Answer> {
    let found = local::enter_to_read(|local| find(local, address)).flatten().or_else(|| find_new_thread_local(address));
    trace::queried(found.is_some());
    found.and_then(|Found { record, .. }| Some((record, described(record.description)?)))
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
    let (record, end_of_life) = local.with_extras(|extras| extras.quarantine.find(address))?;
    end_of_life.of(block_of(record, described(record.description)?))
}
