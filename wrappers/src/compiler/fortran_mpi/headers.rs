//! What the site's `mpif.h` and `mpi.h` say about its MPI.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// Open MPI's overloads of `MPI_Sizeof` use kinds that Flang lacks.
const SIZEOF_HEADER: &str = "mpif-sizeof.h";
const NESTING_LIMIT: usize = 8;

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `mpif.h` or the like, with the files that it includes, without comments.
pub struct FortranHeader {
    text: String,
    pub had_sizeof: bool,
}

impl FortranHeader {
    pub fn read(name: &str, folders: &[PathBuf]) -> Result<Self> {
        let mut header = Self { text: String::new(), had_sizeof: false };
        header.include(name, folders, 0)?;
        Ok(header)
    }

    fn include(&mut self, name: &str, folders: &[PathBuf], depth: usize) -> Result<()> {
        ensure!(depth < NESTING_LIMIT, "{name} includes itself");
        let system = [PathBuf::from("/usr/local/include"), PathBuf::from("/usr/include")];
        let bytes = (folders.iter().chain(&system).find_map(|folder| fs::read(folder.join(name)).ok()))
            .with_context(|| format!("{name} is in none of MPI's include folders: was it built without Fortran?"))?;
        for line in String::from_utf8_lossy(&bytes).lines().filter(|line| !line.trim_start().starts_with('!')) {
            match line.split(['\'', '"']).collect::<Vec<_>>()[..] {
                [_, SIZEOF_HEADER, _] => self.had_sizeof = true,
                [keyword, file, _] if keyword.trim().eq_ignore_ascii_case("include") => {
                    self.include(file, folders, depth + 1)?;
                }
                _ => self.text.extend([line, "\n"]),
            }
        }
        Ok(())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// In upper case.
    pub fn names(&self) -> BTreeSet<String> {
        identifiers(&self.text).map(str::to_ascii_uppercase).collect()
    }

    /// The value of a constant that is declared as `name = digits`.
    pub fn number(&self, name: &str) -> Result<usize> {
        let text = self.text.to_ascii_uppercase().replace(' ', "");
        let value = ['(', ',', ':'].iter().find_map(|before| text.split_once(&format!("{before}{name}=")));
        let number = value.and_then(|(_, rest)| identifiers(rest).next()?.parse().ok());
        number.with_context(|| format!("mpif.h gives no number for {name}"))
    }
}

/// `mpi.h`, which knows two things that `mpif.h` does not: which procedures exist, and the type of each handle.
pub struct CHeader {
    names: BTreeSet<String>,
    macros: HashMap<String, Vec<String>>,
}

impl CHeader {
    /// From the preprocessed header with its `#define` lines.
    pub fn new(text: &str) -> Self {
        let definition = |line: &str| {
            let mut words = identifiers(line.strip_prefix("#define ")?).map(String::from);
            Some((words.next()?, words.collect()))
        };
        Self {
            names: identifiers(text).map(Into::into).collect(),
            macros: text.lines().filter_map(definition).collect(),
        }
    }

    pub fn declares(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Which of `types` the macro `constant` is cast to, perhaps by way of other macros.
    pub fn type_of<'a>(&self, constant: &str, types: &[&'a str]) -> Option<&'a str> {
        let expansions = std::iter::successors(self.macros.get(constant), |words| match &words[..] {
            [alias] => self.macros.get(alias),
            _ => None,
        });
        expansions.take(NESTING_LIMIT).flatten().find_map(|word| types.iter().copied().find(|name| name == word))
    }
}
