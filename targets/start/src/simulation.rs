//! How `rma-run --sim` asks a program to simulate a whole job, and hears what it moved.
//!
//! ```text
//! launcher -> program   KERNEL_RMA_SIMULATION="SHAPE SEED BYTES LABELS FAULTS"  (0 bytes: the default)
//!                       KERNEL_RMA_SUMMARY=PATH
//!                       KERNEL_RMA_JOURNAL=PATH, if it wants pictures
//! program -> launcher   in the summary's file "DIGEST", and after a job that has passed " PACKETS BYTES"
//! ```
//!
//! The paths lead to the launcher's own descriptors, so a wrapper need not pass any on.

use std::cell::Cell;
use std::error::Error;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::process::Command;
use std::{env, process};

use kernel_rma_boot::PANIC_STATUS;
use kernel_rma_hal::Topology;
use kernel_rma_model::{Cause, FaultPlan, Journal, SimNode, Simulator};

pub(crate) const VARIABLE: &str = "KERNEL_RMA_SIMULATION";
pub(crate) const JOURNAL: &str = "KERNEL_RMA_JOURNAL";
pub(crate) const SUMMARY: &str = "KERNEL_RMA_SUMMARY";

/// A launcher's request for a simulated job.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// Decides every interleaving.
    pub seed: u64,
    /// What goes wrong.
    pub faults: FaultPlan,
    /// Whether each printed line has its node's rank before it.
    pub labels: bool,
}

impl Simulation {
    /// A simulation with this seed and these faults.
    pub fn new(seed: u64, faults: FaultPlan) -> Self {
        Self { seed, faults, labels: false }
    }

    /// Makes `command`, whose program uses [`main!`](crate::main), simulate a job whose nodes each
    /// have an arena of `memory` bytes.
    pub fn prepare(&self, topology: Topology, memory: Option<usize>, command: &mut Command) {
        let (Self { seed, faults, labels }, memory) = (self, memory.unwrap_or(0));
        command.env(VARIABLE, format!("{topology} {seed} {memory} {labels} {faults}"));
    }

    /// Makes that simulation write to a [`Journal`] that this process keeps open, or to none.
    pub fn record(journal: Option<BorrowedFd<'_>>, command: &mut Command) {
        match journal {
            Some(journal) => command.env(JOURNAL, path_of(journal)),
            None => command.env_remove(JOURNAL),
        };
    }

    /// Makes that simulation write its [`Summary`] to `file`, which this process keeps open.
    pub fn summarise(file: BorrowedFd<'_>, command: &mut Command) {
        command.env(SUMMARY, path_of(file));
    }
}

fn path_of(file: BorrowedFd<'_>) -> String {
    format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd())
}

/// What a simulation tells its launcher at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The digest of the job's schedule.
    pub trace: u64,
    /// The packets and bytes that the job moved, if every node returned.
    pub traffic: Option<(u64, u64)>,
}

impl Summary {
    /// Reads what the simulation wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map_while(|number| number.parse().ok());
        Some(Self { trace: numbers.next()?, traffic: numbers.next().zip(numbers.next()) })
    }

    fn text(&self) -> String {
        let traffic = self.traffic.map(|(packets, bytes)| format!(" {packets} {bytes}"));
        format!("{}{}", self.trace, traffic.unwrap_or_default())
    }
}

fn parse(request: &str, defaults: fn(Topology) -> Simulator) -> Option<(Topology, Simulator)> {
    let mut words = request.splitn(5, ' ');
    let topology = words.next()?.parse().ok()?;
    let simulator = defaults(topology).seed(words.next()?.parse().ok()?);
    let simulator = match words.next()?.parse().ok()? {
        0 => simulator,
        bytes => simulator.memory(bytes),
    };
    let simulator = simulator.labels(words.next()?.parse().ok()?);
    Some((topology, simulator.faults(words.next()?.parse().ok()?)))
}

/// The simulator that `request` asks for.
pub(crate) fn configure(
    request: &str,
    defaults: fn(Topology) -> Simulator,
) -> Result<Simulator, Box<dyn Error>> {
    let (topology, mut simulator) =
        parse(request, defaults).ok_or(format!("cannot understand {VARIABLE}={request:?}"))?;
    if let Some(path) = env::var_os(JOURNAL) {
        let file = File::options().read(true).write(true).open(path);
        let journal = file.and_then(|file| Journal::open(file, topology));
        simulator =
            simulator.record(journal.map_err(|error| format!("cannot record the job: {error}"))?);
    }
    Ok(simulator)
}

/// Runs `program`, which returns a node's exit status, on every node.
pub(crate) fn run(request: &str, program: fn(&mut SimNode) -> u8) -> Result<u8, Box<dyn Error>> {
    let simulator = configure(request, Simulator::new)?;
    let arguments = env::args_os().skip(1).map(|argument| {
        argument.into_string().map_err(|bytes| format!("the argument {bytes:?} is not UTF-8"))
    });
    simulate(&simulator.args(arguments.collect::<Result<Vec<_>, _>>()?), program)
}

/// Runs the job, reports on it, and gives its exit status.
pub(crate) fn simulate(
    simulator: &Simulator,
    program: impl Fn(&mut SimNode) -> u8,
) -> Result<u8, Box<dyn Error>> {
    let first_failure = Cell::new(None);
    let outcome = simulator.try_run(|node| {
        let status = program(node);
        first_failure.set(first_failure.get().or((status != 0).then_some(status)));
        // The others need nothing more of a node that has finalised, and may still save results.
        if status == 0 || node.has_finalised() { Ok(()) } else { Err("") }
    });
    let (incidents, trace) = match &outcome {
        Ok(report) => (&report.incidents[..], report.trace),
        Err(failure) => (&failure.incidents[..], failure.trace),
    };
    incidents.iter().for_each(|(time, incident)| eprintln!("fault at {time:?}: {incident}"));
    if let Some(path) = env::var_os(SUMMARY) {
        let total = outcome.as_ref().ok().map(|report| report.statistics.total);
        let summary = Summary { trace, traffic: total.map(|total| (total.packets, total.bytes)) };
        fs::write(path, summary.text())
            .map_err(|error| format!("cannot report to the launcher: {error}"))?;
    }
    match outcome {
        Ok(_) => Ok(first_failure.get().unwrap_or(0)),
        Err(failure) => match &failure.cause {
            // The node has printed its error.
            Cause::Error { .. } => Ok(first_failure.get().unwrap_or(1)),
            Cause::Panic { rank, message } => {
                message.lines().for_each(|line| eprintln!("[{rank}] {line}"));
                Ok(PANIC_STATUS)
            }
            _ => Err(failure.into()),
        },
    }
}
