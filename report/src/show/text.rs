//! The text form, in the manner of a compiler's diagnostics.

use super::source::Sources;
use super::words::{self, printable};
use crate::merge::{Ending, Report, Summary};
use crate::{Cause, Finding, Frame, Place, Severity};
use anstyle::{AnsiColor, Style};
use std::path::Path;

const BOLD: Style = Style::new().bold();
const MARGIN: Style = AnsiColor::Blue.on_default().bold();
const FRAMES_SHOWN: usize = 12;
const ELLIPSIS: &str = "…";
const WAITS_SHOWN: usize = 16;
const ENDINGS_SHOWN: usize = 8;
const UNTRACKED_SHOWN: usize = 3;

/// All findings, then the summary. `page` is where the HTML form lies.
pub fn report(report: &Report, page: Option<&Path>) -> String {
    report_after(report, page, |_| false)
}

/// As [`report`], with one line for each finding that was shown while the job ran.
pub fn report_after(report: &Report, page: Option<&Path>, was_shown: impl Fn(&Finding) -> bool) -> String {
    let mut sources = Sources::default();
    let (shown, new): (Vec<_>, Vec<_>) = report.findings.iter().partition(|finding| was_shown(finding));
    let mut text: String = new.iter().map(|found| finding(found, words::origin(found, report), &mut sources)).collect();
    text.extend(report.endings.iter().take(ENDINGS_SHOWN).map(|ended| ending(ended, &mut sources)));
    if let Some(more @ 1..) = report.endings.len().checked_sub(ENDINGS_SHOWN) {
        text += &format!("typeart: {more} more groups of ranks ended elsewhere; the page and report.json list them\n");
    }
    for found in shown {
        let at = words::place(&found.place).map(|place| format!(" at {place}")).unwrap_or_default();
        let origin = words::origin(found, report).map(|command| format!(", in `{command}`")).unwrap_or_default();
        text += &printable(&format!("typeart: shown above: {}{at}: {}{origin}", found.check, words::headline(found)));
        text += "\n";
    }
    for caution in words::cautions(report) {
        text += &format!("typeart: {}: {}\n", paint(style(Severity::Warning), "warning"), printable(&caution));
    }
    text.extend(sources_of_types(&report.summary));
    let mut parts = vec![words::verdict(report), coverage(&report.summary)];
    if let (Some(job), steps @ 2..) = (&report.job, report.steps.len()) {
        parts.insert(1, format!("{steps} steps of job {job}"));
    }
    parts.extend(report.summary.stood_down.iter().map(words::stood_down));
    let page = page.filter(|_| !report.findings.is_empty() || !report.endings.is_empty());
    parts.extend(page.map(|page| format!("see {}", words::path(&page.to_string_lossy()))));
    text + &format!("typeart: {}\n", printable(&parts.join("; ")))
}

/// Each finding, with an empty line after it.
pub fn findings(findings: &[Finding]) -> String {
    let mut sources = Sources::default();
    findings.iter().map(|found| finding(found, None, &mut sources)).collect()
}

/// One line for a report of which only a part is known: its verdict, and the worst that happened.
pub fn brief(report: &Report) -> String {
    let at = |place: &Place| words::place(place).map(|place| format!(" at {place}")).unwrap_or_default();
    let worst =
        report.findings.first().map(|worst| format!(", first {}{}: {}", worst.check, at(&worst.place), worst.message));
    let ended =
        || report.endings.first().map(|ended| format!(": {}{}", words::ending(ended), at(words::place_of(ended))));
    let gap =
        || report.summary.caveats.last().filter(|_| !report.summary.gaps.is_empty()).map(|why| format!(": {why}"));
    printable(&(words::verdict(report) + &worst.or_else(ended).or_else(gap).unwrap_or_default()))
}

fn finding(finding: &Finding, command: Option<String>, sources: &mut Sources) -> String {
    let colour = style(finding.severity);
    let kind = paint(colour, &format!("{}[{}]", finding.severity.name(), finding.check));
    let mut lines = vec![format!("{kind}: {}", paint(BOLD, &words::headline(finding)))];
    lines.extend(snippet(&finding.place, words::label(finding), colour, sources));

    let waits = finding.waits.iter().take(WAITS_SHOWN).map(|wait| (words::wait(wait), &wait.place));
    lines.extend(notes(waits, &finding.place));
    if let Some(more @ 1..) = finding.waits.len().checked_sub(WAITS_SHOWN) {
        lines.push(remark("note", &format!("{more} more wait too")));
    }
    lines
        .extend(notes(finding.related.iter().map(|related| (words::related(related), &related.place)), &finding.place));
    lines.extend(finding.notes.iter().map(|note| remark("note", note)));
    lines.extend(stack("stack", &finding.place.stack));
    lines.extend(command.map(|command| remark("command", &command)));
    lines.extend(finding.help.iter().map(|help| remark("help", help)));
    lines.join("\n") + "\n\n"
}

