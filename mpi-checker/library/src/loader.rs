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

    fn dynamic_entries(&self, tag: usize) -> impl Iterator<Item = usize> {
        let range = self.segments.iter().find(|it| it.p_type == libc::PT_DYNAMIC).map(|segment| self.range(segment));
        // SAFETY: the dynamic segment is mapped, and an array of tags and values.
        let entries =
            range.map(|it| unsafe { std::slice::from_raw_parts(it.start as *const [usize; 2], it.len() / 16) });
        entries.unwrap_or_default().iter().filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    }

    pub fn dynamic_entry(&self, tag: usize) -> Option<usize> {
        self.dynamic_entries(tag).next()
    }

    /// Whether it was linked against the other.
    pub fn needs(&self, other: &Self) -> bool {
        const DT_NEEDED: usize = 1;
        let Some(strings) = self.table(DT_STRTAB) else { return false };
        let file = |path: &[u8]| path.rsplit(|&byte| byte == b'/').next().map(<[u8]>::to_vec);
        // SAFETY: each such entry is the position of a name in the string table.
        let name = |position: usize| unsafe { CStr::from_ptr((strings + position) as *const _) };
        self.dynamic_entries(DT_NEEDED).any(|position| file(name(position).to_bytes()) == file(other.path.to_bytes()))
    }

    /// The address of one of the loader's tables. It has relocated these entries only where they are writable.
    pub fn table(&self, tag: usize) -> Option<usize> {
        let address = self.dynamic_entry(tag)?;
        [address, address.wrapping_add(self.bias)].into_iter().find(|&address| self.contains(address))
    }

    /// The symbols of one chain of GNU's hash table: the one that `pick` takes from the buckets.
    fn chain(&self, pick: impl Fn(&[u32]) -> Option<u32>) -> Option<Range<usize>> {
        let header = self.table(DT_GNU_HASH)? as *const u32;
        // SAFETY: the loader keeps the table mapped. It has four words, a filter, buckets with the first symbol of each
        // chain, and a word for each symbol that is odd at a chain's end.
        unsafe {
            let [buckets, first, filter] = [0, 1, 2].map(|index| *header.add(index) as usize);
            let buckets = std::slice::from_raw_parts(header.add(4 + 2 * filter), buckets);
            let Some(start) = pick(buckets).map(|start| start as usize).filter(|&start| start >= first.max(1)) else {
                return Some(0..0);
            };
            Some(start..(start..).find(|symbol| *buckets.as_ptr_range().end.add(symbol - first) & 1 == 1)? + 1)
        }
    }

    /// Only the hash tables tell it.
    pub fn symbol_count(&self) -> Option<usize> {
        // SAFETY: the old kind of table has the count as its second word.
        let by_old_table = || Some(unsafe { *(self.table(DT_HASH)? as *const u32).add(1) } as usize);
        self.chain(|buckets| buckets.iter().copied().max()).map(|last| last.end).or_else(by_old_table)
    }

    /// The symbol at a position in its table, with its name.
    ///
    /// # Safety
    /// The table has that position.
    pub unsafe fn symbol_at(&self, index: usize) -> Option<(&CStr, *mut libc::Elf64_Sym)> {
        let symbol = (self.table(DT_SYMTAB)? as *mut libc::Elf64_Sym).wrapping_add(index);
        // SAFETY: by this function's contract. Names end in a null.
        Some((unsafe { CStr::from_ptr((self.table(DT_STRTAB)? + (*symbol).st_name as usize) as *const _) }, symbol))
    }

    /// A function of the module itself. The loader is not asked, since it would run constructors that are still to come.
    pub fn function(&self, name: &CStr) -> Option<usize> {
        const STT_GNU_IFUNC: u8 = 10;
        let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let chain = self.chain(|buckets| Some(buckets[(hash as usize).checked_rem(buckets.len())?]));
        chain.or_else(|| Some(0..self.symbol_count()?))?.find_map(|index| {
            // SAFETY: the position is from the module's hash table.
            let symbol = unsafe { *self.symbol_at(index).filter(|&(own, _)| own == name)?.1 };
            let is_defined = symbol.st_shndx != 0 && symbol.st_value != 0 && symbol.st_info & 0xf != STT_GNU_IFUNC;
            is_defined.then(|| without_detour(self.bias.wrapping_add(symbol.st_value as usize)))
        })
    }

    /// Each word that the loader fills with the address of a symbol, and that symbol's name.
    pub fn imports(&self) -> impl Iterator<Item = (usize, &CStr)> {
        /// `DT_JMPREL` with `DT_PLTRELSZ`, and `DT_RELA` with `DT_RELASZ`.
        const TABLES: [(usize, usize); 2] = [(23, 2), (7, 8)];
        /// `R_*_64`, `R_*_GLOB_DAT` and `R_*_JUMP_SLOT`.
        const KINDS: [u64; 3] = if cfg!(target_arch = "x86_64") { [1, 6, 7] } else { [257, 1025, 1026] };
        let table = |(start, bytes)| {
            let (start, count) = (self.table(start)?, self.dynamic_entry(bytes)? / size_of::<libc::Elf64_Rela>());
            // SAFETY: the loader has relocated the module with this table.
            Some(unsafe { std::slice::from_raw_parts(start as *const libc::Elf64_Rela, count) })
        };
        let is_address = |it: &&libc::Elf64_Rela| KINDS.contains(&(it.r_info & 0xffff_ffff)) && it.r_addend == 0;
        TABLES.into_iter().filter_map(table).flatten().filter(is_address).filter_map(|relocation| {
            // SAFETY: a relocation's symbol is in the symbol table.
            let (name, _) = unsafe { self.symbol_at((relocation.r_info >> 32) as usize) }?;
            Some((self.bias + relocation.r_offset as usize, name))
        })
    }

    /// The names that it imports and exports.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        let table = self.table(DT_STRTAB).zip(self.dynamic_entry(DT_STRSZ));
        // SAFETY: the loader keeps the string table mapped.
        let strings = table.map(|(start, bytes)| unsafe { std::slice::from_raw_parts(start as *const u8, bytes) });
        strings.unwrap_or_default().split(|&byte| byte == 0)
    }
}

/// The linker lets `MPI_Send` share the bytes of `PMPI_Send`.
pub fn is_mpi(name: &[u8]) -> bool {
    name.windows(3).take(2).any(|part| part.eq_ignore_ascii_case(b"mpi"))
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
        let (own, mut modules) = (Module::own()?.bias, modules());
        modules.retain(|module| module.bias != own && !module.path.is_empty());
        // Another plugin may have stubs in place of MPI.
        modules.sort_by_cached_key(|module| module.function(c"PMPI_Initialized").is_none());
        modules.iter().find_map(|module| module.function(symbol))
    })
}
