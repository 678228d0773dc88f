//! Runs outside programs as passes: each gets the unit on its standard input, and prints it again.

use std::collections::HashSet;
use std::io::{self, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};

use typeart_asr::encoding::{self, DecodeError, Form};
use typeart_asr::{Expr, Unit, Visitor, Walk, verify};
use typeart_options::{AsrForm, Options, Plugin};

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
        *unit = run_one(unit, plugin).map_err(|reason| Failure { program: plugin.program.clone(), reason })?;
    }
    Ok(())
}

fn run_one(unit: &Unit, Plugin { program, form }: &Plugin) -> Result<Unit, String> {
    let form = match form {
        AsrForm::Text => Form::Text,
        AsrForm::Binary => Form::Binary,
        AsrForm::Json => Form::Json,
    };
    let Output { status, stdout, .. } =
        exchange(program, &encoding::encode(unit, form)).map_err(|error| format!("cannot be run: {error}"))?;
    match (status.code(), status.signal()) {
        (Some(0), _) if stdout.is_empty() => return Err("printed no ASR".into()),
        (Some(0), _) => {}
        (Some(code), _) => return Err(format!("failed with exit status {code}")),
        (None, _) => return Err(format!("crashed with {status}")),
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
        check_only_inserted(unit, &answer)
            .map_err(|what| format!("{what}, but the hosted route can only insert code"))?;
    }
    Ok(answer)
}

/// The input is a nameless file, so neither side can wait for the other, however the plugin reads and writes.
fn exchange(program: &str, input: &[u8]) -> io::Result<Output> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Command::new(program).stdin(file).stderr(Stdio::inherit()).output()
}

/// The splicer finds the module's values by their numbers and symbols, and leaves the module's own code as it is.
fn check_only_inserted(old: &Unit, new: &Unit) -> Result<(), String> {
    if let Some((_, lost)) =
        old.symbols.iter().find(|(id, symbol)| new.symbols.get(*id).is_none_or(|now| now.name != symbol.name))
    {
        return Err(format!("removed, renamed or moved the symbol `{}`", lost.name));
    }
    if !old.functions.iter().map(|it| it.symbol).eq(new.functions.iter().map(|it| it.symbol)) {
        return Err("added or removed a function".into());
    }
    let [old_values, new_values] = [old, new].map(|unit| {
        let mut values = Values::default();
        unit.functions.walk(&mut values);
        values
    });
    let kept: HashSet<_> = new_values.0.iter().map(|expr| expr.lifted).collect();
    match old_values.0.iter().find(|expr| !kept.contains(&expr.lifted)) {
        Some(lost) => Err(format!("removed or replaced the code at {}", old.describe(lost.location))),
        None => Ok(()),
    }
}

/// The expressions that stand for values of the module.
#[derive(Default)]
struct Values<'a>(Vec<&'a Expr>);

impl<'a> Visitor<'a> for Values<'a> {
    fn expr(&mut self, expr: &'a Expr) {
        self.0.extend(expr.lifted.map(|_| expr));
        expr.walk(self);
    }
}
