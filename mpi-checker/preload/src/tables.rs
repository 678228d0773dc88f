//! Changes the loader's tables in memory.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::Release};
use typeart_mpi_library::loader::{DT_SYMTAB, Module};

fn page_size() -> usize {
    // SAFETY: this call has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Runs `change` with these bytes of a module writable.
fn unprotected(module: &Module, range: Range<usize>, change: impl FnOnce()) -> Option<()> {
    let segment = |kind| module.segments.iter().find(|it| it.p_type == kind && module.range(it).contains(&range.start));
    // After relocation, the loader protects the whole pages of this segment.
    let sealed =
        segment(libc::PT_GNU_RELRO).filter(|it| range.start < module.range(it).end / page_size() * page_size());
    let flags = sealed.map_or(segment(libc::PT_LOAD)?.p_flags, |_| libc::PF_R);
    if flags & libc::PF_W != 0 {
        change();
        return Some(());
    }
    let protection = libc::PROT_READ | if flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
    let start = range.start / page_size() * page_size();
    // SAFETY: the pages are mapped, and get their protection back.
    let protect =
        |protection| (unsafe { libc::mprotect(start as *mut _, range.end - start, protection) } == 0).then_some(());
    protect(protection | libc::PROT_WRITE)?;
    change();
    protect(protection)
}

/// A word that the loader has filled with an address.
pub struct Slot<'a> {
    module: &'a Module,
    word: &'a AtomicUsize,
}

impl<'a> Slot<'a> {
    pub fn at(module: &'a Module, address: usize) -> Option<Self> {
        let is_word = module.contains(address) && address.is_multiple_of(size_of::<usize>());
        // SAFETY: it is an aligned word of the module.
        is_word.then(|| Self { module, word: unsafe { AtomicUsize::from_ptr(address as *mut usize) } })
    }

    pub fn get(&self) -> usize {
        self.word.load(Relaxed)
    }

    pub fn set(&self, value: usize) {
        let address = self.word.as_ptr().addr();
        unprotected(self.module, address..address + size_of::<usize>(), || self.word.store(value, Release));
    }
}

/// Shows `change` each of the module's symbols.
pub fn change_symbols(module: &Module, change: impl FnMut(&CStr, &mut libc::Elf64_Sym)) {
    // SAFETY: that is the type of the table's entries.
    unsafe { change_entries(module, DT_SYMTAB, change) };
}

/// Shows `change` the version of each of the module's symbols.
pub fn change_versions(module: &Module, change: impl FnMut(&CStr, &mut u16)) {
    const DT_VERSYM: usize = 0x6fff_fff0;
    // SAFETY: as above.
    unsafe { change_entries(module, DT_VERSYM, change) };
}

/// # Safety
/// The table has a `T` for each symbol.
unsafe fn change_entries<T>(module: &Module, tag: usize, mut change: impl FnMut(&CStr, &mut T)) -> Option<()> {
    let (table, count) = (module.table(tag)?, module.symbol_count()?);
    unprotected(module, table..table + count * size_of::<T>(), || {
        for index in 0..count {
            // SAFETY: by this function's contract.
            unsafe { module.symbol_at(index).inspect(|(name, _)| change(name, &mut *(table as *mut T).add(index))) };
        }
    })
}
