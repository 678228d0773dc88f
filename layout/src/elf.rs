//! Reads the embedded layouts back from a program, a library, an object file or an archive.

use std::fs::File;
use std::io;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef};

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

/// The symbols that a program offers to its libraries. Any other file has none.
pub fn exported_by_executable(path: &Path) -> Result<Vec<String>, Error> {
    let file = ReadCache::new(File::open(path)?);
    let elf = object::File::parse(&file)?;
    let is_program = elf.section_by_name(".interp").is_some();
    let defined = elf.dynamic_symbols().filter(|symbol| is_program && symbol.is_definition());
    Ok(defined.filter_map(|symbol| symbol.name().ok().map(str::to_owned)).collect())
}

fn append_tables<'a>(elf: impl ReadRef<'a>, tables: &mut Vec<u8>) -> Result<(), Error> {
    for section in object::File::parse(elf)?.sections().filter(|section| section.name() == Ok(embedded::SECTION)) {
        tables.extend(section.data()?);
    }
    Ok(())
}
