//! The site's MPI compiler wrapper, and the flags that it would add.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::arguments::{Item, split_words};
use super::language::{C, CXX, FORTRAN, Language};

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

/// The program that the language's variable names, or else this language's wrapper of the chosen MPI.
pub fn wrapper(language: &Language) -> Result<PathBuf> {
    let (variable, usual_name) = (language.mpi_variable, language.mpi_wrappers[0]);
    ensure!(env::var_os(ASKING).is_none(), "MPI's wrapper calls ours in turn: set {variable} to the real one");
    let languages = || [language].into_iter().chain([&C, &CXX, &FORTRAN]);
    let chosen =
        languages().find_map(|it| Some((it, named_wrapper(it)?))).map(|(it, path)| path.map(|path| (it, path)));
    let first_on_path = || {
        let in_folder = |folder: PathBuf| languages().find_map(|it| Some((it, wrappers_in(&folder, it, "").next()?)));
        search_path()
            .into_iter()
            .find_map(in_folder)
            .with_context(|| format!("`{usual_name}` is not on PATH: install or load an MPI, or set {variable}"))
    };
    match chosen.unwrap_or_else(first_on_path)? {
        (its_language, chosen) if its_language == language => Ok(chosen),
        (its_language, chosen) => counterpart(&chosen, its_language, language).with_context(|| {
            let chosen = chosen.display();
            format!(
                "the MPI of {chosen} has no `{usual_name}`, and two MPIs do not mix: load another, or set {variable}"
            )
        }),
    }
}

fn named_wrapper(language: &Language) -> Option<Result<PathBuf>> {
    let variable = language.mpi_variable;
    let name = env::var_os(variable).filter(|name| !name.is_empty())?;
    let complaint = || format!("{variable} is `{}`, which is not an MPI compiler wrapper", name.display());
    Some(find_other_program(Path::new(&name)).with_context(complaint))
}

/// The wrapper for `language` of the MPI that `chosen` belongs to: `mpif90.mpich` for `mpicc.mpich`. If there is none
/// of such a name beside it, as for a site's own script, one on `PATH` will do that builds with the same library.
pub fn counterpart(chosen: &Path, its_language: &Language, language: &Language) -> Option<PathBuf> {
    let (folder, name) = (chosen.parent()?, chosen.file_name()?.to_str()?);
    let suffix = its_language.mpi_wrappers.iter().find_map(|usual| name.strip_prefix(usual));
    suffix.and_then(|suffix| wrappers_in(folder, language, suffix).next()).or_else(|| {
        let (library, includes) = library_of(chosen)?;
        let is_same = |other: &PathBuf| {
            library_of(other).is_some_and(|other| {
                other.0 == library && (includes.iter().any(|folder| other.1.contains(folder)) || includes == other.1)
            })
        };
        let folders = [folder.to_owned()].into_iter().chain(search_path());
        folders.flat_map(|folder| wrappers_in(&folder, language, "").collect::<Vec<_>>()).find(is_same)
    })
}

fn wrappers_in(folder: &Path, language: &Language, suffix: &str) -> impl Iterator<Item = PathBuf> {
    let paths = language.mpi_wrappers.iter().map(move |name| folder.join(format!("{name}{suffix}")));
    paths.filter(|path| is_other_program(path))
}

/// The name of MPI's C library, which stands behind those of the bindings, and the folders of its headers.
fn library_of(wrapper: &Path) -> Option<(OsString, Vec<OsString>)> {
    let words = split_words(&show(wrapper).ok()?);
    let library = values_of(&words, "-l").into_iter().rfind(|name| name.as_encoded_bytes().starts_with(b"mpi"))?;
    Some((library, values_of(&words, "-I")))
}

fn show(wrapper: &Path) -> Result<Vec<u8>> {
    let output = Command::new(wrapper).arg("-show").env(ASKING, "1").stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {}", wrapper.display()))?;
    ensure!(
        output.status.success(),
        "`{} -show` failed, so it is no MPI compiler wrapper that we know: {}",
        wrapper.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}

/// The site's wrapper, told to call the compiler that we build on.
pub fn command(language: &Language) -> Result<Command> {
    let mut command = Command::new(wrapper(language)?);
    command.envs(language.compiler_variables.iter().map(|variable| (variable, language.compiler_path())));
    Ok(command)
}

pub(super) fn find_other_program(name: &Path) -> Option<PathBuf> {
    let candidates = match name.components().count() {
        1 => search_path().iter().map(|folder| folder.join(name)).collect(),
        _ => vec![name.to_owned()],
    };
    candidates.into_iter().find(|path| is_other_program(path))
}

/// Our own wrappers, of this installation or another, would call each other without end.
fn is_other_program(path: &Path) -> bool {
    let is_ours = |path: PathBuf| path.ends_with("typeart-clang") || Some(path) == env::current_exe().ok();
    path.is_file() && !path.canonicalize().is_ok_and(is_ours)
}

fn search_path() -> Vec<PathBuf> {
    env::var_os("PATH").map(|path| env::split_paths(&path).collect()).unwrap_or_default()
}

impl Flags {
    pub fn ask(language: &Language) -> Result<Self> {
        let mut flags = Self::from_command(&show(&wrapper(language)?)?, language);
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
