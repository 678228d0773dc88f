//! Lays the printed statements out, each on the line that it has in the source.

use typeart_asr::{FileId, Location, Unit};

use crate::literals::quoted;

/// Statements of one source line share a line of the output up to this width.
const WIDTH: usize = 200;
/// A gap of up to so many lines is bridged with empty ones.
const SHORT_GAP: u32 = 3;
const DEEPEST_INDENT: usize = 30;
/// The largest number that `#line` takes.
const LAST_LINE: u32 = i32::MAX as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// An expression and its semicolon.
    Expression,
    Declaration,
    Statement,
    Label,
    /// Ends with `{`.
    Open,
    /// Starts with `}`.
    Close,
    /// `} else {`
    Reopen,
    /// Shares its line with nothing, and needs no place in the source.
    Alone,
    /// The next lines are not the user's.
    Generated,
}

pub(crate) struct Line {
    pub role: Role,
    pub text: String,
    pub location: Location,
}

pub(crate) fn render(unit: &Unit, lines: &[Line]) -> String {
    let mut page = Page { unit, text: String::new(), line_start: 0, place: None, is_open: false };
    // For each open brace, where its line starts.
    let mut braces = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let opened_at = if matches!(line.role, Role::Close | Role::Reopen) { braces.pop() } else { None };
        let is_here = match line.location.line {
            0 => opened_at == Some(page.line_start) || page.lacks_room_for_braces(&lines[index..]),
            number => page.place == Some((line.location.file, number)),
        };
        let fits = page.text.len() - page.line_start + line.text.len() < WIDTH;
        let stands_alone = matches!(line.role, Role::Alone | Role::Generated);
        if page.is_open && is_here && fits && !stands_alone {
            page.text.push(' ');
        } else {
            page.start_line(if stands_alone { Location::default() } else { line.location });
            let depth = braces.len().saturating_sub((line.role == Role::Label).into()).min(DEEPEST_INDENT);
            page.text.extend(std::iter::repeat_n("  ", if line.text.is_empty() { 0 } else { depth }));
        }
        page.write(&line.text);
        // Before C23 a label must mark a statement.
        let marks_nothing = |next: &Line| matches!(next.role, Role::Declaration | Role::Close | Role::Reopen);
        if line.role == Role::Label && lines.get(index + 1).is_none_or(marks_nothing) {
            page.text.push(';');
        }
        page.is_open = !stands_alone && (!braces.is_empty() || line.role == Role::Open);
        page.place = page.place.filter(|_| line.role != Role::Generated);
        braces.extend(matches!(line.role, Role::Open | Role::Reopen).then_some(page.line_start));
    }
    page.text + "\n"
}

struct Page<'a> {
    unit: &'a Unit,
    text: String,
    line_start: usize,
    /// Where the compiler takes the current line to be.
    place: Option<(FileId, u32)>,
    /// Whether more may follow on the current line.
    is_open: bool,
}

impl Page<'_> {
    /// Whether the closing braces that `rest` starts with, each on its own line, would reach the next statement's.
    fn lacks_room_for_braces(&self, rest: &[Line]) -> bool {
        let is_brace = |line: &&Line| line.role == Role::Close && line.location.line == 0;
        let braces = rest.iter().take(DEEPEST_INDENT).take_while(is_brace).count();
        rest.get(braces).zip(self.place).is_some_and(|(next, (file, number))| {
            next.location.file == file && (1..=braces).contains(&(next.location.line.saturating_sub(number) as usize))
        })
    }

    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        if let Some((_, number)) = &mut self.place {
            *number = number.saturating_add(text.matches('\n').count() as u32);
        }
    }

    fn start_line(&mut self, Location { file, line, .. }: Location) {
        self.write("\n");
        if let Some(source) = self.unit.files.get(file).filter(|_| (1..=LAST_LINE).contains(&line)) {
            self.text += &match self.place {
                Some((current, number)) if current == file => match line.checked_sub(number) {
                    Some(gap @ 0..=SHORT_GAP) => "\n".repeat(gap as usize),
                    _ => format!("#line {line}\n"),
                },
                _ => format!("#line {line} {}\n", quoted(source.path.as_bytes())),
            };
            self.place = Some((file, line));
        }
        self.line_start = self.text.len();
    }
}
