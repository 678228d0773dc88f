//! The entry points that our compiler calls. `compiler/llvm-tracking` declares them, and keeps their promises.
//!
//! The busiest try a quick way first. The function that they fall back on has C's convention, so it cannot unwind and
//! is reached by a jump, and the quick way needs no frame. The quick ways cannot panic; all else runs inside
//! `local::enter` or `local::contain`.

use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use typeart_rt_abi::Cause;

use crate::deaths::Ending;
use crate::fortran::{self, Descriptor};
use crate::heap::{self, Reallocation};
use crate::local::{self, Local};
use crate::lockfree::Variable;
use crate::map::Record;
use crate::registry::{self, Site, Slot};
use crate::statics::{self, Announcer};
use crate::sys::arch::{self, export_with_caller};
use crate::sys::{self, loader};
use crate::trace::{self, Level};
use crate::{lookup, stack, thread, trap, typing};

export_with_caller! {
    __typeart_heap / 3 => allocated;
    __typeart_heap_string / 2 => allocated_string;
    __typeart_heap_descriptor / 2 => allocated_descriptor;
    __typeart_reallocated / 4 => reallocated;
    __typeart_stack_push / 4 => push;
    __typeart_stack_pop / 1 => pop;
    __typeart_stack_release / 1 => release;
    __typeart_thread_local / 3 => thread_local;
    __typeart_unit_load / 1 => load;
    __typeart_trap / 5 => trapped;
}

/// Runs `work` for a site that has just obtained memory from an allocator.
#[inline(always)]
fn after_allocation(slot: &Slot, caller: usize, work: impl FnOnce(&'static Local, &'static Site)) {
    local::contain(|| thread::attach(arch::local()));
    local::enter(|local| {
        if let Some(site) = slot.site() {
            site.note_caller(caller);
            work(local, site);
        }
    });
}

extern "C" fn allocated(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    let record = |site: &Site| Record::new(address, bytes, site.description);
    local::enter_quickly(
        |local| slot.known_site().is_some_and(|site| heap::track_quickly(local, record(site))),
        || allocated_anywhere(address, bytes, slot, caller),
    );
}

#[inline(never)]
extern "C" fn allocated_anywhere(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    if address != 0 && address != libc::MAP_FAILED as usize {
        after_allocation(slot, caller, |local, site| {
            heap::track_announced(local, Record::new(address, bytes, site.description), caller)
        });
    }
}

unsafe extern "C" fn allocated_string(text: *const c_char, slot: &Slot, caller: usize) {
    if !text.is_null() {
        // SAFETY: the allocator has returned a C string.
        allocated(text as usize, unsafe { CStr::from_ptr(text) }.count_bytes() + 1, slot, caller);
    }
}

