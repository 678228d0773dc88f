//! The report folder: the three report files, and a folder of journals for each run.
//!
//! The user may point us at any folder, so a file is removed only if its content or its run's marker shows it to be ours.

use super::{Collector, Error, Report, Symbols};
use crate::journal::{self, RUN_DIR_PREFIX};
use crate::{show::Format, sink};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

const FORMATS: [Format; 3] = [Format::Json, Format::Sarif, Format::Html];
/// Describes a run, marks its folder as ours, and is locked while the run goes on.
const MARKER: &str = "typeart-run.json";
const STATE_EXTENSION: &str = "state";

pub struct ReportDir {
    path: PathBuf,
}

/// What `typeart report` needs to know of the `typeart run` before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    version: u32,
    pub command: Vec<String>,
    pub suppressions: Option<PathBuf>,
}

impl RunInfo {
    pub fn new(command: Vec<String>, suppressions: Option<PathBuf>) -> Self {
        Self { version: 1, command, suppressions }
    }
}

/// The journals of one run.
pub struct Run {
    id: String,
    path: PathBuf,
    pub info: RunInfo,
    _lock: Option<File>,
}

impl ReportDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn file(&self, format: Format) -> PathBuf {
        self.path.join(format!("report.{}", format.name()))
    }

    fn run(&self, id: &str, info: RunInfo) -> Run {
        Run { id: id.to_owned(), path: self.path.join(format!("{RUN_DIR_PREFIX}{id}")), info, _lock: None }
    }

    /// Makes room for a run, or says that the folder cannot be written. Clears out the runs that are over.
    pub fn begin(&self, id: &str, info: RunInfo) -> Result<Run, Error> {
        let run = self.run(id, info);
        let marker = run.write_marker().map_err(Error::io("write to the report folder", &self.path))?;
        for earlier in self.runs().filter(|other| other.id != id && other.is_over()) {
            earlier.remove();
        }
        // These are an earlier job's that had the same id.
        entries(&run.path).filter(|path| is_state(path)).for_each(|path| drop(fs::remove_file(path)));
        FORMATS.iter().try_for_each(|&format| make_way(&self.file(format)))?;
        Ok(Run { _lock: Some(marker), ..run })
    }

    /// For one rank of a job in which each has its own `typeart run`. An earlier job may have had the same id, so each
    /// rank removes what its predecessor left.
    pub fn join(&self, id: &str, rank: u32, info: RunInfo) -> Result<Run, Error> {
        let run = if rank == 0 { self.begin(id, info)? } else { self.run(id, info) };
        fs::create_dir_all(&run.path).map_err(Error::io("write to the report folder", &self.path))?;
        for journal in run.journals_of(rank) {
            fs::remove_file(&journal).map_err(Error::io("remove", &journal))?;
        }
        Ok(run)
    }

    /// The run that started last.
    pub fn latest(&self) -> Option<Run> {
        let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
        let ours =
            self.runs().filter(|run| run.path.join(MARKER).exists() || run.journals().any(|path| is_journal(&path)));
        ours.max_by_key(|run| modified(&run.path.join(MARKER)).or_else(|| modified(&run.path)))
    }

    fn runs(&self) -> impl Iterator<Item = Run> {
        entries(&self.path).filter(|path| !path.is_symlink()).filter_map(|path| {
            let id = path.file_name()?.to_str()?.strip_prefix(RUN_DIR_PREFIX)?;
            let info = fs::read(path.join(MARKER)).ok().and_then(|json| serde_json::from_slice(&json).ok());
            Some(self.run(id, info.unwrap_or_default()))
        })
    }

    /// Writes the report in each format. A reader sees the old file or the new one, never half of one.
    pub fn write(&self, report: &Report) -> Result<(), Error> {
        FORMATS.iter().try_for_each(|&format| {
            let path = self.file(format);
            set_aside_if_foreign(&path)?;
            let draft = path.with_extension(format!("{}.{}.part", format.name(), std::process::id()));
            let written = fs::write(&draft, format.render(report)).and_then(|()| fs::rename(&draft, &path));
            written.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(Error::io("write", &path))
        })
    }
}

