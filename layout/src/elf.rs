//! Reads the embedded layouts back from a program, a library, an object file or an archive.

use std::fs::File;
use std::io;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, ReadCache, ReadRef};

use crate::{Type, embedded};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not an ELF file or an archive of them")]
    NotElf,
    #[error("damaged ELF file: {0}")]
    Elf(#[from] object::Error),
    #[error(transparent)]
    Layouts(#[from] embedded::Error),
}

/// The distinct types that the file carries, in the order of their hashes. A file that is not instrumented has none.
pub fn types_in(path: &Path) -> Result<Vec<Type>, Error> {
    let file = ReadCache::new(File::open(path)?);
    let mut tables = Vec::new();
    match FileKind::parse(&file) {
        Ok(FileKind::Elf64) => append_tables(&file, &mut tables)?,
        Ok(FileKind::Archive) => {
            for member in ArchiveFile::parse(&file)?.members() {
                let contents = member?.data(&file)?;
                if FileKind::parse(contents) == Ok(FileKind::Elf64) {
                    append_tables(contents, &mut tables)?;
                }
            }
        }
        _ => return Err(Error::NotElf),
    }
    Ok(embedded::types_in_section(&tables)?)
}

fn append_tables<'a>(elf: impl ReadRef<'a>, tables: &mut Vec<u8>) -> Result<(), Error> {
    for section in object::File::parse(elf)?.sections().filter(|section| section.name() == Ok(embedded::SECTION)) {
        tables.extend(section.data()?);
    }
    Ok(())
}
