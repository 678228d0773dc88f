//! `cargo install` delivers only executables, and the toolchain is a tree with libraries and headers. So the `typeart`
//! that it installs carries that tree, unpacks it on first use and hands over to the program of the same name in it.
//! The compiler wrappers that it installs hand over to that `typeart`, under their own names.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::{fs::symlink, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode, Stdio};
use std::{convert::Infallible, env, fs};

const TREE_NAME: &str = concat!("typeart-rs/", env!("CARGO_PKG_VERSION"), "-", env!("TREE_ID"));
/// Cargo allows no `+` in a program's name.
const LINKED_NAMES: [&str; 2] = ["typeart-clang++", "typeart-mpic++"];

/// The `main` of a compiler wrapper.
pub fn wrapper(name: &str) -> ExitCode {
    fail(env::current_exe().and_then(|this| exec(Command::new(this.with_file_name("typeart")).arg0(name))))
}

/// The `main` of `typeart`.
pub fn carrier(archive: &[u8]) -> ExitCode {
    let called = PathBuf::from(env::args_os().next().unwrap_or_default());
    let name = called.file_name().unwrap_or(OsStr::new("typeart"));
    fail(tree(archive).and_then(|tree| {
        let program = Some(tree.join("bin").join(name)).filter(|program| program.is_file());
        exec(&mut Command::new(program.unwrap_or_else(|| tree.join("bin/typeart"))))
    }))
}

fn exec(command: &mut Command) -> io::Result<Infallible> {
    let error = command.args(env::args_os().skip(1)).exec();
    Err(io::Error::other(format!("cannot run {}: {error}", command.get_program().display())))
}

fn fail(Err(error): io::Result<Infallible>) -> ExitCode {
    eprintln!("typeart: error: {error}");
    ExitCode::from(2)
}

/// The tree lies beside cargo's `bin` folder or, for a user who may not write there, in that user's data folder.
/// It must last, because the programs that it builds load their runtime from it.
fn tree(archive: &[u8]) -> io::Result<PathBuf> {
    let this = env::current_exe()?;
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let shared = this.ancestors().nth(2).map(|root| root.join("share"));
    let own = absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")));
    let places: Vec<_> = shared.into_iter().chain(own).map(|folder| folder.join(TREE_NAME)).collect();
    if let Some(tree) = places.iter().find(|tree| tree.is_dir()) {
        return Ok(tree.clone());
    }
    for name in LINKED_NAMES {
        // Without the right to do this, the names are still in the tree's own `bin` folder.
        let _ = symlink("typeart", this.with_file_name(name));
    }
    let mut failures = String::new();
    for tree in places {
        match unpack(archive, &tree) {
            Ok(()) => return Ok(tree),
            Err(error) => failures += &format!("{}: {error}; ", tree.display()),
        }
    }
    Err(io::Error::other(format!("cannot unpack the toolchain to {failures}point XDG_DATA_HOME at a folder of yours")))
}

/// The tree appears whole or not at all, however many compilers of a parallel build get here at once.
fn unpack(archive: &[u8], tree: &Path) -> io::Result<()> {
    let draft = tree.with_added_extension(format!("{}.part", process::id()));
    fs::create_dir_all(&draft)?;
    let result = extract(archive, &draft).and_then(|()| fs::rename(&draft, tree));
    let _ = fs::remove_dir_all(&draft);
    if tree.is_dir() { Ok(()) } else { result }
}

fn extract(archive: &[u8], folder: &Path) -> io::Result<()> {
    let mut tar = Command::new("tar");
    let mut tar = tar.args(["-xzpf", "-", "--no-same-owner", "-C"]).arg(folder).stdin(Stdio::piped()).spawn()?;
    let sent = tar.stdin.take().map_or(Ok(()), |mut input| input.write_all(archive));
    if tar.wait()?.success() { sent } else { Err(io::Error::other("tar failed")) }
}
