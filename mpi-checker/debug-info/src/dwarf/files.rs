//! Finds the files that hold a module's debug information, where GDB looks for them.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{Dwarf, DwarfPackage, LittleEndian, SectionId};
use object::{Object, ObjectSection};

use super::Reader;
use crate::process;

pub type Elf = object::File<'static>;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub fn open(path: &Path) -> Option<Elf> {
    Elf::parse(process::map(path)?).ok()
}

/// Whether the file is still the one that the loader has mapped.
pub fn is_loaded(elf: &Elf, bias: usize) -> bool {
    let Some(note) = elf.section_by_name(".note.gnu.build-id") else { return true };
    let on_disk = note.data().unwrap_or_default();
    let mut loaded = vec![0; on_disk.len()];
    process::read(bias.wrapping_add(note.address() as usize), &mut loaded) && loaded == on_disk
}

/// The file itself, or the one that its debug information was moved to.
pub fn with_debug_info(elf: Elf, path: &Path) -> Option<(Elf, PathBuf)> {
    if elf.has_debug_symbols() {
        return Some((elf, path.to_owned()));
    }
    let build_id = elf.build_id().ok().flatten();
    let link = elf.gnu_debuglink().ok().flatten();
    let folder = path.parent()?;
    let folders = [folder.into(), folder.join(".debug"), Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?)];
    let linked =
        link.into_iter().flat_map(|(name, _)| folders.clone().map(|it: PathBuf| it.join(OsStr::from_bytes(name))));
    build_id.and_then(path_of_build).into_iter().chain(linked).find_map(|path| {
        let bytes = process::map(&path)?;
        let found = Elf::parse(bytes).ok().filter(Object::has_debug_symbols)?;
        let belongs = match build_id {
            Some(_) => found.build_id().ok()? == build_id,
            None => link?.1 == crc32fast::hash(bytes),
        };
        belongs.then_some((found, path))
    })
}

fn path_of_build(id: &[u8]) -> Option<PathBuf> {
    let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_at_checked(2)?;
    Some(format!("{SYSTEM_FOLDER}/.build-id/{first}/{rest}.debug").into())
}

/// The file in which `dwz` has put what several modules share.
pub fn supplement(elf: &Elf, path: &Path) -> Option<Elf> {
    let (name, id) = elf.gnu_debugaltlink().ok()??;
    let paths = [Some(path.parent()?.join(OsStr::from_bytes(name))), path_of_build(id)];
    paths.into_iter().flatten().filter_map(|path| open(&path)).find(|found| found.build_id() == Ok(Some(id)))
}

fn section(elf: &Elf, id: SectionId, name: Option<&str>) -> gimli::Result<Reader> {
    // A compressed section is inflated as a whole, so those that we never read are left out.
    let is_needed = !matches!(id, SectionId::DebugMacinfo | SectionId::DebugMacro | SectionId::DebugNames);
    let found = name.filter(|_| is_needed).and_then(|name| elf.section_by_name(name));
    let bytes = match found.and_then(|section| section.uncompressed_data().ok()).unwrap_or_default() {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => bytes.leak(),
    };
    Ok(Reader::new(bytes, LittleEndian))
}

pub fn sections(elf: &Elf) -> Option<Dwarf<Reader>> {
    Dwarf::load(|id| section(elf, id, Some(id.name()))).ok()
}

/// Of a `.dwo` file. GCC gives each type unit a section of its own there, and the compilation unit comes last.
pub fn split_sections(elf: &Elf) -> Option<Dwarf<Reader>> {
    let mut dwarf = Dwarf::load(|id| section(elf, id, id.dwo_name())).ok()?;
    let parts: Vec<_> = elf.sections().filter(|it| it.name().ok() == SectionId::DebugInfo.dwo_name()).collect();
    if parts.len() > 1 {
        let whole = parts.iter().map(|part| part.uncompressed_data().ok()).collect::<Option<Vec<_>>>()?.concat();
        dwarf.debug_info = Reader::new(whole.leak(), LittleEndian).into();
    }
    Some(dwarf)
}

/// The `.dwp` file beside the module.
pub fn package(module: &Path) -> Option<DwarfPackage<Reader>> {
    let elf = open(&module.with_added_extension("dwp"))?;
    DwarfPackage::load(|id| section(&elf, id, id.dwo_name()), Reader::new(&[], LittleEndian)).ok()
}
