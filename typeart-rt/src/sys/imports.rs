//! Redirects the calls that loaded modules make through their procedure linkage tables.
//!
//! Only call slots are changed, never a function's address as the program sees it, so pointers compare as before.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{keeping_errno, page_size};

const DT_NULL: i64 = 0;
const DT_PLTRELSZ: i64 = 2;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_JMPREL: i64 = 23;
const UNDEFINED: u16 = 0;

/// A function's name and its replacement, which must have the same C type.
type Redirections<'a> = &'a [(&'a CStr, usize)];

/// # Safety
/// Each replacement behaves as the function that it replaces. No other thread is loading a module, which holds inside
/// a library's constructor.
pub unsafe fn redirect(mut redirections: Redirections<'_>) {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, redirections: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded module, and passes on our pointer.
        unsafe { Module::new(&*info).redirect(*redirections.cast::<Redirections>()) };
        0
    }
    // SAFETY: `visit` gets the pointer that it expects.
    keeping_errno(|| unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut redirections).cast()) });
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

    unsafe fn redirect(&self, redirections: Redirections<'_>) -> Option<()> {
        let symbols = self.dynamic_address(DT_SYMTAB)? as *const libc::Elf64_Sym;
        let names = self.dynamic_address(DT_STRTAB)? as *const c_char;
        let count = self.dynamic_value(DT_PLTRELSZ)? / size_of::<libc::Elf64_Rela>();
        // SAFETY: these are the tables that the loader itself has relocated the module with.
        unsafe {
            for relocation in slice::from_raw_parts(self.dynamic_address(DT_JMPREL)? as *const libc::Elf64_Rela, count)
            {
                let symbol = &*symbols.add((relocation.r_info >> 32) as usize);
                let name = CStr::from_ptr(names.add(symbol.st_name as usize));
                if let Some(&(_, replacement)) = redirections.iter().find(|(wanted, _)| *wanted == name)
                    && symbol.st_shndx == UNDEFINED
                {
                    self.overwrite(self.bias + relocation.r_offset as usize, replacement);
                }
            }
        }
        Some(())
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
            if slot_word.load(Ordering::Relaxed) != value && protect(libc::PROT_READ | libc::PROT_WRITE) {
                slot_word.store(value, Ordering::Relaxed);
                protect(libc::PROT_READ);
            }
        }
    }
}
