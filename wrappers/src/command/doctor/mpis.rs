//! Finds the installed MPIs and tells them apart by their `mpi.h`.

use crate::command::run::{launcher::find_program, vendor::Vendor};
use crate::compiler::language::{C, Language};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Debian's names come first: its plain `mpicc` and `mpirun` can be switched apart and belong to two MPIs.
const USUAL_NAMES: [&str; 3] = ["mpicc.openmpi", "mpicc.mpich", "mpicc"];

pub struct Mpi {
    pub vendor: Vendor,
    pub version: String,
    pub mpicc: PathBuf,
}

/// The names to try: the one that the user chose, then those of the usual ones that exist.
pub fn candidates() -> impl Iterator<Item = OsString> {
    let chosen = std::env::var_os(C.mpi_variable).filter(|name| !name.is_empty());
    chosen.into_iter().chain(USUAL_NAMES.map(OsString::from).into_iter().filter(|name| find_program(name).is_some()))
}

impl Mpi {
    pub fn behind(name: &OsString) -> Result<Self> {
        let mpicc = std::path::absolute(find_program(name).context("no such program")?)?;
        let mut preprocess = Command::new(&mpicc);
        preprocess.args(["-E", "-dM", "-include", "mpi.h", "-x", "c", "/dev/null"]).stdin(Stdio::null());
        // The compiler that MPI was built with need not be installed.
        preprocess.envs(C.compiler_variables.iter().map(|variable| (variable, C.compiler_path())));
        let output = preprocess.output()?;
        ensure!(
            output.status.success(),
            "it cannot read mpi.h\n{}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        );
        let (vendor, version) = identify(&String::from_utf8_lossy(&output.stdout))
            .context("its mpi.h is not Open MPI's, MPICH's or Intel MPI's")?;
        Ok(Self { vendor, version, mpicc })
    }

    pub fn wrapper(&self, language: &Language) -> Option<PathBuf> {
        language.mpi_wrappers.iter().find_map(|name| self.sibling(name))
    }

    pub fn launcher(&self) -> Option<PathBuf> {
        ["mpirun", "mpiexec"].iter().find_map(|name| self.sibling(name))
    }

    /// `mpirun.mpich` beside `mpicc.mpich`.
    fn sibling(&self, name: &str) -> Option<PathBuf> {
        let suffix = self.mpicc.file_name()?.to_str()?.strip_prefix("mpicc").unwrap_or_default();
        Some(self.mpicc.with_file_name(format!("{name}{suffix}"))).filter(|path| Path::is_file(path))
    }
}

fn identify(macros: &str) -> Option<(Vendor, String)> {
    let value = |name: &str| {
        let definition = |line| str::strip_prefix(line, "#define ")?.strip_prefix(name)?.strip_prefix(' ');
        macros.lines().find_map(definition).map(|value| value.trim_matches('"').to_owned())
    };
    let open_mpi = || {
        ["MAJOR", "MINOR", "RELEASE"].map(|part| value(&format!("OMPI_{part}_VERSION")).unwrap_or_default()).join(".")
    };
    // Intel MPI defines MPICH's macros too.
    (value("I_MPI_VERSION").map(|version| (Vendor::Intelmpi, version)))
        .or_else(|| value("OPEN_MPI").map(|_| (Vendor::Openmpi, open_mpi())))
        .or_else(|| value("MPICH_NAME").map(|_| (Vendor::Mpich, value("MPICH_VERSION").unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intel_mpi_is_not_taken_for_mpich() {
        let mpich = "#define MPICH_NAME 3\n#define MPICH_VERSION \"3.4a2\"\n";
        assert_eq!(identify(mpich), Some((Vendor::Mpich, "3.4a2".to_owned())));
        let intel = format!("{mpich}#define I_MPI_VERSION \"2021.10.0\"\n");
        assert_eq!(identify(&intel), Some((Vendor::Intelmpi, "2021.10.0".to_owned())));
        assert_eq!(identify("#define OPEN_MPI_LIKE 1\n"), None);
    }
}
