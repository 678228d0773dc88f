//! Real C programs, and how they are built and run.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::Result;
use crate::compare::{Finished, timed};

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
    /// A shell command that uses `$CC`, which has the compiler's flags in it.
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

    pub fn build(&self, compiler: &str) -> Result<Build<'_>> {
        let folder = TempDir::new()?;
        timed(Command::new("cp").arg("-R").arg(self.folder.join(".")).arg(folder.path()))?;
        let seconds = timed(shell(&self.build, folder.path()).env("CC", compiler))?.seconds;
        Ok(Build { program: self, folder, seconds })
    }
}

impl Build<'_> {
    pub fn run(&self) -> Result<Finished> {
        timed(&mut shell(&self.program.run, self.folder.path()))
    }
}

/// The plain compiler.
pub fn clang() -> PathBuf {
    env::var_os("LLVM_SYS_221_PREFIX").map_or_else(|| "/usr/lib/llvm-22".into(), PathBuf::from).join("bin/clang")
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
