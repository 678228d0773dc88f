//! SARIF 2.1.0, for editors and code scanning services. Section numbers are the OASIS standard's.

use super::words;
use crate::merge::{Ending, Report, file_named, fingerprint};
use crate::{Cause, Check, Finding, Frame, Location, Place};
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::Path};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// Stands for the current folder, so that a service can match files with those of its repository.
const ROOT: &str = "SRCROOT";
/// GitHub refuses a result with more than 1,000 locations. These limits, with the stacks' depth, stay under that.
const RELATED_LIMIT: usize = 200;
const STACKS_LIMIT: usize = 8;
const FRAMES_LIMIT: usize = 96;

pub fn log(report: &Report) -> Value {
    let cautions = words::cautions(report).chain(report.summary.stood_down.iter().map(words::stood_down));
    let cautions = cautions.map(|text| json!({ "level": "warning", "message": message(&text) }));
    let notifications: Vec<_> = cautions.chain(report.endings.iter().map(ending)).collect();
    let mut seen = BTreeMap::<String, u32>::new();
    let mut numbered = |finding| {
        let digest = fingerprint(finding);
        format!("{digest}:{}", seen.entry(digest.clone()).and_modify(|count| *count += 1).or_insert(1))
    };
    let results: Vec<_> = report.findings.iter().map(|found| result(found, &numbered(found), report)).collect();
    let is_whole = report.summary.gaps.is_empty();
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
            "invocations": [{ "executionSuccessful": is_whole, "toolExecutionNotifications": notifications }],
            "originalUriBaseIds": { ROOT: { "uri": format!("file://{}/", escape(&root).trim_end_matches('/')) } },
            "columnKind": "unicodeCodePoints",
            "results": results,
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

fn result(finding: &Finding, fingerprint: &str, report: &Report) -> Value {
    let command = words::origin(finding, report).map(|command| format!("command: {command}"));
    let help = finding.help.as_ref().map(|help| format!("help: {help}"));
    let lines = [words::headline(finding)].into_iter().chain(words::label(finding)).chain(finding.notes.clone());
    let related = finding.related.iter().map(|related| (related.message.clone(), &related.place));
    let waits = finding.waits.iter().map(|wait| (words::wait(wait), &wait.place));
    let others: Vec<_> = related.chain(waits).take(RELATED_LIMIT).collect();
    let annotate = |(id, (text, at)): (usize, &(String, &Place))| {
        let mut location = place(at);
        (location["id"], location["message"]) = (id.into(), message(text));
        location
    };
    let mut stacks = vec![(None, &finding.place)];
    for (text, at) in others.iter().filter(|(_, at)| !words::other_frames(at).is_empty()) {
        if stacks.len() < STACKS_LIMIT && stacks.iter().all(|(_, known)| known.stack != at.stack) {
            stacks.push((Some(text.as_str()), at));
        }
    }
    json!({
        "ruleId": finding.check.name(),
        "ruleIndex": finding.check as usize,
        "level": finding.severity.name(),
        "message": message(&lines.chain(command).chain(help).collect::<Vec<_>>().join("\n")),
        "locations": [place(&finding.place)],
        "partialFingerprints": { "typeartFinding/v1": fingerprint },
        "relatedLocations": others.iter().enumerate().map(annotate).collect::<Vec<_>>(),
        "stacks": stacks.into_iter().map(|(title, at)| stack(title, at)).collect::<Vec<_>>(),
        "occurrenceCount": finding.count.max(1),
        "properties": { "ranks": finding.ranks, "command": finding.command },
    })
}

fn stack(title: Option<&str>, place: &Place) -> Value {
    let frames = place.stack.iter().take(FRAMES_LIMIT).map(|at| json!({ "location": frame(at), "module": at.module }));
    let mut stack = json!({ "frames": frames.collect::<Vec<_>>() });
    if let Some(title) = title {
        stack["message"] = message(title);
    }
    stack
}

fn ending(ending: &Ending) -> Value {
    let lines =
        [words::ending(ending)].into_iter().chain(words::calls_of(ending).into_iter().map(|it| words::related(&it)));
    json!({
        "level": if matches!(ending.cause, Cause::Signal(_)) { "error" } else { "warning" },
        "message": message(&lines.collect::<Vec<_>>().join("\n")),
        "locations": [place(words::place_of(ending))],
    })
}

fn place(place: &Place) -> Value {
    place.location.as_ref().map(source).or_else(|| place.stack.first().map(frame)).unwrap_or_else(|| json!({}))
}

fn frame(frame: &Frame) -> Value {
    let in_module =
        || json!({ "artifactLocation": artifact(&frame.module), "properties": { "address": frame.address } });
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
    match file_named(&words::path(file)) {
        absolute if absolute.is_absolute() => json!({ "uri": format!("file://{}", escape(&absolute)) }),
        relative => json!({ "uri": escape(&relative), "uriBaseId": ROOT }),
    }
}

fn escape(path: &Path) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.as_os_str()
        .as_encoded_bytes()
        .iter()
        .map(|&byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

/// Even plain text has syntax: braces are placeholders (3.11.5), and `[text](target)` is a link (3.11.6).
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    let unlinked = || text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": if text.contains("](") { unlinked() } else { text.clone() } })
}
