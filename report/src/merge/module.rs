//! What an executable or shared library says about the addresses in it.

use super::file_named;
use crate::{Frame, Location, journal};
use addr2line::Loader;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use typeart_layout::embedded::LIBRARY_FOLDERS_SECTION;

/// Every unit that our compilers instrument refers to the runtime by a name that starts so.
const RUNTIME_PREFIX: &str = "__typeart";

pub struct Module {
    loader: Loader,
    frames: FxHashMap<u64, Vec<Frame>>,
    /// The functions that it exports, which are all that a stripped library names.
    exports: Vec<(Range<u64>, String)>,
    /// The folders that were given with `-isystem`.
    library_folders: Vec<String>,
    pub is_instrumented: bool,
}

impl Module {
    /// Nothing if the file is gone, or is no longer the one that ran.
    pub fn load(path: &str, build_id: Option<&str>) -> Option<Self> {
        let path = Some(file_named(path)).filter(|path| path.is_file())?;
        let data = ReadCache::new(File::open(&path).ok()?);
        let file = object::File::parse(&data).ok()?;
        if build_id.is_some() && file.build_id().ok()?.map(journal::hexadecimal).as_deref() != build_id {
            return None;
        }
        let functions =
            file.dynamic_symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
        let span = |symbol: &object::Symbol<_>| symbol.address()..symbol.address().saturating_add(symbol.size());
        let folders = file.section_by_name(LIBRARY_FOLDERS_SECTION).and_then(|section| section.data().ok());
        let folders = String::from_utf8_lossy(folders.unwrap_or_default());
        let mut imports = file.dynamic_symbols().filter(|symbol| symbol.is_undefined());
        Some(Self {
            loader: Loader::new(&path).ok()?,
            frames: FxHashMap::default(),
            exports: functions.filter_map(|symbol| Some((span(&symbol), symbol.name().ok()?.to_owned()))).collect(),
            library_folders: folders.split('\0').filter(|folder| !folder.is_empty()).map(tidy).collect(),
            is_instrumented: imports.any(|symbol| symbol.name().is_ok_and(|name| name.starts_with(RUNTIME_PREFIX))),
        })
    }

    /// The frames at one address, innermost first.
    pub fn expand(&mut self, bare: Frame) -> Vec<Frame> {
        if let Some(known) = self.frames.get(&bare.address) {
            return known.clone();
        }
        let (address, frames) = (bare.address, self.look_up(bare));
        self.frames.entry(address).or_insert(frames).clone()
    }

    pub fn is_library_header(&self, file: &str) -> bool {
        // A source that was compiled is the user's, even if its folder is also searched for headers.
        let is_source = [".c", ".cc", ".cpp", ".cxx", ".C"].iter().any(|extension| file.ends_with(extension));
        !is_source && self.library_folders.iter().any(|folder| Path::new(file).starts_with(folder))
    }

    fn look_up(&self, bare: Frame) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Ok(mut inlined) = self.loader.find_frames(bare.address) {
            while let Ok(Some(found)) = inlined.next() {
                let function =
                    found.function.as_ref().and_then(|name| name.raw_name().ok()).map(|name| demangle(&name));
                let location = found.location.and_then(location);
                let library = location.as_ref().is_some_and(|at| self.is_library_header(&at.file));
                frames.push(Frame { function, location, library, ..bare.clone() });
            }
        }
        let mut outermost = frames.pop().unwrap_or(bare);
        // Line tables name a function only if something was inlined into it, and then without its scope.
        outermost.function = self.symbol(outermost.address).map(demangle).or(outermost.function.take());
        frames.push(outermost);
        frames
    }

    /// A stripped library has lost its local symbols, so the nearest one could be another function's.
    fn symbol(&self, address: u64) -> Option<&str> {
        match self.loader.get_section_range(b".symtab") {
            Some(_) => self.loader.find_symbol(address),
            None => self.exports.iter().find(|(span, _)| span.contains(&address)).map(|(_, name)| name.as_str()),
        }
    }
}

fn location(found: addr2line::Location) -> Option<Location> {
    let known = |number: Option<u32>| number.filter(|&number| number > 0);
    Some(Location { file: tidy(found.file?), line: known(found.line)?, column: known(found.column) })
}

/// Resolves `.` and `..`: through the file system, which knows about symbolic links, or else by their spelling.
pub fn tidy(file: &str) -> String {
    let path = Path::new(file);
    let goes_up = path.is_absolute() && path.components().any(|part| part == Component::ParentDir);
    let by_spelling = || {
        path.components().fold(PathBuf::new(), |mut tidied, part| {
            match part {
                Component::CurDir => {}
                Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
                _ => tidied.push(part),
            }
            tidied
        })
    };
    goes_up
        .then(|| file_named(file).canonicalize().ok())
        .flatten()
        .unwrap_or_else(by_spelling)
        .to_string_lossy()
        .into_owned()
}

fn demangle(symbol: &str) -> String {
    // The optimiser appends to the names of functions that it splits or clones.
    let name = symbol.split(".llvm.").next().unwrap_or(symbol);
    let cpp = || name.starts_with("_Z").then(|| addr2line::demangle(name, addr2line::gimli::DW_LANG_C_plus_plus))?;
    cpp().or_else(|| demangle_flang(name)).unwrap_or_else(|| name.to_owned())
}

/// Flang writes `_QMgridFstepPsend` for `send` inside `step` in the module `grid`: a capital starts each part.
fn demangle_flang(symbol: &str) -> Option<String> {
    let parts = symbol.strip_prefix("_Q")?.split(|c: char| c.is_ascii_uppercase()).filter(|part| !part.is_empty());
    Some(parts.collect::<Vec<_>>().join("::"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        assert_eq!(demangle("_ZN4grid4sendEPdi"), "grid::send(double*, int)");
        assert_eq!(demangle("_QMgridFstepPsend"), "grid::step::send");
        assert_eq!(demangle("_QQmain"), "main");
        assert_eq!(demangle("f"), "f");
    }

    #[test]
    fn paths_lose_their_dots() {
        assert_eq!(tidy("/nowhere/build/./../src/a.c"), "/nowhere/src/a.c");
        assert_eq!(tidy("../../a.c"), "../../a.c");
    }
}
