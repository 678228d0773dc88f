//! Gives live records further types. Everything here runs inside `local::enter`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use typeart_layout::embedded::SiteKind;
use typeart_layout::{Language, Shape};
use typeart_rt_abi::{View, ViewKind};

use crate::heap::RECORDS;
use crate::hint_cache::{self, HintCache};
use crate::local::Local;
use crate::lookup::{self, Found, Home};
use crate::map::{Record, Version};
use crate::registry::{Described, Site, Step, described, successor, type_info};
use crate::trace;
use crate::views::{self, Change, Element};

/// Set once there is raw storage on a stack, or a constructed object. Until then no hint changes a stack variable.
pub static STACK_TAKES_HINTS: AtomicBool = AtomicBool::new(false);

/// Whether [`hint`] is known to have nothing to do. This alone may run outside `local::enter`.
#[inline(always)]
pub fn is_known(local: &Local, address: usize, site: &Site) -> bool {
    local.hint_cache.get().is_some_and(|hint_cache| hint_cache.knows(site.hint_tag, address))
}

/// Whether the address can only lie in a variable with a declared type.
#[inline(always)]
pub fn is_declared(local: &Local, address: usize) -> bool {
    let bounds = local.bounds.get();
    bounds.contains(address) && bounds.exact && !STACK_TAKES_HINTS.load(Relaxed) && !crate::stack::any_elsewhere()
}

/// The quick part of [`hint`]: a block that an allocator's wrapper has just returned gets its type, as the last one did.
#[inline(always)]
pub fn hint_at_birth(address: usize, site: &Site) -> bool {
    let birth = site.last_birth.load(Relaxed);
    birth != 0
        && !crate::stack::any_elsewhere()
        && RECORDS.redescribe_recent(address, (birth >> 32) as u32, birth as u32).is_some()
}

/// The program holds `address` in a pointer to the site's type.
#[inline(always)]
pub fn hint(local: &Local, address: usize, site: &Site) {
    let may_remember = site.hint_tag.exists() && lookup::may_remember(local, address);
    let is_done = may_remember
        && hint_cache::of_thread(local).is_some_and(
            #[inline(always)]
            |hint_cache| match RECORDS.find_nearby(address) {
                Some((record, version)) => hint_record(hint_cache, record, Some(version), address, site),
                None => hint_distant(hint_cache, address, site),
            },
        );
    if !is_done {
        hint_anywhere(local, address, site);
    }
}

#[inline(never)]
fn hint_distant(hint_cache: &HintCache, address: usize, site: &Site) -> bool {
    RECORDS
        .find_versioned(address)
        .is_some_and(|(record, version)| hint_record(hint_cache, record, version, address, site))
}

/// Fails if another thread has changed the record meanwhile.
#[inline(always)]
fn hint_record(hint_cache: &HintCache, record: Record, version: Option<Version>, address: usize, site: &Site) -> bool {
    #[inline(never)]
    fn work_out(old: u32, offset: usize, site: &Site) -> u32 {
        described(old).and_then(|old| step_for_hint(old, offset, site)).map_or(old, |step| description_after(old, step))
    }
    let (old, offset) = (record.description, address - record.base);
    let new = hint_cache.effect(site.hint_tag, old, offset, || work_out(old, offset, site));
    if new != old {
        let birth = u64::from(old) << 32 | u64::from(new);
        if offset == 0 && site.last_birth.load(Relaxed) != birth {
            site.last_birth.store(birth, Relaxed);
        }
        return Found { record, home: Home::Map(&RECORDS) }.redescribe(new);
    }
    version.into_iter().for_each(|version| hint_cache.remember(site.hint_tag, address, version));
    true
}

#[inline(never)]
fn hint_anywhere(local: &Local, address: usize, site: &Site) {
    if site.element.is_some() {
        take_step(local, address, |old, offset| step_for_hint(old, offset, site));
    }
}

#[inline(always)]
fn step_for_hint(old: &Described, offset: usize, site: &Site) -> Option<Step> {
    if old.is_declared {
        note_carving(old, site);
    }
    let count = if matches!(site.kind, SiteKind::Header) { 1 } else { View::TO_THE_END };
    step_for(old, Change { kind: ViewKind::Held, offset, count, element: site.element? })
}

/// C programs declare an arena as `double` or `long`, for its alignment. It keeps that type for the C interface.
#[inline(never)]
fn note_carving(variable: &Described, hint: &Site) -> Option<()> {
    let (whole, held) = (&variable.only_type?.ty, &type_info(hint.element?.key)?.ty);
    let (element, count) = whole.innermost();
    let is_other = count > 1 && matches!(element.shape(), Shape::Scalar(_)) && element != held.innermost().0;
    (is_other && variable.public.language != Language::Fortran as u8)
        .then(|| variable.site.is_arena.store(true, Relaxed))
}

/// `None` if the change tells nothing new.
#[inline(always)]
fn step_for(old: &Described, change: Change) -> Option<Step> {
    (!old.is_mixed && !views::is_known(old.views(), &change, old.is_declared)).then_some(Step::Change(change))
}

/// Objects of the site's type are constructed in the `bytes` at `address`. Raw bytes only end the objects there.
pub fn construct(local: &Local, address: usize, bytes: usize, site: &Site) {
    if local.bounds.get().contains(address) {
        STACK_TAKES_HINTS.store(true, Relaxed);
    }
    match site.element {
        Some(element) if bytes < element.size => {}
        Some(element) => add_view(local, address, ViewKind::Constructed, bytes / element.size, element),
        None => take_step(local, address, |old, start| {
            let end = start.saturating_add(bytes);
            old.views().iter().any(|view| views::is_object_in(view, start..end)).then_some(Step::Destroy(start, end))
        }),
    }
}

#[inline(always)]
pub fn add_view(local: &Local, address: usize, kind: ViewKind, count: usize, element: &'static Element) {
    take_step(local, address, |old, offset| step_for(old, Change { kind, offset, count, element }));
}

/// `choose` is given the description of the record at `address`, and the offset in that record.
#[inline(always)]
pub fn take_step(local: &Local, address: usize, choose: impl Fn(&Described, usize) -> Option<Step>) {
    while let Some(found) = lookup::find(local, address)
        && let Some(step) = described(found.record.description).and_then(|old| choose(old, address - found.record.base))
        && !try_step(found, step)
    {}
}

/// Fails if another thread has changed the record meanwhile.
#[inline(never)]
fn try_step(found: Found, step: Step) -> bool {
    let description = description_after(found.record.description, step);
    trace::retyped(Record { description, ..found.record });
    found.redescribe(description)
}

fn description_after(old: u32, step: Step) -> u32 {
    // With no memory for a new view, the old ones alone could raise a false alarm. Id 0 describes nothing.
    successor(old, step).unwrap_or(0)
}
