//! Questions to the dynamic loader.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;

use super::keeping_errno;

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
