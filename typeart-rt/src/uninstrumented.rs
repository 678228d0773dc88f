//! The heap blocks of uninstrumented code. Under the checker each gets a record, which has an end and no type.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{Description, Origin};

use crate::heap;
use crate::local::{self, Local};
use crate::lockfree::Published;
use crate::lookup::spread;
use crate::map::Record;
use crate::registry::{self, Site};

/// Bounds the memory that generated code can use up. Further callers share one site without an address.
const MAX_CALLERS: usize = 1 << 14;
/// Instrumented code announces a block within so many bytes of code after its call of the allocator.
const ANNOUNCED_WITHIN: usize = 64;

static ENABLED: AtomicBool = AtomicBool::new(false);
static FORBIDDEN: AtomicBool = AtomicBool::new(false);
static RECENT: [Published<Site>; 1 << 10] = [const { Published::new() }; _];

/// One site for each return address of a call of the allocator.
#[derive(Default)]
pub struct Callers(FxHashMap<(Origin, usize), &'static Site>);

pub fn enable() {
    ENABLED.store(!FORBIDDEN.load(Relaxed), Relaxed);
}

/// Some calls of the allocator pass us by, and a record could outlive its block.
pub fn forbid() {
    FORBIDDEN.store(true, Relaxed);
}

#[inline(always)]
pub fn is_enabled() -> bool {
    ENABLED.load(Relaxed)
}

#[inline(always)]
fn recent_site(caller: usize) -> Option<&'static Site> {
    RECENT[spread(caller as u64, RECENT.len())].get().filter(|site| site.facts.return_address == caller)
}

/// Whether a block that `caller` allocates needs a record from us.
#[inline(always)]
pub fn is_wanted(caller: usize) -> bool {
    is_enabled() && recent_site(caller).is_none_or(|site| !site.is_announced.load(Relaxed))
}

/// The block that was allocated at `site` has been announced by the call that returns to `announcer`. If that directly
/// follows, the site is instrumented code, and its blocks need not be recorded twice.
#[inline(always)]
pub fn note_announcement(site: &Site, announcer: usize) {
    if announcer.wrapping_sub(site.facts.return_address) <= ANNOUNCED_WITHIN {
        site.is_announced.store(true, Relaxed);
    }
}

/// It must not attach the thread: libc may be calling `malloc` under a lock that attaching takes.
#[inline(never)]
pub fn track(base: usize, bytes: usize, caller: usize) {
    local::enter(|local| {
        let site = recent_site(caller).or_else(|| site_of(Origin::Uninstrumented, caller)).filter(|_| base != 0)?;
        heap::track(local, Record::new(base, bytes, site.description));
        local.just_allocated.set((base, Some(site)));
        Some(())
    });
}

/// Only inside `local::enter`.
pub fn announce_mapping(local: &Local, base: usize, bytes: usize) -> Option<()> {
    site_of(Origin::Mapping, 0).map(|site| heap::track(local, Record::new(base, bytes, site.description)))
}

#[cold]
fn site_of(origin: Origin, caller: usize) -> Option<&'static Site> {
    let site = registry::with(|registry| {
        let known = &registry.callers.0;
        let return_address =
            if known.len() < MAX_CALLERS || known.contains_key(&(origin, caller)) { caller } else { 0 };
        if let Some(site) = known.get(&(origin, return_address)) {
            return Some(*site);
        }
        let facts = Description { origin, return_address, ..Description::UNKNOWN };
        let site = registry.add_site(Site::new(SiteKind::Heap, None, facts))?;
        Some(*registry.callers.0.entry((origin, return_address)).or_insert(site))
    })?;
    if origin == Origin::Uninstrumented {
        RECENT[spread(caller as u64, RECENT.len())].set(site);
    }
    Some(site)
}
