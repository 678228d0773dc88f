//! Measuring side by side.

use std::fmt;
use std::process::{Command, Stdio};

use crate::Result;

/// Takes one sample from each contestant in turn, so that a change in the machine's load hits all alike.
/// Returns each contestant's samples.
pub fn interleaved(rounds: usize, contestants: &mut [&mut dyn FnMut() -> Result<f64>]) -> Result<Vec<Vec<f64>>> {
    let count = contestants.len();
    let mut samples = vec![Vec::new(); count];
    for round in 0..rounds {
        // Nobody always goes first.
        for index in (0..count).map(|turn| (turn + round) % count) {
            samples[index].push(contestants[index]()?);
        }
    }
    Ok(samples)
}

/// Of at least one sample.
pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The ratios of samples that were taken in the same round.
#[derive(Debug, PartialEq)]
pub struct Ratio {
    pub median: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Ratio {
    pub fn of(samples: &[f64], reference: &[f64]) -> Self {
        let ratios: Vec<f64> = samples.iter().zip(reference).map(|(sample, reference)| sample / reference).collect();
        Self {
            median: median(&ratios),
            least: ratios.iter().copied().fold(f64::INFINITY, f64::min),
            greatest: ratios.iter().copied().fold(0.0, f64::max),
        }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{:.3} ({:.2}-{:.2})", self.median, self.least, self.greatest))
    }
}

/// What a command printed, and the processor time that it and its children took.
pub struct Finished {
    pub output: String,
    pub seconds: f64,
}

/// Runs a command that must succeed. The time is only right while no other thread runs one.
pub fn timed(command: &mut Command) -> Result<Finished> {
    let before = children_seconds();
    let result = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let seconds = children_seconds() - before;
    let output = String::from_utf8_lossy(&result.stdout).into_owned();
    if !result.status.success() {
        let errors = String::from_utf8_lossy(&result.stderr);
        return Err(format!("{command:?} failed ({}):\n{output}{errors}", result.status).into());
    }
    Ok(Finished { output, seconds })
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
        let ratio = Ratio::of(&[2.0, 30.0, 4.0, 100.0], &[1.0, 10.0, 4.0, 10.0]);
        assert_eq!(ratio, Ratio { median: 2.5, least: 1.0, greatest: 10.0 });
    }
}
