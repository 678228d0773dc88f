//! `mpif.h`, `use mpi` and `use mpi_f08` for Flang, on an MPI that was built with another Fortran compiler.
//!
//! No compiler reads another's module files, so we generate our own on first use and keep them in the user's cache.
//! They describe the routines behind `mpif.h`, whose calling convention all compilers share.

mod cache;
mod forwarders;
mod headers;
mod interfaces;
mod modules;

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::flang;
use super::language::{C, FORTRAN};
use super::mpi::{Flags, values_of};
use headers::{CHeader, FortranHeader};

const LIBRARY: &str = "typeart_mpi_fortran";

/// Adds our modules to the site's flags, unless Flang can read the site's own.
pub fn provide(flags: &mut Flags) -> Result<()> {
    let folders: Vec<PathBuf> = values_of(&flags.compile, "-I").into_iter().map(Into::into).collect();
    if folders.iter().any(|folder| flang::is_own_module(&folder.join("mpi.mod"))) {
        return Ok(());
    }
    let header = FortranHeader::read("mpif.h", &folders)?;
    let name = format!("mpi-modules-{:016x}", fingerprint(&header, flags));
    let folder = cache::folder(&name, |folder| generate(folder, &header, &folders, flags))
        .context("cannot generate the MPI modules for Flang")?;

    let option = |option: &str| [OsString::from(option), folder.clone().into()].into_iter().collect::<OsString>();
    flags.first.push(option("-I"));
    flags.link.splice(..0, [option("-L"), format!("-l{LIBRARY}").into()]);
    Ok(())
}

/// Changes with MPI, with Flang and with this program.
fn fingerprint(header: &FortranHeader, flags: &Flags) -> u64 {
    let mut hasher = DefaultHasher::new();
    (header.text(), &flags.compile).hash(&mut hasher);
    for program in [FORTRAN.compiler_path(), "/proc/self/exe".into()] {
        super::hash_version(&program, &mut hasher);
    }
    hasher.finish()
}

fn generate(folder: &Path, header: &FortranHeader, includes: &[PathBuf], flags: &Flags) -> Result<()> {
    let mut preprocess = Command::new(C.compiler_path());
    preprocess.args(["-E", "-dD", "-P", "-include", "mpi.h", "-xc", "/dev/null"]).args(&flags.compile);
    let c_header = CHeader::new(&String::from_utf8_lossy(&run(&mut preprocess)?));

    let mut objects = Vec::new();
    let extensions = FortranHeader::read("mpif-ext.h", includes).ok();
    for (name, text) in modules::files(header, extensions.as_ref(), &c_header)? {
        fs::write(folder.join(name), text)?;
        let (language, site_flags) = match name.rsplit('.').next() {
            Some("f90") => (FORTRAN, &[][..]),
            Some("c") => (C, &flags.compile[..]),
            _ => continue,
        };
        objects.push(Path::new(name).with_extension("o"));
        run(Command::new(language.compiler_path())
            .current_dir(folder)
            .args(["-c", "-O1", "-fPIC", "-I.", name])
            .args(site_flags))?;
    }
    run(Command::new("ar").current_dir(folder).args(["rcs", &format!("lib{LIBRARY}.a")]).args(objects))?;
    Ok(())
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
