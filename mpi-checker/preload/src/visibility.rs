//! Makes each look-up of a procedure find its interceptor, or nothing if the program would not have it without us.
//!
//! Programs ask `dlsym` whether MPI is loaded and whether it has the newer procedures, or refer to these weakly.

use crate::interceptors::ENTRIES;
use crate::tables::{Slot, change_symbols, change_versions};
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_core::Binding;
use typeart_mpi_core::host::runtime::Runtime;
use typeart_mpi_library::Linked;
use typeart_mpi_library::loader::{self, Module, is_mpi};

/// The version of a symbol that has none.
const UNVERSIONED: u16 = 1;
/// A module's oldest version, marked as hidden. References bind to such a symbol, and `dlsym` passes over it.
const ONLY_FOR_REFERENCES: u16 = 0x8002;

/// Whether the process has started without MPI, as interpreters do, and launchers and shells.
static IS_WITHOUT_MPI: AtomicBool = AtomicBool::new(false);

pub fn at_start() {
    if loader::next_definition(c"PMPI_Initialized").is_some() {
        return adjust_symbols();
    }
    Module::own().inspect(|own| replace_versions(own, UNVERSIONED, ONLY_FOR_REFERENCES));
    IS_WITHOUT_MPI.store(true, Relaxed);
}

pub fn after_loading() {
    if IS_WITHOUT_MPI.load(Relaxed) {
        adjust_symbols();
        keep_stubs();
    }
}

/// The serial build of a library has stubs in place of MPI. As a plugin it would get ours, and with them another's MPI.
fn keep_stubs() {
    let modules = loader::modules();
    let library = LazyCell::new(Linked::find_module);
    let has_stubs = |it: &&Module| it.function(c"MPI_Init").is_some() && it.function(c"PMPI_Init").is_none();
    let is_serial = |module: &&Module| library.as_ref().is_none_or(|library| !module.needs(library));
    for stubs in modules.iter().filter(has_stubs).filter(is_serial) {
        for user in modules.iter().filter(|it| it.bias == stubs.bias || it.needs(stubs)).filter(is_serial) {
            let imports = user.imports().filter(|(_, name)| is_mpi(name.to_bytes()));
            let own =
                imports.filter_map(|(address, name)| Some((Slot::at(user, address)?, name, stubs.function(name)?)));
            // One that every module sees comes before the plugin's own.
            own.filter(|(_, name, _)| loader::next_definition(name).is_none())
                .for_each(|(slot, _, stub)| slot.set(stub));
        }
    }
}

/// It does nothing until an MPI library has been loaded, and then does its work once.
pub fn adjust_symbols() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let library = (!IS_DONE.load(Relaxed)).then(Linked::find_module).flatten();
    let Some(library) = library.filter(|_| !IS_DONE.swap(true, Relaxed)) else { return };
    Runtime::get();
    let (Some(own), modules) = (Module::own(), loader::modules()) else { return };
    if IS_WITHOUT_MPI.load(Relaxed) {
        replace_versions(&own, ONLY_FOR_REFERENCES, UNVERSIONED);
    }
    let users: Vec<_> = modules.iter().filter(|it| it.bias != own.bias && it.names().any(is_mpi)).collect();
    let is_missing = |name: &&CStr| users.iter().all(|module| module.function(name).is_none());
    let missing: HashSet<_> = ENTRIES.iter().map(|entry| entry.symbol).filter(is_missing).collect();
    let in_c = ENTRIES.iter().filter(|entry| !matches!(entry.binding, Binding::Fortran)).map(|entry| entry.symbol);
    let mut changes = lead_here(&library, &own, in_c.filter(|name| !missing.contains(name)));
    changes.extend(hide(&own, &missing));
    users.iter().for_each(|module| rebind(module, &changes));
    crate::gpu::redirect_imports(&modules);
}

fn replace_versions(own: &Module, old: u16, new: u16) {
    change_versions(own, |name, version| {
        if *version == old && is_mpi(name.to_bytes()) {
            *version = new;
        }
    });
}

/// For each name whose symbol has changed: the address that it had, and the one that it has now.
type Changes = HashMap<Vec<u8>, (usize, usize)>;

/// The loader passes over a symbol whose value is 0.
fn hide(own: &Module, names: &HashSet<&CStr>) -> Changes {
    let mut changes = Changes::new();
    change_symbols(own, |name, symbol| {
        if names.contains(name) {
            changes.insert(name.to_bytes().into(), (own.bias + std::mem::take(&mut symbol.st_value) as usize, 0));
        }
    });
    changes
}

/// Makes the library's own symbols lead to the interceptors. A plugin that is loaded with `RTLD_DEEPBIND` and `dlsym`
/// on the library's handle look there first, and their calls would go unseen.
fn lead_here(library: &Module, own: &Module, names: impl Iterator<Item = &'static CStr>) -> Changes {
    let detour = |name| {
        let procedure =
            library.function(name).filter(|&it| loader::next_definition(name).is_none_or(|next| next == it))?;
        Some((name.to_bytes(), (own.function(name)?, procedure)))
    };
    let (detours, mut changes): (HashMap<_, _>, _) = (names.filter_map(detour).collect(), Changes::new());
    loader::see_through(detours.values().copied().collect());
    change_symbols(library, |name, symbol| {
        let (name, address) = (name.to_bytes(), library.bias.wrapping_add(symbol.st_value as usize));
        // A tool in between may look up the name that it hides. That must not lead back to it.
        let detour = detours.get(name).or_else(|| is_mpi(name).then(|| detours.get(&[b"P", name].concat()[..]))?);
        if let Some(&(interceptor, _)) = detour.filter(|(_, procedure)| *procedure == address) {
            symbol.st_value = interceptor.wrapping_sub(library.bias) as u64;
            changes.insert(name.into(), (address, interceptor));
        }
    });
    changes
}

/// Brings the references that are already bound up to date.
fn rebind(module: &Module, changes: &Changes) {
    for (address, name) in module.imports().filter(|(_, name)| is_mpi(name.to_bytes())) {
        if let Some((slot, &(old, new))) = Slot::at(module, address).zip(changes.get(name.to_bytes()))
            && slot.get() == old
        {
            slot.set(new);
        }
    }
}
