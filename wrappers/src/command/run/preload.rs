//! Gets the checker and the settings into the ranks, on every host.
//!
//! The command gets them in its environment, which Slurm and Hydra pass on. Hydra is also told on its command line,
//! where the user may have told it to pass on nothing. Open MPI needs an [`agent`].

use super::agent;
use super::launcher::Launcher;
use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{env, path::Path, process::Command};
use typeart_report::{Settings, merge::Run};

const PRELOAD: &str = "LD_PRELOAD";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const SANITIZER_OPTIONS: &str = "ASAN_OPTIONS";
/// The variables in which our value joins the user's.
pub const PATH_LISTS: [&str; 3] = [PRELOAD, LIBRARY_PATH, SANITIZER_OPTIONS];

pub type Variables = Vec<(&'static str, OsString)>;

/// `run` is given if the command may start a launcher at all.
pub fn command(
    words: &[OsString],
    launcher: Option<Launcher>,
    checker: &Path,
    settings: &Settings,
    run: Option<&Run>,
) -> Result<Command> {
    let mut words = words.to_vec();
    let mut variables = settings.to_environment();
    for (name, ours) in loader_variables(checker)? {
        let before_launcher = &words[..launcher.map_or(0, |launcher| launcher.index)];
        let users = before_launcher.iter().rev().find_map(|word| assigned(word, name)).map(OsStr::to_owned);
        let all = combine(&ours, &users.or_else(|| env::var_os(name)).unwrap_or_default());
        extend_assignments(&mut words, name, &ours);
        variables.push((name, all));
    }
    if let Some(Launcher { index, is_hydra: true }) = launcher {
        tell_hydra(&mut words, index, &variables);
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(variables.clone());
    if let Some(run) = run.filter(|_| launcher.is_none_or(|launcher| !launcher.is_hydra)) {
        // The agent adds only what is ours, since the user's own libraries may not be meant for other hosts.
        let mut ours = settings.to_environment();
        ours.extend(loader_variables(checker)?);
        command.envs(agent::environment(&ours, run));
    }
    Ok(command)
}

fn loader_variables(path: &Path) -> Result<Variables> {
    let has = |byte| path.as_os_str().as_bytes().contains(&byte);
    let mut variables = match (path.file_name(), path.parent()) {
        _ if has(b':') => bail!("the loader cannot preload {}, because its path has a colon", path.display()),
        // The loader splits LD_PRELOAD at spaces, but not its search path.
        (Some(name), Some(folder)) if has(b' ') => vec![(PRELOAD, name.into()), (LIBRARY_PATH, folder.into())],
        _ => vec![(PRELOAD, path.into())],
    };
    // GCC's AddressSanitizer ends a program that has any library ahead of it. Ours passes on each call that it takes.
    variables.push((SANITIZER_OPTIONS, "verify_asan_link_order=0".into()));
    Ok(variables)
}

/// Ours comes first, or another MPI tool would take the calls. AddressSanitizer insists on being first itself.
pub fn combine(ours: &OsStr, users: &OsStr) -> OsString {
    match users.to_string_lossy() {
        text if text.is_empty() => ours.to_owned(),
        text if text.split(':').any(|item| item == ours.to_string_lossy()) => users.to_owned(),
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
fn extend_assignments(words: &mut [OsString], name: &str, ours: &OsStr) {
    for index in 1..words.len() {
        let option =
            words[index - 1].to_str().filter(|word| word.starts_with('-')).map(|word| word.trim_start_matches('-'));
        match (option, assigned(&words[index], name)) {
            (_, Some(users)) => words[index] = assignment(name, &combine(ours, users)),
            (Some("genv" | "env"), _) if words[index] == name && index + 1 < words.len() => {
                words[index + 1] = combine(ours, &words[index + 1]);
            }
            _ => {}
        }
    }
}

/// Hydra wants a value. The empty ones arrive with the rest of the environment, or not at all.
fn tell_hydra(words: &mut Vec<OsString>, index: usize, variables: &Variables) {
    let with_value = variables.iter().filter(|(_, value)| !value.is_empty());
    let options = with_value.flat_map(|(name, value)| ["-genv".into(), name.into(), value.clone()]);
    words.splice(index + 1..index + 1, options);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(line: &str, rewrite: impl FnOnce(&mut Vec<OsString>)) -> String {
        let mut words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        rewrite(&mut words);
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn hydra_is_told_once() {
        let variables = vec![("A", "1".into()), ("B", "".into())];
        let line = rewritten("time mpirun -n 1 a : b", |words| tell_hydra(words, 1, &variables));
        assert_eq!(line, "time mpirun -genv A 1 -n 1 a : b");
    }

    #[test]
    fn the_users_preload_is_kept_however_it_is_given() {
        let after = |line: &str| rewritten(line, |words| extend_assignments(words, PRELOAD, "c.so".as_ref()));
        assert_eq!(after("-x LD_PRELOAD=u.so a"), "-x LD_PRELOAD=c.so:u.so a");
        assert_eq!(after("-x LD_PRELOAD=c.so:u.so a"), "-x LD_PRELOAD=c.so:u.so a");
        assert_eq!(after("-genv LD_PRELOAD u.so a"), "-genv LD_PRELOAD c.so:u.so a");
        assert_eq!(after("env LD_PRELOAD=libasan.so.8 a"), "env LD_PRELOAD=libasan.so.8:c.so a");
    }
}
