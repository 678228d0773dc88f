//! The site's MPI compiler wrapper, and the flags that it would add.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::arguments::{Item, split_words};
use super::language::{FORTRAN, Language};

/// Set while we wait for the answer of the site's wrapper, which may be a script that leads back to us.
const ASKING: &str = "TYPEART_WRAPPER_ASKS_MPI";
const FOR_THE_LINKER: &[&str] = &["-L", "-l", "-Wl,", "-Xlinker", "-rpath", "-u"];
/// A Fortran wrapper's other flags, such as `-fallow-argument-mismatch`, are for the compiler that MPI was built with.
const FOR_ANY_COMPILER: &[&str] = &["-I", "-D", "-pthread"];

#[derive(Debug, Default)]
pub struct Flags {
    /// Compile flags that go before the user's own, which may name the folder of modules that Flang cannot read.
    pub first: Vec<OsString>,
    pub compile: Vec<OsString>,
    pub link: Vec<OsString>,
}

/// The program that the language's variable names, or else the one on `PATH`.
pub fn wrapper(language: &Language) -> Result<PathBuf> {
    let variable = language.mpi_variable;
    ensure!(env::var_os(ASKING).is_none(), "MPI's wrapper calls ours in turn: set {variable} to the real one");
    match env::var_os(variable).filter(|name| !name.is_empty()) {
        Some(name) => find_other_program(Path::new(&name))
            .with_context(|| format!("{variable} is `{}`, which is not an MPI compiler wrapper", name.display())),
        None => {
            (language.mpi_wrappers.iter().find_map(|name| find_other_program(Path::new(name)))).with_context(|| {
                format!("`{}` is not on PATH: install or load an MPI, or set {variable}", language.mpi_wrappers[0])
            })
        }
    }
}

/// The site's wrapper, told to call the compiler that we build on.
pub fn command(language: &Language) -> Result<Command> {
    let mut command = Command::new(wrapper(language)?);
    command.envs(language.compiler_variables.iter().map(|variable| (variable, language.compiler_path())));
    Ok(command)
}

/// Passes over our own wrappers, of this installation or another, which would call each other without end.
pub(super) fn find_other_program(name: &Path) -> Option<PathBuf> {
    let candidates: Vec<PathBuf> = match name.components().count() {
        1 => env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).collect(),
        _ => vec![name.to_owned()],
    };
    let is_ours = |path: PathBuf| path.ends_with("typeart-clang") || Some(path) == env::current_exe().ok();
    candidates.into_iter().find(|path| path.is_file() && !path.canonicalize().is_ok_and(is_ours))
}

impl Flags {
    pub fn ask(language: &Language) -> Result<Self> {
        let wrapper = wrapper(language)?;
        let output = Command::new(&wrapper).arg("-show").env(ASKING, "1").stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot run {}", wrapper.display()))?;
        ensure!(
            output.status.success(),
            "`{} -show` failed, so it is no MPI compiler wrapper that we know: {}",
            wrapper.display(),
            String::from_utf8_lossy(&output.stderr).trim()
        );
        let mut flags = Self::from_command(&output.stdout, language);
        if *language == FORTRAN {
            super::fortran_mpi::provide(&mut flags)?;
        }
        Ok(flags)
    }

    fn from_command(command: &[u8], language: &Language) -> Self {
        let mut flags = Self::default();
        // The compiler comes first, perhaps behind `ccache`.
        for item in Item::read_all(split_words(command)).iter().skip_while(|item| item.is_input()) {
            let is_in = |prefixes: &[&str]| prefixes.iter().any(|prefix| item.starts_with(prefix));
            if item.is_input() || is_in(FOR_THE_LINKER) {
                flags.link.extend(item.words());
            } else if *language != FORTRAN || is_in(FOR_ANY_COMPILER) {
                flags.compile.extend(item.words());
            }
        }
        flags
    }
}

/// The values that `option` has in `flags`, such as the folders of `-I`.
pub fn values_of(flags: &[OsString], option: &str) -> Vec<OsString> {
    Item::read_all(flags.iter().cloned()).iter().filter_map(|item| item.value_of(option)).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::language::C;

    #[test]
    fn flags_are_sorted_by_step() {
        let command = br#"ccache gcc -I"/opt/my mpi/include" -fexceptions -Xlinker -rpath -Xlinker /x /x/libm.a -lmpi"#;
        let flags = Flags::from_command(command, &C);
        assert_eq!(flags.compile, ["-I/opt/my mpi/include", "-fexceptions"]);
        assert_eq!(flags.link, ["-Xlinker", "-rpath", "-Xlinker", "/x", "/x/libm.a", "-lmpi"]);
    }

    #[test]
    fn gfortrans_flags_do_not_reach_flang() {
        let flags = Flags::from_command(b"gfortran -O2 -fallow-invalid-boz -I/mpi -pthread -lmpichfort", &FORTRAN);
        assert_eq!(flags.compile, ["-I/mpi", "-pthread"]);
    }
}
