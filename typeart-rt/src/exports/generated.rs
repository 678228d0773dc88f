//! The entry points for tracking. [`super::entries`] exports them.
//!
//! The busiest try a quick way first. The function that they fall back on has C's convention, so it cannot unwind and
//! is reached by a jump, and the quick way needs no frame. The quick ways cannot panic; all else runs inside
//! `local::enter` or `local::contain`.

use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::Cause;

use crate::deaths::EndOfLife;
use crate::fortran::{self, Descriptor};
use crate::heap::{self, Reallocation};
use crate::local::{self, Local};
use crate::lockfree::Variable;
use crate::map::Record;
use crate::registry::{self, Site, Slot};
use crate::statics::{self, TlsRegistrar};
use crate::sys::arch;
use crate::sys::{self, loader};
use crate::trace::{self, Level};
use crate::{lookup, mappings, passing, readers, stack, thread, trap, typing};

/// An allocation inside a library belongs to the user's call that has led there. Only inside `local::enter`.
#[inline(always)]
fn as_the_users(local: &Local, site: &'static Site) -> Option<&'static Site> {
    match (site.kind == SiteKind::LibraryHeap).then(|| passing::caller(local)).flatten() {
        Some(caller) => registry::site_of_caller(site.facts.origin, Some(site), caller),
        None => Some(site),
    }
}

/// Whether the site's own place is the one to report. The quick ways serve no others.
#[inline(always)]
fn is_final(local: &Local, site: &Site) -> bool {
    local.notes.get().is_none() || !matches!(site.kind, SiteKind::LibraryHeap | SiteKind::LibraryFree)
}

/// Runs `work` for a site that has just obtained memory from an allocator.
#[inline(always)]
fn after_allocation(slot: &Slot, caller: usize, work: impl FnOnce(&'static Local, &'static Site)) {
    local::contain(|| thread::attach(arch::local()));
    local::enter(|local| {
        if let Some(site) = slot.site().and_then(|site| as_the_users(local, site)) {
            site.note_caller(caller);
            work(local, site);
        }
    });
}

pub extern "C" fn heap(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    if Record::new(address, bytes, 0).may_have_pieces() {
        return allocated_large(address, bytes, slot, caller);
    }
    allocated_by(heap::track_quickly, address, bytes, slot, caller);
}

#[inline(never)]
extern "C" fn allocated_large(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    allocated_by(heap::track_large_quickly, address, bytes, slot, caller);
}

#[inline(always)]
fn allocated_by(track: impl Fn(&Local, Record) -> bool, address: usize, bytes: usize, slot: &Slot, caller: usize) {
    let attempt = |local: &Local| {
        let site = slot.known_site().filter(|site| is_final(local, site));
        site.is_some_and(|site| track(local, Record::new(address, bytes, site.description)))
    };
    local::enter_quickly(attempt, || allocated_anywhere(address, bytes, slot, caller));
}

#[inline(never)]
extern "C" fn allocated_anywhere(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    if address != 0 && address != libc::MAP_FAILED as usize {
        after_allocation(slot, caller, |local, site| {
            heap::track_announced(local, Record::new(address, bytes, site.description), caller)
        });
    }
}

pub extern "C" fn heap_map(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    if address != 0 && address != libc::MAP_FAILED as usize {
        after_allocation(slot, caller, |local, site| mappings::track(local, address, bytes, site));
    }
}

pub unsafe extern "C" fn heap_string(text: *const c_char, slot: &Slot, caller: usize) {
    if !text.is_null() {
        // SAFETY: the allocator has returned a C string.
        heap(text as usize, unsafe { CStr::from_ptr(text) }.count_bytes() + 1, slot, caller);
    }
}

pub unsafe extern "C" fn heap_descriptor(descriptor: *const Descriptor, slot: &Slot, caller: usize) {
    // SAFETY: Flang has filled in the descriptor, unless it is an absent argument.
    let Some(array) = (unsafe { fortran::Array::at(descriptor) }) else { return };
    after_allocation(slot, caller, |local, site| fortran::track(local, array, site));
}

pub extern "C" fn heap_free(address: usize, slot: &Slot, _caller: usize) {
    if arch::local().clear.starts_at(address) {
        return free_large(address, slot);
    }
    freed_by(|_| heap::free_quickly(address), address, slot);
}

#[inline(never)]
extern "C" fn free_large(address: usize, slot: &Slot) {
    freed_by(heap::free_large_quickly, address, slot);
}

#[inline(always)]
fn freed_by(free: impl Fn(&Local) -> Option<Record>, address: usize, slot: &Slot) {
    let attempt = |local: &Local| {
        let Some(site) = slot.known_site().filter(|site| is_final(local, site)) else { return false };
        local.freed_at.set((Some(site), 0));
        free(local)
            .inspect(|&record| passing::forget(local, record))
            .map(|record| local.just_ended.set(record))
            .is_some()
    };
    local::enter_quickly(attempt, || free_anywhere(address, slot));
}

#[inline(never)]
extern "C" fn free_anywhere(address: usize, slot: &Slot) {
    if address == 0 {
        return;
    }
    // The allocator is about to read this block's header, and for a small block the next one's.
    arch::prefetch(address.wrapping_sub(size_of::<usize>()));
    arch::prefetch(address.wrapping_add(arch::CACHE_LINE - size_of::<usize>()));
    let done = local::enter(|local| {
        let end_of_life = EndOfLife::freed(local, Cause::Freed, slot.site(), 0);
        local
            .just_ended
            .set(heap::free(address, end_of_life).inspect(|&it| passing::forget(local, it)).unwrap_or_default());
        local.freed_at.set(end_of_life.place());
    });
    if done.is_none() {
        heap::defer_free(address..address.saturating_add(1));
    }
}

pub extern "C" fn heap_unmap(address: usize, bytes: usize, slot: &Slot, _caller: usize) {
    if let Some(pages) = sys::pages_at(address, bytes)
        && local::enter(|_| heap::unmap(pages.clone(), EndOfLife::new(Cause::Freed, slot.site(), 0))).is_none()
    {
        heap::defer_free(pages);
    }
}

pub extern "C" fn before_reallocate(old: usize, _caller: usize) {
    if old == 0 {
        return;
    }
    let done = local::enter(|local| {
        local.reallocating.set(heap::take(old).unwrap_or_default());
    });
    if done.is_none() {
        heap::defer_free(old..old.saturating_add(1));
    }
}

pub extern "C" fn reallocated(old: usize, new_base: usize, bytes: usize, slot: &Slot, caller: usize) {
    arch::local().reallocated.set((if old == 0 { new_base } else { 0 }, 0));
    if old == 0 {
        return heap(new_base, bytes, slot, caller);
    }
    after_allocation(slot, caller, |local, site| {
        let old = Some(local.reallocating.take()).filter(|record| record.base == old);
        old.into_iter().for_each(|old| local.reallocated.set((new_base, old.bytes)));
        heap::reallocated(local, Reallocation { old, new_base, bytes, site: Some(site), return_address: caller });
    });
}

pub extern "C" fn hold(address: usize, slot: &Slot, _caller: usize) {
    let local = arch::local();
    let is_idle = |site: &Site| {
        if typing::is_declared(local, address) { !site.is_number } else { typing::is_known(local, address, site) }
    };
    if address != 0 && !slot.known_site().is_some_and(is_idle) {
        hint_unknown(address, slot);
    }
}

pub extern "C" fn converted(address: usize, slot: &Slot, caller: usize) {
    if !typing::is_declared(arch::local(), address) {
        hold(address, slot, caller);
    }
}

#[inline(never)]
extern "C" fn hint_unknown(address: usize, slot: &Slot) {
    let attempt = |_: &Local| slot.known_site().is_some_and(|site| typing::hint_at_birth(address, site));
    local::enter_quickly(attempt, || hint_anywhere(address, slot));
}

#[inline(never)]
extern "C" fn hint_anywhere(address: usize, slot: &Slot) {
    local::enter(|local| slot.site().map(|site| typing::hint(local, address, site)));
}

pub extern "C" fn hold_stored(pointer: *const usize, slot: &Slot, _caller: usize) {
    let place = pointer as usize;
    let is_readable = local::enter(|local| {
        let bounds = local.bounds.get();
        let live_stack = arch::stack_pointer()..bounds.high.saturating_sub(size_of::<usize>());
        bounds.contains(live_stack.start) && live_stack.contains(&place)
            || lookup::find(local, place).is_some_and(|found| {
                found.record.span().end - place >= size_of::<usize>() && crate::gpu::is_on_host(found.record, place)
            })
    });
    if is_readable == Some(true) {
        // SAFETY: the word lies in a live frame or a live allocation.
        hold(unsafe { pointer.read_unaligned() }, slot, 0);
    }
}

pub extern "C" fn construct(address: usize, bytes: usize, slot: &Slot, _caller: usize) {
    local::enter(|local| slot.site().map(|site| typing::construct(local, address, bytes, site)));
}

#[inline(always)]
fn variable_at(address: usize, bytes: usize, site: &Site, frame: &usize) -> Variable {
    let (return_address, frame) = (*frame, std::ptr::from_ref(frame) as usize);
    Variable { address, bytes, description: site.description, watched: false, frame, return_address }
}

pub extern "C" fn stack_push(address: usize, bytes: usize, slot: &Slot, frame: &usize, caller: usize) {
    if !stack::push_quickly(address, bytes, || Some(variable_at(address, bytes, slot.known_site()?, frame))) {
        push_anywhere(address, bytes, slot, frame, caller);
    }
}

pub extern "C" fn stack_keep(address: usize, bytes: usize, slot: &Slot, frame: &usize, caller: usize) {
    stack_push(address, bytes, slot, frame, caller);
    if let Some(site) = slot.known_site().filter(|site| !site.is_kept.load(Ordering::Relaxed)) {
        site.is_kept.store(true, Ordering::Relaxed);
    }
}

#[inline(never)]
extern "C" fn push_anywhere(address: usize, bytes: usize, slot: &Slot, frame: &usize, caller: usize) {
    let Some(site) = slot.known_site().or_else(|| first_visit(slot)) else { return };
    site.note_caller(caller);
    if address.wrapping_add(bytes) > address {
        let variable = variable_at(address, bytes, site, frame);
        local::contain(|| (!stack::push_in_frame(variable)).then(|| stack::push(variable)));
    }
}

#[cold]
pub fn first_visit(slot: &Slot) -> Option<&'static Site> {
    local::enter(|_| slot.site())?
}

