//! Gets the checker and the settings into the ranks, on every host.
//!
//! A launcher that we know is told on its command line, so that it and its helpers run without the checker. Any other
//! command gets them in its environment, which Slurm and MPICH pass on. Open MPI passes on only what it is told to, so
//! it is also pointed at a file that lists our variables.

use super::launcher::{Kind, Launcher};
use super::vendor::{Checker, Vendor};
use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{env, process::Command};
use typeart_report::{Settings, merge::Run, sink};

const PRELOAD: &str = "LD_PRELOAD";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// What `mpirun --tune` sets.
const OPEN_MPI_TUNE_FILES: &str = "OMPI_MCA_mca_base_envar_file_prefix";
/// Open MPI refuses `-x` beside this.
const OPEN_MPI_VARIABLE_LIST: &str = "mca_base_env_list";

type Variables = Vec<(&'static str, OsString)>;

/// `run` is where the file for Open MPI goes, if the command may start a launcher at all.
pub fn command(
    words: &[OsString],
    launcher: Option<Launcher>,
    checker: Option<&Checker>,
    settings: &Settings,
    run: Option<&Run>,
) -> Result<Command> {
    let mut words = words.to_vec();
    let mut variables: Variables = settings.to_environment();
    let mut environment = variables.clone();
    if let Some(checker) = checker {
        for (name, ours) in loader_variables(checker)? {
            let before_launcher = &words[..launcher.map_or(0, |launcher| launcher.index)];
            let users = before_launcher.iter().rev().find_map(|word| assigned(word, name)).map(OsStr::to_owned);
            let all = combine(&ours, &users.or_else(|| env::var_os(name)).unwrap_or_default());
            extend_assignments(&mut words, name, &ours, &all);
            variables.push((name, all));
        }
    }
    if !launcher.is_some_and(|launcher| tell_launcher(&mut words, launcher, &variables)) {
        let needs_file = run.filter(|_| checker.is_some_and(|checker| checker.vendor == Vendor::Openmpi));
        let file = needs_file.map(|run| open_mpi_tune_files(run, &variables)).transpose()?.flatten();
        environment = variables.into_iter().chain(file.map(|files| (OPEN_MPI_TUNE_FILES, files))).collect();
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(environment);
    Ok(command)
}

fn loader_variables(checker: &Checker) -> Result<Variables> {
    let path = &checker.path;
    let has = |byte| path.as_os_str().as_bytes().contains(&byte);
    Ok(match (path.file_name(), path.parent()) {
        _ if has(b':') => bail!("the loader cannot preload {}, because its path has a colon", path.display()),
        // The loader splits LD_PRELOAD at spaces, but not its search path.
        (Some(name), Some(folder)) if has(b' ') => vec![(PRELOAD, name.into()), (LIBRARY_PATH, folder.into())],
        _ => vec![(PRELOAD, path.into())],
    })
}

/// Ours comes first, or another MPI tool would take the calls. AddressSanitizer insists on being first itself.
fn combine(ours: &OsStr, users: &OsStr) -> OsString {
    match users.to_string_lossy() {
        text if text.is_empty() => ours.to_owned(),
        text if text.contains("libasan") || text.contains("libclang_rt.asan") => [users, ours].join(":".as_ref()),
        _ => [ours, users].join(":".as_ref()),
    }
}

fn assignment(name: &str, value: &OsStr) -> OsString {
    [name.as_ref(), value].join("=".as_ref())
}

fn assigned<'a>(word: &'a OsStr, name: &str) -> Option<&'a OsStr> {
    Some(OsStr::from_bytes(word.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?))
}

/// Where the user sets the variable on the command line, that would replace our value, so ours is added there too.
fn extend_assignments(words: &mut [OsString], name: &str, ours: &OsStr, all: &OsStr) {
    for index in 1..words.len() {
        let option =
            words[index - 1].to_str().filter(|word| word.starts_with('-')).map(|word| word.trim_start_matches('-'));
        match (option, assigned(&words[index], name)) {
            (_, Some(users)) => words[index] = assignment(name, &combine(ours, users)),
            (Some("x"), _) if words[index] == name => words[index] = assignment(name, all),
            (Some("genv" | "env"), _) if words[index] == name && index + 1 < words.len() => {
                words[index + 1] = combine(ours, &words[index + 1]);
            }
            _ => {}
        }
    }
}

