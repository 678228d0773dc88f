//! Builds a tiny program with a known fault, and sees whether the checker finds it.

use super::mpis::Mpi;
use crate::compiler::language::{C, CXX, FORTRAN, Language};
use crate::{llvm, tree::Tree};
use anyhow::{Context, Result, bail, ensure};
use std::process::{Command, Output, Stdio};
use std::{env, fs, path::Path};
use typeart_report::{Check, merge::Report};

const TIME_LIMIT_SECONDS: &str = "60";
const TIMED_OUT: i32 = 124;
/// So that the trial works for root, and on a login node whose network and cores are not the user's to take.
const ONE_MACHINE: [(&str, &str); 7] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_TLS", "self,sm"),
    ("HYDRA_IFACE", "lo"),
];

pub struct Probe {
    pub title: &'static str,
    pub language: &'static Language,
    file: &'static str,
    source: &'static str,
}

pub const PROBES: [Probe; 3] = [
    Probe { title: "C", language: &C, file: "probe.c", source: include_str!("probe.c") },
    Probe { title: "C++", language: &CXX, file: "probe.cpp", source: include_str!("probe.c") },
    Probe { title: "Fortran", language: &FORTRAN, file: "probe.f90", source: include_str!("probe.f90") },
];

impl Probe {
    /// `wrapper` is the MPI's own for this language.
    pub fn run(&self, tree: &Tree, mpi: &Mpi, wrapper: &Path) -> Result<()> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
        let folder = scratch.path();
        fs::write(folder.join(self.file), self.source)?;

        let mut build = command(folder, &tree.bin().join(format!("typeart-{}", self.language.mpi_wrappers[0])));
        let built = build.args(["-O1", self.file, "-o", "probe"]).env(self.language.mpi_variable, wrapper).output()?;
        ensure!(built.status.success(), "the test program does not build: {}", complaint(&built));

        let mut run = command(folder, &tree.bin().join("typeart"));
        run.args(["run", "--report-dir", "report", "--"]);
        if let Some(launcher) = mpi.launcher() {
            run.arg(launcher).args(["-n", "1"]);
        }
        let ran = run.arg("./probe").output()?;
        match Report::read(&folder.join("report/report.json")) {
            Ok(report) if self.is_caught_in(&report) => Ok(()),
            _ => bail!("the fault in the test program was not reported at its line: {}", complaint(&ran)),
        }
    }

    fn is_caught_in(&self, report: &Report) -> bool {
        let faulty_line =
            self.source.lines().zip(1..).find(|(text, _)| text.ends_with("the fault")).map(|(_, line)| line);
        let found =
            report.findings.iter().map(|finding| (finding.check, finding.place.location.as_ref().map(|at| at.line)));
        found.eq([(Check::BufferType, faulty_line)])
    }
}

/// The user's own settings are for their programs, and could switch off what the trial looks for.
fn command(folder: &Path, program: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--kill-after=5", TIME_LIMIT_SECONDS]).arg(program);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TYPEART_")) {
        if name != llvm::VARIABLE {
            command.env_remove(name);
        }
    }
    command.current_dir(folder).stdin(Stdio::null()).envs(ONE_MACHINE);
    command
}

fn complaint(output: &Output) -> String {
    match output.status.code() {
        Some(TIMED_OUT) => format!("it still ran after {TIME_LIMIT_SECONDS} s"),
        _ => format!("\n{}", String::from_utf8_lossy(&output.stderr).trim_end()),
    }
}
