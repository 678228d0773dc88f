//! Finds the MPIs to try, and names them by their `mpi.h`.

use crate::compiler::language::{C, Language};
use crate::compiler::mpi;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Debian installs two MPIs into one folder. Its plain `mpicc` and `mpirun` can be switched apart.
const DEBIAN_NAMES: [&str; 2] = ["mpicc.openmpi", "mpicc.mpich"];

pub struct Mpi {
    pub title: &'static str,
    pub version: String,
    pub mpicc: PathBuf,
}

/// The wrapper that ours would use, and the others in its folder. One elsewhere would need another environment.
pub fn candidates() -> Result<Vec<PathBuf>> {
    let chosen = std::path::absolute(mpi::wrapper(&C)?)?;
    let others = DEBIAN_NAMES.map(|name| chosen.with_file_name(name)).into_iter().filter(|path| path.is_file());
    Ok([chosen.clone()].into_iter().chain(others.filter(|path| *path != chosen)).collect())
}

impl Mpi {
    pub fn behind(mpicc: &Path) -> Result<Self> {
        let mut preprocess = Command::new(mpicc);
        preprocess.args(["-E", "-dM", "-include", "mpi.h", "-x", "c", "/dev/null"]).stdin(Stdio::null());
        // The compiler that MPI was built with need not be installed.
        preprocess.envs(C.compiler_variables.iter().map(|variable| (variable, C.compiler_path())));
        let output = preprocess.output()?;
        ensure!(
            output.status.success(),
            "it cannot read mpi.h\n{}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        );
        let (title, version) = identify(&String::from_utf8_lossy(&output.stdout), mpicc.with_file_name("mpichversion"));
        Ok(Self { title, version, mpicc: mpicc.to_owned() })
    }

    pub fn wrapper(&self, language: &Language) -> Option<PathBuf> {
        if *language == C { Some(self.mpicc.clone()) } else { mpi::counterpart(&self.mpicc, &C, language) }
    }

    /// `mpirun.mpich` beside `mpicc.mpich`, or else the plain one.
    pub fn launcher(&self) -> Option<PathBuf> {
        let suffix = self.mpicc.file_name()?.to_str()?.strip_prefix("mpicc").unwrap_or_default();
        let names =
            [suffix, ""].into_iter().flat_map(|suffix| ["mpirun", "mpiexec"].map(|name| name.to_owned() + suffix));
        names.map(|name| self.mpicc.with_file_name(name)).find(|path| path.is_file())
    }
}

/// MPICH's kin define its macros too. MVAPICH defines none of its own, but its `mpichversion` names it.
fn identify(macros: &str, mpichversion: PathBuf) -> (&'static str, String) {
    let value = |name: &str| {
        let definition = |line| str::strip_prefix(line, "#define ")?.strip_prefix(name)?.strip_prefix(' ');
        macros.lines().find_map(definition).map(|value| value.trim_matches('"').to_owned())
    };
    let joined = |names: &[&str]| Some(names.iter().map(|name| value(name)).collect::<Option<Vec<_>>>()?.join("."));
    let mvapich = || {
        let output = value("MPICH_NAME").and_then(|_| Command::new(mpichversion).output().ok())?;
        let text = String::from_utf8_lossy(&output.stdout);
        Some(text.lines().find(|line| line.starts_with("MVAPICH"))?.split_once(':')?.1.trim().to_owned())
    };
    let known = [
        ("Intel MPI", value("I_MPI_VERSION")),
        ("Cray MPICH", value("CRAY_MPICH_VERSION")),
        ("Open MPI", joined(&["OMPI_MAJOR_VERSION", "OMPI_MINOR_VERSION", "OMPI_RELEASE_VERSION"])),
        ("MVAPICH", mvapich()),
        ("MPICH", value("MPICH_VERSION")),
        ("MPI's standard ABI", joined(&["MPI_ABI_VERSION", "MPI_ABI_SUBVERSION"])),
        ("MPI", joined(&["MPI_VERSION", "MPI_SUBVERSION"])),
    ];
    known.into_iter().find_map(|(title, version)| Some((title, version?))).unwrap_or(("MPI", "unknown".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intel_mpi_is_not_taken_for_mpich() {
        let mpich = "#define MPICH_NAME 3\n#define MPICH_VERSION \"3.4a2\"\n";
        assert_eq!(identify(mpich, PathBuf::new()), ("MPICH", "3.4a2".to_owned()));
        let intel = format!("{mpich}#define I_MPI_VERSION \"2021.10.0\"\n");
        assert_eq!(identify(&intel, PathBuf::new()), ("Intel MPI", "2021.10.0".to_owned()));
    }
}
