//! The options that say what fails a run, which `typeart run` and `typeart report` share.

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use std::path::{self, PathBuf};
use typeart_report::{Settings, Severity, merge::Policy};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// Leave out the findings that this file's rules cover, like `leak:library:libhdf5*`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    suppressions: Option<PathBuf>,
    /// Leave out the findings that this earlier report.json has
    #[arg(long, value_name = "REPORT", value_hint = ValueHint::FilePath)]
    baseline: Option<PathBuf>,
    /// The mildest finding that gives status 66 [default: error]
    #[arg(long, value_name = "SEVERITY", value_parser = severity_parser())]
    fail_on: Option<Severity>,
    /// Give status 67 if more than this share of the buffers of the program's own calls was untracked
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    max_untracked: Option<f64>,
}

fn severity_parser() -> impl TypedValueParser<Value = Severity> {
    let named = |name: String| if name == Severity::Error.name() { Severity::Error } else { Severity::Warning };
    PossibleValuesParser::new([Severity::Error, Severity::Warning].map(Severity::name)).map(named)
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a number from 0 to 100")
}

impl Options {
    /// The files that the options do not name may come from `inherited`.
    pub fn policy(&self, inherited: &Settings) -> Result<Policy> {
        let absolute = |own: &Option<PathBuf>, inherited: &Option<PathBuf>| {
            let find = |path: &PathBuf| path::absolute(path).with_context(|| format!("cannot find {}", path.display()));
            own.as_ref().or(inherited.as_ref()).map(find).transpose()
        };
        Ok(Policy {
            suppressions: absolute(&self.suppressions, &inherited.suppressions)?,
            baseline: absolute(&self.baseline, &inherited.baseline)?,
            fail_on: self.fail_on,
            max_untracked: self.max_untracked,
        })
    }
}
