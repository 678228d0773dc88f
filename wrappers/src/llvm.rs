//! Finds the LLVM that the compilers run on. It is looked for at run time, since a centre's lies where it pleases.

use crate::tree::Tree;
use anyhow::{Context, Result, anyhow};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, sync::LazyLock};
use typeart_options::LIBRARY_PATH_VARIABLE;

pub const VARIABLE: &str = "TYPEART_LLVM";
/// Releases of one minor version have one binary interface.
const CLANG_LIBRARY: &str = "libclang-cpp.so.22.1";
const DEBIAN_PREFIX: &str = "/usr/lib/llvm-22";
const BUILT_WITH: Option<&str> = option_env!("LLVM_SYS_221_PREFIX");
const HOW_TO_GET_ONE: &str = "install Debian's clang-22, or run `conda create -p DIR -c conda-forge clangxx=22` \
    (which needs no root) and set TYPEART_LLVM to DIR";

pub struct Llvm {
    prefix: PathBuf,
    libraries: PathBuf,
}

impl Llvm {
    pub fn find() -> Result<&'static Self> {
        static FOUND: LazyLock<Result<Llvm>> = LazyLock::new(Llvm::search);
        FOUND.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn search() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(prefix) = variable(VARIABLE).map(std::path::absolute).transpose()? {
            let complaint = || format!("{VARIABLE} is {}, which has no LLVM 22 with {CLANG_LIBRARY}", prefix.display());
            return Self::at(&prefix).with_context(complaint);
        }
        let tree = Tree::locate()?.prefix().to_owned();
        let beside = [tree.join("llvm"), tree.clone(), tree.with_file_name("llvm")];
        let on_path = env::split_paths(&variable("PATH").unwrap_or_default()).collect::<Vec<_>>().into_iter();
        let on_path = on_path.flat_map(|folder| ["clang-22", "clang"].map(|name| folder.join(name)));
        let on_path = on_path.filter_map(|clang| Some(clang.canonicalize().ok()?.ancestors().nth(2)?.to_owned()));
        let named = BUILT_WITH.map(PathBuf::from).into_iter().chain(variable("CONDA_PREFIX").map(PathBuf::from));
        let mut prefixes = beside.into_iter().chain(named).chain(on_path).chain([DEBIAN_PREFIX.into()]);
        prefixes.find_map(|prefix| Self::at(&prefix)).with_context(|| {
            let places = "beside the tree, in the conda environment or on PATH";
            format!("compiling needs LLVM 22 with shared libraries, and there is none {places}: {HOW_TO_GET_ONE}")
        })
    }

    fn at(prefix: &Path) -> Option<Self> {
        let libraries =
            ["lib", "lib64"].map(|name| prefix.join(name)).into_iter().find(|it| it.join(CLANG_LIBRARY).exists())?;
        prefix.join("bin/clang").exists().then(|| Self { prefix: prefix.to_owned(), libraries })
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.prefix.join("bin").join(name)
    }

    /// conda's Clang sees only a C library of its own, against which the site's MPI does not link. So it gets the
    /// machine's, if that has headers.
    pub fn system_root_flag(&self) -> Option<&'static str> {
        let own_root = self.prefix.join(format!("{}-conda-linux-gnu/sysroot", env::consts::ARCH));
        (own_root.exists() && Path::new("/usr/include/stdio.h").exists()).then_some("--sysroot=/")
    }

    /// Starts `program` with this LLVM's libraries, and the C++ library that lies beside them. Our compiler puts the
    /// user's search path back for the linker and the plugins that it runs.
    pub fn command(&self, program: &Path) -> Command {
        let users = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = [self.libraries.as_os_str(), &users].into_iter().filter(|folders| !folders.is_empty());
        let mut command = Command::new(program);
        command
            .env("LD_LIBRARY_PATH", folders.collect::<Vec<_>>().join(":".as_ref()))
            .env(LIBRARY_PATH_VARIABLE, users);
        command
    }
}
