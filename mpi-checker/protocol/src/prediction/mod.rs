//! What a run got away with: the deadlocks and message races that another schedule of the same calls would meet.
//!
//! Each rank writes its calls into a [`Trace`]. When all have ended, one of them replays the traces twice. For
//! deadlocks, standard sends and collectives wait for their partners. For races they do not, and each wildcard is
//! matched as late as can be, so that it sees all that it could have taken. Both replays pair the calls as the run did,
//! since the program might act differently on any other outcome.

mod deadlocks;
mod races;
mod replay;
#[cfg(test)]
mod tests;
mod trace;

pub use trace::{Departure, Trace, Traced};

use crate::Rank;
use crate::files::Folder;
use replay::{Replay, Semantics};
use std::collections::BTreeMap;
use trace::Index;
use typeart_report::Finding;
use typeart_report::sink::Key;

#[derive(Default)]
pub struct Prediction {
    /// By a hash of the calls that they are about.
    findings: BTreeMap<u64, (Key, Finding)>,
    /// Whether some of the run has not been replayed.
    pub is_partial: bool,
}

impl Prediction {
    /// Reads and removes the traces of all ranks. `retry` pauses for a file that does not show yet, or gives up.
    pub fn of(folder: &dyn Folder, size: Rank, retry: &dyn Fn() -> bool) -> Self {
        let read = |name: &str| {
            std::iter::once(()).chain(std::iter::from_fn(|| retry().then_some(()))).find_map(|()| folder.read(name))
        };
        let mut descriptors = Default::default();
        let indexes: Option<Vec<_>> =
            (0..size).map(|rank| Index::decode(&read(&trace::index_name(rank))?, &mut descriptors)).collect();
        let mut prediction = Self {
            is_partial: indexes.as_ref().is_none_or(|all| all.iter().any(|index| index.is_cut)),
            ..Self::default()
        };
        if let Some(indexes) = indexes {
            deadlocks::find(Replay::new(&indexes, &read, Semantics::Strict), &mut prediction);
            if indexes.iter().any(|index| index.may_race) {
                races::find(Replay::new(&indexes, &read, Semantics::Lazy), &mut prediction);
            }
        }
        folder.list().iter().filter(|name| name.starts_with(trace::PREFIX)).for_each(|name| folder.remove(name));
        prediction
    }

    pub fn findings(self) -> impl Iterator<Item = (Key, Finding)> {
        self.findings.into_values()
    }
}
