//! A job in the simulator: one process, which holds or forks every node and labels their lines itself.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsFd;

use anyhow::{Result, ensure};
use kernel_rma_hal::Rank;
use kernel_rma_start::{Simulation, Summary};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::child::Child;
use crate::output::Stream;
use crate::program::Program;
use crate::supervise::supervise;
use crate::target::Target;
use crate::{Launch, Outcome, Report, Traffic, input};

const MAX_NODES: u32 = 1 << 17;

struct Simulated<'a> {
    launch: &'a Launch,
    program: &'a Program,
    /// Where the simulation leaves its [`Summary`].
    summary: File,
}

pub(crate) fn run(launch: &Launch, program: &Program) -> Result<Report> {
    launch.limit_nodes(MAX_NODES, "in the simulator")?;
    let summary = memfd_create("rma-summary", MemfdFlags::CLOEXEC)?.into();
    let report = supervise(launch, Simulated { launch, program, summary })?;
    ensure!(
        report.outcome != Outcome::Passed || report.traffic.is_some(),
        "{} ended without finishing a simulation: --sim needs a C program that is built with \
         `rma-cc --target sim`, or a Rust program with kernel_rma_start::main!",
        program.path.display()
    );
    Ok(report)
}

impl Simulated<'_> {
    fn summary(&self) -> Option<Summary> {
        let (mut file, mut text) = (&self.summary, String::new());
        file.rewind().and_then(|()| file.read_to_string(&mut text)).ok()?;
        Summary::parse(&text)
    }
}

impl Target for Simulated<'_> {
    fn processes(&self) -> usize {
        1
    }

    fn spawn(&mut self, _: usize) -> Result<Child> {
        let mut command = self.launch.command(self.program);
        // A C program may order or hash by address.
        kernel_rma_linux::fix_addresses_if_allowed(&mut command);
        let mut simulation = Simulation::new(self.launch.seed, self.launch.faults.clone());
        simulation.labels = self.launch.labels(Stream::Output);
        simulation.prepare(self.launch.topology, self.launch.arena_bytes()?, &mut command);
        Simulation::record(self.launch.journal.as_ref().map(AsFd::as_fd), &mut command);
        Simulation::summarise(self.summary.as_fd(), &mut command);
        Child::spawn(command, input::for_process()?, None)
            .map_err(|error| self.program.explain_start(error))
    }

    fn program(&self, _: usize) -> &Program {
        self.program
    }

    fn rank(&self, _: usize) -> Option<Rank> {
        None
    }

    fn place(&self) -> String {
        let trace = self.summary().map(|summary| format!(" (trace {:016x})", summary.trace));
        format!("in the simulator with --seed {}{}", self.launch.seed, trace.unwrap_or_default())
    }

    fn traffic(&self) -> Option<Traffic> {
        self.summary()?.traffic.map(|(packets, bytes)| Traffic { packets, bytes })
    }
}
