//! The folder in which the ranks of one job leave files for each other.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use typeart_mpi_protocol::files::Folder;

pub struct JobFolder {
    path: PathBuf,
    /// Whether it was made for want of a report folder.
    is_temporary: bool,
}

impl JobFolder {
    /// `job` is the same on all ranks that are to meet, and on no others.
    pub fn open(run_dir: Option<PathBuf>, job: impl Hash) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        job.hash(&mut hasher);
        let name = format!("{:016x}", hasher.finish());
        if let Some(run_dir) = run_dir {
            let path = run_dir.join(format!("{name}.state"));
            return fs::create_dir_all(&path).ok().map(|()| Self { path, is_temporary: false });
        }
        let path = std::env::temp_dir().join(format!("typeart-{name}"));
        let _ = fs::DirBuilder::new().mode(0o700).create(&path);
        // Another user could have made the folder first.
        let (folder, own) = (fs::symlink_metadata(&path).ok()?, fs::metadata("/proc/self").ok()?);
        (folder.is_dir() && folder.uid() == own.uid() && folder.mode() & 0o077 == 0)
            .then_some(Self { path, is_temporary: true })
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    /// A report folder is tidied by a later run.
    pub fn remove_if_temporary(&self) {
        if self.is_temporary {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

impl Folder for JobFolder {
    fn write(&self, name: &str, content: &[u8]) -> bool {
        let draft = self.path.join(format!("draft-{name}"));
        fs::write(&draft, content).and_then(|()| fs::rename(draft, self.path.join(name))).is_ok()
    }

    fn create(&self, name: &str, content: &[u8]) -> bool {
        fs::File::create_new(self.path.join(name)).and_then(|mut file| file.write_all(content)).is_ok()
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path.join(name)).ok()
    }

    fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.path.join(name));
    }

    fn list(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}
