//! Lines of the user's sources.

use crate::{Location, merge::file_named};
use rustc_hash::FxHashMap;
use std::{fs, ops::Range};

const SIZE_LIMIT: u64 = 64 << 20;
/// Bytes shown of a line on each side of the column. Generated code may have very long lines.
const REACH: usize = 160;

/// Reads each file once.
#[derive(Default)]
pub struct Sources {
    files: FxHashMap<String, Vec<Vec<u8>>>,
}

/// A line, split around the word that a location points at.
pub struct Line {
    pub number: u32,
    pub before: String,
    pub word: String,
    pub after: String,
}

impl Sources {
    /// The line at `at` with `context` lines on each side, or nothing if the file does not have it.
    pub fn excerpt(&mut self, at: &Location, context: u32) -> Vec<Line> {
        let lines = self.files.entry(at.file.clone()).or_insert_with(|| read_lines(&at.file).unwrap_or_default());
        if !(1..=lines.len()).contains(&(at.line as usize)) {
            return Vec::new();
        }
        let numbers = at.line.saturating_sub(context).max(1)..=at.line.saturating_add(context);
        let split = |number: u32| {
            let text = lines.get(number as usize - 1)?;
            let word = if number == at.line { word_at(text, at.column) } else { 0..0 };
            let part = |range: Range<usize>| String::from_utf8_lossy(&text[range]).replace('\t', "    ");
            let (start, end) = (word.start.saturating_sub(REACH), text.len().min(word.end + REACH));
            Some(Line { number, before: part(start..word.start), word: part(word.clone()), after: part(word.end..end) })
        };
        numbers.filter_map(split).collect()
    }
}

pub(crate) fn read_lines(file: &str) -> Option<Vec<Vec<u8>>> {
    let file = &file_named(file);
    // A source may have been `/dev/stdin`, which must not be read now.
    fs::metadata(file).ok().filter(|metadata| metadata.is_file() && metadata.len() <= SIZE_LIMIT)?;
    let bytes = fs::read(file).ok()?;
    Some(bytes.split_inclusive(|&byte| byte == b'\n').map(|line| line.trim_ascii_end().to_vec()).collect())
}

/// The identifier or single character at `column`; with no column, the line's first.
fn word_at(line: &[u8], column: Option<u32>) -> Range<usize> {
    let indent = line.len() - line.trim_ascii_start().len();
    let start = column
        .and_then(|column| (column as usize).checked_sub(1))
        .filter(|&start| start < line.len())
        .unwrap_or(indent);
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_' || !byte.is_ascii();
    let length = line[start..].iter().take(REACH).take_while(is_in_word).count();
    start..line.len().min(start + length.max(1))
}
