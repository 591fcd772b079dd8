//! A job of Linux processes over shared memory.

use std::process::Stdio;

use anyhow::Result;
use kernel_rma_boot::handoff::RANK_VARIABLE;
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_linux::{Job, Settings};

use crate::child::{self, Child};
use crate::program::Program;
use crate::supervise::supervise;
use crate::target::Target;
use crate::{Launch, Report, Traffic, input};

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
        let mut command = self.launch.command(self.program);
        // Equal addresses need an equally long environment on every rank.
        let width = if self.launch.symmetric { 5 } else { 1 };
        command.env(RANK_VARIABLE, format!("{index:0width$}"));
        self.job.prepare(Rank(index as u32), &mut command);
        let input = if index == 0 { input::for_process()? } else { Stdio::null() };
        Child::spawn(command, input, None).map_err(|error| self.program.explain_start(error))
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

    fn is_gone(&self, rank: Rank) -> bool {
        self.job.is_gone(rank)
    }

    fn wake_all(&mut self) {
        self.job.wake_all();
    }

    fn place(&self) -> String {
        if self.launch.direct { "on Linux" } else { "on Linux without direct access" }.into()
    }

    fn traffic(&self) -> Option<Traffic> {
        let statistics = self.job.statistics();
        Some(Traffic { packets: statistics.packets, bytes: statistics.bytes })
    }
}
