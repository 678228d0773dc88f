//! `typeart doctor`: says what was found, tries it, and says how to mend what is missing.

mod mpis;
mod trial;

use super::print;
use crate::compiler::language::{C, FORTRAN, Language};
use crate::{llvm::Llvm, tree::Tree};
use anyhow::{Context, Result, ensure};
use mpis::Mpi;
use std::process::Command;

const REINSTALL: &str = "install typeart again; this tree is not complete";
const LOAD_AN_MPI: &str =
    "install libopenmpi-dev or libmpich-dev, load your site's MPI, or set TYPEART_MPICC to its mpicc";

pub fn doctor() -> Result<u8> {
    let mut doctor = Doctor { tree: Tree::locate()?, faults: 0 };
    print(&format!("typeart {} in {}\n", env!("CARGO_PKG_VERSION"), doctor.tree.prefix().display()))?;
    let can_compile = doctor.examine_toolchain()?;
    let has_flang = doctor.examine_flang()?;
    for mpi in doctor.find_mpis()? {
        let launcher = mpi.launcher().map_or("no launcher beside it".to_owned(), |path| path.display().to_string());
        line("ok", mpi.title, &format!("version {}, {}, {launcher}", mpi.version, mpi.mpicc.display()))?;
        if can_compile {
            doctor.try_programs(&mpi, has_flang)?;
        }
    }
    print(match doctor.faults {
        0 => "Everything that is installed works.\n",
        _ => "Something needs mending; see the lines marked FAILED.\n",
    })?;
    Ok(u8::from(doctor.faults > 0))
}

struct Doctor {
    tree: Tree,
    faults: u32,
}

fn line(mark: &str, subject: &str, detail: &str) -> Result<()> {
    print(&format!("{mark:7} {subject}: {}\n", detail.replace('\n', "\n          ")))
}

impl Doctor {
    /// Prints the outcome, and says whether it was good.
    fn record(&mut self, subject: &str, outcome: Result<String>, remedy: &str) -> Result<bool> {
        self.faults += u32::from(outcome.is_err());
        match outcome {
            Ok(detail) => line("ok", subject, &detail).map(|()| true),
            Err(error) => line("FAILED", subject, &format!("{error:#}\nto mend: {remedy}")).map(|()| false),
        }
    }

    fn examine_toolchain(&mut self) -> Result<bool> {
        let has_llvm = self.record(
            "LLVM",
            Llvm::find().and_then(|_| version(&C)),
            "only compiling needs it; the line above says how to get it",
        )?;
        let mut is_complete = true;
        let tree = &self.tree;
        for (subject, path) in [("compiler", tree.compiler()), ("runtime", tree.runtime()), ("checker", tree.checker())]
        {
            let remedy = if path.exists() { "install the packages libclang-cpp22 and libllvm22" } else { REINSTALL };
            is_complete &= self.record(subject, loadable(&path), remedy)?;
        }
        Ok(has_llvm && is_complete)
    }

    fn examine_flang(&mut self) -> Result<bool> {
        let remedy = format!("install the package {}", FORTRAN.package);
        if !FORTRAN.compiler_path().exists() {
            return line("absent", "Flang", &format!("only Fortran needs it; for that, {remedy}")).map(|()| false);
        }
        self.record("Flang", version(&FORTRAN), &remedy)
    }

    /// The one that the wrappers would use comes first.
    fn find_mpis(&mut self) -> Result<Vec<Mpi>> {
        let candidates =
            mpis::candidates().or_else(|error| self.record("MPI", Err(error), LOAD_AN_MPI).map(|_| Vec::new()))?;
        let mut mpis = Vec::<Mpi>::new();
        for mpicc in candidates {
            match Mpi::behind(&mpicc) {
                Ok(mpi) => match mpis.iter_mut().find(|known| known.title == mpi.title) {
                    // By the name that has its own launcher beside it.
                    Some(known) if known.mpicc.ends_with("mpicc") => *known = mpi,
                    Some(_) => {}
                    None => mpis.push(mpi),
                },
                Err(error) => drop(self.record(&mpicc.to_string_lossy(), Err(error), LOAD_AN_MPI)?),
            }
        }
        Ok(mpis)
    }

    fn try_programs(&mut self, mpi: &Mpi, has_flang: bool) -> Result<()> {
        for probe in trial::PROBES.iter().filter(|probe| has_flang || *probe.language != FORTRAN) {
            let subject = format!("{} with {}", probe.title, mpi.title);
            let Some(wrapper) = mpi.wrapper(probe.language) else {
                line("absent", &subject, &format!("this MPI has no {}", probe.language.mpi_wrappers[0]))?;
                continue;
            };
            let outcome =
                probe.run(&self.tree, mpi, &wrapper).map(|()| "a planted fault is caught at its line".to_owned());
            self.record(&subject, outcome, "see that a plain MPI program builds and runs here")?;
        }
        Ok(())
    }
}

fn version(language: &Language) -> Result<String> {
    let path = language.compiler_path();
    let output =
        Command::new(&path).arg("--version").output().with_context(|| format!("cannot run {}", path.display()))?;
    ensure!(
        output.status.success(),
        "{} fails: {}",
        path.display(),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(format!("{}, {}", String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default(), path.display()))
}

/// The file's path, if it and all the libraries that it needs are there.
fn loadable(path: &std::path::Path) -> Result<String> {
    ensure!(path.exists(), "{} is missing", path.display());
    let mut ldd = Llvm::find().map_or_else(|_| Command::new("ldd"), |llvm| llvm.command("ldd".as_ref()));
    let listing = ldd.arg(path).output().map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let missing: Vec<_> = listing.lines().filter_map(|line| line.trim().strip_suffix(" => not found")).collect();
    ensure!(missing.is_empty(), "{} needs {}, which the loader does not find", path.display(), missing.join(", "));
    Ok(path.display().to_string())
}
