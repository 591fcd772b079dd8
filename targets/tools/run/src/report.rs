//! How a job went.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use kernel_rma_hal::{Rank, Topology};
use kernel_rma_linux::Abandoned;
use kernel_rma_model::Waits;

use crate::PictureResults;

/// Why a job ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every node exited with status zero.
    Passed,
    /// The first process to fail.
    Failed {
        /// Its node, or `None` for the simulator, which holds them all.
        rank: Option<Rank>,
        /// How it ended.
        status: ExitStatus,
    },
    /// The time ran out.
    TimedOut {
        /// The nodes that had not ended, if they were processes of their own.
        running: Vec<Rank>,
    },
    /// The launcher got the signal with this number.
    Interrupted(i32),
    /// A node waited for one whose program had ended.
    Abandoned(Abandoned),
    /// Every node exited with status zero, and the race checker found a race.
    Raced,
}

impl Outcome {
    /// The launcher's exit status: the first failure's, 128 plus a signal's number, or 124 for a
    /// time-out.
    pub fn status(&self) -> u8 {
        let status = match self {
            Self::Passed => 0,
            Self::Failed { status, .. } => {
                status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
            }
            Self::Abandoned(_) | Self::Raced => 1,
            Self::TimedOut { .. } => 124,
            Self::Interrupted(signal) => 128 + signal,
        };
        u8::try_from(status).unwrap_or(u8::MAX)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 8;
        match self {
            Self::Passed => f.write_str("ok"),
            Self::Failed { rank: Some(rank), status } => write!(f, "node {rank} failed ({status})"),
            Self::Failed { rank: None, status } => write!(f, "the simulation failed ({status})"),
            Self::TimedOut { running } => {
                f.write_str("timed out")?;
                for (i, rank) in running.iter().take(NAMED).enumerate() {
                    write!(f, "{}{rank}", if i == 0 { " waiting for node " } else { ", " })?;
                }
                match running.len().saturating_sub(NAMED) {
                    0 => Ok(()),
                    more => write!(f, " and {more} more"),
                }
            }
            Self::Abandoned(abandoned) => abandoned.fmt(f),
            Self::Raced => f.write_str("the check failed"),
            Self::Interrupted(signal) => write!(f, "interrupted by signal {signal}"),
        }
    }
}

/// What moved between the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Packets.
    pub packets: u64,
    /// Bytes of payload.
    pub bytes: u64,
}

/// How a job went. It displays as one line, and then its waits, crash and pictures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Why it ended.
    pub outcome: Outcome,
    /// Its shape.
    pub topology: Topology,
    /// Where it ran, such as "on riscv64 under QEMU".
    pub place: String,
    /// What it moved, unless the simulator ended before it could say.
    pub traffic: Option<Traffic>,
    /// How many races were reported, if the job was checked.
    pub races: Option<usize>,
    /// How long it took.
    pub elapsed: Duration,
    /// After a time-out or a signal, who was waiting in which call, as the nodes' memory has it.
    pub waits: Waits,
    /// After a panic or a trap, lines that give its function, file and line.
    pub crash: Vec<String>,
    /// Whether the reader of standard output took all of it. It can miss some only in a job that a
    /// time-out or a signal has ended.
    pub output_is_whole: bool,
    /// What came of the pictures that were asked for.
    pub pictures: PictureResults,
}

impl Report {
    /// The launcher's exit status: the outcome's, or 2 if the job passed and a picture is missing.
    pub fn status(&self) -> u8 {
        match self.outcome.status() {
            0 if !self.pictures.is_complete() => 2,
            status => status,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outcome, topology, place, traffic, elapsed, waits, crash, pictures, .. } = self;
        match topology.nodes() {
            1 => write!(f, "{outcome}: 1 node {place}")?,
            nodes => write!(f, "{outcome}: {nodes} nodes ({topology}) {place}")?,
        }
        if let Some(Traffic { packets, bytes }) = traffic {
            write!(f, ", {packets} packets, {bytes} bytes")?;
        }
        match self.races {
            Some(1) => f.write_str(", 1 race")?,
            Some(races) => write!(f, ", {races} races")?,
            None => {}
        }
        write!(f, ", {:.2} s{waits}", elapsed.as_secs_f64())?;
        crash.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        if !self.output_is_whole {
            f.write_str("\n  some output is lost, since its reader had stopped taking it")?;
        }
        write!(f, "{pictures}")
    }
}
