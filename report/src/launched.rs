//! What MPI's launchers and Slurm tell each process that they start.

use std::env;

/// Slurm numbers its batch, extern and interactive steps from here. Those run a shell, not a rank.
const FIRST_SHELL_STEP: u32 = 0xffff_fff0;

/// This process as one task of a parallel job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launched {
    pub rank: u32,
    /// The number of tasks, if the launcher says.
    pub size: Option<u32>,
    /// The same in all tasks. Another job may have had it before, but not with another size.
    pub job: String,
}

impl Launched {
    pub fn from_environment() -> Option<Self> {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(text: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| text(name)?.parse::<u32>().ok();
        let task = |rank: &str, size: &str| Some((number(rank)?, number(size)));
        let step = number("SLURM_STEP_ID").filter(|&step| step < FIRST_SHELL_STEP);
        let slurm_size = || number("SLURM_STEP_NUM_TASKS").or_else(|| number("SLURM_NTASKS"));
        let slurm_rank = || step.and(number("SLURM_PROCID"));
        // An MPI launcher comes first: it may itself run inside a Slurm step.
        let (rank, size) = task("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")
            .or_else(|| task("PMI_RANK", "PMI_SIZE"))
            .or_else(|| Some((number("PMIX_RANK").or_else(slurm_rank)?, step.and_then(|_| slurm_size()))))?;
        let slurm_job = || Some(format!("{}.{}", text("SLURM_JOB_ID")?, step?));
        let name = text("PMIX_NAMESPACE").or_else(slurm_job).unwrap_or_else(|| "job".to_owned());
        Some(Self { rank, size, job: format!("{name}-of-{}", size.unwrap_or(0)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launched(variables: &str) -> Option<(u32, String)> {
        let value = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Launched::from_variables(|name| value(name).map(str::to_owned)).map(|task| (task.rank, task.job))
    }

    #[test]
    fn a_slurm_task_is_a_rank_but_a_batch_or_interactive_shell_is_not() {
        let job = "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0";
        assert_eq!(launched(&format!("{job} SLURM_STEP_ID=2")), Some((0, "7.2-of-4".to_owned())));
        assert_eq!(launched(job), None);
        assert_eq!(launched(&format!("{job} SLURM_STEP_ID=4294967290")), None);
    }

    #[test]
    fn an_mpi_launcher_inside_a_slurm_step_gives_the_rank() {
        let variables = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 PMI_RANK=5 PMI_SIZE=8";
        assert_eq!(launched(variables), Some((5, "7.0-of-8".to_owned())));
    }
}
