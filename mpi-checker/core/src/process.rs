//! Questions to the dynamic loader and the kernel.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::transmute;
use typeart_rt_abi::{ENTRY_POINT, EntryPoint, Interface, LIBRARY, VERSION};

/// Calls `visit` for each loaded object until it returns false.
fn for_each_object(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and our own pointer back.
        let (info, visit) = unsafe { (&*info, &mut *visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>()) };
        c_int::from(!visit(info))
    }
    // SAFETY: `step` expects what is passed here, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

/// The paths of the shared objects in this process.
pub fn loaded_objects() -> Vec<CString> {
    let mut paths = Vec::new();
    for_each_object(&mut |info| {
        // SAFETY: the loader gives every object a name, which is empty for the program.
        paths.push(unsafe { CStr::from_ptr(info.dlpi_name) }.to_owned());
        true
    });
    paths.retain(|path| !path.is_empty());
    paths
}

/// How many objects have ever been loaded.
pub(crate) fn loads() -> u64 {
    let mut loads = 0;
    for_each_object(&mut |info| {
        loads = info.dlpi_adds;
        false
    });
    loads
}

/// What we use of the runtime.
#[derive(Clone, Copy)]
pub(crate) struct RuntimeSymbols {
    pub interface: &'static Interface,
    pub untrack: extern "C" fn(address: usize),
}

/// `None` unless the program has loaded the runtime, which then stays loaded.
pub(crate) fn runtime_symbols() -> Option<RuntimeSymbols> {
    let path = loaded_objects().into_iter().find(|path| path.to_bytes().ends_with(LIBRARY.to_bytes()))?;
    // SAFETY: the strings end in a null, and the runtime defines these symbols with these types.
    let (entry, untrack) = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = |name: &CStr| libc::dlsym(library, name.as_ptr());
        (
            transmute::<*mut c_void, Option<EntryPoint>>(symbol(ENTRY_POINT)),
            transmute::<*mut c_void, Option<extern "C" fn(usize)>>(symbol(c"__typeart_free")),
        )
    };
    Some(RuntimeSymbols { interface: entry?(VERSION)?, untrack: untrack? })
}

/// False only if an access to the address is sure to fault.
pub(crate) fn is_mapped(address: usize) -> bool {
    let mut resident = 0;
    // SAFETY: `mincore` only looks at the page tables, and writes one byte for one page.
    let result = unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::mincore(std::ptr::without_provenance_mut(address - address % page), 1, &mut resident)
    };
    result == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

/// Identifies the calling thread among those that are running.
pub(crate) fn thread() -> usize {
    // SAFETY: this call has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// # Safety
/// The memory must be readable for as long as the result is used.
pub(crate) unsafe fn bytes<'a>(address: usize, length: usize) -> &'a [u8] {
    // SAFETY: by this function's contract.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), length) }
}

/// Exit handlers run in reverse order, and a preloaded library is set up before the program and even before the
/// handler that runs the libraries' destructors. So ours comes after every chance to call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER_EXIT_HANDLER: extern "C" fn() = {
    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn handle(status: c_int, _: *mut c_void) {
        crate::order::at_last_exit(status);
    }
    extern "C" fn register() {
        on_exit(handle, std::ptr::null_mut());
    }
    register
};
