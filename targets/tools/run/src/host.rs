//! A job of Linux processes over shared memory.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_linux::{Job, Settings};

use crate::child::{self, Child};
use crate::program::Program;
use crate::supervise::{Target, supervise};
use crate::{Launch, Report, Traffic};

struct Processes<'a> {
    launch: &'a Launch,
    program: &'a Program,
    job: Job,
}

pub(crate) fn run(launch: &Launch, program: &Program) -> Result<Report> {
    let mut settings =
        Settings::new().direct(launch.direct).pin(launch.pin).symmetric(launch.symmetric);
    settings.arena_bytes = launch.arena_bytes()?;
    let job = Job::new(launch.topology, settings)?;
    child::reserve_descriptors(launch.topology.nodes())?;
    supervise(launch, Processes { launch, program, job })
}

impl Target for Processes<'_> {
    fn processes(&self) -> usize {
        self.launch.topology.nodes() as usize
    }

    fn spawn(&mut self, index: usize) -> Result<Child> {
        let mut command = Command::new(&self.program.path);
        command.args(&self.launch.arguments).envs(self.launch.variables());
        self.launch.debugging.prepare(&mut command);
        self.job.prepare(Rank(index as u32), &mut command);
        Child::spawn(command, Stdio::null(), None)
            .with_context(|| format!("cannot start {}", self.program.path.display()))
    }

    fn program(&self, _: usize) -> &Program {
        self.program
    }

    fn passed(&mut self, index: usize) {
        self.job.retire(Rank(index as u32));
    }

    fn wait_note(&self, rank: Rank) -> Option<WaitNote> {
        self.job.wait_note(rank)
    }

    fn place(&self) -> String {
        if self.launch.direct { "on Linux" } else { "on Linux without direct access" }.into()
    }

    fn traffic(&self) -> Option<Traffic> {
        let statistics = self.job.statistics();
        Some(Traffic { packets: statistics.packets, bytes: statistics.bytes })
    }
}
