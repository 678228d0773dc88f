//! MPI programs that carry the findings they must give, and may give no others.

use crate::shell::{Outcome, Shell};
use crate::{TestFile, lit, matrix::Variant};
use libtest_mimic::Completion;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use std::{collections::BTreeSet, fs, path::Path, sync::LazyLock};

const ERRORS_FOUND: i32 = 66;
/// The checks that `expect:` takes for warnings.
const WARNINGS: [&str; 5] = ["leak", "buffer-signedness", "buffer-uninitialised", "deadlock-possible", "message-race"];

// The runner reads `report.json` as any user's script would, not through the product's own types.
#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
    summary: Summary,
}

#[derive(Deserialize)]
struct Finding {
    check: String,
    severity: String,
    location: Option<Location>,
    /// Its stack and its other places.
    #[serde(flatten)]
    rest: Value,
}

#[derive(Deserialize)]
struct Location {
    file: String,
    line: usize,
}

#[derive(Deserialize)]
struct Summary {
    buffers_checked: u64,
    buffers_untracked: u64,
}

/// Each `// name: words` or `! name: words` comment, with its line.
fn markers<'a>(test: &'a TestFile, name: &str) -> impl Iterator<Item = (usize, &'a str)> {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?://|!) ([a-z]+): (.*)").expect("the pattern is valid"));
    test.text.lines().zip(1..).filter_map(move |(text, line)| {
        let (_, [found, words]) = MARKER.captures(text)?.extract();
        (found == name).then(|| (line, words.trim()))
    })
}

fn words<'a>(test: &'a TestFile, name: &str) -> Vec<&'a str> {
    markers(test, name).flat_map(|(_, text)| text.split_whitespace()).collect()
}

/// The standard ABI has no Fortran binding.
pub fn runs_on(test: &TestFile, variant: &Variant) -> bool {
    let is_fortran = |name: &&str| [".f", ".f90", ".F90"].iter().any(|extension| name.ends_with(extension));
    let (only, has_fortran) = (words(test, "only"), words(test, "with").iter().chain([&&*test.name]).any(is_fortran));
    (only.is_empty() || only.contains(&variant.mpi())) && !(has_fortran && variant.mpi() == "abi")
}

/// The commands that build and run the program.
pub fn script(test: &TestFile) -> Result<String, String> {
    let joined = |name| words(test, name).join(" ");
    let files = |name| words(test, name).iter().map(|file| format!(" %S/{file}")).collect::<String>();
    let (flags, ranks) = (joined("flags"), words(test, "ranks").first().copied().unwrap_or("2"));
    let (wrapper, has_two_routes) = match test.path.extension().and_then(|extension| extension.to_str()) {
        Some("c") => ("mpicc", !flags.contains("-fopenmp")),
        Some("cpp") => ("mpic++", false),
        Some("f" | "f90" | "F90") => ("mpifort", false),
        _ => return Err("a case must be a C, C++ or Fortran source".to_owned()),
    };
    let route = if has_two_routes { "%route" } else { "" };
    let compiler = match joined("built").as_str() {
        "plain" => format!("{}.%mpi -g %opt", wrapper.replace("++", "xx")),
        _ => format!("typeart-{wrapper} %opt {route} %filter"),
    };
    let (build_plain, plain) = match files("plain").as_str() {
        "" => (String::new(), ""),
        source => (format!("$TYPEART_MPICC -O0 -c{source} -o plain.o\n"), "plain.o"),
    };
    Ok(format!(
        "{build_plain}{compiler} {flags} %s{} {plain} -o case\n\
         typeart run --report-dir report {} -- %mpirun -np {ranks} ./case",
        files("with"),
        joined("run"),
    ))
}

pub fn run(test: &TestFile, shell: &Shell, script: &str) -> Result<Completion, String> {
    let outcome = shell.run(script, "")?;
    let report = fs::read(shell.folder().join("report/report.json")).map_err(|error| error.to_string());
    let report = report.and_then(|json| serde_json::from_slice(&json).map_err(|error| error.to_string()));
    let verdict = report.map_err(|error| format!("no usable report.json: {error}")).and_then(|report: Report| {
        judge_findings(test, &report.findings)?;
        judge_places(test, &report.findings)?;
        judge_run(test, &report, &outcome)
    });
    verdict.map_err(|reason| format!("{reason}\n{}", outcome.describe()))?;
    if lit::has_checks(test) {
        lit::file_check(shell, &outcome.stderr)?;
    }
    Ok(Completion::Completed)
}

