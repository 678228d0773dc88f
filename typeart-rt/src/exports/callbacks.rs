//! `CallbackInterface.h`: the calls by which TypeART's own compiler pass, or a person, announces allocations.

use std::ffi::c_int;

use typeart_rt_abi::{Cause, Storage};

use crate::deaths::EndOfLife;
use crate::heap::{self, RECORDS};
use crate::legacy::{Version, Version1, callback_site};
use crate::map::Record;
use crate::sys::arch::{self, export_with_caller};
use crate::{local, stack, thread, trace};

export_with_caller! {
    __typeart_alloc / 3 => allocated::<Version1>;
    __typeart_alloc_omp / 3 => allocated::<Version1>;
    __typeart_alloc_global / 3 => declared_global::<Version1>;
    __typeart_alloc_stack / 3 => declared_local::<Version1>;
    __typeart_alloc_stack_omp / 3 => declared_local::<Version1>;
    __typeart_free / 1 => freed;
    __typeart_free_omp / 1 => freed;
    __typeart_leave_scope / 1 => left_scope;
    __typeart_leave_scope_omp / 1 => left_scope;
}

fn record_for<V: Version>(address: usize, id: c_int, count: usize, storage: Storage, caller: usize) -> Option<Record> {
    let known = callback_site::<V>(caller, id, storage).filter(|_| address != 0)?;
    Some(Record::new(address, count.checked_mul(known.element_size)?, known.site.description))
}

fn track<V: Version>(address: usize, id: c_int, count: usize, storage: Storage, caller: usize) {
    local::enter(|local| {
        let record = record_for::<V>(address, id, count, storage, caller)?;
        // Here the newest record always replaces those that it overlaps.
        RECORDS.evict_around(record);
        local.just_ended.take();
        trace::began(record, RECORDS.insert(record));
        Some(())
    });
}

pub(super) extern "C" fn allocated<V: Version>(address: usize, id: c_int, count: usize, caller: usize) {
    track::<V>(address, id, count, Storage::Heap, caller);
}

pub(super) extern "C" fn declared_global<V: Version>(address: usize, id: c_int, count: usize, caller: usize) {
    track::<V>(address, id, count, Storage::Global, caller);
}

pub(super) extern "C" fn declared_local<V: Version>(address: usize, id: c_int, count: usize, caller: usize) {
    // So that the thread's end is noticed.
    thread::attach(arch::local());
    local::enter(|local| {
        // Even an ignored call counts, or `__typeart_leave_scope` would end a variable of an outer scope.
        let noted = local.with_extras(|extras| extras.scoped.try_reserve(1).map(|()| extras.scoped.push(address)));
        noted.ok().and_then(|()| record_for::<V>(address, id, count, Storage::Stack, caller)).map(stack::push_elsewhere)
    });
}

extern "C" fn freed(address: usize, caller: usize) {
    if local::enter(|_| heap::free(address, EndOfLife::new(Cause::Freed, None, caller))).is_none() {
        heap::defer_free(address..address.saturating_add(1));
    }
}

extern "C" fn left_scope(count: c_int, caller: usize) {
    local::enter(|local| {
        local.with_extras(|extras| {
            let kept = extras.scoped.len().saturating_sub(count.try_into().unwrap_or(0));
            for address in extras.scoped.drain(kept..) {
                stack::pop_elsewhere(address, EndOfLife::new(Cause::LeftScope, None, caller));
            }
        });
    });
}