/// Adds the launcher's own options for passing variables, if it has any that can be used.
fn tell_launcher(words: &mut Vec<OsString>, launcher: Launcher, variables: &Variables) -> bool {
    let (options, for_each_program): (Vec<OsString>, _) = match launcher.kind {
        Kind::OpenMpi if takes_x_options(words) => {
            (variables.iter().flat_map(|(name, value)| ["-x".into(), assignment(name, value)]).collect(), true)
        }
        Kind::Hydra => {
            // Hydra wants a value. The empty ones arrive with the rest of the environment, or not at all.
            let with_value = variables.iter().filter(|(_, value)| !value.is_empty());
            (with_value.flat_map(|(name, value)| ["-genv".into(), name.into(), value.clone()]).collect(), false)
        }
        _ => return false,
    };
    for index in (launcher.index..words.len()).rev() {
        if index == launcher.index || (for_each_program && words[index] == ":") {
            words.splice(index + 1..index + 1, options.iter().cloned());
        }
    }
    true
}

fn takes_x_options(words: &[OsString]) -> bool {
    let rules_out =
        |word: &OsString| word == "--app" || word == "-app" || word.to_string_lossy().contains(OPEN_MPI_VARIABLE_LIST);
    !words.iter().any(rules_out) && env::var_os(format!("OMPI_MCA_{OPEN_MPI_VARIABLE_LIST}")).is_none()
}

fn open_mpi_tune_files(run: &Run, variables: &Variables) -> Result<Option<OsString>> {
    let lines = variables.iter().filter(|(_, value)| !value.is_empty()).map(|(name, _)| format!("-x {name}\n"));
    let ours = run.write_state("open-mpi", lines.collect::<String>().as_bytes())?;
    if ours.as_os_str().as_bytes().contains(&b',') {
        sink::warn(format_args!("the report folder's path has a comma, so ranks on other hosts may go unchecked"));
        return Ok(None);
    }
    let files: Vec<_> = env::var_os(OPEN_MPI_TUNE_FILES).into_iter().chain([ours.into()]).collect();
    Ok(Some(files.join(",".as_ref())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(line: &str, kind: Kind) -> String {
        let mut words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let index = words.iter().position(|word| word == "mpirun").unwrap();
        extend_assignments(&mut words, PRELOAD, "c.so".as_ref(), "c.so:env.so".as_ref());
        tell_launcher(&mut words, Launcher { index, kind }, &vec![("A", "1".into())]);
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn open_mpi_is_told_for_each_program_and_hydra_once() {
        assert_eq!(rewritten("time mpirun -n 1 a : b", Kind::OpenMpi), "time mpirun -x A=1 -n 1 a : -x A=1 b");
        assert_eq!(rewritten("mpirun -n 1 a : b", Kind::Hydra), "mpirun -genv A 1 -n 1 a : b");
        assert_eq!(rewritten("mpirun --app file", Kind::OpenMpi), "mpirun --app file");
    }

    #[test]
    fn the_users_preload_is_kept_however_it_is_given() {
        let after = |line: &str| rewritten(&format!("mpirun {line}"), Kind::Other).replace("mpirun ", "");
        assert_eq!(after("-x LD_PRELOAD=u.so a"), "-x LD_PRELOAD=c.so:u.so a");
        assert_eq!(after("-x LD_PRELOAD a"), "-x LD_PRELOAD=c.so:env.so a");
        assert_eq!(after("-genv LD_PRELOAD u.so a"), "-genv LD_PRELOAD c.so:u.so a");
        assert_eq!(after("env LD_PRELOAD=libasan.so.8 a"), "env LD_PRELOAD=libasan.so.8:c.so a");
    }
}
