//! Finds the MPI library's own definitions, and refuses a program that uses another MPI.

use std::ffi::{CStr, c_void};
use std::io::Write;
use std::sync::Once;
use typeart_mpi_core::loaded_objects;

struct Vendor {
    name: &'static str,
    checker: &'static str,
    /// A symbol that only this vendor's library defines.
    sign: &'static CStr,
}

const OPEN_MPI: Vendor =
    Vendor { name: "Open MPI", checker: "libtypeart_mpi_openmpi.so", sign: c"ompi_mpi_comm_world" };
const MPICH: Vendor = Vendor { name: "MPICH", checker: "libtypeart_mpi_mpich.so", sign: c"MPIR_Dup_fn" };

#[cfg(open_mpi)]
const OURS_AND_OTHER: [Vendor; 2] = [OPEN_MPI, MPICH];
#[cfg(not(open_mpi))]
const OURS_AND_OTHER: [Vendor; 2] = [MPICH, OPEN_MPI];

// The bindings must come from the same `mpi.h` as the interceptors, or one of these does not compile.
#[cfg(open_mpi)]
const _: u32 = mpi::ffi::OPEN_MPI;
#[cfg(not(open_mpi))]
const _: u32 = mpi::ffi::MPICH_NAME;

/// The definition that the program would have called without us. That may be another tool's.
#[cold]
pub fn hidden_definition(symbol: &CStr) -> *mut c_void {
    static VENDOR_CHECK: Once = Once::new();
    VENDOR_CHECK.call_once(refuse_other_vendor);
    // SAFETY: the name ends in a null.
    let next = unsafe { libc::dlsym(libc::RTLD_NEXT, symbol.as_ptr()) };
    let next = Some(next).filter(|next| !next.is_null()).or_else(|| in_any_object(symbol));
    next.unwrap_or_else(|| refuse(&format!("no loaded library defines {}", symbol.to_string_lossy())))
}

/// Also looks into plugins and what they depend on, which `RTLD_NEXT` does not.
pub fn in_any_object(symbol: &CStr) -> Option<*mut c_void> {
    let ours = object_base(in_any_object as *const c_void);
    loaded_objects().iter().find_map(|path| {
        // SAFETY: both strings end in a null, and the handle is closed only after its use.
        let found = unsafe {
            let object = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let found = (!object.is_null()).then(|| libc::dlsym(object, symbol.as_ptr()))?;
            libc::dlclose(object);
            found
        };
        (!found.is_null() && object_base(found) != ours).then_some(found)
    })
}

fn object_base(address: *const c_void) -> *mut c_void {
    // SAFETY: all zeros is a valid `Dl_info`, which `dladdr` fills in if it knows the address.
    unsafe {
        let mut info = std::mem::zeroed::<libc::Dl_info>();
        libc::dladdr(address, &mut info);
        info.dli_fbase
    }
}

fn refuse_other_vendor() {
    let [ours, other] = OURS_AND_OTHER;
    if in_any_object(other.sign).is_some() {
        refuse(&format!(
            "this checker was built for {}, but the program uses {}; preload {} instead",
            ours.name, other.name, other.checker
        ));
    }
}

fn refuse(reason: &str) -> ! {
    let _ = std::io::stderr().write_all(format!("typeart: error: {reason}\n").as_bytes());
    // SAFETY: ending the process is always possible. Exit handlers could call MPI, and so come back here.
    unsafe { libc::_exit(1) }
}
