//! Takes back the interceptors of procedures that the program's MPI lacks.
//!
//! Programs that serve several versions of MPI ask `dlsym` for the newer procedures, or refer to them weakly. So once
//! the library is known, we clear those entries of our symbol table, and the references that are already bound to them.

use crate::interceptors::ENTRIES;
use std::collections::HashSet;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_core::host::runtime::Runtime;
use typeart_mpi_library::Linked;
use typeart_mpi_library::loader::{self, DT_STRTAB, DT_SYMTAB, Module};

/// It does nothing until an MPI library has been loaded, and then does its work once.
pub fn hide_missing_procedures() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.load(Relaxed) || Linked::find_module().is_none() || IS_DONE.swap(true, Relaxed) {
        return;
    }
    Runtime::get();
    let (Some(own), modules) = (Module::own(), loader::modules()) else { return };
    let others = || modules.iter().filter(|module| module.bias != own.bias);
    // Most look-ups that would fail are saved: a name that no module mentions has no definition.
    let mentioned: HashSet<_> = others().flat_map(Module::names).filter(|name| is_mpi(name)).collect();
    let is_mentioned = |name: &[u8]| {
        mentioned.contains(name) || [b"P", b"p"].iter().any(|p| mentioned.contains(&[&p[..], name].concat()[..]))
    };
    let is_missing = |name: &&CStr| !is_mentioned(name.to_bytes()) || loader::hidden_definition(name).is_none();
    let missing: HashSet<_> = ENTRIES.iter().map(|entry| entry.symbol).filter(is_missing).collect();
    let addresses = hide(&own, &missing).unwrap_or_default();
    others().for_each(|module| unbind(module, &addresses));
    crate::gpu::redirect_imports(&modules);
}

/// The linker lets `MPI_Send` share the bytes of `PMPI_Send`.
fn is_mpi(name: &[u8]) -> bool {
    name.windows(3).take(2).any(|part| part.eq_ignore_ascii_case(b"mpi"))
}

/// Runs `change` with pages writable that otherwise have this protection.
pub fn unprotected(range: Range<usize>, protection: libc::c_int, change: impl FnOnce()) {
    // SAFETY: the pages are mapped, and get their protection back.
    unsafe {
        let start = range.start - range.start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let protect = |protection| libc::mprotect(start as *mut _, range.end - start, protection) == 0;
        if protect(protection | libc::PROT_WRITE) {
            change();
            protect(protection);
        }
    }
}

/// Returns the addresses of the symbols, sorted. The loader passes over a symbol whose value is 0.
fn hide(own: &Module, names: &HashSet<&CStr>) -> Option<Vec<usize>> {
    const DT_GNU_HASH: usize = 0x6fff_fef5;
    let (symbols, strings) = (own.table(DT_SYMTAB)?, own.table(DT_STRTAB)?);
    let segment = own.segments.iter().find(|it| it.p_type == libc::PT_LOAD && own.range(it).contains(&symbols))?;
    // SAFETY: these are the loader's tables of this library. The hash table has four words, a filter, buckets with the
    // first symbol of each chain, and a word for each symbol that is odd at a chain's end.
    let count = unsafe {
        let header = own.table(DT_GNU_HASH)? as *const u32;
        let [buckets, first, filter] = [0, 1, 2].map(|index| *header.add(index) as usize);
        let buckets = std::slice::from_raw_parts(header.add(4 + 2 * filter), buckets);
        (*buckets.iter().max()? as usize..).find(|symbol| *buckets.as_ptr_range().end.add(symbol - first) & 1 == 1)? + 1
    };
    let mut addresses = Vec::new();
    let protection = libc::PROT_READ | if segment.p_flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
    unprotected(symbols..symbols + count * size_of::<libc::Elf64_Sym>(), protection, || {
        for symbol in (0..count).map(|index| (symbols as *mut libc::Elf64_Sym).wrapping_add(index)) {
            // SAFETY: it is an entry of the table, whose names end in a null.
            unsafe {
                if names.contains(CStr::from_ptr((strings + (*symbol).st_name as usize) as *const _)) {
                    addresses.push(own.bias + (*symbol).st_value as usize);
                    (*symbol).st_value = 0;
                }
            }
        }
    });
    addresses.sort_unstable();
    Some(addresses)
}

/// Clears the module's references to these addresses. They lie where the loader has written and then forbidden writing.
fn unbind(module: &Module, addresses: &[usize]) {
    let Some(segment) = module.segments.iter().find(|segment| segment.p_type == libc::PT_GNU_RELRO) else { return };
    let (Some((&lowest, &highest)), true) = (addresses.first().zip(addresses.last()), module.names().any(is_mpi))
    else {
        return;
    };
    let range = module.range(segment);
    // SAFETY: this call has no precondition.
    let protected_end = range.end - range.end % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    for slot in (range.start.next_multiple_of(8)..protected_end).step_by(8) {
        // SAFETY: the word lies in the segment.
        let word = unsafe { *(slot as *const usize) };
        if (lowest..=highest).contains(&word) && addresses.binary_search(&word).is_ok() {
            // SAFETY: without us, the loader would have written 0 there.
            unprotected(slot..slot + 8, libc::PROT_READ, || unsafe { *(slot as *mut usize) = 0 });
        }
    }
}
