//! One self-contained page: no script, and nothing to load.

use super::source::Sources;
use super::{diagram, words};
use crate::merge::{Ending, Report, Summary};
use crate::{Cause, Finding, Place, Related, Severity};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("page.css");
const SECTIONS: [(Severity, &str); 3] =
    [(Severity::Error, "Errors"), (Severity::Warning, "Warnings"), (Severity::Note, "Notes")];
/// A list of contents helps only when the findings do not fit on a screen.
const CONTENTS_FROM: usize = 3;
const WAITS_SHOWN: usize = 200;

pub fn page(report: &Report) -> Markup {
    let mut sources = Sources::default();
    let numbered = |severity| report.findings.iter().zip(1..).filter(move |(finding, _)| finding.severity == severity);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content=(report.tool);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "typeart: " (words::verdict(report)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (header(report))
                @if report.findings.len() >= CONTENTS_FROM { (contents(&report.findings)) }
                @for (severity, title) in SECTIONS {
                    @if numbered(severity).next().is_some() {
                        h2 { (title) }
                        @for (found, number) in numbered(severity) { (finding(found, number, words::origin(found, report), &mut sources)) }
                    }
                }
                @if !report.endings.is_empty() {
                    h2 { "Ranks that did not end normally" }
                    @for ended in &report.endings { (ending(ended, &mut sources)) }
                }
                (untracked(&report.summary))
                footer { (report.tool) }
            }
        }
    }
}

fn header(report: &Report) -> Markup {
    let summary = &report.summary;
    let figures = [
        (summary.ranks.into(), "ranks"),
        (summary.buffers_checked, "buffers checked"),
        (summary.buffers_untracked, "untracked"),
        (summary.buffers_from_debug_info, "typed by debug information"),
        (summary.buffers_raw, "raw storage"),
    ];
    html! {
        header {
            h1 { "typeart: " (words::verdict(report)) }
            @for step in &report.steps { p { code { (step.command.join(" ")) } } }
            @if report.steps.is_empty() && !report.command.is_empty() { p { code { (report.command.join(" ")) } } }
            dl.figures { @for (figure, name) in figures { div { dt { (name) } dd { (figure) } } } }
            @for caution in words::cautions(report).chain(summary.stood_down.iter().map(words::stood_down)) {
                p.caution { (caution) }
            }
        }
    }
}

fn contents(findings: &[Finding]) -> Markup {
    html! {
        nav aria-label="Findings" { table {
            @for (finding, number) in findings.iter().zip(1usize..) {
                tr class=(finding.severity.name()) {
                    td { span.badge { (finding.check) } }
                    td { a href={ "#finding-" (number) } { (prose(&finding.message)) } }
                    td.place { (words::place(&finding.place).unwrap_or_default()) }
                }
            }
        } }
    }
}

fn finding(finding: &Finding, number: usize, command: Option<String>, sources: &mut Sources) -> Markup {
    let whereabouts =
        finding.place.location.as_ref().map(words::line_and_column).or_else(|| words::place(&finding.place));
    html! {
        article class=(finding.severity.name()) id={ "finding-" (number) } {
            h3 { span.badge title=(finding.check.description()) { (finding.check) } " " (prose(&finding.message)) }
            p.place { (whereabouts.into_iter().chain(words::occurrence(finding)).collect::<Vec<_>>().join(" · ")) }
            (excerpt(&finding.place, 2, sources))
            @if let Some(label) = words::label(finding) { p { (prose(&label)) } }
            @if let Some(picture) = &finding.picture { (diagram::layouts(picture)) }
            @if !finding.waits.is_empty() {
                (diagram::waits(&finding.waits, number))
                ul { @for wait in finding.waits.iter().take(WAITS_SHOWN) { li { (words::wait(wait)) (callers(&wait.place)) } } }
            }
            @for other in &finding.related { (related(other, sources)) }
            @for note in &finding.notes { p { (prose(note)) } }
            @if let Some(help) = &finding.help { p.help { strong { "Likely fix: " } (prose(help)) } }
            @if let Some(command) = command { p { "From " code { (command) } } }
            (stack(&finding.place))
        }
    }
}

fn ending(ending: &Ending, sources: &mut Sources) -> Markup {
    let place = words::place_of(ending);
    html! {
        article class=(if matches!(ending.cause, Cause::Signal(_)) { "error" } else { "note" }) {
            h3 { (words::ending(ending)) }
            p.place { (words::place(place).unwrap_or_default()) }
            (excerpt(place, 2, sources))
            @for call in words::calls_of(ending) { (related(&call, sources)) }
            (stack(place))
        }
    }
}

fn related(related: &Related, sources: &mut Sources) -> Markup {
    html! {
        p { (prose(&words::related(related))) }
        (excerpt(&related.place, 0, sources))
        (callers(&related.place))
    }
}

/// The stack, if it says more than the place's line.
fn callers(place: &Place) -> Markup {
    html! { @if !words::other_frames(place).is_empty() { (stack(place)) } }
}

fn stack(place: &Place) -> Markup {
    html! {
        @if !place.stack.is_empty() {
            details {
                summary { "Call stack" }
                ol.place { @for frame in &place.stack { li { (words::frame(frame)) } } }
            }
        }
    }
}

fn excerpt(place: &Place, context: u32, sources: &mut Sources) -> Markup {
    let Some(at) = &place.location else { return html! {} };
    let lines = sources.excerpt(at, context);
    html! {
        @if !lines.is_empty() {
            pre { @for line in lines {
                span.line.faulty[context > 0 && line.number == at.line] {
                    span.number { (line.number) }
                    (line.before)
                    @if !line.word.is_empty() { b { (line.word) } }
                    (line.after) "\n"
                }
            } }
        }
    }
}

fn untracked(summary: &Summary) -> Markup {
    html! {
        @if !summary.untracked.is_empty() {
            h2 { "Untracked buffers" }
            p { "No allocation was on record for these calls' buffers, so their type and size were not checked." }
            table {
                tr { th { "Call" } th { "Place" } th { "Buffers" } }
                @for call in &summary.untracked {
                    tr { td { (call.call) @if call.in_library { ", inside a library" } } td.place { (words::place(&call.place).unwrap_or_default()) } td { (call.count) } }
                }
            }
        }
    }
}

/// Sets what stands between backticks as code.
fn prose(text: &str) -> Markup {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}