pub extern "C" fn stack_pop(address: usize, caller: usize) {
    if !stack::pop_quickly(address) {
        pop_anywhere(address, caller);
    }
}

#[inline(never)]
extern "C" fn pop_anywhere(address: usize, caller: usize) {
    local::contain(|| stack::pop(address, caller));
}

pub extern "C" fn stack_release(level: usize, caller: usize) {
    local::contain(|| stack::release(level, caller));
}

pub extern "C" fn thread_local(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    statics::declare_thread_local(address, bytes, || slot.site().inspect(|site| site.note_caller(caller)));
}

pub extern "C" fn trap(left_low: u64, left_high: u64, right_low: u64, right_high: u64, slot: &Slot, caller: usize) {
    let join = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
    // Without the site we cannot know whether the code behind the call exists.
    let Some(site) = slot.known_site().or_else(|| first_visit(slot)) else {
        sys::write_to_stderr("typeart: error: an arithmetic check has failed where the runtime cannot describe it\n");
        sys::stop(typeart_report::ERRORS_FOUND)
    };
    let operands = [join(left_low, left_high), join(right_low, right_high)];
    if local::contain(|| trap::report(site, operands, caller)).is_none() && !trap::recovers(site) {
        sys::stop(typeart_report::ERRORS_FOUND);
    }
}

