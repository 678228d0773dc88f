//! From the journals of a run to one [`Report`]: read, merge repeats, symbolise, merge again, suppress.

mod collect;
mod folder;
mod report;
mod suppress;
mod symbols;

pub use collect::Collector;
pub use folder::{ReportDir, Run, RunInfo};
pub use report::{Report, StoodDown, Summary, Untracked};
pub use suppress::Suppressions;
pub use symbols::Symbols;

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("{}:{line}: {problem}", path.display())]
    Line { path: PathBuf, line: usize, problem: String },
}

impl Error {
    fn io(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }

    fn too_new(path: impl Into<PathBuf>, version: u64) -> Self {
        Self::File { path: path.into(), problem: newer_version(version) }
    }
}

fn newer_version(version: u64) -> String {
    format!("format version {version} needs a newer typeart")
}
