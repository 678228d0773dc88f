//! The files through which stalled ranks talk. A rank that makes progress touches none.
//!
//! Each file is written whole under another name and read by opening it anew, which network file systems keep in order.

use super::roll_call::Folder;
use std::fs;
use std::path::PathBuf;
use typeart_mpi_protocol::{Rank, Snapshot};

pub(super) struct Docket {
    folder: Folder,
    job: u64,
}

pub(super) struct Statement {
    /// The summons that it answers.
    pub summons: Option<u64>,
    pub snapshot: Snapshot,
}

/// A file that says something by being there.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flag {
    /// A statement has been made that no inquest has seen.
    Wanted,
    /// Some rank is holding an inquest.
    Sitting,
    /// All ranks are to end.
    Ended,
}

impl Docket {
    pub fn new(folder: Folder, job: u64) -> Self {
        Self { folder, job }
    }

    fn file(&self, name: std::fmt::Arguments) -> PathBuf {
        self.folder.path.join(format!("{:016x}-{name}.state", self.job))
    }

    fn write(&self, writer: Rank, path: PathBuf, content: &[u8]) -> Option<()> {
        let draft = self.file(format_args!("draft-{writer}"));
        fs::write(&draft, content).and_then(|()| fs::rename(draft, path)).ok()
    }

    fn statement_file(&self, rank: Rank) -> PathBuf {
        self.file(format_args!("rank-{rank}"))
    }

    pub fn testify(&self, Statement { summons, snapshot }: &Statement) -> Option<()> {
        self.write(
            snapshot.rank(),
            self.statement_file(snapshot.rank()),
            &postcard::to_stdvec(&(summons, snapshot)).ok()?,
        )
    }

    pub fn retract(&self, rank: Rank) {
        let _ = fs::remove_file(self.statement_file(rank));
    }

    pub fn statement(&self, rank: Rank) -> Option<Statement> {
        let (summons, snapshot) = postcard::from_bytes(&fs::read(self.statement_file(rank)).ok()?).ok()?;
        Some(Statement { summons, snapshot })
    }

    pub fn statements(&self, ranks: impl IntoIterator<Item = Rank>) -> Vec<Statement> {
        ranks.into_iter().filter_map(|rank| self.statement(rank)).collect()
    }

    pub fn summon(&self, writer: Rank, summons: u64) {
        self.write(writer, self.file(format_args!("summons")), &summons.to_le_bytes());
    }

    pub fn summons(&self) -> Option<u64> {
        Some(u64::from_le_bytes(fs::read(self.file(format_args!("summons"))).ok()?.try_into().ok()?))
    }

    /// False if it was raised already.
    pub fn raise(&self, flag: Flag) -> bool {
        fs::File::create_new(self.file(format_args!("{flag:?}"))).is_ok()
    }

    pub fn lower(&self, flag: Flag) {
        let _ = fs::remove_file(self.file(format_args!("{flag:?}")));
    }

    pub fn is_raised(&self, flag: Flag) -> bool {
        fs::File::open(self.file(format_args!("{flag:?}"))).is_ok()
    }

    /// A report folder is tidied by the next run.
    pub fn close(&self, rank: Rank) {
        self.retract(rank);
        if self.folder.is_temporary {
            let _ = fs::remove_dir_all(&self.folder.path);
        }
    }
}
