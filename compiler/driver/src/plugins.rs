//! Runs outside programs as passes: each gets the unit on its standard input, and prints it again.

use std::io::{self, Read, Seek, Write};
use std::process::{Command, ExitStatus, Stdio};

use typeart_asr::encoding::{self, DecodeError, Form};
use typeart_asr::{Unit, verify};
use typeart_options::{AsrForm, Options, Plugin};

use crate::transform;

/// An answer may be this many times as long as the question, and so many bytes more.
const GROWTH: usize = 100;
const SPARE_BYTES: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("plugin `{program}` {reason}")]
pub struct Failure {
    program: String,
    reason: String,
}

pub fn run(unit: &mut Unit, options: &Options) -> Result<(), Failure> {
    // A front end's fault is not the plugin's; the passes report it.
    if options.plugins.is_empty() || verify(unit).is_err() {
        return Ok(());
    }
    for plugin in &options.plugins {
        let failure = |reason| Failure { program: plugin.program.clone(), reason };
        if let Some(pass) = plugin.after {
            typeart_passes::run_named(unit, &[pass], &transform::settings(options), &mut transform::dumper(options))
                .map_err(|error| failure(format!("needs the pass `{pass}`: {error}")))?;
        }
        *unit = run_one(unit, plugin).map_err(failure)?;
    }
    Ok(())
}

fn run_one(unit: &Unit, Plugin { program, form, .. }: &Plugin) -> Result<Unit, String> {
    let form = match form {
        AsrForm::Text => Form::Text,
        AsrForm::Binary => Form::Binary,
        AsrForm::Json => Form::Json,
    };
    let (status, stdout) = exchange(program, &encoding::encode(unit, form))
        .map_err(|error| format!("cannot be run: {error}"))?
        .ok_or("printed without end")?;
    match status.code() {
        Some(0) if stdout.is_empty() => return Err("printed no ASR".into()),
        Some(0) => {}
        Some(code) => return Err(format!("failed with exit status {code}")),
        None => return Err(format!("crashed with {status}")),
    }
    let answer = encoding::decode(&stdout).map_err(|error| match error {
        DecodeError::Text(position_and_cause) => format!("returned ASR that cannot be read: line {position_and_cause}"),
        error => format!("returned ASR that cannot be read: {error}"),
    })?;
    verify(&answer).map_err(|error| format!("returned invalid ASR: {error}"))?;
    let (old, new) = (&unit.settings, &answer.settings);
    if (old.lifted, old.language, &old.target) != (new.lifted, new.language, &new.target) {
        return Err("changed the unit's route, language or target".into());
    }
    if old.lifted {
        typeart_hosted::check_only_inserted(unit, &answer)
            .map_err(|what| format!("{what}, but the hosted route can only insert code"))?;
    }
    Ok(answer)
}

/// The input is a nameless file, so neither side can wait for the other, however the plugin reads and writes.
/// `None` if the answer is so long that it can only be endless; it would fill the machine's memory.
fn exchange(program: &str, input: &[u8]) -> io::Result<Option<(ExitStatus, Vec<u8>)>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let mut plugin = Command::new(program).stdin(file).stdout(Stdio::piped()).spawn()?;
    let (limit, mut answer) = (SPARE_BYTES + GROWTH * input.len(), Vec::new());
    plugin.stdout.as_mut().expect("it is piped").take(limit as u64).read_to_end(&mut answer)?;
    let is_endless = answer.len() == limit;
    if is_endless {
        plugin.kill()?;
    }
    let status = plugin.wait()?;
    Ok((!is_endless).then_some((status, answer)))
}
