//! Turns addresses into functions, files and lines, and finds the user's own frame in a stack.

use crate::{Frame, Location, Place, journal};
use addr2line::Loader;
use object::Object;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Component, Path, PathBuf};

/// Headers under these belong to the system or a compiler, even when they are inlined into the user's function.
const SYSTEM_FOLDERS: [&str; 6] = ["/usr/include", "/usr/lib", "/usr/lib64", "/usr/local/include", "/lib", "/lib64"];
const COMPILER_FOLDERS: [&str; 3] = ["/include/c++/", "/lib/clang/", "/lib/gcc/"];
/// Libraries that stand between the user's call and us, wherever they are installed.
const TOOL_LIBRARIES: [&str; 6] = ["libtypeart", "libmpi.", "libmpi_", "libmpich", "libmpifort", "libomp."];

#[derive(Default)]
pub struct Symbols {
    modules: BTreeMap<(String, Option<String>), Option<Module>>,
}

struct Module {
    loader: Loader,
    frames: FxHashMap<u64, Vec<Frame>>,
}

impl Symbols {
    /// Adds what debug information knows, with a frame for each inlined call, and drops the frames outside `main`.
    pub fn resolve(&mut self, place: &mut Place) {
        let mut stack: Vec<_> = place.stack.drain(..).flat_map(|frame| self.expand(frame)).collect();
        if let Some(main) = stack.iter().position(is_main) {
            stack.truncate(main + 1);
        }
        let derived = || {
            let with_source = || stack.iter().filter(|frame| frame.location.is_some());
            with_source().find(|frame| is_users(frame)).or_else(|| with_source().next())?.location.clone()
        };
        let recorded = place.location.take().map(|at| Location { file: tidy(&at.file), ..at });
        place.location = recorded.or_else(derived);
        place.stack = stack;
    }

    /// The modules that could not be read, or that were rebuilt since the run.
    pub fn lost_modules(&self) -> impl Iterator<Item = &str> {
        let lost = self.modules.iter().filter(|(_, module)| module.is_none()).map(|((path, _), _)| path.as_str());
        lost.filter(|path| !is_system_module(path))
    }

    fn expand(&mut self, mut frame: Frame) -> Vec<Frame> {
        if frame.function.is_some() || frame.location.is_some() {
            return vec![frame];
        }
        let identity = (frame.module.clone(), frame.build_id.take());
        match self.modules.entry(identity).or_insert_with_key(|(path, id)| Module::load(path, id.as_deref())) {
            Some(Module { loader, frames }) => {
                frames.entry(frame.address).or_insert_with(|| look_up(loader, frame)).clone()
            }
            None => vec![frame],
        }
    }
}

impl Module {
    fn load(path: &str, build_id: Option<&str>) -> Option<Self> {
        let is_same = Path::new(path).is_file() && (build_id.is_none() || read_build_id(path).as_deref() == build_id);
        Some(Self { loader: is_same.then(|| Loader::new(path).ok())??, frames: FxHashMap::default() })
    }
}

fn read_build_id(path: &str) -> Option<String> {
    let data = object::ReadCache::new(File::open(path).ok()?);
    Some(journal::hexadecimal(object::File::parse(&data).ok()?.build_id().ok()??))
}

/// The frames at one address, innermost first.
fn look_up(loader: &Loader, bare: Frame) -> Vec<Frame> {
    let mut frames = Vec::new();
    if let Ok(mut inlined) = loader.find_frames(bare.address) {
        while let Ok(Some(found)) = inlined.next() {
            let function = found.function.as_ref().and_then(|name| name.raw_name().ok()).map(|name| demangle(&name));
            frames.push(Frame { function, location: found.location.and_then(location), ..bare.clone() });
        }
    }
    let mut outermost = frames.pop().unwrap_or(bare);
    // Line tables name a function only if something was inlined into it, and then without its scope. A library
    // with no debug information has lost its local symbols too, so the nearest one could be another function's.
    let symbol = || loader.find_symbol(outermost.address).filter(|_| has_all_symbols(loader, &outermost)).map(demangle);
    outermost.function = symbol().or(outermost.function.take());
    frames.push(outermost);
    frames
}

fn has_all_symbols(loader: &Loader, frame: &Frame) -> bool {
    frame.location.is_some() || loader.get_section_range(b".symtab").is_some()
}

fn location(found: addr2line::Location) -> Option<Location> {
    let known = |number: Option<u32>| number.filter(|&number| number > 0);
    Some(Location { file: tidy(found.file?), line: known(found.line)?, column: known(found.column) })
}

/// Resolves `.` and `..`: through the file system, which knows about symbolic links, or else by their spelling.
fn tidy(file: &str) -> String {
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
    goes_up.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(by_spelling).to_string_lossy().into_owned()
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

fn is_main(frame: &Frame) -> bool {
    matches!(frame.function.as_deref(), Some("main" | "MAIN__"))
}

fn is_users(frame: &Frame) -> bool {
    let is_system_header =
        |at: &Location| in_system_folder(&at.file) || COMPILER_FOLDERS.iter().any(|part| at.file.contains(part));
    !is_system_module(&frame.module) && !frame.location.as_ref().is_some_and(is_system_header)
}

fn is_system_module(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    in_system_folder(path) || TOOL_LIBRARIES.iter().any(|start| name.starts_with(start))
}

fn in_system_folder(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| Path::new(path).starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(function: &str, file: &str, module: &str) -> Frame {
        let location = Place::source(file, 1, 0).location.filter(|_| !file.is_empty());
        Frame { function: Some(function.to_owned()), location, module: module.to_owned(), ..Frame::default() }
    }

    #[test]
    fn the_location_is_the_innermost_frame_of_the_users_code() {
        let stack = vec![
            frame("mpi_send_", "/build/mpich/send.c", "/opt/mpich/lib/libmpifort.so.12"),
            frame("exchange", "", "/home/u/libsolver.so"),
            frame("std::invoke", "/opt/gcc/include/c++/12/functional", "/home/u/app"),
            frame("step", "/home/u/step.cpp", "/home/u/app"),
            frame("main", "/home/u/main.cpp", "/home/u/app"),
            frame("__libc_start_main", "", "/lib/libc.so.6"),
        ];
        let mut place = Place { location: None, stack };
        Symbols::default().resolve(&mut place);
        assert_eq!(place.location.unwrap().file, "/home/u/step.cpp");
        assert_eq!(place.stack.len(), 5);
    }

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
