//! What `typeart run` tells the ranks. It travels in environment variables, which users of plain `LD_PRELOAD` can
//! set themselves.

use crate::{CheckSet, Launched};
use std::{env, ffi::OsString, path::PathBuf};

/// The names of the environment variables.
pub mod variable {
    pub const REPORT_DIR: &str = "TYPEART_REPORT_DIR";
    pub const RUN_ID: &str = "TYPEART_RUN_ID";
    pub const CHECKS: &str = "TYPEART_CHECKS";
    pub const STRICT: &str = "TYPEART_STRICT";
    pub const REDUCTIONS: &str = "TYPEART_REDUCTIONS";
    pub const RACES: &str = "TYPEART_FIND_RACES";
    pub const HALT_ON_ERROR: &str = "TYPEART_HALT_ON_ERROR";
    pub const SUPPRESSIONS: &str = "TYPEART_SUPPRESSIONS";
    pub const BASELINE: &str = "TYPEART_BASELINE";
    pub const DEBUG_ON_ERROR: &str = "TYPEART_DEBUG_ON_ERROR";
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Where journals go. Without it, each finding is printed as it happens.
    pub report_dir: Option<PathBuf>,
    /// Tells this run's files from those of earlier runs.
    pub run_id: String,
    pub checks: CheckSet,
    /// Make sends and collectives synchronise.
    pub strict: bool,
    /// Look for overflow inside reductions.
    pub reductions: bool,
    /// Look for conflicts among one-sided calls.
    pub races: bool,
    pub halt_on_error: bool,
    /// Stop at each error, for a debugger to attach.
    pub debug_on_error: bool,
    pub suppressions: Option<PathBuf>,
    /// An earlier `report.json`, whose findings count as suppressed.
    pub baseline: Option<PathBuf>,
}

impl Settings {
    /// Reads the environment. A list of checks that does not parse is named on standard error and selects all.
    pub fn from_environment() -> Self {
        let value = |name| env::var_os(name).filter(|value| !value.is_empty());
        let text = |name| value(name).map(|value| value.to_string_lossy().into_owned());
        let is_on = |name| text(name).is_some_and(|text| !["0", "false", "off", "no"].contains(&&*text.to_lowercase()));
        let checks = text(variable::CHECKS).map_or(Ok(CheckSet::ALL), |list| list.parse()).unwrap_or_else(|error| {
            crate::sink::warn(format_args!("{}: {error}", variable::CHECKS));
            CheckSet::ALL
        });
        Self {
            report_dir: value(variable::REPORT_DIR).map(|dir| std::path::absolute(&dir).unwrap_or(dir.into())),
            run_id: crate::journal::run_id(text(variable::RUN_ID).or_else(|| Some(Launched::from_environment()?.job))),
            checks,
            strict: is_on(variable::STRICT),
            reductions: is_on(variable::REDUCTIONS),
            races: is_on(variable::RACES),
            halt_on_error: is_on(variable::HALT_ON_ERROR),
            suppressions: value(variable::SUPPRESSIONS).map(PathBuf::from),
            debug_on_error: is_on(variable::DEBUG_ON_ERROR),
            baseline: value(variable::BASELINE).map(PathBuf::from),
        }
    }

    /// Every variable with its value, so that none is inherited by accident. Empty means unset.
    pub fn to_environment(&self) -> Vec<(&'static str, OsString)> {
        let switch = |on: bool| OsString::from(if on { "1" } else { "0" });
        vec![
            (variable::REPORT_DIR, self.report_dir.clone().unwrap_or_default().into()),
            (variable::RUN_ID, self.run_id.clone().into()),
            (variable::CHECKS, self.checks.to_string().into()),
            (variable::STRICT, switch(self.strict)),
            (variable::REDUCTIONS, switch(self.reductions)),
            (variable::RACES, switch(self.races)),
            (variable::HALT_ON_ERROR, switch(self.halt_on_error)),
            (variable::SUPPRESSIONS, self.suppressions.clone().unwrap_or_default().into()),
            (variable::DEBUG_ON_ERROR, switch(self.debug_on_error)),
            (variable::BASELINE, self.baseline.clone().unwrap_or_default().into()),
        ]
    }

    /// This run's own folder inside the report folder. Ranks may leave files for each other there, under names that
    /// end in `.state`; those are removed with the run's journals.
    pub fn run_dir(&self) -> Option<PathBuf> {
        Some(self.report_dir.as_ref()?.join(format!("{}{}", crate::journal::RUN_DIR_PREFIX, self.run_id)))
    }
}
