//! Remembers how watched allocations died.
//!
//! A watch only marks the record and notes the time. When a marked record goes, its death is logged here. The log is
//! small and forgets, so a fault can be missed, but a death that it reports is certain.

use std::sync::atomic::{AtomicU64, Ordering};

use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{Block, Cause, Death, Place, Watch};

use crate::local::Local;
use crate::map::Record;
use crate::passing;
use crate::registry::Site;
use crate::sys::{ForkLock, SpinLock};

const BUCKETS: usize = 512;
const DEATHS_PER_BUCKET: usize = 8;

/// Why and where records end.
#[derive(Clone, Copy)]
pub struct EndOfLife {
    /// `None` if the memory may in fact live on.
    cause: Option<Cause>,
    site: Option<&'static Site>,
    return_address: usize,
}

impl EndOfLife {
    pub const UNPROVEN: Self = Self { cause: None, site: None, return_address: 0 };

    #[inline(always)]
    pub fn new(cause: Cause, site: Option<&'static Site>, return_address: usize) -> Self {
        Self { cause: Some(cause), site, return_address }
    }

    /// Memory that is freed now. Inside a library, the place is that of the user's call.
    #[inline(always)]
    pub fn freed(local: &Local, cause: Cause, site: Option<&'static Site>, return_address: usize) -> Self {
        let in_library = site.is_none_or(|site| matches!(site.kind, SiteKind::LibraryFree | SiteKind::LibraryHeap));
        match in_library.then(|| passing::caller(local)).flatten() {
            Some(caller) => Self::new(cause, None, caller),
            None => Self::new(cause, site, return_address),
        }
    }

    #[inline(always)]
    pub fn place(self) -> (Option<&'static Site>, usize) {
        (self.site, self.return_address)
    }

    pub fn of(self, block: Block) -> Option<Death> {
        let place = self.site.map_or(Place::UNKNOWN, |site| site.facts.place);
        Some(Death { block, cause: self.cause?, place, return_address: self.return_address })
    }

    /// `record` has just been removed.
    #[inline(always)]
    pub fn ends(self, record: Record) {
        crate::trace::ended(record);
        passing::forget(crate::sys::arch::local(), record);
        if record.watched && self.cause.is_some() {
            log(record, self);
        }
    }
}

#[derive(Clone, Copy)]
struct Logged {
    time: u64,
    base: usize,
    bytes: usize,
    end_of_life: EndOfLife,
}

struct Log(Vec<[Option<Logged>; DEATHS_PER_BUCKET]>);

/// Counts the deaths.
pub static CLOCK: AtomicU64 = AtomicU64::new(0);
/// The time of each bucket's latest death, which answers most questions without the lock.
static LATEST: [AtomicU64; BUCKETS] = [const { AtomicU64::new(0) }; BUCKETS];
static LOG: SpinLock<Log> = SpinLock::new(Log(Vec::new()));

pub fn fork_lock() -> ForkLock<'static> {
    LOG.for_fork()
}

pub fn now() -> u64 {
    CLOCK.load(Ordering::Acquire)
}

fn bucket_of(base: usize) -> usize {
    typeart_rt_abi::spread(base as u64, BUCKETS)
}

/// Only inside `local::enter`.
#[inline(never)]
fn log(Record { base, bytes, .. }: Record, end_of_life: EndOfLife) {
    LOG.with(|Log(buckets)| {
        if buckets.is_empty() && buckets.try_reserve_exact(BUCKETS).is_ok() {
            buckets.resize(BUCKETS, [None; DEATHS_PER_BUCKET]);
        }
        let bucket = buckets.get_mut(bucket_of(base)).into_iter().flatten();
        if let Some(oldest) = bucket.min_by_key(|death| death.map(|death| death.time)) {
            let time = now() + 1;
            *oldest = Some(Logged { time, base, bytes, end_of_life });
            LATEST[bucket_of(base)].store(time, Ordering::Release);
            CLOCK.store(time, Ordering::Release);
        }
    });
}

/// Whether [`death_of`] can have anything to tell.
#[inline(always)]
pub fn may_have_died(watch: &Watch) -> bool {
    LATEST[bucket_of(watch.block.base)].load(Ordering::Acquire) > watch.since
}

/// Only inside `local::enter`.
pub fn death_of(watch: &Watch) -> Option<Death> {
    let Watch { block, since } = *watch;
    LOG.with(|Log(buckets)| {
        let deaths = buckets.get(bucket_of(block.base))?.iter().flatten();
        // A smaller record at the same address may be just a piece of the watched one.
        let own = deaths.filter(|death| death.time > since && death.base == block.base && death.bytes >= block.bytes);
        own.min_by_key(|death| death.time)?.end_of_life.of(block)
    })
}
