//! Folders that are generated once for each user, and then shared by all builds.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The cached folder `name`. If it is missing, `fill` makes its contents, and it appears whole or not at all.
pub fn folder(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let roots = || home_cache().into_iter().chain(std::iter::once_with(private_temporary_folder).flatten());
    if let Some(folder) = roots().map(|root| root.join(name)).find(|folder| folder.is_dir()) {
        return Ok(folder);
    }
    let open_lock = |root: PathBuf| {
        fs::create_dir_all(&root).and_then(|()| File::create(root.join("lock"))).ok().map(|lock| (root, lock))
    };
    let (root, lock) = roots().find_map(open_lock).context("no cache folder is writable: set XDG_CACHE_HOME")?;
    // Only saves work in a parallel build, so a file system without locks will do.
    let _ = lock.lock();
    let folder = root.join(name);
    if !folder.is_dir() {
        let draft = tempfile::tempdir_in(&root)?;
        fill(draft.path())?;
        fs::rename(&draft, &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

fn home_cache() -> Option<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("typeart"))
}

/// What is cached gets linked into programs, so no other user may have made this folder.
fn private_temporary_folder() -> Option<PathBuf> {
    let user = fs::metadata("/proc/self").ok()?.uid();
    let folder = std::path::absolute(env::temp_dir()).ok()?.join(format!("typeart-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0).then_some(folder)
}
