//! Runs each file under `tests/` as one test of an installed toolchain. `docs/testing.md` explains how to write one.

mod case;
mod lit;
mod matrix;
mod shell;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use matrix::Variant;
use shell::Shell;
use std::path::{Path, PathBuf};
use std::{env, fs, process::ExitCode};

/// Folders that hold what tests need, and no tests.
const SUPPORT_FOLDERS: [&str; 2] = ["runner", "parts"];

pub struct TestFile {
    pub path: PathBuf,
    /// The path below the root, which is also the name of the test.
    pub name: String,
    pub text: String,
}

fn main() -> ExitCode {
    let root = env::var_os("TYPEART_TEST_ROOT").map_or_else(|| env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    let trials = find_tests(&root).into_iter().map(|test| Trial::ignorable_test(test.name.clone(), move || run(&test)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn find_tests(root: &Path) -> Vec<TestFile> {
    let root = root.canonicalize().expect("the test folder exists");
    let pattern = format!("{}/*/**/*", glob::Pattern::escape(&root.to_string_lossy()));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let paths = glob::glob_with(&pattern, options).expect("the pattern is valid").flatten();
    let as_test = |path: PathBuf| {
        let name = path.strip_prefix(&root).ok()?.to_string_lossy().into_owned();
        let is_support = name.split('/').any(|folder| SUPPORT_FOLDERS.contains(&folder));
        (path.is_file() && !is_support).then(|| {
            let text = String::from_utf8_lossy(&fs::read(&path).expect("the test is readable")).into_owned();
            TestFile { path, name, text }
        })
    };
    paths.filter_map(as_test).collect()
}

fn run(test: &TestFile) -> Result<Completion, Failed> {
    let is_case = test.name.starts_with("cases/");
    let script = if is_case { case::script(test)? } else { lit::script(test)? };
    let mut variants = Variant::chosen_for(&test.name, &script)?;
    variants.retain(|variant| if is_case { case::runs_on(test, variant) } else { variant.other_mpi().is_none() });
    if variants.is_empty() {
        return Ok(Completion::ignored_with("it is not for this MPI"));
    }
    for variant in variants {
        let shell = Shell::new(test, &variant)?;
        let result = if is_case { case::run(test, &shell, &script) } else { lit::run(&shell, &script) };
        match result {
            Ok(Completion::Completed) => {}
            Ok(skipped) => return Ok(skipped),
            Err(reason) => return Err(format!("{variant}{reason}\nfiles kept in {}", shell.keep().display()).into()),
        }
    }
    Ok(Completion::Completed)
}
