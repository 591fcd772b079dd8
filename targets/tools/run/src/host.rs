//! A job of Linux processes over shared memory.

use std::ffi::OsString;
use std::iter::{repeat, repeat_n};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Result, ensure};
use kernel_rma_boot::handoff::RANK_VARIABLE;
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_linux::{Job, Settings};

use crate::child::{self, Child};
use crate::program::{Kind, Program};
use crate::supervise::supervise;
use crate::target::Target;
use crate::{Launch, Report, Traffic, input};

/// One of the programs of a job that has several.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Application {
    /// A program or script for this machine.
    pub program: PathBuf,
    /// What each of its ranks gets as its arguments.
    pub arguments: Vec<OsString>,
    /// Variables that it gets after those of the job.
    pub environment: Vec<(OsString, OsString)>,
    /// Its working directory, if not the job's.
    pub directory: Option<PathBuf>,
    /// How many ranks run it.
    pub ranks: u32,
}

impl Application {
    /// Gives `launch` this program, with its settings.
    pub fn apply(&self, launch: &mut Launch) {
        (launch.program, launch.arguments) = (self.program.clone(), self.arguments.clone());
        launch.environment.extend_from_slice(&self.environment);
        launch.directory = self.directory.clone().or(launch.directory.take());
    }

    /// The launch of this part of `job`, in which it has `number`, and its program.
    fn prepare(&self, job: &Launch, number: usize) -> Result<(Launch, Program)> {
        let (mut launch, program) = (job.clone(), Program::read(&self.program)?);
        let name = self.program.display();
        ensure!(matches!(program.kind, Kind::Host), "{name} is not a program for this machine");
        self.apply(&mut launch);
        // The C library makes it `MPI_APPNUM`.
        launch.environment.push(("KERNEL_RMA_APPNUM".into(), number.to_string().into()));
        Ok((launch, program))
    }
}

struct Processes<'a> {
    launch: &'a Launch,
    /// What each rank runs.
    ranks: Vec<(&'a Launch, &'a Program)>,
    job: Job,
}

pub(crate) fn run(launch: &Launch, program: &Program) -> Result<Report> {
    let parts = launch.applications.iter().enumerate();
    let parts = parts.map(|(number, part)| part.prepare(launch, number));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let mut settings =
        Settings::new().direct(launch.direct).pin(launch.pin).symmetric(launch.symmetric);
    settings.arena_bytes = launch.arena_bytes()?;
    let job = Job::new(launch.topology, settings)?;
    child::reserve_descriptors(launch.topology.nodes())?;
    let counts = parts.iter().zip(&launch.applications);
    let ranks =
        counts.flat_map(|((part, program), it)| repeat_n((part, program), it.ranks as usize));
    let ranks = ranks.chain(repeat((launch, program))).take(launch.topology.nodes() as usize);
    supervise(launch, Processes { launch, ranks: ranks.collect(), job })
}

impl Target for Processes<'_> {
    fn processes(&self) -> usize {
        self.launch.topology.nodes() as usize
    }

    fn spawn(&mut self, index: usize) -> Result<Child> {
        let (launch, program) = self.ranks[index];
        let mut command = launch.command(program);
        // Equal addresses need an equally long environment on every rank.
        let width = if self.launch.symmetric { 5 } else { 1 };
        command.env(RANK_VARIABLE, format!("{index:0width$}"));
        self.job.prepare(Rank(index as u32), &mut command);
        let input = if index == 0 { input::for_process()? } else { Stdio::null() };
        Child::spawn(command, input, None).map_err(|error| program.explain_start(error))
    }

    fn program(&self, index: usize) -> &Program {
        self.ranks[index].1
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
