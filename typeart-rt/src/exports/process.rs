//! The start and the end of the process, and `fork`.

use crate::sys::{ForkLock, allocator, arch};
use crate::{deaths, local, map, readers, registry, statics, sys, thread, trace};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    local::contain(|| {
        sys::keeping_errno(trace::read_environment);
        sys::barrier::prepare();
        readers::find_in_new_modules();
        super::interposed::prepare();
        super::allocator::prepare();
        super::redirection::prepare();
        // SAFETY: the handlers stay loaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    });
}

extern "C" fn on_exit() {
    local::enter(|_| trace::print_counters());
}

/// The locks that come before the shards', outermost first. The last keeps the list of shards from growing.
fn outer_locks() -> impl Iterator<Item = ForkLock<'static>> {
    statics::fork_locks().into_iter().chain([thread::fork_lock(), registry::fork_lock(), map::shard_list_lock()])
}

fn inner_locks() -> impl Iterator<Item = ForkLock<'static>> {
    map::fork_locks().chain([deaths::fork_lock(), crate::gpu::fork_lock(), allocator::fork_lock()])
}

extern "C" fn before_fork() {
    let local = arch::local();
    // A signal handler that forks may have interrupted the holder of a lock.
    if !local.is_busy() && !local.is_attaching.get() {
        local.mark_busy();
        local.is_forking.set(true);
        outer_locks().for_each(ForkLock::hold);
        map::suspend_owners();
        inner_locks().for_each(ForkLock::hold);
    }
}

fn after_fork(is_in_child: bool) {
    let local = arch::local();
    if local.is_forking.replace(false) {
        // SAFETY: `before_fork` has taken them all.
        let release = |lock: ForkLock| unsafe { lock.release() };
        inner_locks().for_each(release);
        map::resume_owners(is_in_child);
        outer_locks().for_each(release);
        local.leave();
    }
}

extern "C" fn in_parent() {
    after_fork(false);
}

extern "C" fn in_child() {
    after_fork(true);
    local::enter(thread::retire_all_others);
}
