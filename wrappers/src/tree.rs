//! Where things lie in the installed tree. All paths follow from the running program's own, so the tree can be moved.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Tree {
    prefix: PathBuf,
}

impl Tree {
    /// The tree whose `bin` folder holds the running program.
    pub fn locate() -> Result<Self> {
        let program = std::env::current_exe().context("cannot find the path of this program")?;
        let prefix = program.ancestors().nth(2).context("this program is not inside an installed tree")?;
        Ok(Self { prefix: prefix.to_owned() })
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    pub fn bin(&self) -> PathBuf {
        self.prefix.join("bin")
    }

    pub fn lib(&self) -> PathBuf {
        self.prefix.join("lib")
    }

    /// The folder with the headers of the C interface.
    pub fn include(&self) -> PathBuf {
        self.prefix.join("include/typeart")
    }

    /// The program that links LLVM and Clang.
    pub fn compiler(&self) -> PathBuf {
        self.prefix.join("libexec/typeart/typeart-compile")
    }

    /// The same passes, for Flang to load.
    pub fn flang_plugin(&self) -> PathBuf {
        self.prefix.join("libexec/typeart/libtypeart_flang_plugin.so")
    }

    pub fn runtime(&self) -> PathBuf {
        self.lib().join("libtypeartRuntime.so")
    }

    /// The checker, which serves every MPI.
    pub fn checker(&self) -> PathBuf {
        self.lib().join("libtypeart_mpi.so")
    }
}