fn ending(ending: &Ending, sources: &mut Sources) -> String {
    let (kind, colour) = match ending.cause {
        Cause::Signal(_) => ("crashed", style(Severity::Error)),
        Cause::Abort(_) => ("aborted", style(Severity::Warning)),
        Cause::Stopped(_) => ("stopped", style(Severity::Note)),
    };
    let (place, calls) = (words::place_of(ending), words::calls_of(ending));
    let mut lines = vec![format!("{}: {}", paint(colour, kind), paint(BOLD, &words::ending(ending)))];
    lines.extend(snippet(place, None, colour, sources));
    lines.extend(notes(calls.iter().map(|call| (words::related(call), &call.place)), place));
    lines.extend(stack("stack", &place.stack));
    lines.join("\n") + "\n\n"
}

fn remark(kind: &str, text: &str) -> String {
    format!("{}: {}", paint(BOLD, kind), printable(text))
}

/// Each note with the way to its place, unless that is `main`'s or has been shown.
fn notes<'a>(notes: impl Iterator<Item = (String, &'a Place)>, main: &'a Place) -> Vec<String> {
    let (mut lines, mut shown) = (Vec::new(), vec![&main.stack]);
    for (text, place) in notes {
        lines.push(remark("note", &text));
        if !shown.contains(&&place.stack) {
            shown.push(&place.stack);
            lines.extend(stack("      via", words::other_frames(place)));
        }
    }
    lines
}

/// Of a long stack, the user's own frames are kept, and of a library's only its innermost and the one that was called.
fn stack(title: &str, frames: &[Frame]) -> Vec<String> {
    let is_inside_library = |depth: usize| {
        depth > 0 && frames.get(depth - 1..=depth + 1).is_some_and(|around| around.iter().all(|frame| frame.library))
    };
    let is_shown = |depth: usize| frames.len() <= FRAMES_SHOWN || !is_inside_library(depth);
    let text = |(depth, frame)| if is_shown(depth) { printable(&words::frame(frame)) } else { ELLIPSIS.to_owned() };
    let mut texts: Vec<_> = frames.iter().enumerate().map(text).collect();
    texts.dedup_by(|next, last| next == ELLIPSIS && last == ELLIPSIS);
    if texts.len() > 2 * FRAMES_SHOWN {
        texts.splice(2 * FRAMES_SHOWN - 1.., [ELLIPSIS.to_owned()]);
    }
    let lead = |depth| if depth == 0 { format!("{}:", paint(BOLD, title)) } else { " ".repeat(title.len() + 1) };
    texts.iter().enumerate().map(|(depth, text)| format!("{} {text}", lead(depth))).collect()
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

/// Who has described the buffers, if not the wrappers alone.
fn sources_of_types(summary: &Summary) -> Option<String> {
    let &Summary { buffers_from_debug_info: described, buffers_size_only: size_only, .. } = summary;
    let lacking = size_only.saturating_add(summary.buffers_untracked);
    let wrappers = summary.buffers_checked.saturating_sub(described).saturating_sub(lacking);
    let help = match (summary.buffers_without_debug_info, lacking) {
        (_, 0) => String::new(),
        (0, _) => format!("; the wrappers would type most of the other {lacking}"),
        (bare, _) => {
            format!("; of the other {lacking}, {bare} come from code that needs -g, and the wrappers would type more")
        }
    };
    (described > 0).then(|| {
        let described = words::counted(described, "buffer");
        format!("typeart: {described} typed by debug information, {wrappers} by the wrappers, {size_only} with a size alone{help}\n")
    })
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
    let in_libraries = match summary.buffers_untracked_in_libraries {
        0 => String::new(),
        count => format!(", {count} of them inside libraries"),
    };
    format!("{checked} checked on {ranks}, {} untracked{places}{in_libraries}", summary.buffers_untracked)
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
