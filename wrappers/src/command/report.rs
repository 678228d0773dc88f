//! `typeart report`, and the same service for a single finding.

use super::{policy, print, say};
use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use std::path::{Path, PathBuf};
use typeart_report::merge::{Gap, Policy, Report, ReportDir, Run, Symbols};
use typeart_report::show::{Format, text};
use typeart_report::{CheckSet, ERRORS_FOUND, Finding, Settings, Severity, batch_job, sink};

pub const DEFAULT_DIR: &str = "typeart-report";

#[derive(Args)]
pub struct Options {
    /// A report folder, whose report.json, report.sarif and report.html are written anew; one run's folder in it; or a report.json
    #[arg(value_name = "DIR", default_value = DEFAULT_DIR, value_hint = ValueHint::AnyPath)]
    source: PathBuf,
    /// What to print on standard output
    #[arg(long, default_value = "text", value_parser = format_parser())]
    format: Format,
    /// Print only these checks' findings, listed as for `typeart run`
    #[arg(long, value_name = "LIST", default_value = "all", allow_hyphen_values = true)]
    checks: CheckSet,
    /// Of a batch job, print only the step that started last, and write no file
    #[arg(long)]
    last: bool,
    #[command(flatten, next_help_heading = "Instead of the run's own")]
    policy: policy::Options,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let named = |name: String| Format::ALL.into_iter().find(|format| format.name() == name).unwrap_or(Format::Text);
    PossibleValuesParser::new(Format::ALL.map(Format::name)).map(named)
}

pub fn report(options: &Options) -> Result<u8> {
    let (source, folder) = (&options.source, ReportDir::new(&options.source));
    let policy = options.policy.policy(&Settings::default())?;
    let one_run = source.canonicalize().ok().and_then(|path| Run::open(&path));
    let is_whole_folder = one_run.is_none() && !options.last;
    let (mut runs, unreported) = one_run.map_or_else(|| folder.latest(), |run| (vec![run], Vec::new()));
    if options.last {
        runs = Vec::from_iter(runs.pop());
    }
    let fail_on = runs.iter().map(|run| policy.or(&run.info.policy).fail_on()).max().unwrap_or(policy.fail_on());

    let mut reports = Vec::new();
    for run in &mut runs {
        let mut report = merge_again(&folder, run)?;
        run.note_reported(&report);
        policy.or(&run.info.policy).load()?.apply(&mut report);
        reports.push(report);
    }
    let (mut report, page) = match Report::of_steps(reports) {
        Some(report) if is_whole_folder => {
            let written = folder.write(&report).inspect_err(|error| sink::warn(format_args!("{error}")));
            (report, written.ok().map(|()| folder.file(Format::Html)))
        }
        Some(report) => (report, None),
        None => (read_saved(source, &folder, &policy)?, None),
    };
    for run in unreported {
        let (command, path) = (run.info.command.join(" "), run.path().display());
        let text = format!("the folder also holds another run; `typeart report {path}` shows it ({command})");
        sink::warn(format_args!("{}", text.trim_end_matches(" ()").replace(char::is_control, " ")));
    }
    let is_foreign = |job: &String| is_whole_folder && !source.is_file() && report.job.as_ref() != Some(job);
    if let Some(job) = batch_job().filter(is_foreign) {
        report
            .summary
            .note(Gap::NoRanks, format!("job {job} has no step in this folder, so this is another run's report"));
    }
    report.findings.retain(|finding| options.checks.contains(finding.check));
    print(&match options.format {
        Format::Text => text::report(&report, page.as_deref()),
        format => format.render(&report),
    })?;
    Ok(report.status(fail_on))
}

fn read_saved(source: &Path, folder: &ReportDir, policy: &Policy) -> Result<Report> {
    let file = if source.is_file() { source.to_owned() } else { folder.file(Format::Json) };
    let mut report = match file.is_file() {
        true => Report::read(&file)?,
        false if source.is_dir() => bail!("{} holds no run; start one with `typeart run`", source.display()),
        false => bail!("there is no report folder {}; `typeart run` makes it", source.display()),
    };
    policy.load()?.apply(&mut report);
    Ok(report)
}

fn merge_again(folder: &ReportDir, run: &Run) -> Result<Report> {
    let mut symbols = Symbols::default();
    let merged = run.merge(&mut symbols)?;
    if symbols.lost_modules().next().is_none() {
        run.save(&merged);
        return Ok(merged);
    }
    // After a rebuild, only the report from before it knows the lines.
    let written =
        || Report::read(&folder.file(Format::Json)).ok().filter(|it| it.run == run.id() && it.steps.is_empty());
    Ok(run.saved_report().or_else(|| written().and_then(|report| report.standing_for(&merged))).unwrap_or(merged))
}

/// Reads one finding and answers with the exit status that it calls for. The sink is the other side of this.
pub fn judge(should_print: bool) -> Result<u8> {
    let mut finding: Finding = serde_json::from_reader(std::io::stdin().lock()).context("cannot read the finding")?;
    Symbols::default().resolve_finding(&mut finding);
    let Settings { suppressions, baseline, .. } = sink::settings().clone();
    let judge = Policy { suppressions, baseline, ..Policy::default() }.load();
    let standing =
        judge.inspect_err(|error| sink::warn(format_args!("{error}"))).unwrap_or_default().standing(vec![finding]);
    if should_print {
        say(&text::findings(&standing));
    }
    let status = if standing.iter().any(|finding| finding.severity == Severity::Error) { ERRORS_FOUND } else { 0 };
    print(&status.to_string()).map(|()| 0)
}
