//! Appends to this process's journal.

use super::process;
use crate::Launched;
use crate::journal::{self, Record};
use rustc_hash::FxHasher;
use std::fs::{self, File, OpenOptions};
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Writer {
    path: PathBuf,
    path_if_lost: PathBuf,
}

impl Writer {
    /// Starts a journal in `folder`, under a name that no other process or library has taken.
    pub fn create(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let host_and_pid = || format!("{}-{}", journal::run_id(process::host()), std::process::id());
        let owner = Launched::from_environment().map_or_else(host_and_pid, |task| journal::rank_as_owner(task.rank));
        let mut attempt = 0;
        loop {
            let [path, path_if_lost] = journal::file_names(&owner, attempt).map(|name| folder.join(name));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                Err(error) => return Err(error),
                Ok(_) => {
                    let writer = Self { path, path_if_lost };
                    let header = Record::TypeartJournal { version: journal::VERSION, command: process::command() };
                    return writer.append(&[header]).map(|()| writer);
                }
            }
        }
    }

    /// A journal that misses a record must not pass for a whole one. Renaming it needs no room on the disk.
    pub fn append(&self, records: &[Record]) -> io::Result<()> {
        self.try_append(records).inspect_err(|_| {
            if fs::rename(&self.path, &self.path_if_lost).is_err() {
                let _ = self.path.parent().map(fs::create_dir_all);
                let _ = File::create_new(&self.path_if_lost);
            }
        })
    }

    /// The file is not kept open: the program may close or count descriptors, and closing is what sends the bytes to
    /// a network file system's server.
    fn try_append(&self, records: &[Record]) -> io::Result<()> {
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        let mut file = OpenOptions::new().append(true).open(&self.path)?;
        file.write_all(&lines)?;
        process::close(file)
    }
}

/// Leaves a copy of a finding for `typeart run` to print, unless it does not watch or another rank was first.
pub fn announce(run_dir: &Path, record: &Record) -> io::Result<()> {
    let Record::Finding { variant, finding, .. } = record else { return Ok(()) };
    let mut hasher = FxHasher::default();
    (finding.check, finding.severity, variant, &finding.place).hash(&mut hasher);
    let path = run_dir.join(journal::NEWS_DIR).join(format!("{:016x}.{}", hasher.finish(), journal::EXTENSION));
    File::create_new(path)?.write_all(&serde_json::to_vec(record)?)
}
