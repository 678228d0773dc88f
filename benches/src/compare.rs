//! Measuring side by side.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Result;

/// Takes one sample from each contestant in turn, so that a change in the machine's load hits all alike.
/// Returns each contestant's samples.
pub fn interleaved<T>(
    rounds: u16,
    contestants: impl IntoIterator<Item = T>,
    mut sample: impl FnMut(&mut T) -> Result<f64>,
) -> Result<Vec<Vec<f64>>> {
    let mut contestants: Vec<T> = contestants.into_iter().collect();
    let count = contestants.len();
    let mut samples = vec![Vec::new(); count];
    for round in 0..usize::from(rounds) {
        // Nobody always goes first.
        for index in (0..count).map(|turn| (turn + round) % count) {
            samples[index].push(sample(&mut contestants[index])?);
        }
    }
    Ok(samples)
}

/// What each sample adds to the one that was taken in the same round.
pub fn added(samples: &[f64], reference: &[f64]) -> Vec<f64> {
    samples.iter().zip(reference).map(|(sample, reference)| sample - reference).collect()
}

/// Of at least one sample.
pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[derive(Debug, PartialEq)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Spread {
    pub fn of(samples: &[f64]) -> Self {
        Self {
            median: median(samples),
            least: samples.iter().copied().fold(f64::INFINITY, f64::min),
            greatest: samples.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        }
    }

    /// Of the ratios of samples that were taken in the same round.
    pub fn of_ratios(samples: &[f64], reference: &[f64]) -> Self {
        Self::of(&samples.iter().zip(reference).map(|(sample, reference)| sample / reference).collect::<Vec<_>>())
    }
}

/// The precision, by default 2, is that of each number.
impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { median, least, greatest }, digits) = (self, formatter.precision().unwrap_or(2));
        write!(formatter, "{median:.digits$} ({least:.digits$} to {greatest:.digits$})")
    }
}

/// Starts a Markdown table. It is printed row by row, as the results come in.
pub fn print_heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn print_row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// What a command printed, and the processor time that it and its children took.
pub struct Finished {
    pub output: String,
    pub seconds: f64,
    pub wall_seconds: f64,
}

/// Runs a command that must succeed. The time is only right while no other thread runs one.
pub fn timed(command: &mut Command) -> Result<Finished> {
    let (before, start) = (children_seconds(), Instant::now());
    let result = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let (seconds, wall_seconds) = (children_seconds() - before, start.elapsed().as_secs_f64());
    let output = String::from_utf8_lossy(&result.stdout).into_owned();
    if !result.status.success() {
        let errors = String::from_utf8_lossy(&result.stderr);
        return Err(format!("{command:?} failed ({}):\n{output}{errors}", result.status).into());
    }
    Ok(Finished { output, seconds, wall_seconds })
}

fn children_seconds() -> f64 {
    // SAFETY: all zeros are a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_pairs_the_samples_of_each_round() {
        let ratio = Spread::of_ratios(&[2.0, 30.0, 4.0, 100.0], &[1.0, 10.0, 4.0, 10.0]);
        assert_eq!(ratio, Spread { median: 2.5, least: 1.0, greatest: 10.0 });
    }
}
