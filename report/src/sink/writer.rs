//! Appends to this process's journal.

use crate::Launched;
use crate::journal::{self, Record};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub struct Writer {
    path: PathBuf,
}

impl Writer {
    /// Starts a journal in `folder`, under a name that no other process or library has taken.
    pub fn create(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let owner = Launched::from_environment().map_or_else(host_and_pid, |task| journal::rank_as_owner(task.rank));
        let mut attempt = 0;
        loop {
            let path = folder.join(journal::file_name(&owner, attempt));
            match OpenOptions::new().write(true).create_new(true).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                Err(error) => return Err(error),
                Ok(_) => {
                    let writer = Self { path };
                    return writer.append(&[Record::TypeartJournal { version: journal::VERSION }]).map(|()| writer);
                }
            }
        }
    }

    /// The file is not kept open: the program may close or count descriptors, and closing is what sends the bytes to
    /// a network file system's server.
    pub fn append(&self, records: &[Record]) -> io::Result<()> {
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        OpenOptions::new().append(true).open(&self.path)?.write_all(&lines)
    }
}

fn host_and_pid() -> String {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").ok().map(|name| name.trim().to_owned());
    format!("{}-{}", journal::run_id(host), std::process::id())
}
