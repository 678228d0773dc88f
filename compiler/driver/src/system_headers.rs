//! Which files are system headers. Debug information does not say, so the hosted route goes by their folders.

use std::ffi::OsString;
use std::path::{self, Component, Path, PathBuf};

const FOLDER_OPTIONS: [&str; 4] = ["-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem"];

#[derive(Default)]
pub struct SystemHeaders {
    folders: Vec<PathBuf>,
}

impl SystemHeaders {
    /// From a `clang -cc1` command line.
    pub fn new(arguments: &[OsString]) -> Self {
        let named = arguments.windows(2).filter(|pair| FOLDER_OPTIONS.iter().any(|option| pair[0] == *option));
        Self { folders: named.map(|pair| normalized(pair[1].as_ref())).collect() }
    }

    pub fn contain(&self, file: &str) -> bool {
        let file = normalized(file.as_ref());
        self.folders.iter().any(|folder| file.starts_with(folder))
    }
}

fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            _ => result.push(component),
        }
    }
    result
}
