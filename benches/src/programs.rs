//! Real programs, and how they are built and run.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::Result;
use crate::compare::{Finished, interleaved, timed};
use crate::toolchain::Toolchain;

/// The libraries whose sources come with a crate: name, crate, folder in it, and what to build beside the workload.
const LIBRARIES: [(&str, &str, &str, &str); 3] = [
    ("zlib", "libz-sys", "src/zlib", "-DHAVE_UNISTD_H *.c"),
    ("lua", "lua-src", "lua-5.4.9", "-DLUA_USE_POSIX *.c -lm"),
    ("sqlite", "libsqlite3-sys", "sqlite3", "sqlite3.c -lm"),
];

pub struct Program {
    pub name: String,
    /// Each build gets its own copy.
    pub folder: PathBuf,
    /// A shell command that uses a [`Toolchain`]'s variables, which have its flags in them.
    pub build: String,
    /// A shell command. Every build must print the same.
    pub run: String,
}

/// A program as one compiler built it.
pub struct Build<'a> {
    program: &'a Program,
    folder: TempDir,
    pub seconds: f64,
}

impl Program {
    pub fn library_names() -> Vec<&'static str> {
        LIBRARIES.iter().map(|(name, ..)| *name).collect()
    }

    /// A library with its workload, whose length grows with `scale`. Cargo fetches the sources if it must.
    pub fn library(name: &str, scale: u32) -> Result<Self> {
        let (_, package, folder, sources) = LIBRARIES
            .iter()
            .find(|(known, ..)| *known == name)
            .ok_or_else(|| format!("there is no program `{name}`"))?;
        Ok(Self {
            name: name.to_owned(),
            folder: package_folder(package)?.join(folder),
            build: format!("$CC -I. \"$WORKLOADS/{name}.c\" {sources} -o program"),
            run: format!("./program {scale} \"$WORKLOADS\""),
        })
    }

    /// One of the files in `workloads`, built by `build` in a copy of that folder.
    pub fn workload(build: &str) -> Self {
        Self { name: "workload".into(), folder: here().join("workloads"), build: build.into(), run: String::new() }
    }

    pub fn build(&self, toolchain: &Toolchain) -> Result<Build<'_>> {
        let folder = TempDir::new()?;
        timed(Command::new("cp").arg("-R").arg(self.folder.join(".")).arg(folder.path()))?;
        let seconds = timed(shell(&self.build, folder.path()).envs(toolchain.variables()))?.seconds;
        Ok(Build { program: self, folder, seconds })
    }

    /// Builds it `rounds` times with each toolchain in turn. Returns the last builds, and the times of all.
    pub fn build_with_each<'t>(
        &self,
        rounds: u16,
        toolchains: impl IntoIterator<Item = &'t Toolchain>,
    ) -> Result<(Vec<Build<'_>>, Vec<Vec<f64>>)> {
        let mut builds: Vec<_> = toolchains.into_iter().map(|toolchain| (toolchain, None)).collect();
        let seconds =
            interleaved(rounds, &mut builds, |(toolchain, last)| Ok(last.insert(self.build(toolchain)?).seconds))?;
        Ok((builds.into_iter().filter_map(|(_, last)| last).collect(), seconds))
    }
}

impl Build<'_> {
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn shell(&self, script: &str) -> Command {
        shell(script, self.folder())
    }

    pub fn run(&self) -> Result<Finished> {
        timed(&mut self.shell(&self.program.run))
    }
}

/// Holds the outputs of a program's builds against the first.
#[derive(Default)]
pub struct SameOutput(Option<String>);

impl SameOutput {
    pub fn check(&mut self, finished: Finished) -> Result<Finished> {
        match self.0.get_or_insert_with(|| finished.output.clone()) {
            first if *first == finished.output => Ok(finished),
            first => Err(format!("a build printed\n{}\ninstead of\n{first}", finished.output).into()),
        }
    }
}

/// Programs of the user's own.
#[derive(clap::Args)]
pub struct Supplied {
    /// The sources of a program of your own; may be repeated
    #[arg(long)]
    folder: Vec<PathBuf>,
    /// A shell command that builds it in a copy of the folder, with $CC, $CXX, $FC, $MPICC, $MPICXX or $MPIFC
    #[arg(long, default_value = "sh bench-build")]
    build: String,
    /// A shell command that runs it there, an MPI program with $MPIRUN, and prints only what is the same in every run
    #[arg(long, default_value = "sh bench-run")]
    run: String,
}

impl Supplied {
    pub fn programs(&self) -> Result<Vec<Program>> {
        let program = |folder: &PathBuf| {
            if !folder.is_dir() {
                return Err(format!("{} is not a folder", folder.display()).into());
            }
            let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned();
            Ok(Program { name, folder: folder.clone(), build: self.build.clone(), run: self.run.clone() })
        };
        self.folder.iter().map(program).collect()
    }
}

fn here() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn shell(script: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(folder).env("WORKLOADS", here().join("workloads"));
    command
}

fn package_folder(name: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["metadata", "--locked", "--format-version=1", "--manifest-path"])
        .arg(here().join("sources/Cargo.toml"));
    let metadata: serde_json::Value = serde_json::from_str(&timed(&mut cargo)?.output)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == name);
    let folder = package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    Ok(folder.ok_or_else(|| format!("cargo does not know the crate `{name}`"))?.to_owned())
}
