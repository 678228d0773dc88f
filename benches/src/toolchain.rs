//! The compilers that are compared: ours, TypeART 2.0's, and the plain ones that each of them wraps.

use std::path::{Path, PathBuf};

use crate::Result;

/// The variables that a build command uses, and the wrapper that each stands for.
const COMPILERS: [(&str, &str); 6] = [
    ("CC", "clang"),
    ("CXX", "clang++"),
    ("FC", "flang"),
    ("MPICC", "mpicc"),
    ("MPICXX", "mpic++"),
    ("MPIFC", "mpifort"),
];

#[derive(Clone)]
pub struct Toolchain {
    prefix: PathBuf,
    flags: String,
    settings: Vec<(&'static str, &'static str)>,
}

impl Toolchain {
    /// Ours and TypeART name their wrappers alike.
    pub fn at(prefix: &Path) -> Result<Self> {
        if !prefix.join("bin/typeart-clang").exists() {
            return Err(format!("{} has no bin/typeart-clang", prefix.display()).into());
        }
        Ok(Self { prefix: std::path::absolute(prefix)?, flags: String::new(), settings: Vec::new() })
    }

    /// The compilers underneath. TypeART's are of another version than ours, so each is set beside its own.
    pub fn plain(&self) -> Self {
        self.with_setting("TYPEART_WRAPPER", "OFF")
    }

    pub fn with_flags(&self, flags: &str) -> Self {
        Self { flags: format!("{} {flags}", self.flags), ..self.clone() }
    }

    pub fn with_setting(&self, variable: &'static str, value: &'static str) -> Self {
        Self { settings: [&self.settings[..], &[(variable, value)]].concat(), ..self.clone() }
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.prefix.join("bin").join(name)
    }

    /// The environment of a build command.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        let command = |name| format!("{}{}", self.tool(&format!("typeart-{name}")).display(), self.flags);
        let compilers = COMPILERS.map(|(variable, name)| (variable, command(name)));
        compilers.into_iter().chain(self.settings.iter().map(|&(variable, value)| (variable, value.to_owned())))
    }
}
