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

/// Tells a rank when the analyst has fallen so far behind its trace that it should wait.
pub struct Backlog {
    share: usize,
    /// The bytes since the later mark.
    written: usize,
    /// The segments that have completed the last two shares, the older first.
    marks: [Option<u64>; 2],
}

impl Backlog {
    pub fn new(ranks: u32) -> Self {
        const FOR_ALL: usize = 128 << 20;
        Self { share: (FOR_ALL / ranks as usize).max(1 << 20), written: 0, marks: [None; 2] }
    }

    pub fn add(&mut self, segment: u64, bytes: usize) {
        self.written += bytes;
        if self.written >= self.share {
            (self.written, self.marks) = (0, [self.marks[1], Some(segment)]);
        }
    }

    /// A segment with a whole share behind it, which must be gone before the rank writes more. Each is named once.
    pub fn take_overdue(&mut self) -> Option<u64> {
        self.marks[0].take()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_is_overdue_when_a_whole_share_has_followed_it() {
        let mut backlog = Backlog::new(64);
        let overdue = (0..10).filter_map(|segment| {
            backlog.add(segment, 700_000);
            Some((segment, backlog.take_overdue()?))
        });
        assert_eq!(overdue.collect::<Vec<_>>(), [(5, 2), (8, 5)]);
    }
}
