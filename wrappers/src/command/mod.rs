//! The `typeart` command.

use crate::tree::Tree;
use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use std::os::unix::process::CommandExt;
use std::{ffi::OsString, process::ExitCode};

/// Checks MPI programs that were built with the typeart-* compiler wrappers.
#[derive(Parser)]
#[command(name = "typeart", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print, verify, transform or compile an ASR file
    #[command(disable_help_flag = true)]
    Asr {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Asr { arguments } => asr(&arguments),
    };
    result.unwrap_or_else(|error| {
        eprintln!("typeart: error: {error:#}");
        ExitCode::FAILURE
    })
}

fn asr(arguments: &[OsString]) -> Result<ExitCode> {
    let compiler = Tree::locate()?.compiler();
    let error = std::process::Command::new(&compiler).arg("asr").args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", compiler.display()))
}
