//! The start of a simulated job whose ranks are processes, as a C program's are.
#![expect(unsafe_code, reason = "forks, and changes the environment")]

use std::error::Error;
use std::{env, process};

use kernel_rma_boot::handoff::RANK_VARIABLE;
use kernel_rma_hal::{Rank, Topology};
use kernel_rma_linux::Process;
use kernel_rma_model::{Forked, ProcessNode, Simulator};

use crate::simulation::{self, JOURNAL, SUMMARY, VARIABLE};

/// What a program simulates if no launcher has started it: one node, with seed 0 and no faults.
const ALONE: &str = "1 0 0 false ";
/// The launcher's status for a job that could not start.
const NOT_STARTED: i32 = 2;

/// Simulates the job that the launcher asks for, with a copy of this process as each rank. It
/// returns in those copies. The caller's own process runs the model, and exits when the job ends.
///
/// # Safety
///
/// The process has one thread.
pub unsafe fn fork_ranks() -> ProcessNode {
    // SAFETY: the process has one thread, and the simulator runs once.
    let forked = configure().and_then(|simulator| Ok(unsafe { simulator.fork() }?));
    match forked.unwrap_or_else(|error| fail(&*error, NOT_STARTED)) {
        Forked::Rank(node) => {
            // SAFETY: no other thread reads the environment.
            unsafe {
                // A program that the rank starts is no part of the job.
                [VARIABLE, JOURNAL, SUMMARY].into_iter().for_each(|name| env::remove_var(name));
                env::set_var(RANK_VARIABLE, node.rank().to_string());
                kernel_rma_linux::hold_only_if_chosen(node.rank());
            }
            node
        }
        Forked::Parent(simulator, processes) => {
            let status = simulation::simulate(&simulator, |node| processes.serve(node));
            let status = processes.finish().map_err(Into::into).and(status);
            process::exit(status.unwrap_or_else(|error| fail(&*error, 1)).into())
        }
    }
}

fn configure() -> Result<Simulator, Box<dyn Error>> {
    let request = env::var(VARIABLE).ok();
    let is_alone =
        env::var_os(RANK_VARIABLE).is_none() && Process::assigned_rank() == Some(Rank(0));
    if request.is_none() && !is_alone {
        return Err("this program is built for the simulator: start it with rma-run --sim".into());
    }
    simulation::configure(request.as_deref().unwrap_or(ALONE), |topology: Topology| {
        // The nodes' memory has to fit one address space, up to four times over.
        let memory = ((1 << 44) / u64::from(topology.nodes())).min(4 << 30);
        Simulator::new(topology).memory(usize::try_from(memory).unwrap_or(64 << 20))
    })
}

fn fail(error: &dyn Error, status: i32) -> ! {
    eprintln!("error: {error}");
    process::exit(status)
}
