//! Gets the checker into Open MPI's ranks on other hosts.
//!
//! Open MPI passes on only the variables that it is told to, and its ways of being told exclude each other: `-x` or a
//! tune file beside the user's `mca_base_env_list` ends the job, and version 5 reads no tune file from the environment.
//! But it passes on all that start with `OMPI_`, and can start each rank through an agent. That is `typeart agent`,
//! which takes the prefix off again.

use super::launcher::is_executable;
use super::preload::{PATH_LISTS, Variables, combine};
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::{fs::symlink, process::CommandExt};
use std::path::{Path, PathBuf};
use std::{env, process::Command};
use typeart_report::{merge::Run, sink};

const PREFIX: &str = "OMPI_TYPEART_SET_";
/// The parameter in Open MPI 4, and in Open MPI 5.
const AGENT_PARAMETERS: [&str; 2] = ["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"];
const SUBCOMMAND: &str = " agent -- ";

/// What to add to a launcher's environment, so that `variables` reach its ranks if it is Open MPI's.
pub fn environment(variables: &Variables, run: &Run) -> Vec<(String, OsString)> {
    let Some(program) = plain_path_of_this_program(run) else {
        let paths = "the paths of typeart and of the report folder both have spaces or other special characters";
        sink::warn(format_args!("{paths}, so Open MPI's ranks on other hosts may go unchecked"));
        return Vec::new();
    };
    let agent = |name: &str| {
        let users = env::var(name).unwrap_or_default();
        // An outer `typeart run` has put itself there.
        let users = users.split_once(SUBCOMMAND.trim_end()).map_or(&*users, |(_, rest)| rest);
        (name.to_owned(), format!("{program}{SUBCOMMAND}{}", users.trim()).trim_end().into())
    };
    let prefixed = variables.iter().map(|(name, value)| (format!("{PREFIX}{name}"), value.clone()));
    prefixed.chain(AGENT_PARAMETERS.map(agent)).collect()
}

/// Open MPI splits the agent's command at spaces, and sends it through the remote shell.
fn plain_path_of_this_program(run: &Run) -> Option<String> {
    let plain = |path: &Path| {
        path.to_str()
            .filter(|path| path.chars().all(|c| c.is_alphanumeric() || "/._-+@=".contains(c)))
            .map(str::to_owned)
    };
    let (program, link) = (env::current_exe().ok()?, run.state_file("agent"));
    plain(&program).or_else(|| plain(&link).filter(|_| symlink(&program, &link).is_ok()))
}

/// Becomes the rank that `command` names.
pub fn become_rank(command: &[OsString]) -> Result<u8> {
    let mut rank = Command::new(find_as_open_mpi_does(&command[0]).unwrap_or_else(|| (&command[0]).into()));
    for (prefixed, ours) in env::vars_os() {
        let Some(name) = prefixed.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { continue };
        match env::var_os(name) {
            Some(users) if PATH_LISTS.contains(&name) => rank.env(name, combine(&ours, &users)),
            Some(users) => rank.env(name, users),
            None => rank.env(name, ours),
        };
    }
    let error = rank.arg0(&command[0]).args(&command[1..]).exec();
    Err(error).with_context(|| format!("cannot run {}", command[0].display()))
}

/// In the folders of `mpirun --path`, on `PATH`, and in the current folder.
fn find_as_open_mpi_does(name: &OsStr) -> Option<PathBuf> {
    let lists = ["OMPI_exec_path", "PATH"].into_iter().filter(|_| !name.as_encoded_bytes().contains(&b'/'));
    let folders = lists.filter_map(env::var_os).flat_map(|list| env::split_paths(&list).collect::<Vec<_>>());
    folders.chain([".".into()]).map(|folder| Path::new(".").join(folder).join(name)).find(|path| is_executable(path))
}
