//! From the journals of a run to one [`Report`]: read, merge repeats, symbolise, merge again, suppress, judge.

mod baseline;
mod collect;
mod endings;
mod folder;
mod gfortran;
mod identity;
mod liveness;
mod module;
mod news;
mod policy;
mod process;
mod report;
mod run;
mod suppress;
mod symbols;

pub use collect::Collector;
pub use endings::{Call, Ending};
pub use folder::ReportDir;
pub use identity::fingerprint;
pub use news::News;
pub use policy::{Judge, Policy};
pub use report::{Gap, Report, Step, StoodDown, Summary, Untracked};
pub use run::{Run, RunInfo};
pub use suppress::Suppressions;
pub use symbols::Symbols;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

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

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A reader sees the old file or the new one, never half of one.
fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    let host = crate::journal::run_id(crate::sink::host());
    let draft = path.with_added_extension(format!("{host}.{}.part", std::process::id()));
    let written = fs::write(&draft, content).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(Error::io("write", path))
}

/// The file that `name` stands for. JSON and the reader of debug information hold only text, in which bytes that are
/// not UTF-8 have become U+FFFD, so such a part is looked for among the names that its folder has.
pub(crate) fn file_named(name: &str) -> PathBuf {
    Path::new(name).iter().fold(PathBuf::new(), |folder, part| {
        let reads_alike = |entry: &PathBuf| entry.file_name().map(OsStr::to_string_lossy).as_deref() == part.to_str();
        let is_lossy = part.to_string_lossy().contains(char::REPLACEMENT_CHARACTER);
        let alike = is_lossy.then(|| entries(&Path::new(".").join(&folder)).filter(reads_alike).collect::<Vec<_>>());
        match alike.as_deref() {
            Some([only]) => folder.join(only.file_name().unwrap_or(part)),
            _ => folder.join(part),
        }
    })
}
