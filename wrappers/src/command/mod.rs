//! The `typeart` command.

mod doctor;
mod policy;
mod report;
mod run;
mod types;

use crate::{llvm::Llvm, tree::Tree};
use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::{ffi::OsString, process::ExitCode};

/// The status for our own failures, which is also clap's for a wrong command line.
const FAILED: u8 = 2;

const FIRST_STEPS: &str = "\
A first check:
  typeart-mpicc -O2 app.c -o app      (or typeart-mpic++, typeart-mpifort)
  typeart run -- mpirun -np 4 ./app

Exit status: 66 if an error was found, else the command's if it failed, else 67 if checking was incomplete;
2 if typeart itself failed.";

/// Finds faults in MPI programs that were built with the typeart-* compiler wrappers
#[derive(Parser)]
#[command(name = "typeart", version, after_help = FIRST_STEPS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program under the checker and report what it finds
    Run(run::Options),
    /// Merge the ranks' findings of the latest run or batch job, and show them
    Report(report::Options),
    /// Show the layouts in a program or a types file, with their padding, or write types.yaml anew
    Types(types::Options),
    /// Say what is installed, try it on a tiny program, and say how to mend what is missing
    Doctor,
    /// Print the folder of the installed tree, for build systems
    Prefix,
    /// Print, verify, transform or compile an ASR file
    #[command(disable_help_flag = true)]
    Asr {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// Answer a rank's question about the finding on standard input
    #[command(hide = true)]
    Judge {
        #[arg(long)]
        print: bool,
    },
    /// Start one of Open MPI's ranks under the checker
    #[command(hide = true)]
    Agent {
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

pub fn main() -> ExitCode {
    let status = match Arguments::parse().command {
        Command::Run(options) => run::run(options),
        Command::Report(options) => report::report(&options),
        Command::Types(options) => types::types(&options),
        Command::Doctor => doctor::doctor(),
        Command::Prefix => prefix(),
        Command::Asr { arguments } => asr(&arguments),
        Command::Completions { shell } => completions(shell),
        Command::Judge { print } => report::judge(print),
        Command::Agent { command } => run::agent::become_rank(&command),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        complain(&error);
        FAILED
    }))
}

fn prefix() -> Result<u8> {
    print(&format!("{}\n", Tree::locate()?.prefix().display())).map(|()| 0)
}

fn asr(arguments: &[OsString]) -> Result<u8> {
    let compiler = Tree::locate()?.compiler();
    let error = Llvm::find()?.command(&compiler).arg("asr").args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", compiler.display()))
}

fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    let all = Arguments::command();
    let for_users = all.get_subcommands().filter(|command| !command.is_hide_set());
    let mut command = clap::Command::new("typeart").version(env!("CARGO_PKG_VERSION")).subcommands(for_users);
    clap_complete::generate(shell, &mut command, "typeart", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| 0)
}

/// Writes to standard output, with colours only on a terminal. A reader that has had enough is no failure.
fn print(text: &str) -> Result<()> {
    let mut output = anstream::AutoStream::auto(io::stdout().lock());
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(()),
    }
}

/// Writes to standard error in one piece, since other ranks may share it, with colours only on a terminal.
fn say(text: &str) {
    let mut buffer = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
    let _ = buffer.write_all(text.as_bytes());
    let _ = io::stderr().write_all(&buffer.into_inner());
}

fn complain(error: &anyhow::Error) {
    say(&format!("typeart: error: {error:#}\n"));
}
