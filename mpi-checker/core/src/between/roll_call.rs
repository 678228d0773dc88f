//! Finds out, without MPI, whether all ranks run under the checker. If one did not, our first collective would hang.
//!
//! Each rank leaves a file before `MPI_Init`. Afterwards one of them counts, and links its verdict to a name that only
//! the first link can take. So the ranks that share the folder agree, and if they do not all share it, none counts enough.

use super::CHECKS;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};
use typeart_mpi_protocol::Rank;
use typeart_report::{Launched, sink};

const NO_FOLDER: &str = "the report folder cannot be written";
const ABSENT: &str = "not all ranks run under the checker with the same checks and one report folder";
/// `MPI_Init` waits for all ranks, but a network file system may be slow to show their files.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where the ranks of a job meet.
#[derive(Clone)]
pub(super) struct Folder {
    pub path: PathBuf,
    /// Whether it was made for want of a report folder.
    pub is_temporary: bool,
}

pub(super) struct RollCall {
    pub folder: Folder,
    /// What the names of this job's files start with.
    prefix: String,
    own_name: String,
}

impl RollCall {
    pub fn sign_in() -> Result<Self, &'static str> {
        let settings = sink::settings();
        let mut hasher = DefaultHasher::new();
        let checks = CHECKS.map(|check| settings.checks.contains(check));
        (env!("CARGO_PKG_VERSION"), checks, settings.strict, launch()).hash(&mut hasher);
        let prefix = format!("{:016x}", hasher.finish());
        let folder = match settings.run_dir() {
            Some(path) => fs::create_dir_all(&path).ok().map(|()| Folder { path, is_temporary: false }),
            None => private_folder(env::temp_dir().join(format!("typeart-{prefix}"))),
        };
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        (host, std::process::id(), std::time::SystemTime::now()).hash(&mut hasher);
        let own_name = format!("{:016x}", hasher.finish());
        let roll_call = Self { folder: folder.ok_or(NO_FOLDER)?, prefix, own_name };
        fs::write(roll_call.file(&format!("here-{}", roll_call.own_name)), "").map_err(|_| NO_FOLDER)?;
        Ok(roll_call)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path.join(format!("{}-{name}.state", self.prefix))
    }

    pub fn await_all(&self, rank: Rank, size: Rank) -> Result<(), &'static str> {
        let verdict = self.file(&format!("verdict-on-{size}"));
        let read = || fs::read(&verdict).ok().filter(|content| !content.is_empty());
        // Rank 0 counts, unless it is not there to do so.
        if rank == 0 || poll(read).is_none() {
            let are_all_here = poll(|| (self.count() >= size as usize).then_some(())).is_some();
            let draft = self.file(&format!("draft-{}", self.own_name));
            let _ = fs::write(&draft, if are_all_here { "yes" } else { "no" })
                .and_then(|()| fs::hard_link(&draft, &verdict));
            let _ = fs::remove_file(draft);
        }
        if poll(read).is_some_and(|content| content == b"yes") { Ok(()) } else { Err(ABSENT) }
    }

    fn count(&self) -> usize {
        let start = format!("{}-here-", self.prefix);
        let entries = fs::read_dir(&self.folder.path).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes())).count()
    }
}

fn poll<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    let (start, mut pause) = (Instant::now(), Duration::from_micros(200));
    loop {
        match attempt() {
            None if start.elapsed() < PATIENCE => std::thread::sleep(pause),
            result => return result,
        }
        pause = (pause * 2).min(PATIENCE / 16);
    }
}

/// Another user could have made the folder first.
fn private_folder(path: PathBuf) -> Option<Folder> {
    let _ = fs::DirBuilder::new().mode(0o700).create(&path);
    let (folder, own) = (fs::symlink_metadata(&path).ok()?, fs::metadata("/proc/self").ok()?);
    (folder.is_dir() && folder.uid() == own.uid() && folder.mode() & 0o077 == 0)
        .then_some(Folder { path, is_temporary: true })
}

/// The same on all ranks of a job, and as far as the launcher allows different from that of any other job.
fn launch() -> impl Hash {
    let job = Launched::from_environment().map(|task| task.job);
    let alone = job.is_none().then(std::process::id);
    (job, alone, env::var_os("OMPI_MCA_orte_precondition_transports"), hydra_control_port())
}

/// Hydra names a job nowhere but on the command line of the proxy that starts the ranks of each host.
fn hydra_control_port() -> Option<Vec<u8>> {
    env::var_os("PMI_RANK")?;
    let parent = |process: &Path| {
        let status = fs::read_to_string(process.join("status")).ok()?;
        Some(Path::new("/proc").join(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim()))
    };
    std::iter::successors(parent(Path::new("/proc/self")), |process| parent(process)).find_map(|process| {
        let command = fs::read(process.join("cmdline")).ok()?;
        let mut words = command.split(|&byte| byte == 0).skip_while(|&word| word != b"--control-port");
        words.nth(1).map(<[u8]>::to_vec)
    })
}
