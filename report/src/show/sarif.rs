//! SARIF 2.1.0, for editors and code scanning services. Section numbers are the OASIS standard's.

use super::words;
use crate::merge::Report;
use crate::{Check, Finding, Frame, Location, Place};
use serde_json::{Value, json};
use std::path::Path;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// Stands for the current folder, so that a service can match files with those of its repository.
const ROOT: &str = "SRCROOT";

pub fn log(report: &Report) -> Value {
    let cautions = words::cautions(report).chain(report.summary.stood_down.iter().map(words::stood_down));
    let notifications: Vec<_> = cautions.map(|text| json!({ "level": "warning", "message": message(&text) })).collect();
    let root = std::env::current_dir().unwrap_or_default();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "properties": { "generator": report.tool },
        "runs": [{
            "tool": { "driver": {
                "name": Report::TOOL,
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Check::ALL.iter().map(|&check| rule(check)).collect::<Vec<_>>(),
            } },
            "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": notifications }],
            "originalUriBaseIds": { ROOT: { "uri": format!("file://{}/", escape(root.to_string_lossy().trim_end_matches('/'))) } },
            "columnKind": "unicodeCodePoints",
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
            "properties": {
                "buffersChecked": report.summary.buffers_checked,
                "buffersUntracked": report.summary.buffers_untracked,
            },
        }],
    })
}

fn rule(check: Check) -> Value {
    json!({
        "id": check.name(),
        "shortDescription": { "text": check.description() },
        "defaultConfiguration": { "level": check.severity().name() },
    })
}

fn result(finding: &Finding) -> Value {
    let help = finding.help.as_ref().map(|help| format!("help: {help}"));
    let lines =
        [words::headline(finding)].into_iter().chain(words::label(finding)).chain(finding.notes.clone()).chain(help);
    let related = finding.related.iter().map(|related| (related.message.clone(), &related.place));
    let waits = finding.waits.iter().map(|wait| (words::wait(wait), &wait.place));
    let annotate = |(id, (text, at)): (usize, (String, &Place))| {
        let mut location = place(at);
        (location["id"], location["message"]) = (id.into(), message(&text));
        location
    };
    let frames: Vec<_> =
        finding.place.stack.iter().map(|at| json!({ "location": frame(at), "module": at.module })).collect();
    json!({
        "ruleId": finding.check.name(),
        "ruleIndex": finding.check as usize,
        "level": finding.severity.name(),
        "message": message(&lines.collect::<Vec<_>>().join("\n")),
        "locations": [place(&finding.place)],
        "relatedLocations": related.chain(waits).enumerate().map(annotate).collect::<Vec<_>>(),
        "stacks": [{ "frames": frames }],
        "occurrenceCount": finding.count.max(1),
        "properties": { "ranks": finding.ranks },
    })
}

fn place(place: &Place) -> Value {
    place.location.as_ref().map(source).or_else(|| place.stack.first().map(frame)).unwrap_or_else(|| json!({}))
}

fn frame(frame: &Frame) -> Value {
    let in_module =
        || json!({ "artifactLocation": artifact(&frame.module), "address": { "relativeAddress": frame.address } });
    let mut location = frame.location.as_ref().map_or_else(|| json!({ "physicalLocation": in_module() }), source);
    if let Some(function) = &frame.function {
        location["logicalLocations"] = json!([{ "fullyQualifiedName": function, "kind": "function" }]);
    }
    location
}

fn source(at: &Location) -> Value {
    let region = json!({ "startLine": at.line.max(1), "startColumn": at.column.unwrap_or(1).max(1) });
    json!({ "physicalLocation": { "artifactLocation": artifact(&at.file), "region": region } })
}

fn artifact(file: &str) -> Value {
    match words::path(file) {
        absolute if Path::new(&absolute).is_absolute() => json!({ "uri": format!("file://{}", escape(&absolute)) }),
        relative => json!({ "uri": escape(&relative), "uriBaseId": ROOT }),
    }
}

fn escape(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

/// Even plain text has syntax: braces are placeholders (3.11.5), and `[text](target)` is a link (3.11.6).
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    let unlinked = || text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": if text.contains("](") { unlinked() } else { text.clone() } })
}