#[repr(C)]
pub struct RawUnit {
    table: *const u8,
    table_bytes: usize,
    slots: *const Slot,
    globals: *const RawGlobal,
    global_count: usize,
    thread_locals: Option<TlsRegistrar>,
}

#[repr(C)]
struct RawGlobal {
    address: usize,
    bytes: usize,
    site: usize,
}

impl RawUnit {
    fn table(&self) -> &[u8] {
        // SAFETY: the compiler has laid out the table with this length.
        unsafe { slice::from_raw_parts(self.table, self.table_bytes) }
    }

    fn globals(&self) -> impl Iterator<Item = (&RawGlobal, &Slot)> {
        // SAFETY: the compiler has laid out that many rows, and a slot for the site of each.
        (0..self.global_count).map(|index| unsafe {
            let global = &*self.globals.add(index);
            (global, &*self.slots.add(global.site))
        })
    }
}

pub extern "C" fn unit_load(unit: &RawUnit, caller: usize) {
    local::enter(|local| {
        registry::with(|registry| registry.units.add(unit.table(), unit.slots as usize))?;
        trace::log(Level::Info, format_args!("loaded a translation unit with {} global variables", unit.global_count));
        for (global, slot) in unit.globals() {
            let site = slot.site()?;
            site.note_caller(caller);
            statics::declare(local, global.address, global.bytes, site);
        }
        unit.thread_locals.map(statics::add_registrar)
    });
    local::contain(|| {
        typeart_report::sink::start_instrumented();
        readers::find_in_new_modules();
        thread::attach(arch::local());
        statics::record_thread_locals()
    });
}

pub extern "C" fn unit_unload(unit: &RawUnit, _caller: usize) {
    // The executable's destructors run first. From then on nothing is unmapped, and other destructors may still ask.
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if IS_EXITING.load(Ordering::Relaxed) || loader::is_in_executable(unit.slots as usize) {
        return IS_EXITING.store(true, Ordering::Relaxed);
    }
    local::enter(|_| {
        let end_of_life = EndOfLife::new(Cause::Unloaded, None, 0);
        for (global, site) in unit.globals().filter_map(|(global, slot)| Some((global, slot.known_site()?))) {
            statics::retract(global.address, site, end_of_life);
        }
        unit.thread_locals.into_iter().for_each(|registrar| statics::remove_registrar(registrar, end_of_life));
        trace::log(Level::Info, format_args!("unloaded a translation unit"));
        registry::with(|registry| registry.units.remove(unit.slots as usize))
    });
}
