//! Turns addresses into functions, files and lines, and finds the user's own frame in a stack.

use super::gfortran;
use super::module::{Module, tidy};
use crate::{Finding, Frame, Location, Place};
use std::{collections::BTreeMap, path::Path};
use typeart_debug_info::TailCalls;

/// Headers under these belong to the system or a compiler, even when they are inlined into the user's function.
const SYSTEM_FOLDERS: [&str; 6] = ["/usr/include", "/usr/lib", "/usr/lib64", "/usr/local/include", "/lib", "/lib64"];
const COMPILER_FOLDERS: [&str; 3] = ["/include/c++/", "/lib/clang/", "/lib/gcc/"];
/// Libraries that stand between the user's call and us, wherever they are installed.
const TOOL_LIBRARIES: [&str; 6] = ["libtypeart", "libmpi.", "libmpi_", "libmpich", "libmpifort", "libomp."];

#[derive(Default)]
pub struct Symbols {
    modules: BTreeMap<(String, Option<String>), Option<Module>>,
    tail_calls: TailCalls,
}

impl Symbols {
    pub fn resolve_finding(&mut self, finding: &mut Finding) {
        // A library's arithmetic has traps only if the user asked for them, and then its own line is the one to see.
        let is_arithmetic = ["integer-", "float-"].iter().any(|family| finding.check.name().starts_with(family));
        let trap = finding.place.location.as_ref().filter(|_| is_arithmetic);
        let trap = trap.map(|at| Location { file: tidy(&at.file), ..at.clone() });
        if let Some(call) = &finding.call {
            self.restore_tail_calls(&mut finding.place, call);
        }
        finding.places_mut().for_each(|place| self.resolve(place));
        let exact = finding.place.location.as_ref().zip(finding.call.as_ref());
        let exact = exact.and_then(|(at, call)| gfortran::line_of_call(at, call));
        let frames =
            finding.place.stack.iter_mut().filter(|frame| exact.is_some() && frame.location == finding.place.location);
        frames.take(1).for_each(|frame| frame.location = exact.clone());
        finding.place.location = trap.or(exact).or(finding.place.location.take());
    }

    /// Another compiler may have made a jump of a function's last call, which leaves no frame.
    fn restore_tail_calls(&mut self, place: &mut Place, call: &str) {
        let Some(first) = place.stack.first().filter(|frame| frame.function.is_none()).cloned() else { return };
        if self.module(&first).is_some_and(|module| !module.is_instrumented) {
            let addresses = self.tail_calls.find(first.module.as_ref(), first.address, call);
            place.stack.splice(..0, addresses.into_iter().map(|address| Frame { address, ..first.clone() }));
        }
    }

    fn module(&mut self, frame: &Frame) -> Option<&mut Module> {
        let identity = (frame.module.clone(), frame.build_id.clone());
        self.modules.entry(identity).or_insert_with_key(|(path, id)| Module::load(path, id.as_deref())).as_mut()
    }

    /// Adds what debug information knows, with a frame for each inlined call, and drops the frames outside `main`.
    pub(super) fn resolve(&mut self, place: &mut Place) {
        let expanded: Vec<_> = place.stack.drain(..).map(|frame| self.expand(frame)).collect();
        // Where the user's code is built with our wrappers, a module that is not is somebody's library.
        let has_instrumented = expanded.iter().any(|(_, is_instrumented)| *is_instrumented == Some(true));
        let mut stack = Vec::new();
        for (frames, is_instrumented) in expanded {
            let is_foreign = has_instrumented && is_instrumented == Some(false);
            stack.extend(frames.into_iter().map(|frame| Frame { library: is_foreign || !is_users(&frame), ..frame }));
        }
        if let Some(main) = stack.iter().position(is_main) {
            stack.truncate(main + 1);
        }
        let users = stack.iter().filter(|frame| !frame.library).find_map(|frame| frame.location.as_ref());
        let innermost = stack.iter().find_map(|frame| frame.location.as_ref());
        let recorded = place.location.take().map(|at| Location { file: tidy(&at.file), ..at });
        let is_in_library = |at: &Location| {
            is_system_header(&at.file)
                || self.modules.values().flatten().any(|module| module.is_library_header(&at.file))
        };
        let own = recorded.as_ref().filter(|at| !is_in_library(at));
        place.location = own.or(users).or(recorded.as_ref()).or(innermost).cloned();
        place.stack = stack;
    }

    /// The modules that could not be read, or that were rebuilt since the run.
    pub fn lost_modules(&self) -> impl Iterator<Item = &str> {
        let lost = self.modules.iter().filter(|(_, module)| module.is_none()).map(|((path, _), _)| path.as_str());
        lost.filter(|path| path.starts_with('/') && !is_system_module(path) && !path.contains("linux-vdso"))
    }

    /// Also says whether the module was built by our compilers, if it could be read.
    fn expand(&mut self, mut frame: Frame) -> (Vec<Frame>, Option<bool>) {
        if frame.function.is_some() || frame.location.is_some() {
            return (vec![frame], None);
        }
        let module = self.module(&frame);
        frame.build_id = None;
        match module {
            Some(module) => (module.expand(frame), Some(module.is_instrumented)),
            None => (vec![frame], None),
        }
    }
}

fn is_main(frame: &Frame) -> bool {
    matches!(frame.function.as_deref(), Some("main" | "MAIN__"))
}

pub fn reaches_main(place: &Place) -> bool {
    place.stack.last().is_some_and(is_main)
}

/// Whether a library stands between the user's line and MPI.
pub fn is_called_by_library(place: &Place) -> bool {
    let caller = place.stack.iter().find(|frame| !is_tool(&frame.module));
    let is_users_line = |frame: &Frame| is_users(frame) && frame.location.is_some();
    caller.is_some_and(|frame| !is_users_line(frame)) && place.stack.iter().any(is_users_line)
}

pub fn is_users(frame: &Frame) -> bool {
    !frame.library
        && !is_system_module(&frame.module)
        && !frame.location.as_ref().is_some_and(|at| is_system_header(&at.file))
}

fn is_system_header(file: &str) -> bool {
    in_system_folder(file) || COMPILER_FOLDERS.iter().any(|part| file.contains(part))
}

fn is_system_module(path: &str) -> bool {
    in_system_folder(path) || is_tool(path)
}

fn is_tool(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    TOOL_LIBRARIES.iter().any(|start| name.starts_with(start))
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
}
