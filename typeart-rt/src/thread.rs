//! The part of a thread's state that other threads see. It is set up on first use and recycled when the thread ends.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use typeart_rt_abi::Cause;

use crate::deaths::EndOfLife;
use crate::local::{self, Local};
use crate::lockfree::{Published, VariableStack};
use crate::map::{AddressMap, Record};
use crate::sys::stack_bounds::StackBounds;
use crate::sys::{ForkLock, SparseTable, SpinLock, allocator, arch};
use crate::{stack, statics, trace};

#[derive(Default)]
#[repr(align(128))]
pub struct Thread {
    /// The second list is for signal handlers that interrupt a change to the first.
    pub variables: [VariableStack; 2],
    pub index: u32,
    /// Its key in `STACKS`, or 0 if it is not in use.
    stack_base: AtomicUsize,
}

static THREADS: SparseTable<Published<Thread>, { 1 << 10 }, { 1 << 12 }> = SparseTable::new();
/// The threads' stacks. In the place of a description, each has its thread's index.
static STACKS: AddressMap = AddressMap::new();
static POOL: SpinLock<Pool> = SpinLock::new(Pool { count: 0, idle: Vec::new(), exit_key: None });

struct Pool {
    count: u32,
    idle: Vec<&'static Thread>,
    exit_key: Option<libc::pthread_key_t>,
}

pub fn fork_lock() -> ForkLock<'static> {
    POOL.for_fork()
}

impl Pool {
    fn take(&mut self) -> Option<(&'static Thread, libc::pthread_key_t)> {
        if self.exit_key.is_none() {
            let mut key = 0;
            // SAFETY: `key` is valid to write, and the destructor stays loaded.
            self.exit_key = (unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } == 0).then_some(key);
        }
        let key = self.exit_key?;
        Some((self.idle.pop().or_else(|| self.create())?, key))
    }

    fn create(&mut self) -> Option<&'static Thread> {
        let place = THREADS.get_or_create(self.count as usize).filter(|_| !allocator::is_exhausted())?;
        place.set(Box::leak(Box::new(Thread { index: self.count, ..Thread::default() })));
        self.count += 1;
        place.get()
    }
}

pub fn owner_of(address: usize) -> Option<&'static Thread> {
    THREADS.get(STACKS.find(address)?.description as usize)?.get()
}

/// Sets up the calling thread unless that is done. It has no effect inside `local::enter`, as libc may call `malloc`.
#[inline(always)]
pub fn attach(local: &Local) {
    if local.thread.get().is_none() {
        attach_now(local);
    }
}

#[cold]
fn attach_now(local: &Local) {
    if local.is_busy() || local.is_attaching.replace(true) {
        return;
    }
    let attached = local::contain(StackBounds::of_this_thread).flatten().and_then(|bounds| {
        let (thread, key) = local::enter(|_| POOL.with(Pool::take))??;
        // SAFETY: the key is valid. The value only has to be other than null, for the destructor to run.
        crate::sys::keeping_errno(|| unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(thread).cast()) });
        let stack = Record::new(bounds.low, bounds.high - bounds.low, thread.index);
        local::enter(|_| {
            STACKS.evict_around(stack);
            STACKS.insert(stack)
        });
        thread.stack_base.store(bounds.low, Ordering::Relaxed);
        local.thread.set(Some(thread));
        local.untraced_variables.set(Some(&thread.variables[0]).filter(|_| !trace::is_on()));
        local.bounds.set(bounds);
        // The answers may be about memory that has just turned out to be this thread's stack.
        local.recent.forget();
        Some(())
    });
    // After a failure the flag stays, so that the thread does not try again at every call.
    local.is_attaching.set(attached.is_none());
    statics::record_thread_locals();
}

/// If a later destructor of the program attaches the thread again, libc calls this again.
extern "C" fn on_exit(_: *mut c_void) {
    let local = arch::local();
    local.is_exiting.set(true);
    let extras = local::enter(|local| {
        let thread = local.thread.take()?;
        let bounds = local.bounds.take();
        local.untraced_variables.set(None);
        local.hint_cache.set(None);
        local.notes.set(None);
        let end_of_life = EndOfLife::new(Cause::ThreadEnded, None, 0);
        let extras = local.take_extras();
        extras.iter().flat_map(|extras| &extras.scoped).for_each(|&address| stack::pop_elsewhere(address, end_of_life));
        if bounds.exact {
            stack::forget_elsewhere(bounds.low..bounds.high, end_of_life);
        }
        retire(thread, end_of_life);
        extras
    });
    if let Some(mut extras) = extras.flatten() {
        while let Some(block) = extras.quarantine.release_oldest() {
            // SAFETY: the program has freed this block, and we have held that call back until now.
            unsafe { libc::free(block as *mut c_void) };
        }
    }
}

fn retire(thread: &'static Thread, end_of_life: EndOfLife) {
    STACKS.remove(thread.stack_base.swap(0, Ordering::Relaxed), |stack| stack.description == thread.index);
    for list in &thread.variables {
        // `pthread_exit` leaves frames behind.
        while let Some(variable) =
            list.writer(arch::stack_pointer()).and_then(|mut writer| writer.pop_below(usize::MAX))
        {
            end_of_life.ends(stack::record_of(variable));
        }
        list.reset();
    }
    statics::forget_thread_locals(thread, end_of_life);
    POOL.with(|pool| pool.idle.push(thread));
}

/// In the child of a `fork`, where libc will give the other threads' stacks to new threads.
pub fn retire_all_others(local: &Local) {
    let own = local.thread.get().map(|thread| thread.index);
    let threads = (0..POOL.with(|pool| pool.count)).filter_map(|index| THREADS.get(index as usize)?.get());
    for thread in threads.filter(|thread| Some(thread.index) != own && thread.stack_base.load(Ordering::Relaxed) != 0) {
        retire(thread, EndOfLife::UNPROVEN);
    }
}
