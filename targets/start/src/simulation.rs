//! How `rma-run --sim` asks a program to simulate a whole job, and hears what it moved.
//!
//! ```text
//! launcher -> program   KERNEL_RMA_SIMULATION="SHAPE SEED BYTES QUIRK..."   (0 bytes: the default)
//! program -> launcher   the nodes' lines, labelled; then "#traffic PACKETS BYTES"
//! ```

use std::env;
use std::error::Error;
use std::process::Command;

use kernel_rma_boot::PANIC_STATUS;
use kernel_rma_hal::Topology;
use kernel_rma_model::{Cause, SimNode, Simulator};

pub(crate) const VARIABLE: &str = "KERNEL_RMA_SIMULATION";
const TRAFFIC: &str = "#traffic ";

type Quirk = fn(Simulator) -> Simulator;

const QUIRKS: [(&str, Quirk); 5] = [
    ("non-coherent", Simulator::non_coherent),
    ("scattered-pages", Simulator::scattered_pages),
    ("no-put", Simulator::without_put),
    ("no-get", Simulator::without_get),
    ("no-jitter", Simulator::without_jitter),
];

/// A launcher's request for a simulated job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Simulation {
    /// Decides every interleaving.
    pub seed: u64,
    /// Some of [`Self::quirks`].
    pub quirks: Vec<String>,
}

impl Simulation {
    /// A simulation with this seed and these quirks.
    pub fn new(seed: u64, quirks: Vec<String>) -> Self {
        Self { seed, quirks }
    }

    /// The names of the ways in which the simulated machine can differ from the usual one.
    pub fn quirks() -> impl Iterator<Item = &'static str> {
        QUIRKS.iter().map(|(name, _)| *name)
    }

    /// Makes `command`, whose program uses [`main!`](crate::main), simulate a job whose nodes each
    /// have an arena of `memory` bytes.
    pub fn prepare(&self, topology: Topology, memory: Option<usize>, command: &mut Command) {
        let (seed, memory, quirks) = (self.seed, memory.unwrap_or(0), self.quirks.join(" "));
        command.env(VARIABLE, format!("{topology} {seed} {memory} {quirks}"));
    }

    /// The packets and bytes that the job moved, if `line` of its output is the one that tells.
    pub fn traffic(line: &[u8]) -> Option<(u64, u64)> {
        let (packets, bytes) = str::from_utf8(line).ok()?.strip_prefix(TRAFFIC)?.split_once(' ')?;
        packets.parse().ok().zip(bytes.parse().ok())
    }
}

fn parse(request: &str) -> Option<Simulator> {
    let mut words = request.split_whitespace();
    let simulator = Simulator::new(words.next()?.parse().ok()?).seed(words.next()?.parse().ok()?);
    let simulator = match words.next()?.parse().ok()? {
        0 => simulator,
        bytes => simulator.memory(bytes),
    };
    words.try_fold(simulator, |simulator, word| {
        QUIRKS.iter().find(|(name, _)| *name == word).map(|(_, quirk)| quirk(simulator))
    })
}

/// Runs `program`, which returns a node's exit status, on every node.
pub(crate) fn run(request: &str, program: fn(&mut SimNode) -> u8) -> Result<u8, Box<dyn Error>> {
    let simulator = parse(request).ok_or(format!("cannot understand {VARIABLE}={request:?}"))?;
    let arguments = env::args_os().skip(1).map(|argument| {
        argument.into_string().map_err(|bytes| format!("the argument {bytes:?} is not UTF-8"))
    });
    let simulator = simulator.args(arguments.collect::<Result<Vec<_>, _>>()?);
    match simulator.try_run(|node| if program(node) == 0 { Ok(()) } else { Err("") }) {
        Ok(report) => {
            let total = report.statistics.total;
            std::println!("{TRAFFIC}{} {}", total.packets, total.bytes);
            Ok(0)
        }
        Err(failure) => match &failure.cause {
            // The node has printed its error.
            Cause::Error { .. } => Ok(1),
            Cause::Panic { rank, message } => {
                message.lines().for_each(|line| eprintln!("[{rank}] {line}"));
                Ok(PANIC_STATUS)
            }
            _ => Err(failure.into()),
        },
    }
}
