//! The program's source files, each read once, and the text of the statement at a line.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use typeart_layout::Language;

use crate::dwarf::Place;
use crate::statements::{Macros, Statement, is_in_name};

const LONGEST_FILE: u64 = 16 << 20;
/// In each direction from the call's line.
const MOST_LINES: usize = 40;

/// How lines make statements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    C,
    Free,
    Fixed,
}

impl Form {
    /// `producer` has the compiler's flags.
    fn of(language: Language, file: &Path, producer: &str) -> Self {
        let is_old = file
            .extension()
            .is_some_and(|it| ["f", "for", "ftn", "f77"].iter().any(|old| it.eq_ignore_ascii_case(old)));
        match language {
            Language::Fortran if producer.contains("-ffixed-form") || is_old && !producer.contains("-ffree-form") => {
                Self::Fixed
            }
            Language::Fortran => Self::Free,
            _ => Self::C,
        }
    }

    /// A line without its comment and its margin, and whether the margin marks a continuation.
    fn code(self, line: &str) -> (&str, bool) {
        let after_tab = line.strip_prefix('\t').and_then(|rest| rest.strip_prefix(|c| matches!(c, '1'..='9')));
        let after_mark =
            line.strip_prefix("     ").and_then(|rest| rest.strip_prefix(|c| !matches!(c, ' ' | '0' | '\t')));
        let marked = after_tab.or(after_mark).filter(|_| self == Self::Fixed);
        let line = marked.unwrap_or(line);
        let end = match self {
            Self::C => line.find("//"),
            Self::Fixed if marked.is_none() && line.starts_with(['c', 'C', '*']) => Some(0),
            _ if line.starts_with('#') => Some(0),
            _ => line.find('!'),
        };
        (line[..end.unwrap_or(line.len())].trim_end(), marked.is_some())
    }

    /// The statement that has a part in this line, counted from 1.
    fn statement(self, lines: &[String], line: usize) -> Option<String> {
        let line = line.checked_sub(1).filter(|&line| line < lines.len())?;
        let near = line.saturating_sub(MOST_LINES)..lines.len().min(line + MOST_LINES);
        let own = |index: usize| {
            let (text, is_marked) = self.code(&lines[index]);
            (index, if self == Self::C { without_comments(text) } else { text.to_lowercase() }, is_marked)
        };
        let code: Vec<_> =
            near.map(own).filter(|(index, text, is_marked)| *index == line || *is_marked || !text.is_empty()).collect();
        let goes_on = |(_, this, _): &(_, String, _), &(.., is_marked): &(_, _, bool)| match self {
            Self::C => !this.ends_with([';', '{', '}']) && !this.trim_start().starts_with('#'),
            Self::Free => this.ends_with('&'),
            Self::Fixed => is_marked,
        };
        let parts = code.chunk_by(goes_on).find(|parts| parts.iter().any(|&(index, ..)| index == line))?;
        let whole = parts.iter().map(|(_, text, _)| text.as_str()).collect::<Vec<_>>().join(" ");
        Some(if self == Self::C { without_comments(&whole) } else { whole.replace('&', "") })
    }
}

/// Takes out C's comments that end within the text.
fn without_comments(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, after)) =
        rest.split_once("/*").and_then(|(before, it)| Some((before, it.split_once("*/")?.1)))
    {
        kept.extend([before, " "]);
        rest = after;
    }
    (kept + rest).trim_end().into()
}

/// Those of one line, above `end`.
fn macros(lines: &[String], end: usize) -> impl Iterator<Item = (&str, &str)> {
    lines.iter().take(end).filter_map(|line| {
        let definition = Form::C.code(line).0.trim_start().strip_prefix("#define")?.trim_start();
        let (name, rest) = definition.split_at(definition.find(|c| !is_in_name(c))?);
        Some((name, rest.strip_prefix('(').and_then(|it| it.split_once(')')).map_or(rest, |(_, body)| body)))
    })
}

#[derive(Default)]
pub struct Sources(FxHashMap<PathBuf, Option<Vec<String>>>);

impl Sources {
    /// `None` if the file is not there.
    pub fn statement(&mut self, place: Place, language: Language, producer: &str) -> Option<Statement> {
        let form = Form::of(language, &place.file, producer);
        let lines = self.lines(place.file)?;
        let text = form.statement(lines, place.line as usize)?;
        let above = if form == Form::C { place.line as usize } else { 0 };
        let used = macros(lines, above).filter(|(name, _)| text.contains(name));
        Some(Statement::new(&text, language, used.map(|(name, body)| (name.into(), body.into())).collect::<Macros>()))
    }

    /// The names of C from line `first` until the one before `end`, each with the last line that has it.
    pub fn mentions(&mut self, first: u64, end: &Place) -> Option<FxHashMap<String, u64>> {
        let lines =
            self.lines(end.file.clone())?.iter().zip(1..end.line.into()).skip_while(|&(_, number)| number < first);
        let mut mentions = FxHashMap::default();
        for (line, number) in lines {
            let code = without_comments(Form::C.code(line).0);
            let names = code.split(|c| !is_in_name(c)).filter(|name| !name.is_empty());
            mentions.extend(names.map(|name| (name.to_owned(), number)));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(Into::into).collect()
    }

    fn statement(text: &str, line: usize, form: Form) -> String {
        form.statement(&lines(text), line).unwrap().split_whitespace().collect()
    }

    #[test]
    fn a_statement_of_c_runs_from_one_semicolon_to_the_next() {
        let text = "before(); /* a */\nsend(/* b */ &cells[i], // old\n     s->n);\nafter();";
        for line in [2, 3] {
            assert_eq!(statement(text, line, Form::C), "send(&cells[i],s->n);");
        }
    }

    #[test]
    fn a_statement_of_fortran_follows_its_continuations_past_comments() {
        let free = "     x = 1\n     CALL Send(Mesh%U, & ! old\n! why\n\n  & n)\n     y = 2";
        let fixed = "      x = 1\n      CALL Send(Mesh%U,\nC why\n\n     !  n)\n      y = 2";
        let tabs = "\tx = 1\n\tCALL Send(Mesh%U,\n* why\n#if 1\n\t1n)\n\ty = 2";
        for (text, form) in [(free, Form::Free), (fixed, Form::Fixed), (tabs, Form::Fixed)] {
            assert_eq!([2, 5].map(|line| statement(text, line, form)), ["callsend(mesh%u,n)"; 2]);
        }
    }

    #[test]
    fn the_compilers_flags_count_before_a_files_name() {
        let is_fixed = |file: &str, flags| Form::of(Language::Fortran, file.as_ref(), flags) == Form::Fixed;
        assert!(is_fixed("a.F", "") && is_fixed("a.f90", "-ffixed-form"));
        assert!(!is_fixed("a.f90", "") && !is_fixed("a.f", "-ffree-form"));
    }

    #[test]
    fn a_macro_is_its_body() {
        let lines = lines("#define A(i) a[i] // row\n#define B b\n#define C c");
        assert_eq!(Vec::from_iter(macros(&lines, 2)), [("A", " a[i]"), ("B", " b")]);
    }
}
