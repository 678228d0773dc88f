//! The heap blocks of uninstrumented code. Under the checker each gets a record, which has an end and no type.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use typeart_rt_abi::Origin;

use crate::map::Record;
use crate::registry::{Site, recent_site_of_caller, site_of_caller};
use crate::sys::arch;
use crate::{heap, local, passing};

/// Instrumented code announces a block within so many bytes of code after its call of the allocator.
const ANNOUNCED_WITHIN: usize = 64;

static ENABLED: AtomicBool = AtomicBool::new(false);
static FORBIDDEN: AtomicBool = AtomicBool::new(false);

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

/// Whether a block that `caller` allocates needs a record from us.
#[inline(always)]
pub fn is_wanted(caller: usize) -> bool {
    is_enabled() && recent_site_of_caller(None, caller).is_none_or(|site| !site.is_announced.load(Relaxed))
}

/// The block that was allocated at `site` has been announced by the call that returns to `registrar`. If that directly
/// follows, the site is instrumented code, and its blocks need not be recorded twice.
#[inline(always)]
pub fn note_announcement(site: &Site, registrar: usize) {
    if registrar.wrapping_sub(site.facts.return_address) <= ANNOUNCED_WITHIN {
        site.is_announced.store(true, Relaxed);
    }
}

/// It must not attach the thread: libc may be calling `malloc` under a lock that attaching takes.
#[inline(never)]
pub fn track(base: usize, bytes: usize, caller: usize) {
    if arch::local().allocates_scratch.get() {
        return arch::local().scratch.set(base);
    }
    local::enter(|local| {
        let direct = site_of_caller(Origin::Uninstrumented, None, caller).filter(|_| base != 0)?;
        let site =
            passing::caller(local).map_or(Some(direct), |user| site_of_caller(Origin::Uninstrumented, None, user))?;
        heap::track(local, Record::new(base, bytes, site.description));
        local.just_allocated.set((base, Some(direct), site.description));
        Some(())
    });
}
