//! A job in the simulator: one process, which holds every node and labels their lines itself.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use kernel_rma_hal::Rank;

use crate::child::Child;
use crate::program::Program;
use crate::supervise::{Target, supervise};
use crate::{Launch, Outcome, Report, Simulation, Traffic};

const MAX_NODES: u32 = 1 << 17;

struct Simulated<'a> {
    launch: &'a Launch,
    program: &'a Program,
    simulation: &'a Simulation,
    traffic: Option<Traffic>,
}

pub(crate) fn run(launch: &Launch, program: &Program, simulation: &Simulation) -> Result<Report> {
    launch.limit_nodes(MAX_NODES, "in the simulator")?;
    let report = supervise(launch, Simulated { launch, program, simulation, traffic: None })?;
    ensure!(
        report.outcome != Outcome::Passed || report.traffic.is_some(),
        "{} ended without finishing a simulation: --sim needs kernel_rma_start::main!",
        program.path.display()
    );
    Ok(report)
}

impl Target for Simulated<'_> {
    fn processes(&self) -> usize {
        1
    }

    fn spawn(&mut self, _: usize) -> Result<Child> {
        let mut command = Command::new(&self.program.path);
        command.args(&self.launch.arguments).envs(self.launch.variables());
        self.simulation.prepare(self.launch.topology, self.launch.arena_bytes()?, &mut command);
        Child::spawn(command, Stdio::null(), None)
            .with_context(|| format!("cannot start {}", self.program.path.display()))
    }

    fn rank(&self, _: usize) -> Option<Rank> {
        None
    }

    fn intercept(&mut self, line: &[u8]) -> bool {
        let traffic = Simulation::traffic(line).map(|(packets, bytes)| Traffic { packets, bytes });
        self.traffic = traffic.or(self.traffic);
        traffic.is_some()
    }

    fn place(&self) -> String {
        format!("in the simulator with --seed {}", self.simulation.seed)
    }

    fn traffic(&self) -> Option<Traffic> {
        self.traffic
    }
}
