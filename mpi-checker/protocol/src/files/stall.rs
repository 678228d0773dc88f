//! What a rank does when it has stalled, and when it is dying.
//!
//! Time only says when to look. A rank that has made no progress for a while publishes a snapshot, once, and takes it
//! back when it goes on. One stalled rank at a time is the analyst, and reads each snapshot once. If they show a
//! standstill, it waits, and ends the job only if those ranks have still taken nothing back. The other stalled ranks look
//! at one file, ever more rarely.

use super::{Folder, Snapshots};
use crate::{Analysis, Rank};
use std::time::Duration;
use typeart_report::Finding;

/// All times are in ticks, which do not pass while the process is stopped.
pub const TICK: Duration = Duration::from_millis(250);
const SECOND: u64 = 4;
/// A transfer is given the time that a slow network needs.
const BYTES_IN_A_TICK: u64 = 1 << 23;
const UNTIL_CONFIRMED: u64 = SECOND + 1;
const UNTIL_SUSPICION_IS_SHOWN: u64 = 15 * SECOND;
/// So many snapshots may be published in quick succession. After that the whole job publishes 100 a second at most.
const BURST: u64 = 8;
/// How long a dying rank waits for the others' snapshots. In a larger job only one of the dying reads them all.
const LAST_WAIT: Duration = Duration::from_millis(1750);
const MOST_RANKS_FOR_ALL_TO_READ: u32 = 256;

/// It exists while some rank is the analyst, and says [`ENDED`] when that has ended the job.
const ANALYST: &str = "analyst";
const ENDED: &[u8] = b"ended";
/// It exists if a snapshot has been published since the analyst last looked.
const NEWS: &str = "news";
/// The dying rank that creates the first reports what the last snapshots show, and then creates the second.
const LAST_ANALYST: &str = "last-analyst";
const LAST_ANALYSIS_DONE: &str = "last-analysis-done";
const SUSPICION_SHOWN: &str = "suspicion-shown";

/// The rank that a monitor watches.
pub trait Observed {
    /// Whether no thread can go on by itself.
    fn is_stalled(&mut self) -> bool;
    /// Whether it has calls that would never be compared if another rank died now.
    fn has_unsettled_calls(&mut self) -> bool;
    /// An encoded snapshot. `None` if the rank has gone on meanwhile.
    fn snapshot(&mut self, is_stalled: bool) -> Option<Vec<u8>>;
}

pub enum Outcome {
    /// The analysis has a standstill. The job is to be ended once that has been reported.
    Standstill(Box<Analysis>),
    /// Ranks may hang, but that is not certain.
    Suspicion(Box<Finding>),
    /// Another rank has ended the job.
    Ended,
    FolderFailed,
}

pub struct StallMonitor {
    rank: Rank,
    size: u32,
    now: u64,
    /// When the rank last made progress.
    moved: u64,
    /// The time at which the publications so far have been paid for.
    paid_until: u64,
    /// The file, and whether it says that the rank has stalled.
    published: Option<(String, bool)>,
    serial: u64,
    next_look: u64,
    is_analyst: bool,
}

/// What the analyst has read. It stays with the thread that ticks.
#[derive(Default)]
pub struct Analyst {
    snapshots: Snapshots,
    last_news: u64,
    next_listing: u64,
    pending: Option<Confirmation>,
}

/// What the snapshots show, waiting to be confirmed.
struct Confirmation {
    due: u64,
    is_proven: bool,
    /// Those of the ranks in it.
    files: Vec<String>,
}

impl StallMonitor {
    pub fn new(rank: Rank, size: u32) -> Self {
        Self {
            rank,
            size,
            now: 0,
            moved: 0,
            paid_until: 0,
            published: None,
            serial: 0,
            next_look: 0,
            is_analyst: false,
        }
    }

    /// To be called every [`TICK`].
    pub fn tick(
        &mut self,
        folder: &dyn Folder,
        has_moved: bool,
        rank: &mut dyn Observed,
        analyst: &mut Analyst,
    ) -> Option<Outcome> {
        self.now += 1;
        if has_moved {
            self.retract(folder);
            (self.moved, self.next_look) = (self.now, self.now + SECOND + u64::from(self.size) / 500);
        }
        if self.now < self.next_look.max(SECOND) {
            return None;
        }
        let quiet = self.now - self.moved;
        if !matches!(self.published, Some((_, true))) {
            self.next_look = self.now + (quiet / 4).min(4 * SECOND);
            if self.publish_if_due(folder, rank)? {
                folder.create(NEWS, b"");
            } else {
                return Some(Outcome::FolderFailed);
            }
        }
        if !self.is_analyst {
            self.next_look = self.now + quiet.min(60 * SECOND + u64::from(self.size) / 25);
            match folder.read(ANALYST) {
                Some(content) => return (content == ENDED).then_some(Outcome::Ended),
                None => (*analyst, self.is_analyst) = (folder.create(ANALYST, b"").then(Analyst::default)?, true),
            }
        }
        self.analyse(folder, analyst)
    }

    /// Says whether a snapshot of a stall could be written. `None` if there is no stall to tell of yet.
    fn publish_if_due(&mut self, folder: &dyn Folder, rank: &mut dyn Observed) -> Option<bool> {
        let price = 10 * SECOND + u64::from(self.size) / 25;
        let credit = (self.now + BURST * price).saturating_sub(self.paid_until.max(self.now)) / price;
        let is_stalled = credit > 0 && rank.is_stalled();
        // Half of the credit is kept for stalls.
        (is_stalled || (self.published.is_none() && credit > BURST / 2 && rank.has_unsettled_calls())).then_some(())?;
        let snapshot = rank.snapshot(is_stalled)?;
        self.paid_until = self.paid_until.max(self.now) + price;
        let is_written = self.publish(folder, &snapshot, is_stalled);
        is_stalled.then_some(is_written)
    }

