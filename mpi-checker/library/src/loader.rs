//! Questions to the dynamic loader.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

/// An executable or shared library in this process.
#[derive(Clone)]
pub struct Module {
    /// Empty for the executable.
    pub path: CString,
    /// What the loader has added to the addresses in the file.
    pub bias: usize,
    pub segments: Vec<libc::Elf64_Phdr>,
}

pub const DT_STRTAB: usize = 5;
pub const DT_SYMTAB: usize = 6;
const DT_STRSZ: usize = 10;
const DT_HASH: usize = 4;
const DT_GNU_HASH: usize = 0x6fff_fef5;

static DETOURS: OnceLock<HashMap<usize, usize>> = OnceLock::new();

/// For symbols that are about to lead to an interceptor: each such address, with the one that it replaces.
pub fn see_through(detours: HashMap<usize, usize>) {
    DETOURS.get_or_init(|| detours);
}

fn without_detour(found: usize) -> usize {
    *DETOURS.get().and_then(|detours| detours.get(&found)).unwrap_or(&found)
}

pub fn modules() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, modules: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description with a name and `dlpi_phnum` headers, and our own pointer.
        unsafe {
            let info = &*info;
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).to_vec();
            let module =
                Module { path: CStr::from_ptr(info.dlpi_name).into(), bias: info.dlpi_addr as usize, segments };
            (*modules.cast::<Vec<Module>>()).push(module);
        }
        0
    }
    let mut modules = Vec::new();
    // SAFETY: `add` expects what is passed here.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
    modules
}

impl Module {
    pub fn containing(address: usize) -> Option<Self> {
        modules().into_iter().find(|module| module.contains(address))
    }

    /// The one that this crate is linked into.
    pub fn own() -> Option<Self> {
        Self::containing(modules as fn() -> _ as usize)
    }

    pub fn range(&self, segment: &libc::Elf64_Phdr) -> Range<usize> {
        let start = self.bias.wrapping_add(segment.p_vaddr as usize);
        start..start + segment.p_memsz as usize
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| segment.p_type == libc::PT_LOAD && self.range(segment).contains(&address))
    }

    /// Looks into the module and what it depends on, even if it was loaded as a plugin. The module stays loaded.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the strings end in a null, and nothing is loaded or unloaded.
        let found = unsafe {
            let handle = libc::dlopen(self.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let found = (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr()))?;
            if found.is_null() {
                libc::dlclose(handle);
            }
            found
        };
        found_or_cleared(found).map(without_detour)
    }

    pub fn dynamic_entry(&self, tag: usize) -> Option<usize> {
        let range = self.range(self.segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC)?);
        // SAFETY: the dynamic segment is mapped, and an array of tags and values.
        let entries = unsafe { std::slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16) };
        entries.iter().find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The address of one of the loader's tables. It has relocated these entries only where they are writable.
    pub fn table(&self, tag: usize) -> Option<usize> {
        let address = self.dynamic_entry(tag)?;
        [address, address.wrapping_add(self.bias)].into_iter().find(|&address| self.contains(address))
    }

    /// Only the hash tables tell it.
    pub fn symbol_count(&self) -> Option<usize> {
        // SAFETY: the loader keeps them mapped. The old kind has the count as its second word. GNU's has four words, a
        // filter, buckets with the first symbol of each chain, and a word for each symbol that is odd at a chain's end.
        unsafe {
            let Some(header) = self.table(DT_GNU_HASH).map(|table| table as *const u32) else {
                return Some(*(self.table(DT_HASH)? as *const u32).add(1) as usize);
            };
            let [buckets, first, filter] = [0, 1, 2].map(|index| *header.add(index) as usize);
            let buckets = std::slice::from_raw_parts(header.add(4 + 2 * filter), buckets);
            let last_chain = Some(*buckets.iter().max()? as usize).filter(|&start| start >= first)?;
            Some((last_chain..).find(|symbol| *buckets.as_ptr_range().end.add(symbol - first) & 1 == 1)? + 1)
        }
    }

    /// The names that it imports and exports.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        let table = self.table(DT_STRTAB).zip(self.dynamic_entry(DT_STRSZ));
        // SAFETY: the loader keeps the string table mapped.
        let strings = table.map(|(start, bytes)| unsafe { std::slice::from_raw_parts(start as *const u8, bytes) });
        strings.unwrap_or_default().split(|&byte| byte == 0)
    }
}

/// A failed look-up must not show in the program's next `dlerror`.
fn found_or_cleared(found: *mut c_void) -> Option<usize> {
    // SAFETY: this call has no precondition.
    found.is_null().then(|| unsafe { libc::dlerror() });
    (!found.is_null()).then(|| found.expose_provenance())
}

/// The definition that the program's own references are bound to.
pub fn first_definition(symbol: &CStr) -> Option<usize> {
    // SAFETY: the name ends in a null.
    found_or_cleared(unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) })
}

/// The definition that follows ours among those that every module sees.
pub fn next_definition(symbol: &CStr) -> Option<usize> {
    // SAFETY: the name ends in a null.
    found_or_cleared(unsafe { libc::dlsym(libc::RTLD_NEXT, symbol.as_ptr()) }).map(without_detour)
}

/// The definition that the program would have called without us. That may be another tool's, or one that only a
/// plugin sees.
pub fn hidden_definition(symbol: &CStr) -> Option<usize> {
    next_definition(symbol).or_else(|| {
        let defines = |module: &Module| module.symbol(symbol).filter(|&found| module.contains(found));
        let own = Module::own()?.bias;
        modules().iter().filter(|module| module.bias != own && !module.path.is_empty()).find_map(defines)
    })
}
