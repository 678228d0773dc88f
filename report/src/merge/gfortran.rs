//! gfortran 12 gives a call the first line of its procedure if it is generic, as those of Open MPI's `use mpi` are, and
//! all its arguments are variables. The source tells the right line if the procedure has only one such call.
//! Any other call gets its statement's last line, and is shown at its first.

use crate::Location;
use crate::show::source::read_lines;
use std::path::Path;

const PROCEDURES: [&str; 3] = ["subroutine", "function", "program"];

pub fn line_of_call(at: &Location, call: &str) -> Option<Location> {
    let extension = Path::new(&at.file).extension()?.to_str()?;
    let lines = extension.starts_with(['f', 'F']).then(|| read_lines(&at.file))??;
    let (index, call) = (at.line.checked_sub(1)? as usize, call.to_ascii_lowercase());
    let below = only_call(lines.get(index..)?, &call).map(|lines| at.line + lines);
    let line = below.or_else(|| continued_from(lines.get(..=index)?, &call).map(|lines| at.line - lines))?;
    Some(Location { file: at.file.clone(), line, column: None })
}

/// How many lines before the last one its statement names the call, if it is continued.
fn continued_from(lines: &[Vec<u8>], call: &str) -> Option<u32> {
    let text = |line: &Vec<u8>| String::from_utf8_lossy(line).to_ascii_lowercase();
    let continues = |pair: &&[Vec<u8>]| {
        let is_marked = pair[1].strip_prefix(b"     ").and_then(<[u8]>::first).is_some_and(|it| !b" 0".contains(it));
        is_marked || text(&pair[0]).split('!').next().is_some_and(|code| code.trim_end().ends_with('&'))
    };
    let earlier = lines.windows(2).rev().take_while(continues).map(|pair| text(&pair[0]));
    let is_elsewhere = !text(lines.last()?).contains(call);
    (1..).zip(earlier).find(|(_, line)| is_elsewhere && line.contains(call)).map(|(distance, _)| distance)
}

/// How many lines it is from the first, if that starts a procedure.
fn only_call(lines: &[Vec<u8>], call: &str) -> Option<u32> {
    let words = |line: &Vec<u8>| {
        let text = String::from_utf8_lossy(line).to_ascii_lowercase();
        let words = text.split('!').next().unwrap_or_default().split(|c: char| !c.is_alphanumeric() && c != '_');
        words.filter(|word| !word.is_empty()).map(String::from).collect::<Vec<_>>()
    };
    let is_procedure = |word: &str| PROCEDURES.contains(&word);
    let first = words(lines.first()?);
    (first.iter().any(|word| is_procedure(word)) && !first.iter().any(|word| word == "call")).then_some(())?;
    let is_last = |words: &[String]| match words {
        [only] if only == "end" || only == "contains" => true,
        [end, kind, ..] if end == "end" => is_procedure(kind),
        words => words.first().and_then(|word| word.strip_prefix("end")).is_some_and(is_procedure),
    };
    let body = (0..).zip(lines.iter().map(words)).take_while(|(_, words)| !is_last(words));
    let mut calls = body.filter(|(_, words)| words.windows(2).any(|pair| pair == ["call", call]));
    calls.next().filter(|_| calls.next().is_none()).map(|(line, _)| line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Option<u32> {
        only_call(&text.lines().map(Into::into).collect::<Vec<_>>(), "mpi_wait")
    }

    #[test]
    fn only_a_procedures_single_call_is_sure() {
        assert_eq!(line("subroutine s\n! call mpi_wait\nif (x) CALL MPI_Wait(a)\nend\ncall mpi_wait(b)"), Some(2));
        assert_eq!(line("subroutine s\ncall mpi_wait(a)\nend if\ncall mpi_wait(b)\nend subroutine"), None);
        assert_eq!(line("x = 1\ncall mpi_wait(a)"), None);
    }

    #[test]
    fn a_continued_call_is_shown_at_its_start() {
        let distance = |text: &str| continued_from(&text.lines().map(Into::into).collect::<Vec<_>>(), "mpi_wait");
        assert_eq!(distance("call MPI_Wait(a, & ! first\nb, &\nc)"), Some(2));
        assert_eq!(distance("      call mpi_wait(a,\n     >  b)"), Some(1));
        assert_eq!(distance("call mpi_wait(a)\ncall helper(b)"), None);
    }
}
