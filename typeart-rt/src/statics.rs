//! The life of global and thread-local variables.

use std::sync::atomic::{AtomicUsize, Ordering};

use typeart_rt_abi::{Storage, View, ViewKind};

use crate::deaths::EndOfLife;
use crate::heap::RECORDS;
use crate::local::{self, Local};
use crate::map::Record;
use crate::registry::{Site, described};
use crate::sys::{ForkLock, SpinLock, arch};
use crate::thread::{self, Thread};
use crate::{trace, typing};

/// Only inside `local::enter`. Says whether the record is this site's own.
///
/// Several units may declare one variable, with different types and sizes: a `COMMON` block, a tentative or weak
/// definition. It then has the largest size, and matches each of the types.
pub fn declare(local: &Local, base: usize, bytes: usize, site: &Site) -> bool {
    let is_same_variable = |old: &Record| {
        old.base == base && described(old.description).is_some_and(|old| old.public.storage != Storage::Heap)
    };
    let Some(old) = RECORDS.find(base).filter(is_same_variable) else {
        let record = Record::new(base, bytes, site.description);
        if bytes > 0 {
            trace::began(record, RECORDS.insert(record));
        }
        return true;
    };
    if bytes > old.bytes {
        RECORDS.insert(Record { bytes, ..old });
    }
    if let Some(element) = site.element {
        typing::add_view(local, base, ViewKind::Declared, View::TO_THE_END, element);
    }
    false
}

/// Ends the variable at `base` if `site` was the first to declare it.
pub fn retract(base: usize, site: &Site, end_of_life: EndOfLife) {
    let is_own = |record: &Record| described(record.description).is_some_and(|old| std::ptr::eq(old.site, site));
    RECORDS.remove(base, is_own).into_iter().for_each(|record| end_of_life.ends(record));
}

/// Calls `__typeart_thread_local` for the calling thread's copy of each of a unit's variables.
pub type TlsRegistrar = extern "C" fn();

/// A thread's copy of a variable.
struct Instance {
    thread: u32,
    /// The number of its unit's registrar.
    registrar: usize,
    base: usize,
    site: &'static Site,
}

/// In the order of their numbers. The lock is held while one runs, so that its library cannot be closed.
static TLS_REGISTRARS: SpinLock<Vec<(usize, TlsRegistrar)>> = SpinLock::new(Vec::new());
static NEWEST_TLS_REGISTRAR: AtomicUsize = AtomicUsize::new(0);
static INSTANCES: SpinLock<Vec<Instance>> = SpinLock::new(Vec::new());

pub fn fork_locks() -> [ForkLock<'static>; 2] {
    [TLS_REGISTRARS.for_fork(), INSTANCES.for_fork()]
}

pub fn add_registrar(registrar: TlsRegistrar) {
    TLS_REGISTRARS.with(|all| all.push((NEWEST_TLS_REGISTRAR.fetch_add(1, Ordering::Relaxed) + 1, registrar)));
}

pub fn remove_registrar(registrar: TlsRegistrar, end_of_life: EndOfLife) {
    TLS_REGISTRARS.with(|all| {
        for (number, _) in all.extract_if(.., |&mut (_, other)| std::ptr::fn_addr_eq(other, registrar)) {
            forget_instances(|copy| copy.registrar == number, end_of_life);
        }
    });
}

pub fn forget_thread_locals(thread: &Thread, end_of_life: EndOfLife) {
    forget_instances(|copy| copy.thread == thread.index, end_of_life);
}

fn forget_instances(is_gone: impl Fn(&Instance) -> bool, end_of_life: EndOfLife) {
    INSTANCES.with(|all| {
        all.extract_if(.., |copy| is_gone(copy)).for_each(|copy| retract(copy.base, copy.site, end_of_life))
    });
}

/// Records the calling thread's copies of the variables of newly loaded units. Says whether there were any.
pub fn record_thread_locals() -> bool {
    let local = arch::local();
    let seen = local.thread_locals_seen.get();
    if seen == NEWEST_TLS_REGISTRAR.load(Ordering::Relaxed) || local.is_busy() || local.is_exiting.get() {
        return false;
    }
    if local.thread.get().is_none() {
        // That leads back here.
        thread::attach(local);
        return local.thread.get().is_some();
    }
    if local.is_attaching.replace(true) {
        return false;
    }
    TLS_REGISTRARS.with(|all| {
        for &(number, announce) in all.iter().filter(|&&(number, _)| number > seen) {
            local.thread_locals_seen.set(number);
            announce();
        }
        local.thread_locals_seen.set(NEWEST_TLS_REGISTRAR.load(Ordering::Relaxed));
    });
    local.is_attaching.set(false);
    true
}

/// An registrar's call.
pub fn declare_thread_local(base: usize, bytes: usize, site: impl FnOnce() -> Option<&'static Site>) {
    local::enter(|local| {
        let (thread, site) = (local.thread.get()?.index, site()?);
        let copy = Instance { thread, registrar: local.thread_locals_seen.get(), base, site };
        declare(local, base, bytes, site).then(|| INSTANCES.with(|all| all.push(copy)))
    });
}
