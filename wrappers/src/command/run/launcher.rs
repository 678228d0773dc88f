//! Recognises an MPI launcher on a command line, without running anything.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const MPI_LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "orterun", "prterun", "oshrun"];
const OTHER_LAUNCHERS: [&str; 3] = ["srun", "aprun", "jsrun"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// Its position on the command line, which may begin with `timeout` or `env`.
    pub index: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    OpenMpi,
    /// MPICH's, which Intel MPI uses too.
    Hydra,
    /// One that is trusted to pass the environment on.
    Other,
}

impl Launcher {
    pub fn find(command: &[OsString]) -> Option<Self> {
        command.iter().enumerate().find_map(|(index, word)| Some(Self { index, kind: Kind::of(word)? }))
    }
}

impl Kind {
    pub fn of(word: &OsStr) -> Option<Self> {
        let stem = Path::new(word).file_stem()?.to_str()?;
        if !MPI_LAUNCHERS.contains(&stem) && !OTHER_LAUNCHERS.contains(&stem) {
            return None;
        }
        let program = find_program(word)?.canonicalize().ok()?;
        let name = program.file_name()?.to_string_lossy();
        let has_beside = |name: &str| program.with_file_name(name).exists();
        let is_plain_name = matches!(&*name, "mpirun" | "mpiexec");
        // Open MPI 5 and Intel MPI install a real `mpirun`, where the others have a symbolic link.
        Some(match (is_plain_name && has_beside("ompi_info"), is_plain_name && has_beside("mpiexec.hydra")) {
            _ if ["orterun", "prterun", "openmpi"].iter().any(|part| name.contains(part)) => Self::OpenMpi,
            _ if ["hydra", "mpich"].iter().any(|part| name.contains(part)) => Self::Hydra,
            (true, false) => Self::OpenMpi,
            (false, true) => Self::Hydra,
            _ => Self::Other,
        })
    }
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
