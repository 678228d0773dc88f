//! Questions to the dynamic loader.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{arch, keeping_errno};

/// The definition that our own hides, or 0.
pub fn next_definition(name: &CStr) -> usize {
    definition(libc::RTLD_NEXT, name)
}

/// The definition that the program sees, or 0.
pub fn first_definition(name: &CStr) -> usize {
    definition(libc::RTLD_DEFAULT, name)
}

fn definition(scope: *mut c_void, name: &CStr) -> usize {
    // SAFETY: `scope` is one of the loader's pseudo-handles, and `name` is a C string.
    keeping_errno(|| unsafe {
        let address = libc::dlsym(scope, name.as_ptr());
        if address.is_null() {
            // The program must not find our failure in `dlerror`.
            libc::dlerror();
        }
        address as usize
    })
}

/// Where the library or executable that contains `address` starts.
pub fn module_of(address: usize) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` does not read the address, and fills `info` when it succeeds.
    unsafe {
        (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase as usize)
    }
}

pub fn is_in_executable(address: usize) -> bool {
    // SAFETY: `getauxval` has no preconditions.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    module_of(address) == module_of(headers as usize)
}

/// The definition that ours hides.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// 0 while this thread is looking it up: `dlsym` may call `free`.
    #[inline(always)]
    pub fn get(&self) -> usize {
        match self.address.load(Ordering::Relaxed) {
            0 => self.look_up(),
            address => address,
        }
    }

    pub fn set(&self, address: usize) {
        self.address.store(address, Ordering::Relaxed);
    }

    #[cold]
    fn look_up(&self) -> usize {
        let local = arch::local();
        if local.is_looking_up.replace(true) {
            return 0;
        }
        // If the program has libc ahead of us, nothing follows.
        let address = match next_definition(self.name) {
            0 => first_definition(self.name),
            address => address,
        };
        self.set(address);
        local.is_looking_up.set(false);
        address
    }
}