    fn publish(&mut self, folder: &dyn Folder, snapshot: &[u8], is_stalled: bool) -> bool {
        self.serial += 1;
        let name = Snapshots::name(self.rank, self.serial);
        let is_written = folder.write(&name, snapshot);
        self.published.replace((name, is_stalled)).into_iter().for_each(|(old, _)| folder.remove(&old));
        is_written
    }

    pub fn retract(&mut self, folder: &dyn Folder) {
        self.published.take().into_iter().for_each(|(name, _)| folder.remove(&name));
        if std::mem::take(&mut self.is_analyst) {
            folder.remove(ANALYST);
        }
    }

    fn analyse(&mut self, folder: &dyn Folder, analyst: &mut Analyst) -> Option<Outcome> {
        let now = self.now;
        let is_due = analyst.pending.as_ref().is_some_and(|pending| now >= pending.due);
        let has_news = folder.read(NEWS).is_some();
        if has_news {
            folder.remove(NEWS);
        }
        // The flag may show before a snapshot does, so the folder is listed a few more times.
        let has_changed = (has_news || is_due || now >= analyst.next_listing) && {
            let has_changed = analyst.snapshots.refresh(folder);
            analyst.last_news = if has_news || has_changed || analyst.last_news == 0 { now } else { analyst.last_news };
            analyst.next_listing = now + (now - analyst.last_news).max(1);
            has_changed
        };
        let pause = ((now - analyst.last_news) / 8).min(4 * SECOND) + analyst.snapshots.0.len() as u64 / 500;
        self.next_look = now + pause;
        (has_changed || is_due).then_some(())?;

        let (mut analysis, latest) = (analyst.snapshots.analyse(), analyst.snapshots.latest());
        let is_proven = analysis.standstill.is_some();
        let Some(standstill) = analysis.standstill.as_ref().or(analysis.suspicion.as_ref()) else {
            analyst.pending = None;
            return None;
        };
        let files: Vec<_> = standstill.ranks.iter().map(|rank| latest[rank].0.to_owned()).collect();
        let most_bytes = standstill.ranks.iter().map(|rank| latest[rank].1.most_bytes).max().unwrap_or(0);
        let due =
            now + most_bytes / BYTES_IN_A_TICK + if is_proven { UNTIL_CONFIRMED } else { UNTIL_SUSPICION_IS_SHOWN };
        // Ranks that join later do not put the end off, or a job in which one keeps coming and going would have none.
        let still_holds = |earlier: &Confirmation| {
            earlier.is_proven == is_proven && earlier.files.iter().all(|file| analyst.snapshots.0.contains_key(file))
        };
        let pending = analyst.pending.take().filter(still_holds).unwrap_or(Confirmation { due, is_proven, files });
        if now < pending.due {
            analyst.pending = Some(pending);
            return None;
        }
        // A listing may be older than what opening a file shows.
        pending.files.iter().all(|file| folder.read(file).is_some()).then_some(())?;
        if is_proven {
            return Some(Outcome::Standstill(Box::new(analysis)));
        }
        let finding = analysis.suspicion.take()?.deadlock?;
        folder.create(SUSPICION_SHOWN, b"").then(|| Outcome::Suspicion(Box::new(finding)))
    }

    /// Launchers end a job when one of its ranks fails. This is for those that do not.
    pub fn announce_end(&self, folder: &dyn Folder) {
        folder.write(ANALYST, ENDED);
    }

    pub fn has_ended(folder: &dyn Folder) -> bool {
        folder.read(ANALYST).is_some_and(|content| content == ENDED)
    }

    /// This rank is about to take the job down. It gives the others time to stall or to die too, and has `report` called
    /// on one of the dying. Returns the analysis, if this rank has made one.
    pub fn before_dying(
        &mut self,
        folder: &dyn Folder,
        snapshot: &[u8],
        mut pause: impl FnMut(Duration),
        report: impl FnOnce(&Analysis),
    ) -> Option<Analysis> {
        const STEP: Duration = Duration::from_millis(50);
        let mut wait_until = |is_done: &mut dyn FnMut() -> bool, limit: Duration, step: Duration| {
            (0..limit.div_duration_f64(step) as u32).take_while(|_| !is_done()).for_each(|_| pause(step));
        };
        self.retract(folder);
        self.publish(folder, snapshot, false).then_some(())?;
        let (is_analyst, is_small) = (folder.create(LAST_ANALYST, b""), self.size <= MOST_RANKS_FOR_ALL_TO_READ);
        let step = if is_small { STEP } else { LAST_WAIT / 2 };
        let analysis = (is_analyst || is_small).then(|| {
            let mut snapshots = Snapshots::default();
            let mut has_all = || snapshots.refresh(folder) && snapshots.latest().len() == self.size as usize;
            wait_until(&mut has_all, LAST_WAIT, step);
            snapshots.refresh(folder);
            snapshots.analyse()
        });
        if let Some(analysis) = analysis.as_ref().filter(|_| is_analyst) {
            report(analysis);
            folder.create(LAST_ANALYSIS_DONE, b"");
        } else {
            wait_until(&mut || folder.read(LAST_ANALYSIS_DONE).is_some(), 2 * LAST_WAIT, step);
        }
        analysis
    }
}
