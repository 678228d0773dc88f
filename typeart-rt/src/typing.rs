//! Gives live records further types. Everything here runs inside `local::enter`.

use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{View, ViewKind};

use crate::local::Local;
use crate::lookup::{self, Found};
use crate::map::Record;
use crate::registry::{Described, Site, Step, described, successor};
use crate::trace;
use crate::views::{self, Change, Element};

/// The program holds `address` in a pointer to the site's type.
#[inline(always)]
pub fn hold(local: &Local, address: usize, site: &Site) {
    if let Some(element) = site.element {
        let count = if matches!(site.kind, SiteKind::Header) { 1 } else { View::TO_THE_END };
        add_view(local, address, ViewKind::Held, count, element);
    }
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
    take_step(local, address, |old, offset| {
        let change = Change { kind, offset, count, element };
        (!old.is_mixed && !views::is_known(old.views(), &change, old.is_declared)).then_some(Step::Change(change))
    });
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
    // With no memory for a new view, the old ones alone could raise a false alarm. Id 0 describes nothing.
    let description = successor(found.record.description, step).unwrap_or(0);
    trace::retyped(Record { description, ..found.record });
    found.redescribe(description)
}
