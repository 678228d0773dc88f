//! `typeart run`: preload the checker into the ranks, wait, merge, report.

mod job;
pub(super) mod launcher;
mod preload;
pub(super) mod vendor;

use super::{FAILED, complain, report::DEFAULT_DIR, say};
use crate::tree::Tree;
use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use launcher::Launcher;
use std::time::SystemTime;
use std::{ffi::OsString, path, path::PathBuf};
use typeart_report::merge::{ReportDir, Run, RunInfo, Suppressions, Symbols};
use typeart_report::show::{Format, text};
use typeart_report::{Check, CheckSet, ERRORS_FOUND, Launched, Settings, journal, sink, variable};
use vendor::Vendor;

const NO_RANK_SEEN: &str = "nothing was checked: no process reached MPI_Init with the checker loaded. \
    If the program did start, its MPI may be linked statically, or a script may reset LD_PRELOAD";

#[derive(Args)]
#[command(after_long_help = list_of_checks())]
pub struct Options {
    /// Where report.json, report.sarif and report.html go; all hosts must be able to write there
    #[arg(long, value_name = "DIR", env = variable::REPORT_DIR, default_value = DEFAULT_DIR, value_hint = ValueHint::DirPath)]
    report_dir: PathBuf,
    /// Checks or families of them, like `buffer,leak`; `no-leak` takes one away
    #[arg(long, value_name = "LIST", env = variable::CHECKS, default_value = "all", allow_hyphen_values = true)]
    checks: CheckSet,
    /// Make sends and collectives synchronise, to expose deadlocks that buffering hides
    #[arg(long)]
    strict: bool,
    /// Report signed integer overflow inside reductions and scans
    #[arg(long)]
    reductions: bool,
    /// Leave out the findings that this file's rules cover, like `leak:library:libhdf5*`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    suppressions: Option<PathBuf>,
    /// End the job at the first error
    #[arg(long)]
    halt_on_error: bool,
    /// The program's MPI, if the command does not give it away
    #[arg(long)]
    mpi: Option<Vendor>,
    /// A launcher with its arguments, a script that calls one, or the program itself
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn list_of_checks() -> String {
    let lines = Check::ALL.iter().map(|check| format!("\n  {:21}{}", check.name(), check.description()));
    format!("Checks:{}", lines.collect::<String>())
}

impl Options {
    /// A switch is also on if its variable is, as under plain `LD_PRELOAD`.
    fn settings(&self, run_id: String) -> Result<Settings> {
        let inherited = Settings::from_environment();
        let absolute = |path: &PathBuf| path::absolute(path).with_context(|| format!("cannot find {}", path.display()));
        Ok(Settings {
            report_dir: Some(absolute(&self.report_dir)?),
            run_id,
            checks: self.checks,
            strict: self.strict || inherited.strict,
            reductions: self.reductions || inherited.reductions,
            halt_on_error: self.halt_on_error || inherited.halt_on_error,
            debug_on_error: inherited.debug_on_error,
            baseline: None,
            suppressions: self.suppressions.as_ref().or(inherited.suppressions.as_ref()).map(absolute).transpose()?,
        })
    }
}

pub fn run(options: Options) -> Result<u8> {
    let launcher = Launcher::find(&options.command);
    // As in `srun typeart run -- ./app`: every rank has a `typeart run` of its own.
    let task = Launched::from_environment().filter(|task| launcher.is_none() && task.size != Some(1));
    let settings =
        options.settings(journal::run_id(Some(task.as_ref().map_or_else(unique_id, |task| task.job.clone()))))?;
    let suppressions = settings.suppressions.as_deref().map(Suppressions::read).transpose()?.unwrap_or_default();
    let choice = vendor::choose(&Tree::locate()?, options.mpi, &options.command, launcher)?;

    let folder = ReportDir::new(settings.report_dir.clone().unwrap_or_default());
    let words = options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let info = RunInfo::new(words, settings.suppressions.clone());
    let run = match &task {
        Some(task) => folder.join(&settings.run_id, task.rank, info)?,
        None => folder.begin(&settings.run_id, info)?,
    };

    let may_hide_launcher = task.is_none().then_some(&run);
    let command = preload::command(&options.command, launcher, choice.checker.as_ref(), &settings, may_hide_launcher)?;
    let status = match job::run(command) {
        Ok(status) => status,
        Err(error) => return Ok(not_started(&options.command[0], error)),
    };
    match task {
        Some(task) => conclude_rank(&run, task.rank, &suppressions, &options.report_dir, status),
        None => conclude(&folder, &run, &suppressions, choice.expects_ranks, status),
    }
}

fn unique_id() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{}.{:06}-{}", now.as_secs(), now.subsec_micros(), std::process::id())
}

/// Returns the status that a shell would.
fn not_started(program: &OsString, error: std::io::Error) -> u8 {
    let status = if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
    complain(&anyhow::Error::new(error).context(format!("cannot run {}", program.display())));
    status
}

fn conclude(folder: &ReportDir, run: &Run, suppressions: &Suppressions, expects_ranks: bool, status: u8) -> Result<u8> {
    let mut report = run.merge(&mut Symbols::default())?;
    suppressions.apply(&mut report);
    if expects_ranks && report.summary.ranks == 0 {
        report.summary.caveats.push(NO_RANK_SEEN.to_owned());
    }
    let written = folder.write(&report);
    say(&text::report(&report, written.is_ok().then(|| folder.file(Format::Html)).as_deref()));
    let status = written.map(|()| status).unwrap_or_else(|error| {
        complain(&error.into());
        status.max(FAILED)
    });
    Ok(if report.has_errors() { ERRORS_FOUND } else { status })
}

/// No rank knows when the others are done, so none merges, and each says one line at most.
fn conclude_rank(run: &Run, rank: u32, suppressions: &Suppressions, folder: &path::Path, status: u8) -> Result<u8> {
    let mut report = run.merge_rank(rank, &mut Symbols::default())?;
    suppressions.apply(&mut report);
    if rank == 0 && report.summary.ranks_not_instrumented > 0 {
        sink::warn(format_args!("{}", journal::NOT_INSTRUMENTED));
    }
    if let Some(news) = text::brief(&report).or_else(|| (rank == 0).then(|| "no findings".to_owned())) {
        say(&format!("typeart: rank {rank}: {news}; `typeart report {}` merges all ranks\n", folder.display()));
    }
    Ok(if report.has_errors() { ERRORS_FOUND } else { status })
}
