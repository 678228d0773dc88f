//! What `typeart run` prints, writes and returns once the command has ended.

use crate::command::{FAILED, complain, say};
use anyhow::Result;
use std::path::Path;
use typeart_report::merge::{Judge, News, Report, ReportDir, Run, Symbols};
use typeart_report::show::{Format, text};
use typeart_report::{Cause, journal, sink};

/// The text and the status are this run's. The files also hold the other steps of its batch job.
pub fn whole(folder: &ReportDir, run: &mut Run, judge: &Judge, news: Option<&News>) -> Result<u8> {
    let merged = run.merge(&mut Symbols::default())?;
    let mut report = merged.clone();
    judge.apply(&mut report);
    run.save(&merged);
    let of_job = with_other_steps(folder, run, &report);
    let written = folder.write(&of_job);
    if written.is_ok() {
        run.note_reported(&merged);
    }
    if let (Some(job), others @ 1..) = (&of_job.job, of_job.findings.len() - report.findings.len()) {
        let findings = if others == 1 { "1 finding".to_owned() } else { format!("{others} findings") };
        say(&format!("typeart: other steps of job {job} had {findings}; the report files hold all steps\n"));
    }
    let page = written.is_ok().then(|| folder.file(Format::Html));
    say(&text::report_after(&report, page.as_deref(), |finding| news.is_some_and(|news| news.has_shown(finding))));
    let status = report.status(run.info.policy.fail_on());
    Ok(written.map(|()| status).unwrap_or_else(|error| {
        complain(&error.into());
        if status == 0 { FAILED } else { status }
    }))
}

fn with_other_steps(folder: &ReportDir, run: &Run, own: &Report) -> Report {
    let of_step = |step: &Run| {
        let mut report = step.saved_report().map_or_else(|| step.merge(&mut Symbols::default()), Ok)?;
        // Rules that are gone by now suppress nothing.
        step.info.policy.load().unwrap_or_default().apply(&mut report);
        Ok::<_, anyhow::Error>(report)
    };
    let others = folder.steps_beside(run).into_iter().filter(|step| step.id() != run.id());
    let others = others.filter_map(|step| of_step(&step).inspect_err(complain).ok());
    Report::of_steps(others.chain([own.clone()]).collect()).unwrap_or_else(|| own.clone())
}

/// No rank knows when the others are done, so none merges, and each says one line at most.
pub fn task(mut report: Report, rank: u32, run: &Run, judge: Judge, folder: &Path) -> u8 {
    judge.without_untracked_limit().apply(&mut report);
    if rank == 0 && report.summary.ranks_not_instrumented > 0 && report.summary.buffers_from_debug_info == 0 {
        sink::warn(format_args!("{}", journal::NOT_INSTRUMENTED));
    }
    let has_crashed = report.endings.iter().any(|ending| !matches!(ending.cause, Cause::Stopped(_)));
    let status = report.status(run.info.policy.fail_on());
    if rank == 0 || !report.findings.is_empty() || has_crashed || status == typeart_report::INCOMPLETE {
        let news = text::brief(&report);
        say(&format!("typeart: rank {rank}: {news}; `typeart report {}` merges all ranks\n", folder.display()));
    }
    status
}
