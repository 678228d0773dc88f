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

/// The definition that the code at `caller` sees, whose module may have been loaded with `RTLD_LOCAL`, or 0.
pub fn definition_for(caller: usize, name: &CStr) -> usize {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    match first_definition(name) {
        // SAFETY: `dladdr` fills `info` when it succeeds. The module is loaded already, and its handle is closed once.
        0 => unsafe {
            if libc::dladdr(caller as *const c_void, info.as_mut_ptr()) == 0 {
                return 0;
            }
            let module = libc::dlopen(info.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if module.is_null() { 0 } else { (definition(module, name), libc::dlclose(module)).0 }
        },
        address => address,
    }
}

fn definition(scope: *mut c_void, name: &CStr) -> usize {
    // SAFETY: `scope` is a handle of the loader's, and `name` is a C string.
    keeping_errno(|| unsafe {
        let address = libc::dlsym(scope, name.as_ptr());
        if address.is_null() {
            // The program must not find our failure in `dlerror`.
            libc::dlerror();
        }
        address as usize
    })
}

/// The version of the symbols that glibc has had from its start on this processor.
const OLDEST_VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// Whether the program's calls of `name`, which we define as libc does, reach our definition first.
pub fn comes_here(name: &CStr) -> bool {
    // SAFETY: the handle is the loader's own, and both are C strings.
    let versioned =
        keeping_errno(|| unsafe { libc::dlvsym(libc::RTLD_DEFAULT, name.as_ptr(), OLDEST_VERSION.as_ptr()) });
    // `dlvsym` passes over definitions without a version, and `dlsym` over ours.
    module_of(versioned as usize) == module_of(comes_here as *const () as usize)
        && first_definition(name) == next_definition(name)
}

/// Whether `address` is an entry of the executable's linkage table, which stands for a function whose address it takes.
pub fn is_linkage_entry(address: usize) -> bool {
    const RTLD_DL_SYMENT: i32 = 1;
    let (mut info, mut symbol) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: `dladdr1` does not read the address, and points `symbol` at an entry of a symbol table or at nothing.
    unsafe {
        libc::dladdr1(address as *const c_void, info.as_mut_ptr(), &mut symbol, RTLD_DL_SYMENT) != 0
            && symbol.cast::<libc::Elf64_Sym>().as_ref().is_some_and(|symbol| symbol.st_shndx == 0)
    }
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

    /// 0 while this thread is looking it up: `dlsym` may call the allocator.
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.known().unwrap_or_else(|| self.look_up())
    }

    #[inline(always)]
    pub fn known(&self) -> Option<usize> {
        Some(self.address.load(Ordering::Relaxed)).filter(|&address| address != 0)
    }

    pub fn name(&self) -> &'static CStr {
        self.name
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
