//! The process that the checker lives in: its allocations, stacks, threads, signals and files, and where findings go.

#![allow(unsafe_code, reason = "this layer is the boundary to libc and to the runtime")]

pub(crate) mod folder;
pub mod gpu;
pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod reporter;
pub mod runtime;
pub mod signals;
pub(crate) mod stacks;
pub(crate) mod threads;
pub(crate) mod watch;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use typeart_layout::Type;
use typeart_report::journal::Totals;
use typeart_report::sink::{self, Key, Verdict};
use typeart_report::{Check, Finding, Settings};
use typeart_rt_abi::{Block, Death, Proof, TypeKey, Watch};

/// What is known about the program's memory.
pub(crate) trait Allocations: Sync {
    fn lookup(&self, address: usize) -> Option<Block>;
    /// For an argument of the call that this thread is making. The answer heeds the pointer that was passed.
    fn lookup_buffer(&self, address: usize, proof: &mut Proof) -> Option<Block>;
    /// The end of the Fortran array section that this thread's call has been given at `address`.
    fn section_end(&self, _address: usize) -> Option<usize> {
        None
    }
    /// Whether the program is known never to read the status of the call that this thread is making.
    fn is_status_unread(&self) -> bool {
        false
    }
    /// Proof that an address without a record is dead. The program's live frames lie above `frame`.
    fn lookup_dead(&self, address: usize, frame: usize) -> Option<Death>;
    fn watch(&self, address: usize) -> Option<Watch>;
    fn death(&self, watch: &Watch) -> Option<Death>;
    /// How many watched allocations have died.
    fn deaths(&'static self) -> &'static AtomicU64;
    /// MPI takes back memory that it has allocated.
    fn untrack(&self, address: usize);
    /// These bytes are one allocation, whatever parts of them the program is given.
    fn announce_mapping(&self, bytes: std::ops::Range<usize>);
    fn element_type(&self, key: TypeKey) -> Option<Type>;
    /// False only if an access to the address is sure to fault.
    fn is_mapped(&self, address: usize) -> bool;
}

/// Where findings go.
pub(crate) trait Sink: Sync {
    fn settings(&self) -> &Settings;
    /// `describe` runs only the first time that `key` is seen.
    fn report(&self, key: Key, describe: &mut dyn FnMut() -> Finding) -> Verdict;
    fn untracked(&self, site: usize, call: &str);
    fn stand_down(&self, checks: &[Check], reason: &'static str);
}

/// The process's journal.
pub(crate) struct Journal;

impl Sink for Journal {
    fn settings(&self) -> &Settings {
        sink::settings()
    }

    fn report(&self, key: Key, describe: &mut dyn FnMut() -> Finding) -> Verdict {
        sink::report(key, describe)
    }

    fn untracked(&self, site: usize, call: &str) {
        sink::untracked(site, call);
    }

    fn stand_down(&self, checks: &[Check], reason: &'static str) {
        sink::stand_down(checks, reason);
    }
}

/// A number that one thread at a time raises and any may read.
///
/// An atomic addition would wait for MPI's last store to reach the other rank.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, more: u64) {
        self.0.store(self.get() + more, Relaxed);
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How many buffers have been looked at.
#[derive(Default)]
pub(crate) struct BufferCounts {
    pub checked: Counter,
    pub raw: Counter,
    pub untracked: Counter,
    pub from_debug_info: Counter,
    pub size_only: Counter,
    pub without_debug_info: Counter,
}

/// What one call has added to those, in their order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally([u8; 6]);

impl BufferCounts {
    #[inline(always)]
    fn all(&self) -> [&Counter; 6] {
        [&self.checked, &self.raw, &self.untracked, &self.from_debug_info, &self.size_only, &self.without_debug_info]
    }

    /// For work that counts a few buffers.
    pub fn tally<T>(&self, work: impl FnOnce() -> T) -> (T, Tally) {
        let (before, result) = (self.all().map(Counter::get), work());
        (result, Tally(std::array::from_fn(|index| (self.all()[index].get() - before[index]) as u8)))
    }

    #[inline(always)]
    pub fn add(&self, Tally([checked, others @ ..]): Tally) {
        self.checked.add(checked.into());
        if others != [0; 5] {
            self.all()[1..].iter().zip(others).for_each(|(counter, more)| counter.add(more.into()));
        }
    }

    pub fn totals(&self, instrumented: bool) -> Totals {
        Totals {
            buffers_checked: self.checked.get(),
            buffers_raw: self.raw.get(),
            buffers_untracked: self.untracked.get(),
            buffers_from_debug_info: self.from_debug_info.get(),
            buffers_size_only: self.size_only.get(),
            buffers_without_debug_info: self.without_debug_info.get(),
            instrumented,
        }
    }
}
