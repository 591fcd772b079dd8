//! A job in the simulator: one process, which holds every node and labels their lines itself.

use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use kernel_rma_hal::Rank;
use kernel_rma_start::Simulation;

use crate::child::Child;
use crate::program::Program;
use crate::supervise::{Target, supervise};
use crate::{Launch, Outcome, Report, Traffic};

const MAX_NODES: u32 = 1 << 17;

struct Simulated<'a> {
    launch: &'a Launch,
    program: &'a Program,
    trace: Option<u64>,
    traffic: Option<Traffic>,
}

pub(crate) fn run(launch: &Launch, program: &Program) -> Result<Report> {
    launch.limit_nodes(MAX_NODES, "in the simulator")?;
    let report = supervise(launch, Simulated { launch, program, trace: None, traffic: None })?;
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
        let simulation = Simulation::new(self.launch.seed, self.launch.faults.clone());
        simulation.prepare(self.launch.topology, self.launch.arena_bytes()?, &mut command);
        let journal = self.launch.journal.as_ref().map(AsFd::as_fd);
        Simulation::record(journal, &mut command);
        self.launch.debugging.prepare(&mut command);
        Child::spawn(command, Stdio::null(), journal)
            .with_context(|| format!("cannot start {}", self.program.path.display()))
    }

    fn program(&self, _: usize) -> &Program {
        self.program
    }

    fn rank(&self, _: usize) -> Option<Rank> {
        None
    }

    fn intercept(&mut self, line: &[u8]) -> bool {
        let traffic = Simulation::traffic(line).map(|(packets, bytes)| Traffic { packets, bytes });
        let trace = Simulation::trace(line);
        (self.traffic, self.trace) = (traffic.or(self.traffic), trace.or(self.trace));
        traffic.is_some() || trace.is_some()
    }

    fn place(&self) -> String {
        let trace = self.trace.map(|trace| format!(" (trace {trace:016x})")).unwrap_or_default();
        format!("in the simulator with --seed {}{trace}", self.launch.seed)
    }

    fn traffic(&self) -> Option<Traffic> {
        self.traffic
    }
}
