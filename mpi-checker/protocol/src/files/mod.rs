//! How the ranks of a job talk where they cannot use MPI: through small files in one folder.
//!
//! Nothing here needs locks or links, and a file may take seconds to show on another host.

mod rendezvous;
mod stall;
#[cfg(test)]
mod tests;

pub use rendezvous::Rendezvous;
pub use stall::{Analyst, Observed, Outcome, StallMonitor, TICK};

use crate::Snapshot;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

pub trait Folder {
    /// Readers see all of the content or no file. False if that fails.
    fn write(&self, name: &str, content: &[u8]) -> bool;
    /// False unless this very call has made the file and written it. Readers may see it empty at first.
    fn create(&self, name: &str, content: &[u8]) -> bool;
    fn read(&self, name: &str) -> Option<Vec<u8>>;
    fn remove(&self, name: &str);
    fn list(&self) -> Vec<String>;
}

/// The snapshots in a folder. Each is read once, as its name changes with its content.
#[derive(Default)]
pub struct Snapshots(FxHashMap<String, Snapshot>);

impl Snapshots {
    const PREFIX: &str = "snapshot-";

    fn name(rank: u32, serial: u64) -> String {
        format!("{}{rank}-{serial:016x}", Self::PREFIX)
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self, folder: &dyn Folder) -> bool {
        let (mut known, mut has_news) = (std::mem::take(&mut self.0), false);
        for name in folder.list().into_iter().filter(|name| name.starts_with(Self::PREFIX)) {
            let read = || Snapshot::decode(&folder.read(&name)?).inspect(|_| has_news = true);
            if let Some(snapshot) = known.remove(&name).or_else(read) {
                self.0.insert(name, snapshot);
            }
        }
        has_news || !known.is_empty()
    }

    /// The newest of each rank, with its file's name.
    fn latest(&self) -> BTreeMap<u32, (&str, &Snapshot)> {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_unstable_by_key(|&(name, _)| name);
        all.into_iter().map(|(name, snapshot)| (snapshot.rank, (name.as_str(), snapshot))).collect()
    }

    pub fn analyse(&self) -> crate::Analysis {
        crate::Analysis::of(self.latest().into_values().map(|(_, snapshot)| snapshot))
    }
}

/// A folder in memory that counts what is done with it, for tests and for the simulation of large jobs.
#[derive(Default)]
pub struct MemoryFolder {
    /// Each file with the time at which it shows.
    files: RefCell<FxHashMap<String, (u64, Vec<u8>)>>,
    /// The time, and how long a new file takes to show, in any one unit.
    pub now: Cell<u64>,
    pub delay: u64,
    pub operations: Cell<u64>,
    /// Those written, read and listed.
    pub bytes: Cell<u64>,
}

impl MemoryFolder {
    pub fn with_delay(delay: u64) -> Self {
        Self { delay, ..Self::default() }
    }

    fn count(&self, operations: u64, bytes: usize) {
        self.operations.update(|sum| sum + operations);
        self.bytes.update(|sum| sum + bytes as u64);
    }
}

impl Folder for MemoryFolder {
    fn write(&self, name: &str, content: &[u8]) -> bool {
        // A draft, which is then renamed.
        self.count(2, content.len());
        self.files.borrow_mut().insert(name.to_owned(), (self.now.get() + self.delay, content.to_vec()));
        true
    }

    fn create(&self, name: &str, content: &[u8]) -> bool {
        let mut files = self.files.borrow_mut();
        let is_new = !files.contains_key(name);
        self.count(1, if is_new { content.len() } else { 0 });
        files.entry(name.to_owned()).or_insert_with(|| (self.now.get() + self.delay, content.to_vec()));
        is_new
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let content =
            self.files.borrow().get(name).filter(|(shows, _)| *shows <= self.now.get()).map(|file| file.1.clone());
        self.count(1, content.as_ref().map_or(0, Vec::len));
        content
    }

    fn remove(&self, name: &str) {
        self.count(1, 0);
        self.files.borrow_mut().remove(name);
    }

    fn list(&self) -> Vec<String> {
        const NAMES_IN_A_REPLY: usize = 100;
        let files = self.files.borrow();
        let names: Vec<_> =
            files.iter().filter(|(_, file)| file.0 <= self.now.get()).map(|(name, _)| name.clone()).collect();
        self.count(1 + (names.len() / NAMES_IN_A_REPLY) as u64, names.iter().map(String::len).sum());
        names
    }
}
