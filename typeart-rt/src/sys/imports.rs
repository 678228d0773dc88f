//! Reads what loaded modules import, and redirects the calls that they make through their procedure linkage tables.
//!
//! A function's address as the program sees it is never changed, so pointers compare as before.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{keeping_errno, page_size};

const DT_NULL: i64 = 0;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
/// `DT_JMPREL` and `DT_PLTRELSZ`.
const CALLS: [i64; 2] = [23, 2];
/// `DT_RELA` and `DT_RELASZ`.
const ADDRESSES: [i64; 2] = [7, 8];

/// Calls of the function `name` that lead to `from` go to `to` instead, which has the same C type.
pub struct Redirection {
    pub name: &'static CStr,
    pub from: usize,
    pub to: usize,
}

/// # Safety
/// Each replacement behaves as the function that it replaces. No other thread is loading a module, which holds inside
/// a library's constructor.
pub unsafe fn redirect(redirections: &[Redirection]) {
    // SAFETY: the caller's promise.
    each_module(|module| unsafe { module.redirect(redirections) });
}

/// Gives `visit` the name of each symbol that another module's relocations refer to.
pub fn each_import(mut visit: impl FnMut(&[u8])) {
    each_module(|module| {
        if !module.contains(loads as *const () as usize) {
            module.slots(CALLS).chain(module.slots(ADDRESSES)).for_each(|(_, name)| visit(name.to_bytes()));
        }
    });
}

/// How many modules have been loaded so far.
pub fn loads() -> u64 {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded module, and passes on our pointer.
        unsafe { count.cast::<u64>().write((*info).dlpi_adds) };
        1
    }
    let mut count = 0u64;
    // SAFETY: `first` gets the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}

fn each_module<F: FnMut(&Module)>(mut work: F) {
    unsafe extern "C" fn visit<F: FnMut(&Module)>(info: *mut libc::dl_phdr_info, _: usize, work: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded module, and passes on our pointer.
        unsafe { (*work.cast::<F>())(&Module::new(&*info)) };
        0
    }
    // SAFETY: `visit` gets the pointer that it expects.
    keeping_errno(|| unsafe { libc::dl_iterate_phdr(Some(visit::<F>), (&raw mut work).cast()) });
}

struct Module<'a> {
    bias: usize,
    headers: &'a [libc::Elf64_Phdr],
}

impl<'a> Module<'a> {
    unsafe fn new(info: &'a libc::dl_phdr_info) -> Self {
        // SAFETY: `dlpi_phdr` points to `dlpi_phnum` headers.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        Self { bias: info.dlpi_addr as usize, headers }
    }

    fn segment(&self, kind: u32) -> Option<std::ops::Range<usize>> {
        let header = self.headers.iter().find(|header| header.p_type == kind)?;
        let start = self.bias + header.p_vaddr as usize;
        Some(start..start + header.p_memsz as usize)
    }

    fn dynamic_value(&self, wanted: i64) -> Option<usize> {
        let first = self.segment(libc::PT_DYNAMIC)?.start as *const [i64; 2];
        // SAFETY: the dynamic section is a list of tags and values that ends with `DT_NULL`.
        let entries = (0..).map(|index| unsafe { first.add(index).read() });
        entries.take_while(|&[tag, _]| tag != DT_NULL).find(|&[tag, _]| tag == wanted).map(|[_, value]| value as usize)
    }

    /// The loader adds the bias to these in place, unless the section is read-only.
    fn dynamic_address(&self, wanted: i64) -> Option<usize> {
        self.dynamic_value(wanted).map(|value| if value < self.bias { value + self.bias } else { value })
    }

    fn contains(&self, address: usize) -> bool {
        let mut loaded = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        loaded.any(|header| address.wrapping_sub(self.bias + header.p_vaddr as usize) < header.p_memsz as usize)
    }

    /// Each slot that the table with these two tags relocates, and the name of its symbol.
    fn slots(&self, [start, bytes]: [i64; 2]) -> impl Iterator<Item = (usize, &'a CStr)> {
        let tables = || {
            let count = self.dynamic_value(bytes)? / size_of::<libc::Elf64_Rela>();
            // SAFETY: the loader itself has relocated the module with this table.
            let table =
                unsafe { slice::from_raw_parts(self.dynamic_address(start)? as *const libc::Elf64_Rela, count) };
            let symbols = self.dynamic_address(DT_SYMTAB)? as *const libc::Elf64_Sym;
            Some((table, symbols, self.dynamic_address(DT_STRTAB)? as *const c_char))
        };
        let bias = self.bias;
        tables().into_iter().flat_map(move |(table, symbols, names)| {
            table.iter().filter(|relocation| relocation.r_info >> 32 != 0).map(move |relocation| {
                // SAFETY: a relocation's symbol is in the symbol table, and that one's name in the string table.
                let name = unsafe {
                    CStr::from_ptr(names.add((*symbols.add((relocation.r_info >> 32) as usize)).st_name as usize))
                };
                (bias + relocation.r_offset as usize, name)
            })
        })
    }

    unsafe fn redirect(&self, redirections: &[Redirection]) {
        // libc takes the addresses of `malloc` and `free`, so its calls of them go through those slots.
        let is_libc = self.contains(libc::gnu_get_libc_version as *const () as usize);
        for (slot, name) in self.slots(CALLS).chain(self.slots(ADDRESSES).take_while(|_| is_libc)) {
            let Some(redirection) = redirections.iter().find(|it| it.name == name) else { continue };
            // SAFETY: the slot is a word of the module's table.
            unsafe {
                let target = AtomicUsize::from_ptr(slot as *mut usize).load(Ordering::Relaxed);
                // A slot that is not bound yet leads into its own module. Any other is somebody else's hook.
                if !self.contains(redirection.from) && (target == redirection.from || self.contains(target)) {
                    self.overwrite(slot, redirection.to);
                }
            }
        }
    }

    unsafe fn overwrite(&self, slot: usize, value: usize) {
        let page_of = |address: usize| address - address % page_size();
        // The loader protects the whole pages of this segment.
        let is_protected =
            self.segment(libc::PT_GNU_RELRO).is_some_and(|it| (page_of(it.start)..page_of(it.end)).contains(&slot));
        // SAFETY: the slot is a word of the module's table, and its page gets its protection back.
        unsafe {
            let slot_word = AtomicUsize::from_ptr(slot as *mut usize);
            let protect =
                |access| !is_protected || libc::mprotect(page_of(slot) as *mut c_void, page_size(), access) == 0;
            if protect(libc::PROT_READ | libc::PROT_WRITE) {
                slot_word.store(value, Ordering::Relaxed);
                protect(libc::PROT_READ);
            }
        }
    }
}
