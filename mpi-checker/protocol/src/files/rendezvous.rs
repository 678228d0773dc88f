//! Finds out, without MPI, whether all ranks run under the checker. If one did not, our first collective would hang.
//!
//! Each rank leaves a file when `MPI_Init` has returned, and rank 0 counts them. The verdict is a file that only one
//! rank can create: rank 0 when it has counted all, or any that has waited too long. So the ranks that share the folder
//! agree, and if they do not all share it, none counts enough.

use super::Folder;
use crate::Rank;
use std::time::Duration;

const VERDICT: &str = "verdict";
const PRESENT: &str = "present-";
const YES: &[u8] = b"yes";

pub struct Rendezvous {
    rank: Rank,
    size: u32,
    waited: Duration,
}

impl Rendezvous {
    /// `None` if the folder cannot be written, in which case no rank will count enough.
    pub fn sign_in(folder: &dyn Folder, rank: Rank, size: u32) -> Option<Self> {
        // The file is there already if an earlier job of the same name has failed. A full disk would take an empty one.
        let name = format!("{PRESENT}{rank}");
        (folder.create(&name, YES) || folder.read(&name).is_some_and(|content| content == YES)).then_some(Self {
            rank,
            size,
            waited: Duration::ZERO,
        })
    }

    /// Returns whether all ranks are there, or how long to wait before asking again.
    pub fn poll(&mut self, folder: &dyn Folder) -> Result<bool, Duration> {
        // `MPI_Init` ends at about the same time on all ranks, but a network file system may be slow to show files.
        let patience = Duration::from_secs(8) + Duration::from_millis(self.size.into());
        let count = || folder.list().iter().filter(|name| name.starts_with(PRESENT)).count();
        let are_all_here = self.rank == 0 && count() >= self.size as usize;
        if (are_all_here || self.waited >= patience) && folder.create(VERDICT, if are_all_here { YES } else { b"no" }) {
            return Ok(are_all_here);
        }
        match folder.read(VERDICT).filter(|content| !content.is_empty()) {
            Some(verdict) => Ok(verdict == YES),
            // Nobody can write it.
            None if self.waited >= 3 * patience => Ok(false),
            None => {
                let first = Duration::from_micros(200 + 20 * u64::from(self.size));
                let pause = (self.waited / 2).clamp(first, patience / 8);
                self.waited += pause;
                Err(pause)
            }
        }
    }

    /// For when all ranks are known to have read the verdict.
    pub fn tidy(&self, folder: &dyn Folder) {
        folder.remove(&format!("{PRESENT}{}", self.rank));
        if self.rank == 0 {
            folder.remove(VERDICT);
        }
    }
}
