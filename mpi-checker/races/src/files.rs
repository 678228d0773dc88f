//! The segments travel as files in the job's folder, and each is removed once it has been read.

use crate::schedule::Schedule;
use crate::{Replay, Segment};
use rustc_hash::FxHashMap;
use typeart_mpi_protocol::Rank;
use typeart_mpi_protocol::files::Folder;

const PREFIX: &str = "accesses-";

/// A rank numbers its segments from 0 on.
pub fn segment_name(rank: Rank, number: u64) -> String {
    format!("{PREFIX}{rank}-{number}")
}

impl Segment {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Analyst {
    schedule: Schedule,
    /// The number of each rank's next segment.
    next: FxHashMap<Rank, u64>,
}

impl Analyst {
    fn read(&mut self, folder: &dyn Folder, rank: Rank) -> Option<()> {
        let number = self.next.get(&rank).copied().unwrap_or(0);
        let name = segment_name(rank, number);
        self.schedule.add(rank, postcard::from_bytes(&folder.read(&name)?).ok()?);
        self.next.insert(rank, number + 1);
        folder.remove(&name);
        Some(())
    }

    /// Replays what has been written so far, and has `look` see the results after each segment. False if it
    /// stops for want of a segment.
    pub fn catch_up(&mut self, folder: &dyn Folder, is_job_over: bool, mut look: impl FnMut(&mut Replay)) -> bool {
        for name in folder.list() {
            let first_of = name.strip_prefix(PREFIX).and_then(|name| name.strip_suffix("-0")?.parse().ok());
            first_of.and_then(|rank| self.read(folder, rank));
        }
        loop {
            let needed = self.schedule.run(is_job_over);
            look(&mut self.schedule.replay);
            match needed {
                None => return true,
                Some(rank) if self.read(folder, rank).is_none() => return false,
                Some(_) => {}
            }
        }
    }

    /// For when [`Self::catch_up`] has come to the end.
    pub fn finish(&mut self) -> &mut Replay {
        self.schedule.replay.finish();
        &mut self.schedule.replay
    }
}
