//! Output to a file, or to standard output.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use typeart_clang::Error;

/// No path, or `-`, means standard output.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<(), Error> {
    match path.filter(|path| *path != "-") {
        Some(path) => fs::write(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()))?,
        None => match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            outcome => outcome?,
        },
    }
    Ok(())
}
