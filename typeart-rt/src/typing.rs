//! Gives live records further types. Everything here runs inside `local::enter`.

use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{View, ViewKind};

use crate::heap::RECORDS;
use crate::local::Local;
use crate::lookup::{self, Found, Home};
use crate::map::{Record, Stamp};
use crate::registry::{Described, Site, Step, described, successor};
use crate::trace;
use crate::verdicts::{self, Verdicts};
use crate::views::{self, Change, Element};

/// Whether [`hold`] is known to have nothing to do. This alone may run outside `local::enter`.
#[inline(always)]
pub fn is_known(local: &Local, address: usize, site: &Site) -> bool {
    local.verdicts.get().is_some_and(|verdicts| verdicts.knows(site.hold_tag, address))
}

/// The program holds `address` in a pointer to the site's type.
#[inline(always)]
pub fn hold(local: &Local, address: usize, site: &Site) {
    let may_remember = site.hold_tag.exists() && lookup::may_remember(local, address);
    let is_done = may_remember
        && verdicts::of_thread(local).is_some_and(
            #[inline(always)]
            |verdicts| match RECORDS.find_nearby(address) {
                Some((record, stamp)) => hold_record(verdicts, record, Some(stamp), address, site),
                None => hold_distant(verdicts, address, site),
            },
        );
    if !is_done {
        hold_anywhere(local, address, site);
    }
}

#[inline(never)]
fn hold_distant(verdicts: &Verdicts, address: usize, site: &Site) -> bool {
    RECORDS.find_stamped(address).is_some_and(|(record, stamp)| hold_record(verdicts, record, stamp, address, site))
}

/// Fails if another thread has changed the record meanwhile.
#[inline(always)]
fn hold_record(verdicts: &Verdicts, record: Record, stamp: Option<Stamp>, address: usize, site: &Site) -> bool {
    #[inline(never)]
    fn work_out(old: u32, offset: usize, site: &Site) -> u32 {
        described(old).and_then(|old| step_for_hold(old, offset, site)).map_or(old, |step| description_after(old, step))
    }
    let (old, offset) = (record.description, address - record.base);
    let new = verdicts.effect(site.hold_tag, old, offset, || work_out(old, offset, site));
    if new != old {
        return Found { record, home: Home::Map(&RECORDS) }.redescribe(new);
    }
    stamp.into_iter().for_each(|stamp| verdicts.remember(site.hold_tag, address, stamp));
    true
}

#[inline(never)]
fn hold_anywhere(local: &Local, address: usize, site: &Site) {
    if site.element.is_some() {
        take_step(local, address, |old, offset| step_for_hold(old, offset, site));
    }
}

#[inline(always)]
fn step_for_hold(old: &Described, offset: usize, site: &Site) -> Option<Step> {
    let count = if matches!(site.kind, SiteKind::Header) { 1 } else { View::TO_THE_END };
    step_for(old, Change { kind: ViewKind::Held, offset, count, element: site.element? })
}

/// `None` if the change tells nothing new.
#[inline(always)]
fn step_for(old: &Described, change: Change) -> Option<Step> {
    (!old.is_mixed && !views::is_known(old.views(), &change, old.is_declared)).then_some(Step::Change(change))
}

/// Objects of the site's type are constructed in the `bytes` at `address`. Raw bytes only end the objects there.
pub fn construct(local: &Local, address: usize, bytes: usize, site: &Site) {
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
fn take_step(local: &Local, address: usize, choose: impl Fn(&Described, usize) -> Option<Step>) {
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
