//! The life of heap blocks. Everything here but `defer_free` runs inside `local::enter`.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use typeart_rt_abi::Cause;

use crate::deaths::EndOfLife;
use crate::local::Local;
use crate::map::{AddressMap, Record};
use crate::registry::{self, Site, Step, successor};
use crate::{stack, trace, typing, uninstrumented};

/// Heap blocks, globals and thread-local variables.
pub static RECORDS: AddressMap = AddressMap::new();

static HAS_UNSEEN_FREES: AtomicBool = AtomicBool::new(false);

/// The executable calls an allocator of its own directly.
pub fn note_unseen_frees() {
    HAS_UNSEEN_FREES.store(true, Ordering::Relaxed);
}

/// Whether the block may be gone, and its memory in use for something else.
#[inline(always)]
pub fn may_be_stale(record: &Record) -> bool {
    HAS_UNSEEN_FREES.load(Ordering::Relaxed) && is_heap(record)
}

#[inline(always)]
fn is_heap(record: &Record) -> bool {
    registry::is_heap(record.description)
}

#[inline(always)]
pub fn track(local: &Local, record: Record) {
    local.just_ended.update(|ended| Record { base: 0, ..ended });
    // An allocator may return the same memory again and again, or a variable: OpenMP's for `threadprivate` does both.
    let keeps = |old: Record, new: Record| old.description == new.description || !is_heap(&old);
    trace::began(record, RECORDS.insert_unless(record, keeps));
}

/// The quick part of [`track`], while nothing is traced.
#[inline(always)]
pub fn track_quickly(local: &Local, record: Record) -> bool {
    local.just_ended.update(|ended| Record { base: 0, ..ended });
    RECORDS.insert_quickly(record)
}

/// Like [`track_quickly`], for a block above the smallest tier.
#[inline(always)]
pub fn track_large_quickly(local: &Local, record: Record) -> bool {
    local.just_ended.update(|ended| Record { base: 0, ..ended });
    RECORDS.insert_large_again(record, &local.clear).is_some()
}

/// Like [`free_quickly`], for the block that [`track_large_quickly`] has tracked last.
#[inline(always)]
pub fn free_large_quickly(local: &Local) -> Option<Record> {
    RECORDS.remove_large_recent(&local.clear, |record| is_heap(record) && !record.watched && !stack::any_elsewhere())
}

/// Like [`track`], for a block that instrumented code has got at `caller`. Our `malloc` may have recorded it already.
#[inline(always)]
pub fn track_announced(local: &Local, record: Record, caller: usize) {
    let (base, site, description) = local.just_allocated.take();
    if let Some(site) = site.filter(|_| base == record.base) {
        uninstrumented::note_announcement(site, caller);
        if !trace::is_on() && RECORDS.replace_recent(record, |old| old.description == description).is_some() {
            return local.just_ended.update(|ended| Record { base: 0, ..ended });
        }
        // A pool may hand out the start of a block that it has just got.
        let is_same = |old: &Record| old.description == description && old.bytes <= record.bytes.max(1);
        RECORDS.remove(base, is_same).into_iter().for_each(trace::ended);
    }
    track(local, record);
}

/// The program has learnt that the block at `base` has room for `bytes`, and may use them all.
pub fn grow(base: usize, bytes: usize) {
    if let Some(old) = RECORDS.find(base).filter(|old| old.base == base && old.bytes < bytes && is_heap(old)) {
        take(base).map(|_| RECORDS.insert(Record { bytes, ..old }));
    }
}

/// The quick part of [`free`], while nothing is traced.
#[inline(always)]
pub fn free_quickly(base: usize) -> Option<Record> {
    RECORDS.remove_quickly(base, |record| is_heap(record) && !record.watched)
}

/// Ends the block that starts at `base`, if there is one.
#[inline(always)]
pub fn free(base: usize, end_of_life: EndOfLife) -> Option<Record> {
    let record = take(base);
    match record {
        Some(record) => end_of_life.ends(record),
        None => trace::unknown_free(base),
    }
    record
}

/// Takes a block out of the map, and forgets what lay inside it.
#[inline(always)]
pub fn take(base: usize) -> Option<Record> {
    let record = RECORDS.remove(base, is_heap)?;
    if record.may_have_pieces() {
        forget_pieces(record);
    }
    Some(record)
}

#[inline(never)]
fn forget_pieces(whole: Record) {
    RECORDS.drain_pieces(whole, |piece| EndOfLife::UNPROVEN.ends(piece));
    stack::forget_elsewhere(whole.span(), EndOfLife::UNPROVEN);
}

/// Ends all records that start in `range`.
pub fn forget_range(range: Range<usize>, end_of_life: EndOfLife) {
    RECORDS.drain(range.clone(), |record| end_of_life.ends(record));
    stack::forget_elsewhere(range, end_of_life);
}

/// Ends the pages in `range`. What is left of a block on either side lives on.
pub fn unmap(range: Range<usize>, end_of_life: EndOfLife) {
    for border in [range.start, range.end] {
        if let Some(record) = RECORDS.find(border).filter(|record| record.base < border && is_heap(record)) {
            split(record, border);
        }
    }
    forget_range(range, end_of_life);
}

fn split(record: Record, border: usize) {
    if take(record.base).is_some() {
        RECORDS.insert(Record::new(record.base, border - record.base, record.description));
        // Views count from the base, so they do not fit the second part.
        let tail = successor(record.description, Step::DropViews)
            .map(|raw| Record::new(border, record.span().end - border, raw));
        tail.map(|tail| RECORDS.insert(tail));
    }
}

/// The outcome of a call to `realloc`.
#[derive(Clone, Copy)]
pub struct Reallocation {
    /// The record that was taken out before the call.
    pub old: Option<Record>,
    pub new_base: usize,
    pub bytes: usize,
    /// `None` if the call is not instrumented.
    pub site: Option<&'static Site>,
    pub return_address: usize,
}

pub fn reallocated(local: &Local, Reallocation { old, new_base, bytes, site, return_address }: Reallocation) {
    if new_base == 0 && bytes > 0 {
        old.map(|old| RECORDS.insert(old));
        return;
    }
    let stays = old.is_some_and(|old| old.base == new_base);
    if let Some(old) = old {
        let end_of_life =
            if stays { EndOfLife::UNPROVEN } else { EndOfLife::freed(local, Cause::Reallocated, site, return_address) };
        end_of_life.ends(old);
    }
    let description = match (old, site) {
        (Some(old), Some(site)) if old.description != site.description => {
            successor(old.description, Step::MoveTo(site.description))
        }
        (_, Some(site)) => Some(site.description),
        (Some(old), None) => successor(old.description, Step::DropViews),
        (None, None) => None,
    };
    let Some(description) = description.filter(|_| new_base != 0) else { return };
    track(local, Record { base: new_base, bytes, description, watched: stays && old.is_some_and(|old| old.watched) });
    if let Some(site) = site.filter(|site| site.description != description) {
        typing::hint(local, new_base, site);
    }
}

/// For memory that is freed where `local::enter` has refused.
#[cold]
pub fn defer_free(range: Range<usize>) {
    // A signal handler's own blocks have no records, and must not crowd out the notes for those that have.
    if RECORDS.may_have_any_in(range.clone()) {
        crate::sys::arch::local().defer_free(range);
    }
}