impl Run {
    pub fn id(&self) -> &str {
        &self.id
    }

    fn write_marker(&self) -> io::Result<File> {
        fs::create_dir_all(&self.path)?;
        let mut marker = File::create(self.path.join(MARKER))?;
        // Some parallel file systems have no locks. Then a run that starts beside this one may clear it out.
        let _ = marker.try_lock();
        marker.write_all(&serde_json::to_vec(&self.info)?)?;
        Ok(marker)
    }

    fn is_over(&self) -> bool {
        let marker = File::open(self.path.join(MARKER));
        !marker.is_ok_and(|marker| matches!(marker.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Whatever cannot be removed does no harm, since it is not part of a later run.
    fn remove(&self) {
        let marker = self.path.join(MARKER);
        let is_marked = marker.exists();
        let ours =
            entries(&self.path).filter(|path| is_journal(path) || (is_marked && is_state(path)) || *path == marker);
        if ours.filter(|path| fs::remove_file(path).is_ok()).count() > 0 {
            let _ = fs::remove_dir(&self.path);
        }
    }

    /// Writes a file that lasts as long as the run's journals.
    pub fn write_state(&self, name: &str, content: &[u8]) -> Result<PathBuf, Error> {
        let path = self.path.join(name).with_extension(STATE_EXTENSION);
        fs::write(&path, content).map_err(Error::io("write", &path))?;
        Ok(path)
    }

    fn journals(&self) -> impl Iterator<Item = PathBuf> {
        entries(&self.path).filter(|path| has_journal_name(path))
    }

    fn journals_of(&self, rank: u32) -> Vec<PathBuf> {
        let path = |number| self.path.join(&journal::file_names(&journal::rank_as_owner(rank), number)[0]);
        (0..).map(path).take_while(|path| path.exists()).collect()
    }

    pub fn merge(&self, symbols: &mut Symbols) -> Result<Report, Error> {
        let mut journals: Vec<_> = self.journals().collect();
        journals.sort();
        self.merge_journals(&journals, symbols)
    }

    /// One rank's part, found without listing a folder that thousands of ranks share.
    pub fn merge_rank(&self, rank: u32, symbols: &mut Symbols) -> Result<Report, Error> {
        self.merge_journals(&self.journals_of(rank), symbols)
    }

    fn merge_journals(&self, journals: &[PathBuf], symbols: &mut Symbols) -> Result<Report, Error> {
        let mut collector = Collector::default();
        journals.iter().try_for_each(|journal| collector.add_journal(journal))?;
        Ok(Report { run: self.id.clone(), command: self.info.command.clone(), ..collector.finish(symbols) })
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn has_journal_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == journal::EXTENSION)
}

fn is_state(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == STATE_EXTENSION)
}

fn is_journal(path: &Path) -> bool {
    has_journal_name(path) && starts_by_naming(path, "typeart_journal")
}

fn starts_by_naming(path: &Path, name: &str) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(512).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains(name)
}

/// An earlier report must not pass for this run's if this run is killed.
fn make_way(report_file: &Path) -> Result<(), Error> {
    set_aside_if_foreign(report_file)?;
    match fs::remove_file(report_file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", report_file)(error)),
        _ => Ok(()),
    }
}

fn set_aside_if_foreign(path: &Path) -> Result<(), Error> {
    if starts_by_naming(path, Report::TOOL) || !path.exists() {
        return Ok(());
    }
    let mut kept = path.with_added_extension("kept");
    while kept.exists() {
        kept.add_extension("kept");
    }
    fs::rename(path, &kept).map_err(Error::io("rename", path))?;
    sink::warn(format_args!("{} is not one of our reports; it is now {}", path.display(), kept.display()));
    Ok(())
}
