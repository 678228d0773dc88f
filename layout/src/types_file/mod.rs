//! `types.yaml`: reading it, and merging into it from many compilers at once.

mod parse;
mod text;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;

pub use parse::{MAX_BYTES, MAX_NESTING, Problem, parse};
pub use text::render;

use crate::Type;
use crate::ids::{Catalog, Numbering};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}; mend or delete the file", path.display())]
    Damaged { path: PathBuf, problem: Problem },
}

impl Error {
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Read { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

/// Reads the whole file, or nothing of it.
pub fn read(path: &Path) -> Result<Catalog, Error> {
    let bytes =
        File::open(path).and_then(|file| contents(&file)).map_err(|cause| Error::Read { path: path.into(), cause })?;
    parse(&bytes).map_err(|problem| Error::Damaged { path: path.into(), problem })
}

/// Adds the records and vectors among `types` to the file, which is created if need be.
///
/// Readers see either the old file or the new one. A file that is damaged, or that lacks nothing, is not touched.
pub fn merge(path: &Path, types: &[Type]) -> Result<(), Error> {
    let write_error = |cause| Error::Write { path: path.into(), cause };
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
        // Such as /dev/null, which a rename would destroy.
        return Ok(());
    }
    let addition = Catalog::of(types);
    let merged = |file: &File| {
        let old = contents(file).map_err(|cause| Error::Read { path: path.into(), cause })?;
        merged_text(&old, &addition, types).map_err(|problem| Error::Damaged { path: path.into(), problem })
    };
    // Most compilations add nothing, and so need neither the lock nor the right to write.
    if let Ok(file) = File::open(path)
        && merged(&file)?.is_none()
    {
        return Ok(());
    }
    let locked = lock(path).map_err(write_error)?;
    merged(&locked)?.map_or(Ok(()), |text| replace(path, &locked, &text).map_err(write_error))
}

/// `None` if `old` already has everything.
fn merged_text(old: &[u8], addition: &Catalog, types: &[Type]) -> Result<Option<String>, Problem> {
    let new = match text::splice(old, addition) {
        Some(new) => new,
        None => {
            let before = parse(old)?;
            let mut after = before.clone();
            for lost in after.add(types, Numbering::Canonical) {
                if after.get(lost.id).is_some_and(|new| new.name != lost.name) {
                    return Err(Problem::IdTaken { id: lost.id, name: lost.name });
                }
            }
            if after == before && !old.is_empty() {
                return Ok(None);
            }
            render(&after)
        }
    };
    Ok((new.as_bytes() != old).then_some(new))
}

/// One byte more than the limit is enough to refuse the file.
fn contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Locks the file itself, so that no lock file is left behind.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.lock() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            // Some cluster file systems have no locks. The file still stays whole, and linking adds what a race lost.
            Err(_) => return Ok(file),
            Ok(()) => {}
        }
        // The previous holder may have put another file in its place.
        let locked = file.metadata()?;
        if fs::metadata(path).is_ok_and(|current| (current.dev(), current.ino()) == (locked.dev(), locked.ino())) {
            return Ok(file);
        }
    }
}

fn replace(path: &Path, old: &File, text: &str) -> io::Result<()> {
    let target = fs::canonicalize(path)?;
    let temporary = target.with_added_extension(format!("{}.tmp", process::id()));
    let written = fs::write(&temporary, text)
        .and_then(|()| fs::set_permissions(&temporary, old.metadata()?.permissions()))
        .and_then(|()| fs::rename(&temporary, &target));
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}
