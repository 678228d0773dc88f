//! Compilation units, and an index of each one's functions, static variables and lines.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gimli::constants::*;
use gimli::{DebugTypeSignature, Dwarf, DwarfPackage, Operation, UnitHeader, UnitOffset, UnitRef, UnitType};
use typeart_layout::Language;

use super::{Entry, Reader, Value, files, keep};

type Slot = (UnitHeader<Reader>, OnceLock<Option<Unit>>);

/// The units of one file.
pub struct Units {
    pub dwarf: Dwarf<Reader>,
    pub supplement: Option<&'static Units>,
    /// In a `.dwo` file: the unit of the module that stands for it.
    skeleton: Option<&'static Unit>,
    in_debug_info: Vec<Slot>,
    in_debug_types: Vec<Slot>,
}

pub struct Unit {
    pub file: &'static Units,
    raw: gimli::Unit<Reader>,
    split: OnceLock<Option<&'static Unit>>,
    index: OnceLock<Index>,
    /// Addresses in ascending order, each with its file and line.
    lines: OnceLock<Vec<(u64, u64, u32)>>,
}

#[derive(Default)]
struct Index {
    functions: Vec<(Range<u64>, UnitOffset)>,
    statics: Vec<Static>,
}

/// A variable with a fixed address, the declaration of one, or a COMMON block.
pub struct Static {
    pub offset: UnitOffset,
    pub name: &'static str,
    /// Whether it is thread-local, and its address in the file.
    pub address: Option<(bool, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
}

impl Units {
    pub fn new(mut dwarf: Dwarf<Reader>, supplement: Option<Dwarf<Reader>>) -> &'static Self {
        let supplement = supplement.map(|supplement| {
            dwarf.set_sup(Dwarf { debug_str: supplement.debug_str, ..Dwarf::default() });
            Self::new(supplement, None)
        });
        Self::with(dwarf, supplement, None)
    }

    fn with(dwarf: Dwarf<Reader>, supplement: Option<&'static Self>, skeleton: Option<&'static Unit>) -> &'static Self {
        let slot = |header| (header, OnceLock::new());
        let in_debug_info = dwarf.units().map_while(Result::ok).map(slot).collect();
        let in_debug_types = dwarf.type_units().map_while(Result::ok).map(slot).collect();
        keep(Self { dwarf, supplement, skeleton, in_debug_info, in_debug_types })
    }

    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.in_debug_info.iter().map(|(header, _)| header.offset().0)
    }

    /// The unit around this offset into `.debug_info`.
    pub fn containing(&'static self, offset: usize) -> Option<&'static Unit> {
        let after = self.in_debug_info.partition_point(|(header, _)| header.offset().0 <= offset);
        self.read(&self.in_debug_info[after.checked_sub(1)?])
    }

    pub fn type_signed(&'static self, signature: DebugTypeSignature) -> Option<Entry> {
        self.in_debug_types.iter().chain(&self.in_debug_info).find_map(|slot| match slot.0.type_() {
            UnitType::Type { type_signature, type_offset } | UnitType::SplitType { type_signature, type_offset }
                if type_signature == signature =>
            {
                self.read(slot)?.entry(type_offset)
            }
            _ => None,
        })
    }

    fn read(&'static self, (header, unit): &'static Slot) -> Option<&'static Unit> {
        let read = || {
            let mut raw = self.dwarf.unit(*header).ok()?;
            self.skeleton.inspect(|skeleton| raw.copy_relocated_attributes(&skeleton.raw));
            let (split, index, lines) = Default::default();
            Some(Unit { file: self, raw, split, index, lines })
        };
        unit.get_or_init(read).as_ref()
    }
}

fn path(bytes: Reader) -> &'static Path {
    Path::new(OsStr::from_bytes(bytes.slice()))
}

