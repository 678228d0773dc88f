//! The folder of one run: the ranks' journals, and a marker that describes the run and says how far it has come.

use super::collect::CUT_OFF;
use super::liveness::Owner;
use super::{Collector, Error, Gap, News, Policy, Report, Symbols, entries, replace};
use crate::journal::{self, NEWS_DIR, SERIAL_MARK, UNCHECKED_MARK};
use crate::{Launched, batch_job};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Describes a run, and marks its folder as ours. Its time of change is the run's last sign of life.
const MARKER: &str = "typeart-run.json";
const STATE_EXTENSION: &str = "state";
/// A step's own report, before suppressions: the program may be rebuilt before the job is over.
const SAVED_REPORT: &str = "report.state";
/// A run on another machine counts as dead after so long a silence.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const NO_RANK_SEEN: &str = "nothing was checked: no process reached MPI_Init with the checker loaded and wrote to \
    the report folder. If the program did start, its MPI may be linked statically, or a script may reset LD_PRELOAD";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    version: u32,
    pub command: Vec<String>,
    #[serde(flatten)]
    pub policy: Policy,
    /// Whether the command is seen to start ranks.
    pub expects_ranks: bool,
    pub(super) job: Option<String>,
    /// The id of the run in the same folder whose command has started this one.
    pub outer: Option<String>,
    pub(super) started: Duration,
    /// The `typeart run` that watches, until the command has ended.
    owner: Option<Owner>,
    /// The status of the whole command. It stays unknown if each rank has its own `typeart run`.
    status: Option<u8>,
    was_emptied: bool,
    /// Whether no report has yet shown the run to its end.
    pub(super) is_unreported: bool,
}

impl RunInfo {
    pub fn new(command: Vec<String>, policy: Policy, expects_ranks: bool) -> Self {
        Self {
            version: 1,
            command,
            policy,
            expects_ranks,
            job: batch_job(),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            owner: Owner::this_process(),
            is_unreported: true,
            ..Self::default()
        }
    }
}

pub struct Run {
    id: String,
    pub(super) path: PathBuf,
    pub info: RunInfo,
    /// So many journals of our rank are those of an earlier launch that had the same id.
    earlier_journals: u32,
}

impl Run {
    pub(super) fn new(folder: &Path, id: &str, info: RunInfo) -> Self {
        Self {
            id: id.to_owned(),
            path: folder.join(format!("{}{id}", journal::RUN_DIR_PREFIX)),
            info,
            earlier_journals: 0,
        }
    }

