//! Phrases that all formats share.

use crate::merge::{Report, StoodDown};
use crate::{Finding, Frame, Location, Place, Related, Severity, Wait};
use std::path::Path;

/// Ranges of ranks that are spelled out before the rest is only counted.
const RANGES_SHOWN: usize = 8;

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `rank 2`, `ranks 0-3, 8`.
pub fn ranks(ranks: &[u32]) -> String {
    let runs: Vec<_> = ranks.chunk_by(|low, high| low.checked_add(1) == Some(*high)).collect();
    let range = |run: &&[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let shown = runs.iter().take(RANGES_SHOWN).map(range).collect::<Vec<_>>().join(", ");
    match (ranks.len(), runs.iter().skip(RANGES_SHOWN).map(|run| run.len()).sum()) {
        (1, _) => format!("rank {shown}"),
        (_, 0usize) => format!("ranks {shown}"),
        (_, more) => format!("ranks {shown} and {more} more"),
    }
}

/// `ranks 0-3, 120 times`, or nothing for a single fault outside MPI.
pub fn occurrence(finding: &Finding) -> Option<String> {
    let who = (!finding.ranks.is_empty()).then(|| ranks(&finding.ranks));
    let how_often = (finding.count > 1).then(|| counted(finding.count, "time"));
    who.into_iter().chain(how_often).reduce(|who, how_often| format!("{who}, {how_often}"))
}

/// The message with its occurrence.
pub fn headline(finding: &Finding) -> String {
    occurrence(finding).map_or_else(|| finding.message.clone(), |when| format!("{} ({when})", finding.message))
}

/// The label, led by the argument unless that has been named already.
pub fn label(finding: &Finding) -> Option<String> {
    let is_named =
        |argument: &&String| finding.label.iter().any(|label| label.contains(&format!("argument `{argument}`")));
    let argument =
        finding.argument.as_ref().filter(|argument| !is_named(argument)).map(|name| format!("argument `{name}`"));
    argument.into_iter().chain(finding.label.clone()).reduce(|argument, label| format!("{argument}: {label}"))
}

/// Relative to the current folder if it lies below that.
pub fn path(file: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let relative = here.and_then(|here| Some(Path::new(file).strip_prefix(here).ok()?.to_str()?.to_owned()));
    relative.unwrap_or_else(|| file.to_owned())
}

pub fn line(at: &Location) -> String {
    format!("{}:{}", path(&at.file), at.line)
}

pub fn line_and_column(at: &Location) -> String {
    at.column.map_or_else(|| line(at), |column| format!("{}:{column}", line(at)))
}

/// `halo.c:41`, or what is known instead.
pub fn place(place: &Place) -> Option<String> {
    place.location.as_ref().map(line).or_else(|| place.stack.first().map(frame))
}

/// `send at halo.c:41`, `H5Dwrite in libhdf5.so`, `app+0x1234`.
pub fn frame(frame: &Frame) -> String {
    let module = frame.module.rsplit('/').next().unwrap_or_default();
    match (&frame.function, &frame.location) {
        (Some(function), Some(at)) => format!("{function} at {}", line(at)),
        (Some(function), None) => format!("{function} in {module}"),
        (None, Some(at)) => line(at),
        (None, None) => format!("{module}+{:#x}", frame.address),
    }
}

fn followed_by_place(text: String, at: &Place) -> String {
    place(at).map_or(text.clone(), |place| format!("{text} at {place}"))
}

pub fn related(related: &Related) -> String {
    followed_by_place(related.message.clone(), &related.place)
}

pub fn wait(wait: &Wait) -> String {
    let whom = match wait.waits_for.as_slice() {
        [] => String::new(),
        [_, _, ..] if wait.any => format!(" for any of {}", ranks(&wait.waits_for)),
        all => format!(" for {}", ranks(all)),
    };
    followed_by_place(format!("rank {} waits{whom} in {}", wait.rank, wait.call), &wait.place)
}

pub fn stood_down(stood_down: &StoodDown) -> String {
    let checks: Vec<_> = stood_down.checks.iter().map(|check| check.name()).collect();
    format!("{} stood down: {}", checks.join(", "), stood_down.reason)
}

/// `2 errors, 1 warning, 3 suppressed`.
pub fn verdict(report: &Report) -> String {
    let count = |severity: Severity| (report.with_severity(severity).count() as u64, severity.name());
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(count);
    let found: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| counted(count, noun)).collect();
    let found = if found.is_empty() { "no findings".to_owned() } else { found.join(", ") };
    match report.summary.findings_suppressed {
        0 => found,
        suppressed => format!("{found}, {suppressed} suppressed"),
    }
}

/// What a reader must know before trusting the report.
pub fn cautions(report: &Report) -> impl Iterator<Item = String> {
    let unused = report.summary.unused_suppressions.iter().map(|rule| format!("unused suppression at {}", path(rule)));
    report.summary.caveats.iter().cloned().chain(unused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_ranges_of_bounded_length() {
        assert_eq!(ranks(&[2]), "rank 2");
        assert_eq!(ranks(&[0, 1, 2, 3, 8, u32::MAX]), "ranks 0-3, 8, 4294967295");
        assert_eq!(
            ranks(&(0..5000).map(|n| 2 * n).collect::<Vec<_>>()),
            "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 4992 more"
        );
    }
}
