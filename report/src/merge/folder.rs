//! The report folder: the three report files, and a folder of journals for each run.
//!
//! The user may point us at any folder, so a file is removed only if its content or its run's marker shows it to be
//! ours. Other jobs may share the folder, on a file system without locks or hard links.

use super::run::starts_by_naming;
use super::{Error, Report, Run, RunInfo, entries, replace};
use crate::{batch_job, show::Format, sink};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

const FORMATS: [Format; 3] = [Format::Json, Format::Sarif, Format::Html];
/// A run that nobody has seen to its end, or a batch job that may have more steps, is kept until it is silent so long.
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

pub struct ReportDir {
    path: PathBuf,
}

impl ReportDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn file(&self, format: Format) -> PathBuf {
        self.path.join(format!("report.{}", format.name()))
    }

    /// Makes room for a run, or says that the folder cannot be written. Clears out the runs that are spent.
    pub fn begin(&self, id: &str, info: RunInfo) -> Result<Run, Error> {
        let mut run = self.make(id, info)?;
        // The baseline may be this folder's own report, which the run is going to replace.
        let baseline = run.info.policy.baseline.take();
        if let Some(original) = &baseline {
            let copy = run.state_file("baseline");
            replace(&copy, &fs::read(original).map_err(Error::io("read", original))?)?;
            run.info.policy.baseline = Some(copy);
        }
        run.write_marker()?;

        let runs = self.runs();
        runs.iter().filter(|other| other.id() != id && is_spent(other, &runs)).for_each(Run::remove);
        let json = self.file(Format::Json);
        let is_baseline = baseline.is_some_and(|baseline| baseline.canonicalize().ok() == json.canonicalize().ok());
        let is_of_this_job = run.is_part_of_job() && Report::read(&json).is_ok_and(|report| report.job == run.info.job);
        for path in FORMATS.map(|format| self.file(format)) {
            set_aside_if_foreign(&path)?;
            // An earlier report must not pass for this run's if this run is killed.
            if !(is_of_this_job || is_baseline && path == json) {
                remove_if_there(&path)?;
            }
        }
        Ok(run)
    }

    /// For one rank of a job in which each has its own `typeart run`. They start in any order.
    pub fn join(&self, id: &str, rank: u32, info: RunInfo) -> Result<Run, Error> {
        let mut run = if rank == 0 { self.begin(id, info)? } else { self.make(id, info)? };
        run.pass_over_earlier_journals(rank);
        Ok(run)
    }

    fn make(&self, id: &str, mut info: RunInfo) -> Result<Run, Error> {
        let is_live =
            |id: &str| Run::open(&Run::new(&self.path, id, RunInfo::default()).path).is_some_and(|it| it.is_live());
        info.outer.take_if(|outer| outer == id || !is_live(outer));
        let run = Run::new(&self.path, id, info);
        fs::create_dir_all(&run.path).map_err(Error::io("write to the report folder", &self.path))?;
        Ok(run)
    }

    /// In the order of their start.
    fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<_> = entries(&self.path).filter_map(|path| Run::open(&path)).collect();
        runs.sort_by_key(|run| run.info.started);
        runs
    }

    /// Without those that another run has started and seen to their end, and whose findings it has therefore.
    fn outermost_runs(&self) -> Vec<Run> {
        let mut runs = self.runs();
        let ended: Vec<_> = runs.iter().filter(|run| !run.is_live()).map(|run| run.id().to_owned()).collect();
        runs.retain(|run| run.info.outer.as_ref().is_none_or(|outer| !ended.contains(outer)));
        runs
    }

    /// The steps of the batch job that `run` is part of, with `run` among them.
    pub fn steps_beside(&self, run: &Run) -> Vec<Run> {
        self.outermost_runs()
            .into_iter()
            .filter(|other| run.is_part_of_job() && other.info.job == run.info.job)
            .collect()
    }

    /// The steps of our own batch job, or else the run that was heard last with the other steps of its job. Then the
    /// other runs that no report has shown.
    pub fn latest(&self) -> (Vec<Run>, Vec<Run>) {
        let (runs, own_job) = (self.outermost_runs(), batch_job());
        let latest = runs.iter().max_by_key(|run| (own_job.is_some() && run.info.job == own_job, run.last_heard()));
        let Some((id, job)) = latest.map(|run| (run.id().to_owned(), run.info.job.clone())) else {
            return Default::default();
        };
        let (chosen, mut others): (_, Vec<_>) =
            runs.into_iter().partition(|run| run.id() == id || (job.is_some() && run.info.job == job));
        others.retain(|run| run.info.is_unreported);
        (chosen, others)
    }

    /// Writes the report in each format.
    pub fn write(&self, report: &Report) -> Result<(), Error> {
        FORMATS.iter().try_for_each(|&format| {
            let path = self.file(format);
            set_aside_if_foreign(&path)?;
            replace(&path, format.render(report).as_bytes())
        })
    }
}

/// Whether nobody can want `run` any more. Of a run without a marker we cannot know whether it goes on.
fn is_spent(run: &Run, all: &[Run]) -> bool {
    let is_long_silent = |run: &Run| !run.is_live() && run.last_heard().elapsed().is_ok_and(|pause| pause > PATIENCE);
    if all.iter().any(|outer| run.info.outer.as_deref() == Some(outer.id()) && outer.is_live()) {
        false
    } else if run.is_part_of_job() {
        all.iter().filter(|step| step.info.job == run.info.job).all(is_long_silent)
    } else {
        run.has_marker() && (!run.info.is_unreported || is_long_silent(run))
    }
}

fn remove_if_there(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", path)(error)),
        _ => Ok(()),
    }
}

fn set_aside_if_foreign(path: &Path) -> Result<(), Error> {
    // In this order, since a run beside ours may write or remove the file at any time.
    if !path.exists() || starts_by_naming(path, Report::TOOL) || !path.exists() {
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