    /// The run whose folder this is, if it is one. Under a plain preload a run has journals but no marker.
    pub fn open(path: &Path) -> Option<Self> {
        let id = path.file_name()?.to_str()?.strip_prefix(journal::RUN_DIR_PREFIX)?;
        let marker = fs::read(path.join(MARKER)).ok();
        let is_ours = !path.is_symlink() && (marker.is_some() || entries(path).any(|file| is_journal(&file)));
        let unknown = || RunInfo { is_unreported: true, ..RunInfo::default() };
        let info = marker.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_else(unknown);
        is_ours.then(|| Self::new(path.parent().unwrap_or(path), id, info))
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_part_of_job(&self) -> bool {
        self.info.job.is_some()
    }

    pub(super) fn write_marker(&self) -> Result<(), Error> {
        let json = serde_json::to_vec(&self.info).expect("a marker has only strings as keys");
        replace(&self.path.join(MARKER), &json)
    }

    pub(super) fn has_marker(&self) -> bool {
        self.path.join(MARKER).exists()
    }

    /// When it last gave a sign of life.
    pub(super) fn last_heard(&self) -> SystemTime {
        let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified());
        modified(&self.path.join(MARKER)).or_else(|_| modified(&self.path)).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    fn set_last_heard(&self, time: SystemTime) {
        let _ = File::options().write(true).open(self.path.join(MARKER)).and_then(|marker| marker.set_modified(time));
    }

    /// Shows other machines that the run goes on. Call it every few seconds.
    pub fn give_sign_of_life(&self) {
        self.set_last_heard(SystemTime::now());
    }

    pub fn is_live(&self) -> bool {
        let was_just_heard = || self.last_heard().elapsed().unwrap_or_default() < LONGEST_PAUSE;
        self.info.owner.as_ref().is_some_and(|owner| owner.is_alive().unwrap_or_else(was_just_heard))
    }

    /// From now on the ranks leave a copy of each new finding.
    pub fn watch(&self) -> News {
        let _ = fs::create_dir(self.path.join(NEWS_DIR));
        News::new(self.path.join(NEWS_DIR))
    }

    /// Records that the command has ended, with its status if that is the whole launch's.
    /// If the folder was emptied meanwhile, what `news` heard is put back.
    pub fn end(&mut self, status: Option<u8>, news: Option<&News>) {
        self.info =
            RunInfo { owner: None, status, was_emptied: news.is_some() && !self.has_marker(), ..self.info.clone() };
        if let Some(news) = news.filter(|_| self.info.was_emptied) {
            let _ = fs::create_dir_all(&self.path);
            let _ = fs::write(self.path.join("heard").with_extension(journal::EXTENSION), news.journal());
        }
        self.stop_watching();
        // Without this the run still counts as over, since its owner is gone.
        let _ = self.write_marker();
    }

    fn stop_watching(&self) {
        let news = self.path.join(NEWS_DIR);
        entries(&news)
            .filter(|path| has_extension(path, journal::EXTENSION))
            .for_each(|path| drop(fs::remove_file(path)));
        let _ = fs::remove_dir(news);
    }

    /// Whether `report`, from [`Self::merge`], is the last word. If nobody saw the command end, the ranks must have.
    fn is_final(&self, report: &Report) -> bool {
        let may_go_on = [Gap::Live, Gap::CutOff, Gap::RanksMissing, Gap::NoRanks];
        self.info.status.is_some() || !may_go_on.iter().any(|gap| report.summary.gaps.contains(gap))
    }

    /// Notes that `report` was shown. If it is the last word, a later run may clear this one out.
    pub fn note_reported(&mut self, report: &Report) {
        if self.is_final(report) && std::mem::take(&mut self.info.is_unreported) && self.has_marker() {
            let last_heard = self.last_heard();
            let _ = self.write_marker();
            self.set_last_heard(last_heard);
        }
    }

    /// Keeps the last word of a batch job's step.
    pub fn save(&self, report: &Report) {
        if self.is_part_of_job() && self.is_final(report) {
            let _ = serde_json::to_vec(report).map(|json| replace(&self.path.join(SAVED_REPORT), &json));
        }
    }

    pub fn saved_report(&self) -> Option<Report> {
        Report::read(&self.path.join(SAVED_REPORT)).ok()
    }

    /// Removes our own files. Whatever cannot be removed does no harm, since it is not part of a later run.
    pub fn remove(&self) {
        self.stop_watching();
        let is_spent = |path: &Path| {
            let is_empty = || path.metadata().is_ok_and(|file| file.len() == 0);
            has_extension(path, STATE_EXTENSION)
                || is_journal(path)
                || (has_extension(path, journal::EXTENSION) && is_empty())
        };
        // The checker keeps a folder of state for each launch.
        let remove = |path: PathBuf| drop(fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
        entries(&self.path).filter(|path| is_spent(path)).for_each(remove);
        let _ = fs::remove_file(self.path.join(MARKER));
        let _ = fs::remove_dir(&self.path);
    }

    /// The path for a file that lasts as long as the run's journals.
    pub fn state_file(&self, name: &str) -> PathBuf {
        self.path.join(name).with_extension(STATE_EXTENSION)
    }

    /// One rank's journals from the number `first` on, found without listing a folder that thousands of ranks share.
    fn journals_of(&self, rank: u32, first: u32) -> Vec<PathBuf> {
        let existing = |number| {
            let paths = journal::file_names(&journal::rank_as_owner(rank), number).map(|name| self.path.join(name));
            Some(paths.into_iter().filter(|path| path.exists()).collect::<Vec<_>>()).filter(|paths| !paths.is_empty())
        };
        (first..).map_while(existing).flatten().collect()
    }

    pub(super) fn pass_over_earlier_journals(&mut self, rank: u32) {
        let exists =
            |number: &u32| self.path.join(&journal::file_names(&journal::rank_as_owner(rank), *number)[0]).exists();
        self.earlier_journals = (0..).take_while(exists).count() as u32;
    }

    pub fn merge(&self, symbols: &mut Symbols) -> Result<Report, Error> {
        // Asked first: a run that ends while we read has been read only in part.
        let is_live = self.is_live();
        let beside = entries(self.path.parent().unwrap_or(&self.path)).filter_map(|path| Self::open(&path));
        let inner = beside.filter(|other| other.id != self.id && other.info.outer.as_ref() == Some(&self.id));
        let files = entries(&self.path).chain(inner.flat_map(|inner| entries(&inner.path)));
        let mut journals: Vec<_> = files.filter(|path| has_extension(path, journal::EXTENSION)).collect();
        journals.sort();
        let mut report = self.finish(collect(&journals)?, self.info.status, symbols);
        if is_live {
            let summary = &mut report.summary;
            summary.caveats.retain(|caveat| !caveat.ends_with(CUT_OFF) && caveat != NO_RANK_SEEN);
            summary.ranks_cut_off = 0;
            summary.gaps.retain(|gap| ![Gap::CutOff, Gap::NoRanks].contains(gap));
            summary.note(Gap::Live, "the run still goes on, so more may be found and counts are low".to_owned());
        }
        Ok(report)
    }

    /// One task's part, or nothing if the task has launched a job of its own, as a shell may.
    pub fn merge_task(&self, task: &Launched, status: u8) -> Result<Option<Report>, Error> {
        let mut collector = collect(&self.journals_of(task.rank, self.earlier_journals))?;
        collector.expect_no_others();
        let is_alone = !collector.has_launch_besides(&task.job);
        Ok(is_alone.then(|| self.finish(collector, Some(status), &mut Symbols::default())))
    }

    fn finish(&self, collector: Collector, status: Option<u8>, symbols: &mut Symbols) -> Report {
        let RunInfo { command, job, .. } = self.info.clone();
        let mut report =
            Report { run: self.id.clone(), command, job, command_status: status, ..collector.finish(symbols) };
        for finding in report.findings.iter_mut().filter(|finding| finding.command.is_empty()) {
            finding.command.clone_from(&report.command);
        }
        let summary = &mut report.summary;
        // With no marker to give a version, nothing but the journals of a plain preload shows that something ran.
        let is_serial = || !self.info.expects_ranks && (self.path.join(SERIAL_MARK).exists() || self.info.version == 0);
        if self.info.was_emptied {
            summary.note(Gap::Removed, "the report folder was emptied during the run, and findings with it".to_owned());
        } else if summary.ranks == 0 && !summary.gaps.contains(&Gap::Unwritten) && !is_serial() {
            summary.note(Gap::NoRanks, NO_RANK_SEEN.to_owned());
        } else if self.path.join(UNCHECKED_MARK).exists() && !summary.gaps.contains(&Gap::RanksMissing) {
            summary.note(
                Gap::RanksMissing,
                "some ranks ran without the checker; does a script reset LD_PRELOAD?".to_owned(),
            );
        }
        if summary.ranks_cut_off > 0 && status.is_none() {
            summary.gaps.insert(Gap::CutOff);
        }
        report
    }
}

fn collect(journals: &[PathBuf]) -> Result<Collector, Error> {
    let mut collector = Collector::default();
    journals.iter().try_for_each(|journal| collector.add_journal(journal))?;
    Ok(collector)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

fn is_journal(path: &Path) -> bool {
    has_extension(path, journal::EXTENSION) && starts_by_naming(path, "typeart_journal")
}

pub fn starts_by_naming(path: &Path, name: &str) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(512).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains(name)
}
