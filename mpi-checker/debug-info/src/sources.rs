//! The program's source files, each read once.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use typeart_layout::Language;

use crate::dwarf::Place;
use crate::statements::{Statement, is_in_name, without_comment};

const LONGEST_FILE: u64 = 16 << 20;

#[derive(Default)]
pub struct Sources(FxHashMap<PathBuf, Option<Vec<String>>>);

impl Sources {
    /// `None` if the file is not there.
    pub fn statement(&mut self, place: Place, language: Language) -> Option<Statement> {
        Statement::at(self.lines(place.file)?, place.line as usize, language)
    }

    /// The names of C from line `first` until the one before `end`, each with the last line that has it.
    pub fn mentions(&mut self, first: u64, end: &Place) -> Option<FxHashMap<String, u64>> {
        let lines =
            self.lines(end.file.clone())?.iter().zip(1..end.line.into()).skip_while(|&(_, number)| number < first);
        let mut mentions = FxHashMap::default();
        for (line, number) in lines {
            let names = without_comment(line, Language::C).split(|c| !is_in_name(c));
            mentions.extend(names.filter(|name| !name.is_empty()).map(|name| (name.to_owned(), number)));
        }
        Some(mentions)
    }

    fn lines(&mut self, file: PathBuf) -> Option<&[String]> {
        self.0.entry(file).or_insert_with_key(|path| read_lines(path)).as_deref()
    }
}

fn read_lines(path: &Path) -> Option<Vec<String>> {
    let mut bytes = Vec::new();
    path.is_file().then(|| File::open(path).ok())??.take(LONGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).lines().map(Into::into).collect())
}
