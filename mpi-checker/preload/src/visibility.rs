//! Makes each look-up of a procedure find its interceptor, or nothing if the program's MPI lacks the procedure.
//!
//! Programs that serve several versions of MPI ask `dlsym` for the newer procedures, or refer to them weakly. So once
//! the library is known, we clear those entries of our symbol table, and the references that are already bound to them.

use crate::interceptors::ENTRIES;
use std::collections::{HashMap, HashSet};
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_core::Binding;
use typeart_mpi_core::host::runtime::Runtime;
use typeart_mpi_library::Linked;
use typeart_mpi_library::loader::{self, DT_STRTAB, DT_SYMTAB, Module};

/// It does nothing until an MPI library has been loaded, and then does its work once.
pub fn adjust_symbols() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let library = (!IS_DONE.load(Relaxed)).then(Linked::find_module).flatten();
    let Some(library) = library.filter(|_| !IS_DONE.swap(true, Relaxed)) else { return };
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
    let addresses = hide(&own, &missing);
    others().for_each(|module| unbind(module, &addresses));
    let in_c = ENTRIES.iter().filter(|entry| !matches!(entry.binding, Binding::Fortran));
    lead_here(&library, &own, in_c.map(|entry| entry.symbol).filter(|name| !missing.contains(name)));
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
fn hide(own: &Module, names: &HashSet<&CStr>) -> Vec<usize> {
    let mut addresses = Vec::new();
    change_symbols(own, |name, symbol| {
        if names.contains(name) {
            addresses.push(own.bias + std::mem::take(&mut symbol.st_value) as usize);
        }
    });
    addresses.sort_unstable();
    addresses
}

/// Makes the library's own symbols lead to the interceptors. A plugin that is loaded with `RTLD_DEEPBIND` and `dlsym`
/// on the library's handle look there first, and their calls would go unseen.
fn lead_here(library: &Module, own: &Module, names: impl Iterator<Item = &'static CStr>) {
    let detour = |name| {
        let procedure = loader::hidden_definition(name).filter(|&found| library.contains(found))?;
        Some((name.to_bytes(), (own.symbol(name).filter(|&found| own.contains(found))?, procedure)))
    };
    let detours: HashMap<_, _> = names.filter_map(detour).collect();
    loader::see_through(detours.values().copied().collect());
    change_symbols(library, |name, symbol| {
        // A tool in between may look up the name that it hides. That must not lead back to it.
        let detour = detours.get(name.to_bytes()).or_else(|| detours.get(&[b"P", name.to_bytes()].concat()[..]));
        let address = library.bias.wrapping_add(symbol.st_value as usize);
        if let Some((interceptor, _)) = detour.filter(|(_, procedure)| *procedure == address) {
            symbol.st_value = interceptor.wrapping_sub(library.bias) as u64;
        }
    });
}

/// Shows `change` each of the module's symbols that has to do with MPI, as the loader keeps it.
fn change_symbols(module: &Module, mut change: impl FnMut(&CStr, &mut libc::Elf64_Sym)) -> Option<()> {
    let (symbols, strings, count) = (module.table(DT_SYMTAB)?, module.table(DT_STRTAB)?, module.symbol_count()?);
    let segment =
        module.segments.iter().find(|it| it.p_type == libc::PT_LOAD && module.range(it).contains(&symbols))?;
    let rights = [(libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
    let granted = rights.into_iter().filter(|(flag, _)| segment.p_flags & flag != 0);
    let protection = granted.fold(libc::PROT_READ, |all, (_, right)| all | right);
    unprotected(symbols..symbols + count * size_of::<libc::Elf64_Sym>(), protection, || {
        for symbol in (0..count).map(|index| (symbols as *mut libc::Elf64_Sym).wrapping_add(index)) {
            // SAFETY: it is an entry of the table, whose names end in a null.
            unsafe {
                let name = CStr::from_ptr((strings + (*symbol).st_name as usize) as *const _);
                if is_mpi(name.to_bytes()) {
                    change(name, &mut *symbol);
                }
            }
        }
    });
    Some(())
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
