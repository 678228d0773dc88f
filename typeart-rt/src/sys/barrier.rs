//! Memory barriers for two sides, of which one runs all the time and the other rarely. See `membarrier(2)`.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence, fence};
use std::time::Duration;

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

fn membarrier(command: c_int) -> bool {
    // SAFETY: it takes no pointers.
    super::keeping_errno(|| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }) == 0
}

/// At the start: once there are more threads, this takes milliseconds.
pub fn prepare() {
    IS_AVAILABLE.store(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), Ordering::Relaxed);
}

/// Whether [`light_barrier`] may be relied on.
pub fn is_available() -> bool {
    IS_AVAILABLE.load(Ordering::Relaxed)
}

#[inline(always)]
pub fn light_barrier() {
    compiler_fence(Ordering::SeqCst);
}

/// Acts as if every other thread had run a full barrier.
pub fn heavy_barrier() {
    /// Far longer than a processor keeps a store to itself.
    const DRAINING_TIME: Duration = Duration::from_millis(1);
    // The program may have forbidden itself the call since the start.
    if !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
        IS_AVAILABLE.store(false, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let start = std::time::Instant::now();
        while start.elapsed() < DRAINING_TIME {
            std::thread::yield_now();
        }
    }
}
