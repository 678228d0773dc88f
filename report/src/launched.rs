//! What MPI's launchers and batch systems tell each process that they start.

use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Slurm numbers its batch, extern and interactive steps from here. Those run a shell, not a rank.
const FIRST_SHELL_STEP: u32 = 0xffff_fff0;

/// This process as one task of a parallel job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launched {
    pub rank: u32,
    /// The number of tasks, if the launcher says.
    pub size: Option<u32>,
    /// The same in all tasks of one launch, on all hosts. Where the launcher allows, no other launch has it.
    pub job: String,
}

impl Launched {
    pub fn from_environment() -> Option<Self> {
        Self::from_variables(|name| env::var(name).ok(), hydra_control_port)
    }

    fn from_variables(text: impl Fn(&str) -> Option<String>, hydra: fn() -> Option<String>) -> Option<Self> {
        let number = |name: &str| text(name)?.parse::<u32>().ok();
        let step = number("SLURM_STEP_ID").filter(|&step| step < FIRST_SHELL_STEP);
        let slurm_size = || step.and(number("SLURM_STEP_NUM_TASKS").or_else(|| number("SLURM_NTASKS")));
        let by_batch_system = || {
            let slurm = || Some(format!("{}.{}", slurm_job(&text)?, step?));
            text("PALS_APID").or_else(|| text("FLUX_JOB_ID")).or_else(slurm).or_else(|| text("PMIX_NAMESPACE"))
        };
        // An MPI launcher comes first: it may itself run inside a Slurm step, on some hosts and not on others.
        let (rank, size, name) = if let Some(rank) = number("OMPI_COMM_WORLD_RANK") {
            // Open MPI 4's namespace has only 16 bits that differ, but it also hands out a random key.
            let name = digest((text("PMIX_NAMESPACE"), text("OMPI_MCA_orte_precondition_transports")));
            (rank, number("OMPI_COMM_WORLD_SIZE"), Some(name))
        } else if let Some(rank) = number("PMI_RANK").or_else(|| text("PMI_PORT").and(number("PMI_ID"))) {
            let by_hydra = || text("MPI_LOCALRANKID").and_then(|_| text("I_MPI_HYDRA_UUID").or_else(hydra));
            (rank, number("PMI_SIZE"), by_hydra().map(digest).or_else(by_batch_system))
        } else {
            let rank = number("PMIX_RANK").or_else(|| number("PALS_RANKID"));
            (rank.or_else(|| step.and(number("SLURM_PROCID")))?, slurm_size(), by_batch_system())
        };
        Some(Self { rank, size, job: format!("{}-of-{}", name.as_deref().unwrap_or("job"), size.unwrap_or(0)) })
    }
}

/// Whether `MPI_Comm_spawn` has started this process, under a launcher that gives its world no name of its own.
pub fn is_in_unnamed_world() -> bool {
    env::var_os("PMI_SPAWNED").is_some_and(|flag| flag == "1")
}

/// The batch job that this process is part of. Its steps make one report.
pub fn batch_job() -> Option<String> {
    let text = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    slurm_job(&text).or_else(|| text("PBS_JOBID")).or_else(|| text("LSB_JOBID"))
}

/// A job that is queued again keeps its number.
fn slurm_job(text: &impl Fn(&str) -> Option<String>) -> Option<String> {
    let restart = text("SLURM_RESTART_COUNT").map(|count| format!("r{count}"));
    Some(text("SLURM_JOB_ID")? + &restart.unwrap_or_default())
}

fn digest(parts: impl Hash) -> String {
    let mut hasher = FxHasher::default();
    parts.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Hydra names a launch nowhere but on the command line of the proxy that starts the ranks of each host.
fn hydra_control_port() -> Option<String> {
    let parent = |process: &PathBuf| {
        let status = fs::read(process.join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        Some(Path::new("/proc").join(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim()))
    };
    std::iter::successors(parent(&"/proc/self".into()), parent).find_map(|process| {
        let command = fs::read(process.join("cmdline")).ok()?;
        let mut words = command.split(|&byte| byte == 0);
        words.next().filter(|program| program.ends_with(b"hydra_pmi_proxy"))?;
        Some(String::from_utf8_lossy(words.skip_while(|&word| word != b"--control-port").nth(1)?).into_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launched(variables: &str) -> Option<(u32, String)> {
        let value = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let task = Launched::from_variables(|name| value(name).map(str::to_owned), || Some("host:4000".into()));
        task.map(|task| (task.rank, task.job))
    }

    #[test]
    fn a_slurm_task_is_a_rank_but_a_batch_or_interactive_shell_is_not() {
        let job = "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0";
        assert_eq!(launched(&format!("{job} SLURM_STEP_ID=2")), Some((0, "7.2-of-4".to_owned())));
        assert_eq!(launched(&format!("{job} SLURM_STEP_ID=2 SLURM_RESTART_COUNT=1")).unwrap().1, "7r1.2-of-4");
        assert_eq!(launched(job), None);
        assert_eq!(launched(&format!("{job} SLURM_STEP_ID=4294967290")), None);
    }

    #[test]
    fn an_mpi_launcher_names_the_launch_whether_or_not_it_came_through_a_slurm_step() {
        for task in ["MPI_LOCALRANKID=0 PMI_RANK=5 PMI_SIZE=8", "OMPI_COMM_WORLD_RANK=5 PMIX_NAMESPACE=9"] {
            assert_eq!(launched(task).unwrap().0, 5);
            assert_eq!(launched(&format!("SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 {task}")), launched(task));
        }
    }

    #[test]
    fn launches_differ() {
        let open_mpi = "OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=9 OMPI_MCA_orte_precondition_transports";
        for start in
            [open_mpi, "MPI_LOCALRANKID=0 PMI_RANK=0 I_MPI_HYDRA_UUID", "PMI_RANK=0 SLURM_JOB_ID=7 SLURM_STEP_ID"]
        {
            assert_ne!(launched(&format!("{start}=1")), launched(&format!("{start}=2")), "{start}");
        }
    }

    #[test]
    fn hydra_gives_the_rank_as_an_id_when_it_listens_on_a_port() {
        let [first, second] = [(40, 0), (41, 3)]
            .map(|(port, id)| launched(&format!("MPI_LOCALRANKID=0 PMI_PORT=host:{port} PMI_ID={id}")).unwrap());
        assert_eq!((first.0, second.0), (0, 3));
        assert_eq!(first.1, second.1);
    }
}
