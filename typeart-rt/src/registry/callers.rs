//! Sites that are known by a return address: uninstrumented code's calls of the allocator, and the user's calls that
//! lead to an allocation inside a library.

use rustc_hash::FxHashMap;
use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{Description, Origin, Place};

use super::Site;
use crate::lockfree::Published;
use typeart_rt_abi::spread;

/// Bounds the memory that generated code can use up. Further callers share sites without an address.
const MAX_CALLERS: usize = 1 << 15;

static RECENT: [Published<Site>; 1 << 11] = [const { Published::new() }; _];

/// By the origin, the description of the site inside the library or 0, and the return address.
#[derive(Default)]
pub struct Callers(FxHashMap<(Origin, u32, usize), &'static Site>);

#[inline(always)]
fn place_for(inner: u32, caller: usize) -> &'static Published<Site> {
    &RECENT[spread(caller as u64 + (u64::from(inner) << 32), RECENT.len())]
}

/// The answer of [`site_of_caller`], if it is at hand.
#[inline(always)]
pub fn recent_site_of_caller(inner: Option<&Site>, caller: usize) -> Option<&'static Site> {
    let inner = inner.map_or(0, |site| site.description);
    place_for(inner, caller).get().filter(|site| site.facts.return_address == caller && site.inner == inner)
}

/// A site like `inner`, or one of raw blocks, whose place is `caller`. Only inside `local::enter`.
#[inline(always)]
pub fn site_of_caller(origin: Origin, inner: Option<&'static Site>, caller: usize) -> Option<&'static Site> {
    recent_site_of_caller(inner, caller)
        .filter(|site| site.facts.origin == origin)
        .or_else(|| add(origin, inner, caller))
}

#[cold]
fn add(origin: Origin, inner: Option<&'static Site>, caller: usize) -> Option<&'static Site> {
    let id = inner.map_or(0, |site| site.description);
    let site = super::with(|registry| {
        let known = &registry.callers.0;
        let has_room = known.len() < MAX_CALLERS || known.contains_key(&(origin, id, caller));
        let key = (origin, id, if has_room { caller } else { 0 });
        if let Some(site) = known.get(&key) {
            return Some(*site);
        }
        let facts = inner.map_or(Description::UNKNOWN, |site| site.facts);
        let mut site = Site::new(
            SiteKind::Heap,
            None,
            Description { origin, return_address: key.2, place: Place::UNKNOWN, ..facts },
        );
        (site.inner, site.element) = (id, inner.and_then(|site| site.element));
        site.hint_tag = inner.map_or(site.hint_tag, |site| site.hint_tag);
        let site = registry.add_site(site)?;
        Some(*registry.callers.0.entry(key).or_insert(site))
    })?;
    place_for(id, caller).set(site);
    Some(site)
}
