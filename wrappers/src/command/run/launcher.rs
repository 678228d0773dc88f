//! Recognises an MPI launcher on a command line, without running anything.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const LAUNCHERS: [&str; 8] = ["mpirun", "mpiexec", "orterun", "prterun", "oshrun", "srun", "aprun", "jsrun"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// Its position on the command line, which may begin with `timeout` or `env`.
    pub index: usize,
    /// Whether it is MPICH's, which MVAPICH and Intel MPI use too.
    pub is_hydra: bool,
}

impl Launcher {
    pub fn find(command: &[OsString]) -> Option<Self> {
        command.iter().enumerate().find_map(|(index, word)| {
            Path::new(word).file_stem()?.to_str().filter(|stem| LAUNCHERS.contains(stem))?;
            Some(Self { index, is_hydra: is_hydra(&find_program(word)?.canonicalize().ok()?) })
        })
    }
}

/// Intel MPI's `mpirun` is a script and its `mpiexec` a copy, where the others have symbolic links.
fn is_hydra(program: &Path) -> bool {
    let has_beside = |name: &str| program.with_file_name(name).exists();
    let is_intels = has_beside("mpiexec.hydra") && has_beside("impi_info");
    program.ends_with("mpiexec.hydra") || (is_intels && (program.ends_with("mpirun") || program.ends_with("mpiexec")))
}

/// The executable file that `word` names: by its path, on `PATH`, or, as launchers allow, in the current folder.
pub fn find_program(word: &OsStr) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").filter(|_| !word.as_encoded_bytes().contains(&b'/')).unwrap_or_default();
    std::env::split_paths(&search_path)
        .chain([".".into()])
        .map(|folder| folder.join(word))
        .find(|path| is_executable(path))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
