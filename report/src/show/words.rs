//! Phrases that all formats share.

use crate::merge::{Call, Ending, Gap, Report, StoodDown};
use crate::{Cause, Finding, Frame, Location, Place, Related, Severity, Wait};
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
    let relative =
        here.and_then(|here| Some(Path::new(file).strip_prefix(&*here.to_string_lossy()).ok()?.to_str()?.to_owned()));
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

/// The frames of a place besides the one that its location names, if they add anything.
pub fn other_frames(place: &Place) -> &[Frame] {
    match place.stack.split_first() {
        Some((first, callers)) if first.location == place.location || place.location.is_none() => callers,
        _ => &place.stack,
    }
}

/// `rank 1 died of SIGSEGV in MPI_Recv(source 0)`.
pub fn ending(ending: &Ending) -> String {
    let (who, was) = match ending.ranks.len() {
        0 => ("the program".to_owned(), "was"),
        count => (ranks(&ending.ranks), if count == 1 { "was" } else { "were" }),
    };
    let inside = ending.last_call.as_ref().filter(|_| ending.in_call).map(|last| format!(" in {}", last.call));
    match ending.cause {
        Cause::Signal(number) => format!("{who} died of {}{}", signal(number), inside.unwrap_or_default()),
        Cause::Stopped(number) => format!("{who} {was} stopped by {}{}", signal(number), inside.unwrap_or_default()),
        Cause::Abort(code) => format!("{who} called MPI_Abort with code {code}"),
    }
}

fn signal(number: i32) -> String {
    macro_rules! named {
        ($($name:ident)*) => { match number { $(libc::$name => stringify!($name).to_owned(),)* _ => format!("signal {number}") } };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGSYS)
}

/// Where an ending happened. A signal that finds a rank inside MPI often gives no stack that leads out of it.
pub fn place_of(ending: &Ending) -> &Place {
    match &ending.last_call {
        Some(last)
            if ending.in_call && (ending.place.location.is_none() || matches!(ending.cause, Cause::Stopped(_))) =>
        {
            &last.place
        }
        _ => &ending.place,
    }
}

/// The last call, unless the ending was inside it, and the pending ones.
pub fn calls_of(ending: &Ending) -> Vec<Related> {
    let related = |role: &str, call: &Call| Related::new(format!("{role} {}", call.call), call.place.clone());
    let last = ending.last_call.iter().filter(|_| !ending.in_call).map(|call| related("the last MPI call was", call));
    let more = (ending.pending_omitted > 0).then(|| format!("{} more are pending", ending.pending_omitted));
    let pending = ending.pending.iter().map(|call| related("pending:", call));
    last.chain(pending).chain(more.map(|text| Related::new(text, Place::default()))).collect()
}

/// The command that a finding came from, where the report has several.
pub fn origin(finding: &Finding, report: &Report) -> Option<String> {
    (report.summary.several_commands && !finding.command.is_empty()).then(|| finding.command.join(" "))
}

/// A control character in a name or a source line must not reach the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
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
    let summary = &report.summary;
    let suppressed = (summary.findings_suppressed > 0).then(|| format!(", {} suppressed", summary.findings_suppressed));
    let doubt = match summary.ranks_cut_off {
        _ if summary.gaps.contains(&Gap::Live) => " so far".to_owned(),
        _ if report.with_severity(Severity::Error).next().is_some() => String::new(),
        0 if summary.gaps.is_empty() && report.command_status.is_some_and(|it| it != 0) => {
            ", but the command failed".to_owned()
        }
        0 if summary.gaps.is_empty() => String::new(),
        0 => ", but checking was incomplete".to_owned(),
        ranks => format!(", but {} did not end normally", counted(ranks.into(), "rank")),
    };
    format!("{found}{}{doubt}", suppressed.unwrap_or_default())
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
