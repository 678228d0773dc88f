//! Asks the installed `typeart` command about one finding, when the answer cannot wait for the end of the run:
//! to print it with source lines, or to learn whether a suppression covers it.

use super::process::Module;
use crate::{ERRORS_FOUND, Finding, Severity};
use std::io::{self, Write};
use std::os::{fd::OwnedFd, unix::net::UnixStream};
use std::{net::Shutdown, process::Command};

/// Says whether `finding` is an error that no suppression covers, and prints it if asked to.
pub fn judge(finding: &Finding, print: bool) -> bool {
    ask(finding, print).unwrap_or_else(|| {
        if print {
            print_bare(finding);
        }
        finding.severity == Severity::Error
    })
}

fn ask(finding: &Finding, print: bool) -> Option<bool> {
    let library = Module::own()?.path.canonicalize().ok()?;
    let mut command = Command::new(library.parent()?.with_file_name("bin").join("typeart"));
    command.arg("judge").args(print.then_some("--print")).env_remove("LD_PRELOAD");
    // A socket pair, because writing to a pipe whose reader has failed would kill the program with SIGPIPE.
    let (mut ours, theirs) = UnixStream::pair().ok()?;
    let mut child =
        command.stdin(OwnedFd::from(theirs.try_clone().ok()?)).stdout(OwnedFd::from(theirs)).spawn().ok()?;
    drop(command);
    // The answer is not the exit status, because the program may ignore SIGCHLD or reap our child itself.
    let answer = exchange(&mut ours, finding);
    drop(ours);
    let _ = child.wait();
    Some(answer.ok()?.trim().parse::<u8>().ok()? == ERRORS_FOUND)
}

fn exchange(helper: &mut UnixStream, finding: &Finding) -> io::Result<String> {
    helper.write_all(&serde_json::to_vec(finding)?)?;
    helper.shutdown(Shutdown::Write)?;
    io::read_to_string(helper)
}

/// What can be said without debug information.
fn print_bare(finding: &Finding) {
    let rank = finding.ranks.first().map(|rank| format!(" (rank {rank})")).unwrap_or_default();
    let mut lines = vec![format!("{}[{}]: {}{rank}", finding.severity.name(), finding.check, finding.message)];
    lines.extend(finding.place.location.iter().map(|at| format!("  --> {}:{}", at.file, at.line)));
    lines.extend(finding.place.stack.iter().map(|frame| format!("  at {}+{:#x}", frame.module, frame.address)));
    lines.extend(finding.label.iter().chain(&finding.notes).map(|note| format!("note: {note}")));
    lines.extend(finding.help.iter().map(|help| format!("help: {help}")));
    let _ = io::stderr().write_all((lines.join("\n") + "\n").as_bytes());
}
