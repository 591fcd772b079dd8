//! Refuses to run alone when a launcher that speaks neither PMI-1 nor PMIx has started several ranks.

use std::{env, io};

/// The variables in which launchers give the number of ranks: MPICH and its kin, Open MPI and Slurm.
const SIZES: [&str; 3] = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
/// These show a launcher, and do not say how many ranks it has started.
const LAUNCHERS: [&str; 2] = ["PMI_PORT", "PMIX_RANK"];
/// Slurm numbers a batch script and an interactive shell from here up. Each is one process.
const SPECIAL_STEPS: u32 = 0xffff_fff0;

/// Checks that a process with no `PMI_FD` is meant to be the only rank.
pub(super) fn check_alone() -> io::Result<()> {
    let variable = |name: &str| env::var_os(name).map(|value| value.to_string_lossy().into());
    evidence_of_others(variable).map_or(Ok(()), |evidence| {
        Err(io::Error::other(format!(
            "{evidence} and PMI_FD is not, so each process would run alone as rank 0 of 1. \
             Launch the job with rma-run, an mpiexec, srun --mpi=pmi2 or srun --mpi=pmix; \
             for independent copies, have each process run `rma-run -n 1 PROGRAM`"
        )))
    })
}

fn evidence_of_others(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let number = |name| variable(name)?.trim().parse::<u32>().ok();
    let in_step = number("SLURM_STEP_ID").is_some_and(|step| step < SPECIAL_STEPS);
    let by_slurm = (in_step && number("SLURM_STEP_NUM_TASKS").is_none()).then_some("SLURM_NTASKS");
    // The first that is set is the innermost launcher's.
    match SIZES.into_iter().chain(by_slurm).find_map(|name| Some((name, number(name)?))) {
        Some((name, size)) => (size > 1).then(|| format!("{name} is set to {size}")),
        None => {
            LAUNCHERS.iter().find(|name| variable(name).is_some()).map(|it| format!("{it} is set"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(variables: &str) -> Option<String> {
        let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        evidence_of_others(|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn several_ranks_are_refused_by_the_variable_that_tells_of_them() {
        for (variables, text) in [
            ("PMI_SIZE=4", "PMI_SIZE is set to 4"),
            ("SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS is set to 2"),
            ("SLURM_STEP_ID=0 SLURM_NTASKS=8", "SLURM_NTASKS is set to 8"),
            ("OMPI_COMM_WORLD_SIZE=3 SLURM_STEP_NUM_TASKS=1", "OMPI_COMM_WORLD_SIZE is set to 3"),
            ("PMIX_RANK=0", "PMIX_RANK is set"),
        ] {
            assert_eq!(evidence(variables).as_deref(), Some(text));
        }
    }

    #[test]
    fn a_batch_script_and_a_single_rank_run_alone() {
        for variables in [
            "",
            "SLURM_NTASKS=8 SLURM_PROCID=0",
            "SLURM_NTASKS=8 SLURM_STEP_ID=4294967290",
            "SLURM_NTASKS=8 SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=1",
            "PMIX_RANK=0 OMPI_COMM_WORLD_SIZE=1",
        ] {
            assert_eq!(evidence(variables), None, "{variables}");
        }
    }
}
