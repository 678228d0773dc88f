//! C, C++ and assembly sources on a Fortran command line. GCC's driver compiles them and Flang's cannot, so Clang does.

use std::ffi::OsString;
use std::path::Path;

use super::arguments::{Arguments, Item};

const C_AND_ASSEMBLY: &[&str] = &["c", "s", "S"];
const CXX: &[&str] = &["cc", "cpp", "cxx", "c++", "C"];
/// The options that mean the same to Clang, by their beginnings.
#[rustfmt::skip]
const SHARED_OPTIONS: &[&str] = &[
    "-I", "-D", "-U", "-O", "-g", "-isystem", "-march", "-mcpu", "-mtune", "-mcmodel", "-fPI", "-fpi", "-fopenmp",
    "-ffast-math", "-ffp-contract", "-flto", "-pthread", "--target", "--sysroot",
];
const STEPS: &[&str] = &["-c", "-S", "-E", "-fsyntax-only"];

fn has_extension(item: &Item, extensions: &[&str]) -> bool {
    item.is_input() && Path::new(&item.word).extension().is_some_and(|found| extensions.iter().any(|it| found == *it))
}

fn is_foreign(item: &Item) -> bool {
    has_extension(item, C_AND_ASSEMBLY) || has_extension(item, CXX)
}

/// With `-x` the user has named the language.
pub fn any(arguments: &Arguments) -> bool {
    arguments.items().iter().any(is_foreign) && arguments.items().iter().all(|item| item.value_of("-x").is_none())
}

/// Takes the foreign sources out of `arguments`, and gives the arguments of one Clang command for each.
/// If the command links, their objects in `scratch` take their places.
pub fn extract(arguments: &mut Arguments, scratch: &Path) -> Vec<Vec<OsString>> {
    let links = arguments.asks_to_link();
    let is_shared = |item: &&Item| {
        SHARED_OPTIONS.iter().any(|start| item.starts_with(start))
            || !links && (item.output().is_some() || STEPS.iter().any(|step| item.word == *step))
    };
    let options: Vec<OsString> = arguments.items().iter().filter(is_shared).flat_map(Item::words).collect();
    let needs_cxx_library = links && arguments.items().iter().any(|item| has_extension(item, CXX));

    let mut commands = Vec::new();
    arguments.edit(|items| {
        items.retain_mut(|item| {
            if !is_foreign(item) {
                return true;
            }
            let mut command = [&options[..], std::slice::from_ref(&item.word)].concat();
            if links {
                item.word = scratch.join(format!("{}.o", commands.len())).into();
                command.extend(["-c".into(), "-o".into(), item.word.clone()]);
            }
            commands.push(command);
            links
        });
        items.extend(Item::read_all(needs_cxx_library.then(|| "-lstdc++".into())));
    });
    commands
}
