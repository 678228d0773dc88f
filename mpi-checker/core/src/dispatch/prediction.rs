//! Writes each rank's trace into the job's folder, and has rank 0 replay them all in `MPI_Finalize`.

use super::Checker;
use super::job::Connection;
use crate::host::reporter::Reporter;
use crate::ranks::PREDICTIONS;
use std::cell::Cell;
use std::time::Duration;
use typeart_mpi_library::Group;
use typeart_mpi_protocol::files::Folder;
use typeart_mpi_protocol::{Prediction, Trace};

impl Checker {
    fn predicts(&self) -> bool {
        let settings = self.sink.settings();
        PREDICTIONS.iter().any(|&check| settings.checks.contains(check))
    }

    /// One that is off, if nothing is to be predicted.
    pub(super) fn new_trace(&self, group: Group) -> Trace {
        let trace = self.predicts().then(|| Trace::new(group.rank, group.size));
        if let Some(None) = trace {
            self.sink.stand_down(PREDICTIONS, "the job has too many ranks to replay");
        }
        trace.flatten().unwrap_or_default()
    }

    pub(super) fn write_trace(&self, trace: &mut Trace) {
        let is_written =
            |(name, bytes): &(String, Vec<u8>)| self.connection().is_some_and(|it| it.folder.create(name, bytes));
        if !trace.take_files().iter().all(is_written) {
            trace.cut();
        }
    }

    /// All ranks have written their traces.
    pub(super) fn predict(&self, connection: &Connection) {
        const PAUSE: Duration = Duration::from_millis(100);
        let group = self.job.get().map(|job| job.world.group);
        let Some(group) = group.filter(|it| it.rank == 0 && it.size <= Trace::MOST_RANKS && self.predicts()) else {
            return;
        };
        // A file may take seconds to show on this host.
        let pauses = Cell::new(100);
        let retry =
            || (pauses.get() > 0).then(|| (pauses.update(|left| left - 1), std::thread::sleep(PAUSE))).is_some();
        let (prediction, reporter) =
            (Prediction::of(&connection.folder, group.size, &retry), Reporter::new(self.sink, self.counts));
        if prediction.is_partial {
            reporter.stand_down(PREDICTIONS, "only the first part of the run could be replayed");
        }
        prediction.findings().for_each(|(key, finding)| reporter.report(key, || finding));
    }
}
