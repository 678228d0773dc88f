//! The text form, in the manner of a compiler's diagnostics.

use super::{source::Sources, words};
use crate::merge::{Report, Summary};
use crate::{Finding, Place, Severity};
use anstyle::{AnsiColor, Style};
use std::path::Path;

const BOLD: Style = Style::new().bold();
const MARGIN: Style = AnsiColor::Blue.on_default().bold();
const FRAMES_SHOWN: usize = 12;
const WAITS_SHOWN: usize = 16;
const UNTRACKED_SHOWN: usize = 3;

/// All findings, then the summary. `page` is where the HTML form lies.
pub fn report(report: &Report, page: Option<&Path>) -> String {
    let mut text = findings(&report.findings);
    for caution in words::cautions(report) {
        text += &format!("typeart: {}: {}\n", paint(style(Severity::Warning), "warning"), printable(&caution));
    }
    let mut parts = vec![words::verdict(report), coverage(&report.summary)];
    parts.extend(report.summary.stood_down.iter().map(words::stood_down));
    let page = page.filter(|_| !report.findings.is_empty());
    parts.extend(page.map(|page| format!("see {}", words::path(&page.to_string_lossy()))));
    text + &format!("typeart: {}\n", printable(&parts.join("; ")))
}

/// Each finding, with an empty line after it.
pub fn findings(findings: &[Finding]) -> String {
    let mut sources = Sources::default();
    findings.iter().map(|found| finding(found, &mut sources).join("\n") + "\n\n").collect()
}

/// One line for a report of which only a part is known: its counts and its worst finding.
pub fn brief(report: &Report) -> Option<String> {
    let worst = report.findings.first()?;
    let at = words::place(&worst.place).map(|place| format!(" at {place}")).unwrap_or_default();
    Some(printable(&format!("{}, first {}{at}: {}", words::verdict(report), worst.check, worst.message)))
}

fn finding(finding: &Finding, sources: &mut Sources) -> Vec<String> {
    let colour = style(finding.severity);
    let kind = paint(colour, &format!("{}[{}]", finding.severity.name(), finding.check));
    let mut lines = vec![format!("{kind}: {}", paint(BOLD, &words::headline(finding)))];
    lines.extend(snippet(&finding.place, words::label(finding), colour, sources));

    let remark = |kind: &str, text: &str| format!("{}: {}", paint(BOLD, kind), printable(text));
    lines.extend(finding.waits.iter().take(WAITS_SHOWN).map(|wait| remark("note", &words::wait(wait))));
    if let Some(more @ 1..) = finding.waits.len().checked_sub(WAITS_SHOWN) {
        lines.push(remark("note", &format!("{more} more wait too")));
    }
    lines.extend(finding.related.iter().map(|related| remark("note", &words::related(related))));
    lines.extend(finding.notes.iter().map(|note| remark("note", note)));
    for (depth, frame) in finding.place.stack.iter().enumerate().take(FRAMES_SHOWN) {
        let lead = if depth == 0 { format!("{}:", paint(BOLD, "stack")) } else { " ".repeat("stack:".len()) };
        lines.push(format!("{lead} {}", printable(&words::frame(frame))));
    }
    lines.extend(finding.help.iter().map(|help| remark("help", help)));
    lines
}

fn snippet(place: &Place, label: Option<String>, colour: Style, sources: &mut Sources) -> Vec<String> {
    let source = place.location.as_ref().and_then(|at| sources.excerpt(at, 0).pop());
    let number = source.as_ref().map_or_else(String::new, |line| line.number.to_string());
    let gap = " ".repeat(number.len());
    let whereabouts = place.location.as_ref().map(words::line_and_column).or_else(|| words::place(place));
    let mut lines = Vec::from_iter(whereabouts.map(|at| format!("  {} {}", paint(MARGIN, "-->"), printable(&at))));
    let Some(line) = source else {
        lines.extend(label.map(|label| format!("      {}", paint(colour, &label))));
        return lines;
    };
    let text = printable(&format!("{}{}{}", line.before, line.word, line.after));
    lines.push(format!("{} {text}", paint(MARGIN, &format!("{number} |"))));
    let (indent, carets) = (" ".repeat(line.before.chars().count()), "^".repeat(line.word.chars().count()));
    let pointer = paint(colour, format!("{carets} {}", label.unwrap_or_default()).trim_end());
    lines.push(format!("{} {indent}{pointer}", paint(MARGIN, &format!("{gap} |"))));
    lines
}

/// `120 buffers checked on 4 ranks, 2 untracked (at halo.c:41)`.
fn coverage(summary: &Summary) -> String {
    if summary.ranks == 0 {
        return "no MPI rank ran under the checker".to_owned();
    }
    let (checked, ranks) =
        (words::counted(summary.buffers_checked, "buffer"), words::counted(summary.ranks.into(), "rank"));
    let mut places: Vec<_> = summary.untracked.iter().filter_map(|call| words::place(&call.place)).collect();
    places.dedup();
    let more = places.len().saturating_sub(UNTRACKED_SHOWN);
    let places = match (places[..places.len() - more].join(", "), more) {
        (shown, _) if shown.is_empty() => String::new(),
        (shown, 0) => format!(" (at {shown})"),
        (shown, more) => format!(" (at {shown} and {})", words::counted(more as u64, "more place")),
    };
    format!("{checked} checked on {ranks}, {} untracked{places}", summary.buffers_untracked)
}

fn style(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// A control character in a name or a source line must not reach the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
