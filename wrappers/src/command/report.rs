//! `typeart report`, and the same service for a single finding.

use super::{print, say};
use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use std::path::{Path, PathBuf};
use typeart_report::merge::{Report, ReportDir, Run, Suppressions, Symbols};
use typeart_report::show::{Format, text};
use typeart_report::{CheckSet, ERRORS_FOUND, Finding, Severity, sink};

pub const DEFAULT_DIR: &str = "typeart-report";

#[derive(Args)]
pub struct Options {
    /// A report folder, whose report.json, report.sarif and report.html are written anew; or a report.json
    #[arg(value_name = "DIR", default_value = DEFAULT_DIR, value_hint = ValueHint::AnyPath)]
    source: PathBuf,
    /// What to print on standard output
    #[arg(long, default_value = "text", value_parser = format_parser())]
    format: Format,
    /// Print only these checks' findings, listed as for `typeart run`
    #[arg(long, value_name = "LIST", default_value = "all", allow_hyphen_values = true)]
    checks: CheckSet,
    /// Apply this file instead of the one that the run used
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    suppressions: Option<PathBuf>,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let named = |name: String| Format::ALL.into_iter().find(|format| format.name() == name).unwrap_or(Format::Text);
    PossibleValuesParser::new(Format::ALL.map(Format::name)).map(named)
}

pub fn report(options: &Options) -> Result<u8> {
    let (source, folder) = (&options.source, ReportDir::new(&options.source));
    let suppressions = options.suppressions.as_deref();
    let saved = if source.is_file() { source.clone() } else { folder.file(Format::Json) };
    let (mut report, page) = match folder.latest() {
        Some(run) => merge_again(&folder, &run, suppressions)?,
        None if saved.is_file() => (suppressed(Report::read(&saved)?, suppressions)?, None),
        None if source.is_dir() => bail!("{} holds no run; start one with `typeart run`", source.display()),
        None => bail!("there is no report folder {}; `typeart run` makes it", source.display()),
    };
    report.findings.retain(|finding| options.checks.contains(finding.check));
    print(&match options.format {
        Format::Text => text::report(&report, page.as_deref()),
        format => format.render(&report),
    })?;
    Ok(if report.has_errors() { ERRORS_FOUND } else { 0 })
}

/// The report, and its page if that could be written.
fn merge_again(folder: &ReportDir, run: &Run, suppressions: Option<&Path>) -> Result<(Report, Option<PathBuf>)> {
    let mut symbols = Symbols::default();
    let merged = run.merge(&mut symbols)?;
    // After a rebuild, only the report from before it knows the lines.
    if symbols.lost_modules().next().is_some()
        && let Ok(saved) = Report::read(&folder.file(Format::Json))
        && saved.run == run.id()
    {
        return Ok((suppressed(saved, suppressions)?, None));
    }
    let report = suppressed(merged, suppressions.or(run.info.suppressions.as_deref()))?;
    let written = folder.write(&report).inspect_err(|error| sink::warn(format_args!("{error}")));
    Ok((report, written.ok().map(|()| folder.file(Format::Html))))
}

fn suppressed(mut report: Report, file: Option<&Path>) -> Result<Report> {
    if let Some(file) = file {
        Suppressions::read(file)?.apply(&mut report);
    }
    Ok(report)
}

/// Reads one finding and answers with the exit status that it calls for. The sink is the other side of this.
pub fn judge(should_print: bool) -> Result<u8> {
    let mut finding: Finding = serde_json::from_reader(std::io::stdin().lock()).context("cannot read the finding")?;
    let mut symbols = Symbols::default();
    finding.places_mut().for_each(|place| symbols.resolve(place));
    let suppressions = sink::settings().suppressions.as_deref().map(Suppressions::read).transpose();
    let suppressions = suppressions.inspect_err(|error| sink::warn(format_args!("{error}"))).unwrap_or_default();
    let stands = !suppressions.is_some_and(|rules| rules.covers(&finding));
    if stands && should_print {
        say(&text::findings(std::slice::from_ref(&finding)));
    }
    let status = if stands && finding.severity == Severity::Error { ERRORS_FOUND } else { 0 };
    print(&status.to_string()).map(|()| 0)
}