/// A check and a severity, at a line of the test or (`None`) anywhere.
type Expectation<'a> = (&'a str, &'a str, Option<usize>);

fn expectations(test: &TestFile) -> Vec<Expectation<'_>> {
    let usual = |check| if WARNINGS.contains(&check) { "warning" } else { "error" };
    let on_lines =
        |name| markers(test, name).flat_map(|(line, text)| text.split_whitespace().map(move |word| (word, line)));
    let expected = on_lines("expect").map(|(check, line)| (check, usual(check), Some(line)));
    let warned = on_lines("warn").map(|(check, line)| (check, "warning", Some(line)));
    expected.chain(warned).chain(on_lines("somewhere").map(|(check, _)| (check, usual(check), None))).collect()
}

fn judge_findings(test: &TestFile, findings: &[Finding]) -> Result<(), String> {
    let line_here = |at: &Location| (Path::new(&at.file).file_name() == test.path.file_name()).then_some(at.line);
    let found: BTreeSet<Expectation> = findings
        .iter()
        .filter(|finding| finding.severity != "note")
        .map(|finding| (&*finding.check, &*finding.severity, finding.location.as_ref().and_then(line_here)))
        .collect();
    let expected = expectations(test);
    let meets = |found: &Expectation, wanted: &Expectation| wanted == found || *wanted == (found.0, found.1, None);
    if let Some(missed) = expected.iter().find(|wanted| !found.iter().any(|found| meets(found, wanted))) {
        return Err(format!("missed {missed:?}; found {found:?}"));
    }
    let allowed = words(test, "allow");
    match found.iter().find(|found| !allowed.contains(&found.0) && !expected.iter().any(|wanted| meets(found, wanted)))
    {
        Some(extra) => Err(format!("false alarm {extra:?}")),
        None => Ok(()),
    }
}

fn judge_places(test: &TestFile, findings: &[Finding]) -> Result<(), String> {
    let findings: Vec<_> = findings.iter().filter(|finding| finding.severity != "note").collect();
    if let Some(count) = words(test, "findings").first().filter(|count| **count != findings.len().to_string()) {
        return Err(format!("{} findings, not {count}", findings.len()));
    }
    let is_shown = |line: usize| findings.iter().any(|finding| names_line(&finding.rest, test, line));
    match markers(test, "shown").find(|&(line, _)| !is_shown(line)) {
        Some((line, what)) => Err(format!("the report does not lead to the {what} in line {line}")),
        None => Ok(()),
    }
}

fn names_line(value: &Value, test: &TestFile, line: usize) -> bool {
    let is_here = value["file"].as_str().is_some_and(|file| Path::new(file).file_name() == test.path.file_name());
    let mut parts =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    (is_here && value["line"] == line) || parts.any(|part| names_line(part, test, line))
}

fn judge_run(test: &TestFile, report: &Report, outcome: &Outcome) -> Result<(), String> {
    let status = if report.findings.iter().any(|finding| finding.severity == "error") { ERRORS_FOUND } else { 0 };
    if outcome.status != status {
        return Err(format!("the exit status should be {status}"));
    }
    if let Some((_, text)) = markers(test, "prints").find(|(_, text)| !outcome.stdout.contains(text)) {
        return Err(format!("did not print {text:?}"));
    }
    // Silence proves something only if the checker looked, and knew what it saw.
    let has = |name| markers(test, name).next().is_some();
    let Summary { buffers_checked, buffers_untracked } = report.summary;
    if !expectations(test).is_empty() || has("buffers") {
        Ok(())
    } else if buffers_checked == 0 {
        Err("silent because no buffer was checked".to_owned())
    } else if buffers_untracked > 0 && !has("untracked") && !has("plain") {
        Err(format!("silent, but {buffers_untracked} buffers were untracked"))
    } else {
        Ok(())
    }
}
