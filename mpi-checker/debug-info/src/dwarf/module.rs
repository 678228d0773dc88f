//! The program or a library: its symbols, and the way from an address to its unit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use gimli::{DwarfPackage, UnitOffset};
use object::{Object, ObjectSymbol, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{self, Elf};
use super::unit::Units;
use super::{Entry, Reader, Unit, keep};

/// The languages' own libraries hold no buffers of the program, and their debug information is large.
const RUNTIMES: [&str; 8] =
    ["libc.so", "libc-2", "libpthread", "ld-linux", "libgomp", "libomp", "libstdc++", "libgfortran"];

pub struct Module {
    pub bias: usize,
    path: PathBuf,
    elf: Elf,
    units: &'static Units,
    package: OnceLock<Option<DwarfPackage<Reader>>>,
    /// From `.debug_aranges`: code, and the offset of its unit.
    listed: Vec<(Range<u64>, usize)>,
    /// The same for the units that it leaves out.
    unlisted: OnceLock<Vec<(Range<u64>, usize)>>,
    variables: OnceLock<Vec<Symbol>>,
    variables_by_name: OnceLock<FxHashMap<&'static str, Symbol>>,
    /// How many units have been searched for static variables, and those by their addresses.
    definitions: Mutex<(usize, Definitions)>,
}

type Definitions = BTreeMap<(bool, u64), (&'static Unit, UnitOffset)>;

/// A static variable or a COMMON block.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub name: &'static str,
    pub is_thread_local: bool,
    /// In the file, or in a thread's block.
    pub address: u64,
    pub size: u64,
}

impl Module {
    /// `None` unless it has debug information. It has a `bias` if this process has loaded it.
    pub fn open(path: &Path, bias: Option<usize>) -> Option<&'static Self> {
        let name = path.file_name()?.to_string_lossy();
        let elf = files::open(Some(path).filter(|_| !RUNTIMES.iter().any(|it| name.starts_with(it)))?)?;
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let (elf, debug_path) =
            bias.is_none_or(|bias| files::is_loaded(&elf, bias)).then(|| files::with_debug_info(elf, &path))??;
        let supplement = files::supplement(&elf, &debug_path).and_then(|it| files::sections(&it));
        let units = Units::new(files::sections(&elf)?, supplement);

        let mut listed = Vec::new();
        let mut headers = units.dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let ranges = header.entries().map_while(Result::ok).map(|entry| entry.range());
            listed.extend(ranges.map(|range| (range.begin..range.end, header.debug_info_offset().0)));
        }
        let (package, unlisted, variables, variables_by_name, definitions) = Default::default();
        Some(keep(Self {
            bias: bias.unwrap_or(0),
            path,
            elf,
            units,
            package,
            listed,
            unlisted,
            variables,
            variables_by_name,
            definitions,
        }))
    }

    /// The unit with the code at this address of the file.
    pub fn unit_at(&self, address: u64) -> Option<&'static Unit> {
        // The linker leaves the code that it has discarded at address 0.
        let find = |ranges: &[(Range<u64>, usize)]| {
            ranges.iter().find(|(range, _)| range.start != 0 && range.contains(&address)).map(|&(_, offset)| offset)
        };
        let offset = find(&self.listed).or_else(|| find(self.unlisted.get_or_init(|| self.find_unlisted())))?;
        self.whole(self.units.containing(offset)?)
    }

    fn find_unlisted(&self) -> Vec<(Range<u64>, usize)> {
        let listed: FxHashSet<usize> = self.listed.iter().map(|&(_, offset)| offset).collect();
        let ranges = |offset| Some(self.units.containing(offset)?.root()?.ranges().map(move |range| (range, offset)));
        self.units.offsets().filter(|offset| !listed.contains(offset)).filter_map(ranges).flatten().collect()
    }

    pub fn units(&self) -> impl Iterator<Item = &'static Unit> {
        self.units.offsets().filter_map(|offset| self.whole(self.units.containing(offset)?))
    }

    /// The first variable in a symbol. Nothing says which unit has it, so units are read until one does.
    pub fn definition(&self, symbol: Symbol) -> Option<Entry> {
        let (read, known) = &mut *self.definitions.lock().ok()?;
        let [start, end] = [0, symbol.size].map(|more| (symbol.is_thread_local, symbol.address.saturating_add(more)));
        let mut unread = self.units.offsets().skip(*read);
        loop {
            if let Some((_, &(unit, offset))) = known.range(start..end).next() {
                return unit.entry(offset);
            }
            let unit = self.units.containing(unread.next()?).and_then(|unit| self.whole(unit));
            *read += 1;
            let statics = unit.into_iter().flat_map(|unit| unit.statics().iter().map(move |it| (unit, it)));
            known.extend(statics.filter_map(|(unit, it)| Some((it.address?, (unit, it.offset)))));
        }
    }

    /// With split DWARF, the module holds only a skeleton of each unit.
    fn whole(&self, unit: &'static Unit) -> Option<&'static Unit> {
        unit.whole(&self.path, || self.package.get_or_init(|| files::package(&self.path)).as_ref())
    }

    pub fn variables(&self) -> &[Symbol] {
        self.variables.get_or_init(|| {
            let is_data =
                |it: &object::Symbol| matches!(it.kind(), SymbolKind::Data | SymbolKind::Tls) && it.size() > 0;
            let convert = |symbol: object::Symbol<'static, '_>| {
                // The program's copy of a library's variable may carry a version.
                let name = symbol.name().ok()?.split('@').next()?;
                let is_thread_local = symbol.kind() == SymbolKind::Tls;
                Some(Symbol { name, is_thread_local, address: symbol.address(), size: symbol.size() })
            };
            let mut found: Vec<_> = self.elf.symbols().filter(is_data).filter_map(convert).collect();
            found.sort_unstable_by_key(|symbol| (symbol.is_thread_local, symbol.address));
            found
        })
    }

    pub fn variable_at(&self, is_thread_local: bool, address: u64) -> Option<Symbol> {
        let variables = self.variables();
        let after = variables.partition_point(|it| (it.is_thread_local, it.address) <= (is_thread_local, address));
        let symbol = variables[after.checked_sub(1)?];
        (symbol.is_thread_local == is_thread_local && address - symbol.address < symbol.size).then_some(symbol)
    }

    pub fn variable_named(&self, name: &str) -> Option<Symbol> {
        let by_name = || self.variables().iter().map(|symbol| (symbol.name, *symbol)).collect();
        self.variables_by_name.get_or_init(by_name).get(name).copied()
    }

    /// `None` also if several functions have this name.
    pub fn function_named(&self, name: &str) -> Option<u64> {
        let mut found = self.elf.symbols().filter(|it| it.is_definition() && it.name_bytes() == Ok(name.as_bytes()));
        found.next().filter(|_| found.next().is_none()).map(|symbol| symbol.address())
    }
}
