//! The extended interface, which `typeart-rt-abi` declares and documents.

use typeart_rt_abi::entries::Reader;
use typeart_rt_abi::{Block, Death, Interface, Proof, Slice, TypeKey, VERSION, Watch};

use super::gpu::{free_gpu_block, track_gpu_block, written_parameters};
use crate::registry::{loaded_units, type_info};
use crate::sys::arch;
use crate::{deaths, heap, local, lookup, mappings, passing, quarantine, readers, thread, uninstrumented};

static INTERFACE: Interface = Interface {
    lookup,
    lookup_dead,
    watch,
    has_died,
    delay_frees,
    encoded_type,
    instrumented_units,
    track_all_blocks,
    lookup_buffer,
    announce_mapping,
    section_end,
    track_gpu_block,
    free_gpu_block,
    written_parameters,
    deaths: &deaths::CLOCK,
    scratch_switch,
    is_status_unread,
};

#[unsafe(no_mangle)]
extern "C" fn typeart_extended_interface(version: u32) -> Option<&'static Interface> {
    (1..=VERSION).contains(&version).then_some(&INTERFACE)
}

#[inline(always)]
fn answer<T>(place: &mut T, value: Option<T>) -> bool {
    value.map(|value| *place = value).is_some()
}

extern "C" fn lookup(address: usize, block: &mut Block) -> bool {
    match lookup::recall(address) {
        None => lookup_anywhere(address, block),
        found => answer_with_block(block, found),
    }
}

#[inline(never)]
extern "C" fn lookup_anywhere(address: usize, block: &mut Block) -> bool {
    local::contain(|| lookup::query(address, |found| answer_with_block(block, found))).unwrap_or(false)
}

extern "C" fn lookup_buffer(address: usize, block: &mut Block, proof: &mut Proof) -> bool {
    match passing::recall(address).filter(|&(found, _)| passing::is_plain(found)) {
        None => lookup_any_buffer(address, block),
        Some((found, version)) => {
            *proof = heap::RECORDS.proof(found.0, version);
            answer_with_block(block, Some(found))
        }
    }
}

#[inline(never)]
extern "C" fn lookup_any_buffer(address: usize, block: &mut Block) -> bool {
    answer_with_block(block, local::contain(|| passing::find_buffer(address)).flatten())
}

#[inline(always)]
fn answer_with_block(block: &mut Block, found: Option<lookup::Answer>) -> bool {
    answer(
        block,
        found
            .filter(|(record, _)| !heap::may_be_stale(record))
            .map(|(record, described)| lookup::block_of(record, described)),
    )
}

extern "C" fn lookup_dead(address: usize, stack_pointer: usize, death: &mut Death) -> bool {
    local::contain(|| thread::attach(arch::local()));
    answer(death, local::enter(|local| lookup::death_at(local, address, stack_pointer)).flatten())
}

extern "C" fn watch(address: usize, watch: &mut Watch) -> bool {
    let since = deaths::now();
    match passing::recall(address).filter(|((record, _), _)| record.watched) {
        Some(((record, described), _)) => {
            answer(watch, Some(Watch { block: lookup::block_of(record, described), since }))
        }
        None => start_watching(address, watch, since),
    }
}

#[inline(never)]
extern "C" fn start_watching(address: usize, watch: &mut Watch, since: u64) -> bool {
    let block = local::enter(|local| {
        let found = lookup::find(local, address)?;
        found.mark_as_watched();
        let described = crate::registry::described(found.record.description)?;
        if described.site.is_kept.load(std::sync::atomic::Ordering::Relaxed) {
            readers::add(Reader::Scopes);
        }
        Some(lookup::block_of(found.record, described))
    });
    // The next call then finds the mark without a search.
    local::contain(|| passing::remember(address));
    answer(watch, block.flatten().map(|block| Watch { block, since }))
}

extern "C" fn has_died(watch: &Watch, death: &mut Death) -> bool {
    deaths::may_have_died(watch) && answer(death, local::enter(|_| deaths::death_of(watch)).flatten())
}

extern "C" fn delay_frees() {
    quarantine::enable();
}

extern "C" fn encoded_type(key: TypeKey) -> Slice<u8> {
    Slice::new(local::enter(|_| type_info(key).map(|info| info.encoded())).flatten().unwrap_or_default())
}

extern "C" fn instrumented_units() -> usize {
    loaded_units()
}

extern "C" fn track_all_blocks() {
    readers::add(Reader::Checks);
    uninstrumented::enable();
}

extern "C" fn scratch_switch() -> &'static std::cell::Cell<bool> {
    &arch::local().allocates_scratch
}

extern "C" fn announce_mapping(base: usize, bytes: usize) {
    local::enter(|local| mappings::announce(local, base, bytes));
}

extern "C" fn is_status_unread() -> bool {
    passing::is_status_unread()
}

extern "C" fn section_end(address: usize) -> usize {
    passing::section_end(address).unwrap_or(0)
}
