//! `typeart run`: preload the checker into the ranks, wait, merge, report.

pub(super) mod agent;
mod conclude;
mod job;
pub(super) mod launcher;
mod preload;
mod watch;

use super::{complain, policy, report::DEFAULT_DIR};
use crate::tree::Tree;
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint, builder::FalseyValueParser};
use launcher::Launcher;
use std::time::SystemTime;
use std::{env, ffi::OsString, fs, path, path::PathBuf};
use typeart_report::merge::{Policy, ReportDir, RunInfo};
use typeart_report::{Check, CheckSet, Launched, Settings, journal, variable};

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
    /// Find conflicts among one-sided calls; a program built with --typeart-races implies this
    #[arg(long)]
    races: bool,
    #[command(flatten)]
    policy: policy::Options,
    /// End the job at the first error
    #[arg(long)]
    halt_on_error: bool,
    /// Stop a rank at its error, and say how to attach a debugger
    #[arg(long)]
    debug_on_error: bool,
    /// Print nothing until the command has ended
    #[arg(long, env = "TYPEART_NO_LIVE", value_parser = FalseyValueParser::new())]
    no_live: bool,
    /// Has no effect, since the checker recognises the program's MPI
    #[arg(long = "mpi", hide = true)]
    _mpi: Option<String>,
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
    fn settings(&self, run_id: String, policy: &Policy, inherited: &Settings) -> Result<Settings> {
        let report_dir = path::absolute(&self.report_dir);
        Ok(Settings {
            report_dir: Some(report_dir.with_context(|| format!("cannot find {}", self.report_dir.display()))?),
            run_id,
            checks: self.checks,
            strict: self.strict || inherited.strict,
            reductions: self.reductions || inherited.reductions,
            races: self.races || inherited.races,
            halt_on_error: self.halt_on_error || inherited.halt_on_error,
            debug_on_error: self.debug_on_error || inherited.debug_on_error,
            suppressions: policy.suppressions.clone(),
            baseline: policy.baseline.clone(),
        })
    }
}

pub fn run(options: Options) -> Result<u8> {
    let launcher = Launcher::find(&options.command);
    // As in `srun typeart run -- ./app`: every rank has a `typeart run` of its own.
    let task =
        Launched::from_environment().filter(|task| launcher.is_none() && task.size != Some(1) && !is_in_slurm_shell());
    let id = journal::run_id(Some(task.as_ref().map_or_else(unique_id, |task| task.job.clone())));
    let inherited = Settings::from_environment();
    let policy = options.policy.policy(&inherited)?;
    let (settings, judge) = (options.settings(id, &policy, &inherited)?, policy.load()?);
    let rules = [&settings.suppressions, &settings.baseline].into_iter().flatten();
    for path in rules.filter(|_| settings.halt_on_error || settings.debug_on_error) {
        ensure!(
            path.is_file(),
            "{} is no regular file, and the ranks must read it to know what to stop at",
            path.display()
        );
    }
    let checker = Tree::locate()?.checker();
    ensure!(checker.exists(), "{} is missing: install typeart again", checker.display());

    let folder = ReportDir::new(settings.report_dir.clone().unwrap_or_default());
    let words = options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut info = RunInfo::new(words, policy, launcher.is_some() || task.is_some());
    info.outer = Some(inherited.run_id);
    let mut run = match &task {
        Some(task) => folder.join(&settings.run_id, task.rank, info)?,
        None => folder.begin(&settings.run_id, info)?,
    };

    let may_hide_launcher = task.is_none().then_some(&run);
    let command = preload::command(&options.command, launcher, &checker, &settings, may_hide_launcher)?;
    let mut news = task.as_ref().is_none_or(|task| task.rank == 0).then(|| run.watch());
    let live_judge = (!options.no_live).then_some(&judge);
    let watch = |end| news.iter_mut().for_each(|news| watch::until(&end, &run, news, live_judge));
    let status = match job::run(command, watch) {
        Ok(status) => status,
        Err(error) => {
            if task.is_none() {
                run.remove();
            }
            return Ok(not_started(&options.command[0], error));
        }
    };
    if let Some(task) = task
        && let Some(report) = run.merge_task(&task, status)?
    {
        if news.is_some() {
            run.end(None, news.as_ref());
        }
        return Ok(conclude::task(report, task.rank, &run, judge, &options.report_dir));
    }
    run.end(Some(status), news.as_ref());
    conclude::whole(&folder, &mut run, &judge, news.as_ref())
}

/// `srun --pty bash` makes the shell task 0 of a step, but what is typed there is no task. A step that is started from
/// that shell inherits the variable, and has no terminal.
fn is_in_slurm_shell() -> bool {
    let task = env::var("SLURM_TASK_PID").ok().and_then(|pid| pid.parse::<u32>().ok());
    let input = task.and_then(|pid| fs::read_link(format!("/proc/{pid}/fd/0")).ok());
    let is_mpi_task = ["OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID"].iter().any(|name| env::var_os(name).is_some());
    env::var_os("SLURM_PTY_PORT").is_some()
        && !is_mpi_task
        && task != Some(std::process::id())
        && input.is_none_or(|input| input.starts_with("/dev/pts"))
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
