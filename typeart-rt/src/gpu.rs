//! The memory of GPUs, and what their kernels can write. Everything here runs inside `local::enter`.

use rustc_hash::{FxBuildHasher, FxHashMap};
use typeart_rt_abi::{Origin, Residence};

use crate::deaths::EndOfLife;
use crate::local::Local;
use crate::map::Record;
use crate::registry::{self, Described, Step, described, successor};
use crate::sys::{ForkLock, SpinLock};
use crate::{heap, passing, typing};

static KERNELS: SpinLock<FxHashMap<usize, u64>> = SpinLock::new(FxHashMap::with_hasher(FxBuildHasher));

pub fn fork_lock() -> ForkLock<'static> {
    KERNELS.for_fork()
}

pub fn add_kernel(kernel: usize, written_parameters: u64) {
    KERNELS.with(|kernels| kernels.insert(kernel, written_parameters));
}

pub fn written_parameters(kernel: usize) -> Option<u64> {
    KERNELS.with(|kernels| kernels.get(&kernel).copied())
}

pub fn set_residence(local: &Local, base: usize, residence: Residence) {
    let step = |old: &Described, offset| offset == 0 && !old.is_declared && old.public.residence != residence;
    typing::take_step(local, base, |old, offset| step(old, offset).then_some(Step::Reside(residence)));
}

/// For a block that the checker has seen allocated. Instrumented code then gives it a record with its type.
pub fn track(local: &Local, base: usize, bytes: usize, residence: Residence, caller: usize) -> Option<()> {
    let site = registry::site_of_caller(Origin::Uninstrumented, None, passing::caller(local).unwrap_or(caller))?;
    let description = successor(site.description, Step::Reside(residence))?;
    // Resetting a device frees its blocks unseen.
    heap::forget_range(base..base.checked_add(bytes)?, EndOfLife::UNPROVEN);
    heap::track(local, Record::new(base, bytes, description));
    Some(())
}

/// Whether the word at `address` can be read. A mapping may only reserve addresses, and a declared allocator may be a
/// device's.
pub fn is_on_host(record: Record, address: usize) -> bool {
    described(record.description).is_some_and(|it| {
        it.public.residence.is_host()
            && (!registry::is_heap(record.description) || typeart_rt_abi::probe::is_readable(address))
    })
}
