//! Runs Flang, and explains the one failure that its own messages hide: a module file of another compiler.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail};

use super::arguments::Arguments;

pub const WITHOUT_REBUILDING: &str = "keep your compiler: `typeart run` checks the buffers of any program that was built \
                                      with -g (see without-rebuilding.md in the manual)";
const MODULE_START: &[u8] = b"\xef\xbb\xbf!mod$";
/// gfortran compresses its modules with gzip.
const GFORTRAN_MODULE_START: &[u8] = b"\x1f\x8b";

fn starts_with(path: &Path, expected: &[u8]) -> bool {
    let mut start = vec![0; expected.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == expected
}

pub fn is_own_module(path: &Path) -> bool {
    starts_with(path, MODULE_START)
}

/// As `failure_of`. Flang's messages are held back until it has ended.
pub fn failure_of(flang: &mut Command, arguments: &Arguments) -> Result<Option<ExitCode>> {
    let output = flang.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {}", flang.get_program().display()))?;
    let failure = super::failure(output.status);
    if failure.is_some()
        && let Some(module) = foreign_module(&String::from_utf8_lossy(&output.stderr), arguments)
    {
        let writer = if starts_with(&module, GFORTRAN_MODULE_START) { "gfortran" } else { "another compiler" };
        bail!(
            "{} was written by {writer}, and Flang reads only its own module files. Build that module with this \
             wrapper too (after `make clean`), or {WITHOUT_REBUILDING}",
            module.display()
        );
    }
    io::stderr().write_all(&output.stderr)?;
    Ok(failure)
}

/// Flang cannot see the terminal through our pipe.
pub fn colour_flag() -> Option<&'static str> {
    let has_colours =
        std::env::var_os("TERM").is_some_and(|name| name != "dumb") && std::env::var_os("NO_COLOR").is_none();
    (has_colours && io::stderr().is_terminal()).then_some("-fcolor-diagnostics")
}

/// The file of the first module that Flang could not read, if it is not one of Flang's.
fn foreign_module(messages: &str, arguments: &Arguments) -> Option<PathBuf> {
    let (_, rest) = messages.split_once(" module file for module '")?;
    let name = format!("{}.mod", rest.split_once('\'')?.0);
    let folders = arguments.items().iter().filter_map(|item| item.value_of("-I").or(item.value_of("-J")));
    let mut files = [".".as_ref()].into_iter().chain(folders).map(|folder| Path::new(folder).join(&name));
    files.find(|file| file.is_file()).filter(|file| !is_own_module(file))
}
