//! Reads from its symbols whether a program for this machine can run where it is asked to.

use anyhow::{Result, bail, ensure};
use object::{Object, ObjectSymbol};

use crate::program::Program;

/// Every program that `rma-cc --target sim` has linked imports it.
const SIMULATOR: &str = "__rma_compute";
/// How the calls begin with which a C or Fortran program joins a job.
const INITIALISERS: [&str; 7] = [
    "MPI_Init",
    "PMPI_Init",
    "mpi_init",
    "ARMCI_Init",
    "PARMCI_Init",
    "A1_Init",
    "PAMI_Client_create",
];
/// How the calls begin that start threads: those of POSIX, C11, C++ and OpenMP.
const THREADS: [&str; 5] = [
    "pthread_create",
    "thrd_create",
    "_ZNSt6thread15_M_start_thread",
    "GOMP_parallel",
    "__kmpc_fork_call",
];

/// Checks `program` for a job that is `simulated`, or is not. Says whether it is a C program for
/// the simulator. A script or a tool that starts the real program passes either way.
pub(crate) fn check(program: &Program, simulated: bool) -> Result<bool> {
    let Ok(elf) = object::File::parse(&*program.bytes) else { return Ok(false) };
    let import = |starts: &[&str]| {
        let names = elf.dynamic_symbols().filter(|symbol| symbol.is_undefined());
        let mut names = names.filter_map(|symbol| symbol.name().ok());
        names.find(|name| starts.iter().any(|start| name.starts_with(start)))
    };
    let (name, is_for_simulator) = (program.path.display(), import(&[SIMULATOR]).is_some());
    if is_for_simulator {
        ensure!(
            simulated,
            "{name} is built for the simulator: add --sim, or build it without --target sim"
        );
        if let Some(call) = import(&THREADS) {
            bail!(
                "{name} starts threads, with {call}, and a simulated rank has only one: build it \
                 without them, or without --target sim to run it as Linux processes"
            );
        }
    } else if simulated && import(&INITIALISERS).is_some() {
        bail!(
            "{name} is built for Linux processes: for --sim, build it with `rma-cc --target sim`"
        );
    }
    Ok(is_for_simulator)
}
