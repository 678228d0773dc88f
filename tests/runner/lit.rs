//! Tests in the style of LLVM's lit: `RUN:` lines are a shell script, and FileCheck holds `CHECK:` lines against it.

use crate::{TestFile, shell::Shell};
use libtest_mimic::Completion;
use regex::Regex;
use std::sync::LazyLock;

/// Automake's status for a test that cannot run here. Its last line of output is the reason.
const SKIPPED: i32 = 77;

pub fn has_checks(test: &TestFile) -> bool {
    static CHECK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)(^|\W)CHECK(-[A-Z0-9-]+)?:").expect("the pattern is valid"));
    CHECK.is_match(&test.text)
}

pub fn script(test: &TestFile) -> Result<String, String> {
    static RUN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\W*RUN: *(.*?)\s*$").expect("the pattern is valid"));
    let lines: Vec<_> = RUN.captures_iter(&test.text).map(|found| found[1].to_owned()).collect();
    if lines.is_empty() {
        return Err("the file has no RUN line; files that only serve tests belong in a `parts` folder".to_owned());
    }
    let script = lines.join("\n").replace("\\\n", " ");
    // With a prefix of its own choice, FileCheck itself fails if it finds no check.
    if !has_checks(test) && !script.contains("-check-prefix") {
        return Err("the file has no CHECK line, so it could not fail".to_owned());
    }
    Ok(script)
}

pub fn run(shell: &Shell, script: &str) -> Result<Completion, String> {
    let checks_itself = script.contains("FileCheck");
    let outcome = shell.run(&stopping_at_failure(script, checks_itself), "")?;
    match outcome.status {
        0 if checks_itself => Ok(Completion::Completed),
        0 => file_check(shell, &outcome.stdout).map(|()| Completion::Completed),
        SKIPPED => Ok(Completion::ignored_with(outcome.stdout.lines().last().unwrap_or("no reason given"))),
        _ => Err(outcome.describe()),
    }
}

/// Bash's `-e` overlooks a line like `a && b` or `! a` that fails, so each line's status is tested too.
fn stopping_at_failure(script: &str, checks_itself: bool) -> String {
    let merge = if checks_itself { "" } else { "exec 2>&1\n" };
    let guarded =
        script.lines().enumerate().map(|(index, line)| format!("run_line={}\n{line}\n(exit $?)\n", index + 1));
    let report = r#"trap 'status=$?; [[ $status =~ ^(0|77)$ ]] || echo "RUN line $run_line failed" >&2' EXIT"#;
    format!("{report}\n{merge}{}", guarded.collect::<String>())
}

/// Holds the test's `CHECK:` lines against `output`.
pub fn file_check(shell: &Shell, output: &str) -> Result<(), String> {
    let outcome = shell.run("FileCheck --allow-empty %s", output)?;
    if outcome.status == 0 { Ok(()) } else { Err(outcome.stderr) }
}
