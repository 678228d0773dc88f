//! Requests of their own for the sends that MPI finishes at once, which it gives one and the same handle.

use super::{Linked, ask};
use crate::Handle;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// MPI's requests are limited, and a program that never waits for its sends must not run out of them.
const MOST_OPEN: usize = 1 << 10;
static OPEN: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" fn describe(library: &Linked, status: *mut c_void) -> c_int {
    // SAFETY: MPI passes room for a status.
    unsafe {
        pmpi!(library, Status_set_cancelled(status, 0));
        pmpi!(library, Status_set_elements(status, library.constants.byte, 0));
    }
    0
}

extern "C" fn free(_: &Linked) -> c_int {
    OPEN.fetch_sub(1, Relaxed);
    0
}

extern "C" fn cancel(_: &Linked, _is_complete: c_int) -> c_int {
    0
}

impl Linked {
    /// # Safety
    /// As for [`crate::Control::own_request`].
    pub(super) unsafe fn trade_if_complete(&'static self, mut send: Handle) -> Option<Handle> {
        (OPEN.load(Relaxed) < MOST_OPEN).then_some(())?;
        let (state, ignore) = (std::ptr::from_ref(self), self.constants.statuses_ignore);
        let [describe, free, cancel] = [describe as *const (), free as *const (), cancel as *const ()];
        // SAFETY: the callbacks have the standard's types, and the send's request is ours to complete.
        unsafe {
            let mut own = self.ask_handle(|own| pmpi!(self, Grequest_start(describe, free, cancel, state, own)))?;
            OPEN.fetch_add(1, Relaxed);
            pmpi!(self, Grequest_complete(own));
            // The handle may also be that of a send under way, if another thread has just ended its last owner.
            if ask::<c_int>(|done| pmpi!(self, Test(&mut send.0, done, ignore))).is_some_and(|done| done != 0) {
                return Some(own);
            }
            pmpi!(self, Wait(&mut own.0, ignore));
        }
        None
    }
}