unsafe extern "C" fn allocated_descriptor(descriptor: *const Descriptor, slot: &Slot, caller: usize) {
    // SAFETY: Flang has filled in the descriptor, unless it is an absent argument.
    let Some(header) = (unsafe { descriptor.as_ref() }) else { return };
    // SAFETY: its dimensions follow its header.
    let dimensions = unsafe { slice::from_raw_parts(descriptor.add(1).cast(), header.rank.into()) };
    after_allocation(slot, caller, |local, site| _ = fortran::track(local, header, dimensions, site));
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_heap_free(address: usize, slot: &Slot) {
    let attempt = |local: &Local| {
        let Some(site) = slot.known_site() else { return false };
        local.freed_at.set(Some(site));
        heap::free_quickly(address).map(|record| local.just_ended.set(record)).is_some()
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
        let site = slot.site();
        local.just_ended.set(heap::free(address, Ending::new(Cause::Freed, site, 0)).unwrap_or_default());
        local.freed_at.set(site);
    });
    if done.is_none() {
        heap::defer_free(address..address.saturating_add(1));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_heap_unmap(address: usize, bytes: usize, slot: &Slot) {
    if let Some(pages) = sys::pages_at(address, bytes)
        && local::enter(|_| heap::unmap(pages.clone(), Ending::new(Cause::Freed, slot.site(), 0))).is_none()
    {
        heap::defer_free(pages);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_before_reallocate(old: usize) {
    let done = local::enter(|local| {
        local.reallocating.set(if old == 0 { Record::default() } else { heap::take(old).unwrap_or_default() });
    });
    if done.is_none() {
        heap::defer_free(old..old.saturating_add(1));
    }
}

extern "C" fn reallocated(old: usize, new_base: usize, bytes: usize, slot: &Slot, caller: usize) {
    if old == 0 {
        return allocated(new_base, bytes, slot, caller);
    }
    after_allocation(slot, caller, |local, site| {
        let old = Some(local.reallocating.take()).filter(|record| record.base == old);
        heap::reallocated(local, Reallocation { old, new_base, bytes, site: Some(site), return_address: caller });
    });
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_hold(address: usize, slot: &Slot) {
    if address != 0 && !slot.known_site().is_some_and(|site| typing::is_known(arch::local(), address, site)) {
        hold_unknown(address, slot);
    }
}

#[inline(never)]
extern "C" fn hold_unknown(address: usize, slot: &Slot) {
    local::enter(|local| slot.site().map(|site| typing::hold(local, address, site)));
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_hold_stored(pointer: *const usize, slot: &Slot) {
    let place = pointer as usize;
    let is_readable = local::enter(|local| {
        let bounds = local.bounds.get();
        let live_stack = arch::stack_pointer()..bounds.high.saturating_sub(size_of::<usize>());
        bounds.contains(live_stack.start) && live_stack.contains(&place)
            || lookup::find(local, place).is_some_and(|found| found.record.span().end - place >= size_of::<usize>())
    });
    if is_readable == Some(true) {
        // SAFETY: the word lies in a live frame or a live allocation.
        __typeart_hold(unsafe { pointer.read_unaligned() }, slot);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_construct(address: usize, bytes: usize, slot: &Slot) {
    local::enter(|local| slot.site().map(|site| typing::construct(local, address, bytes, site)));
}

#[inline(always)]
fn variable_at(address: usize, bytes: usize, site: &Site, frame: &usize) -> Variable {
    let (return_address, frame) = (*frame, std::ptr::from_ref(frame) as usize);
    Variable { address, bytes, description: site.description, watched: false, frame, return_address }
}

extern "C" fn push(address: usize, bytes: usize, slot: &Slot, frame: &usize, caller: usize) {
    if !stack::push_quickly(address, bytes, || Some(variable_at(address, bytes, slot.known_site()?, frame))) {
        push_anywhere(address, bytes, slot, frame, caller);
    }
}

#[cold]
#[inline(never)]
extern "C" fn push_anywhere(address: usize, bytes: usize, slot: &Slot, frame: &usize, caller: usize) {
    let Some(site) = slot.known_site().or_else(|| first_visit(slot)) else { return };
    site.note_caller(caller);
    if address.wrapping_add(bytes) > address {
        local::contain(|| stack::push(variable_at(address, bytes, site, frame)));
    }
}

#[cold]
fn first_visit(slot: &Slot) -> Option<&'static Site> {
    local::enter(|_| slot.site())?
}

extern "C" fn pop(address: usize, caller: usize) {
    if !stack::pop_quickly(address) {
        pop_anywhere(address, caller);
    }
}

#[cold]
#[inline(never)]
extern "C" fn pop_anywhere(address: usize, caller: usize) {
    local::contain(|| stack::pop(address, caller));
}

extern "C" fn release(level: usize, caller: usize) {
    local::contain(|| stack::release(level, caller));
}

extern "C" fn thread_local(address: usize, bytes: usize, slot: &Slot, caller: usize) {
    statics::declare_thread_local(address, bytes, || slot.site().inspect(|site| site.note_caller(caller)));
}

extern "C" fn trapped(left_low: u64, left_high: u64, right_low: u64, right_high: u64, slot: &Slot, caller: usize) {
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
struct RawUnit {
    table: *const u8,
    table_bytes: usize,
    slots: *const Slot,
    globals: *const RawGlobal,
    global_count: usize,
    thread_locals: Option<Announcer>,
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

extern "C" fn load(unit: &RawUnit, caller: usize) {
    local::enter(|local| {
        registry::with(|registry| registry.units.add(unit.table(), unit.slots as usize))?;
        trace::log(Level::Info, format_args!("loaded a translation unit with {} global variables", unit.global_count));
        for (global, slot) in unit.globals() {
            let site = slot.site()?;
            site.note_caller(caller);
            statics::declare(local, global.address, global.bytes, site);
        }
        unit.thread_locals.map(statics::add_announcer)
    });
    local::contain(|| {
        thread::attach(arch::local());
        statics::record_thread_locals()
    });
}

#[unsafe(no_mangle)]
extern "C" fn __typeart_unit_unload(unit: &RawUnit) {
    // The executable's destructors run first. From then on nothing is unmapped, and other destructors may still ask.
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if IS_EXITING.load(Ordering::Relaxed) || loader::is_in_executable(unit.slots as usize) {
        return IS_EXITING.store(true, Ordering::Relaxed);
    }
    local::enter(|_| {
        let ending = Ending::new(Cause::Unloaded, None, 0);
        for (global, site) in unit.globals().filter_map(|(global, slot)| Some((global, slot.known_site()?))) {
            statics::retract(global.address, site, ending);
        }
        unit.thread_locals.into_iter().for_each(|announcer| statics::remove_announcer(announcer, ending));
        trace::log(Level::Info, format_args!("unloaded a translation unit"));
        registry::with(|registry| registry.units.remove(unit.slots as usize))
    });
}