impl Unit {
    pub fn raw(&self) -> UnitRef<'_, Reader> {
        self.raw.unit_ref(&self.file.dwarf)
    }

    pub fn entry(&'static self, offset: UnitOffset) -> Option<Entry> {
        Some(Entry { unit: self, raw: self.raw.entry(offset).ok()? })
    }

    pub fn root(&'static self) -> Option<Entry> {
        self.entry(self.raw.root_offset())
    }

    /// The unit itself, or the one in another file that it is the skeleton of.
    pub fn whole<'a>(
        &'static self,
        module: &Path,
        package: impl FnOnce() -> Option<&'a DwarfPackage<Reader>>,
    ) -> Option<&'static Self> {
        let Some(id) = self.raw.dwo_id else { return Some(self) };
        let unit_in = |dwarf| {
            let units = Units::with(dwarf, None, Some(self));
            units.in_debug_info.iter().rev().filter_map(|slot| units.read(slot)).find(|it| it.raw.dwo_id == Some(id))
        };
        let in_own_file = || {
            let name = path(self.raw().attr_string(self.raw.dwo_name().ok()??).ok()?);
            let compiled = self.raw.comp_dir.map_or(Path::new(""), path).join(name);
            [compiled, module.with_file_name(name.file_name()?)].into_iter().find_map(|path| {
                let mut dwarf = files::split_sections(&files::open(&path)?)?;
                dwarf.make_dwo(&self.file.dwarf);
                unit_in(dwarf)
            })
        };
        let in_package = || unit_in(package()?.find_cu(id, &self.file.dwarf).ok()??);
        *self.split.get_or_init(|| in_package().or_else(in_own_file))
    }

    pub fn language(&'static self) -> Option<Language> {
        let Value::Language(language) = self.root()?.own(DW_AT_language)? else { return None };
        let name = language.static_string()?.strip_prefix("DW_LANG_")?;
        match name.strip_prefix('C') {
            _ if name.starts_with("Fortran") => Some(Language::Fortran),
            Some(rest) if rest.starts_with("_plus_plus") => Some(Language::Cxx),
            Some(rest) => rest.bytes().all(|byte| byte.is_ascii_digit()).then_some(Language::C),
            None => None,
        }
    }

    /// The compiler's name and, for GCC, its flags.
    pub fn producer(&'static self) -> &'static str {
        self.root().and_then(|root| root.text(DW_AT_producer)).unwrap_or_default()
    }

    pub fn function_at(&'static self, address: u64) -> Option<Entry> {
        let mut functions =
            self.index().functions.iter().filter(|(range, _)| range.start != 0 && range.contains(&address));
        let &(_, offset) = functions.next()?;
        // The linker may have folded functions that differ only in their types.
        self.entry(offset).filter(|_| functions.all(|&(_, other)| other == offset))
    }

    pub fn functions(&'static self) -> impl Iterator<Item = Entry> {
        self.index().functions.iter().filter_map(|&(_, offset)| self.entry(offset))
    }

    pub fn statics(&'static self) -> &'static [Static] {
        &self.index().statics
    }

    fn index(&'static self) -> &'static Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            self.fill(&mut index);
            index
        })
    }

    /// Stops at the first damage.
    fn fill(&'static self, index: &mut Index) -> Option<()> {
        let mut entries = self.raw.entries_raw(None).ok()?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
            let has = |names: &[DwAt]| abbreviation.attributes().iter().any(|it| names.contains(&it.name()));
            match abbreviation.tag() {
                DW_TAG_subprogram if has(&[DW_AT_low_pc, DW_AT_ranges]) => {
                    index.functions.extend(self.entry(offset)?.ranges().map(|range| (range, offset)));
                }
                DW_TAG_variable if has(&[DW_AT_location, DW_AT_declaration]) => {
                    let variable = self.entry(offset)?;
                    let address = fixed_address(&variable);
                    if address.is_some() || variable.own(DW_AT_declaration).is_some() {
                        index.statics.push(Static { offset, name: variable.name(), address });
                    }
                }
                DW_TAG_common_block => {
                    index.statics.push(Static { offset, name: self.entry(offset)?.name(), address: None })
                }
                _ => {}
            }
            entries.skip_attributes(abbreviation.attributes()).ok()?;
        }
        Some(())
    }

    /// The unit that has the table of lines.
    fn with_lines(&'static self) -> &'static Self {
        self.file.skeleton.unwrap_or(self)
    }

    pub fn place(&'static self, file: u64, line: u32) -> Option<Place> {
        let unit = self.with_lines().raw();
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(file)?;
        let parts = [file.directory(header), Some(file.path_name())].into_iter().flatten();
        let parts = unit.comp_dir.into_iter().chain(parts.filter_map(|part| unit.attr_string(part).ok()));
        Some(Place { file: parts.map(path).collect(), line })
    }

    pub fn place_of_code(&'static self, address: u64) -> Option<Place> {
        let lines = self.lines.get_or_init(|| {
            let mut lines = Vec::new();
            let mut rows = self.with_lines().raw.line_program.clone().map(|program| program.rows());
            while let Some(Ok(Some((_, row)))) = rows.as_mut().map(|rows| rows.next_row()) {
                let line = row.line().map_or(0, |line| line.get() as u32);
                lines.extend((!row.end_sequence()).then_some((row.address(), row.file_index(), line)));
            }
            lines.sort_by_key(|&(address, ..)| address);
            lines
        });
        let (_, file, line) = lines[lines.partition_point(|&(start, ..)| start <= address).checked_sub(1)?];
        self.place(file, line)
    }
}

fn fixed_address(variable: &Entry) -> Option<(bool, u64)> {
    let unit = variable.unit.raw();
    let mut operations = variable.own(DW_AT_location)?.exprloc_value()?.operations(unit.encoding());
    let mut address = match operations.next().ok()?? {
        Operation::Address { address: value } | Operation::UnsignedConstant { value } => value,
        Operation::AddressIndex { index } | Operation::ConstantIndex { index } => unit.address(index).ok()?,
        _ => return None,
    };
    let mut is_thread_local = false;
    while let Some(operation) = operations.next().ok()? {
        match operation {
            Operation::TLS => is_thread_local = true,
            Operation::PlusConstant { value } => address = address.wrapping_add(value),
            _ => return None,
        }
    }
    Some((is_thread_local, address))
}
