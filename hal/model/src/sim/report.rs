//! How a simulated job ended.

use std::fmt;
use std::time::Duration;

use kernel_rma_hal::Rank;

use crate::{Incident, PlanError, Statistics, Waits};

/// A job in which every node returned, but for those that its plan killed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report<T> {
    /// What the nodes returned, in the order of their ranks. One that was killed first has no entry.
    pub results: Vec<T>,
    /// What the network carried.
    pub statistics: Statistics,
    /// The virtual time at which the last node returned.
    pub time: Duration,
    /// A digest of which core ran when. Runs with the same seed have the same.
    pub trace: u64,
    /// The plan's faults that came about, with their virtual times.
    pub incidents: Vec<(Duration, Incident)>,
}

/// A job that ended early.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub cause: Cause,
    /// The seed that gives this failure again.
    pub seed: u64,
    /// The fault plan that goes with the seed, as text.
    pub faults: Box<str>,
    /// The virtual time at which it happened.
    pub time: Duration,
    /// As in a [`Report`].
    pub trace: u64,
    /// As in a [`Report`].
    pub incidents: Box<[(Duration, Incident)]>,
    /// After a hang or the time limit, who waits in which call.
    pub waits: Waits,
}

/// Why a job ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A node panicked.
    Panic {
        /// The node.
        rank: Rank,
        /// The panic's message.
        message: String,
    },
    /// A node's program returned an error to [`try_run`](super::Simulator::try_run).
    Error {
        /// The node.
        rank: Rank,
        /// The error, as it displays.
        message: String,
    },
    /// These nodes sleep with no deadline, all others have returned, and no packet can move.
    Hang(Vec<Rank>),
    /// These nodes had not returned at the time limit.
    TimeLimit(Vec<Rank>),
    /// The host would not map the nodes' memory or stacks, for this reason.
    Memory(String),
    /// The fault plan does not fit the machine.
    Plan(PlanError),
    /// The journal cannot take the job, for this reason.
    Journal(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (seed {}, ", self.cause, self.seed)?;
        if !self.faults.is_empty() {
            write!(f, "faults `{}`, ", self.faults)?;
        }
        write!(f, "at {:?} of virtual time){}", self.time, self.waits)
    }
}

/// The same as `Display`, since this is what `unwrap` shows in a test.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let (what, ranks) = match self {
            Self::Panic { rank, message } => return write!(f, "rank {rank} panicked: {message}"),
            Self::Error { rank, message } => return write!(f, "rank {rank} failed: {message}"),
            Self::Memory(reason) => return write!(f, "cannot map the nodes' memory: {reason}"),
            Self::Plan(error) => return write!(f, "the fault plan does not fit: {error}"),
            Self::Journal(reason) => return write!(f, "cannot record the job: {reason}"),
            Self::Hang(ranks) => ("the job hangs, with no packet that can move", ranks),
            Self::TimeLimit(ranks) => ("the job reached its time limit", ranks),
        };
        write!(f, "{what}; waiting ranks:")?;
        ranks.iter().take(SHOWN).try_for_each(|rank| write!(f, " {rank}"))?;
        if ranks.len() > SHOWN {
            write!(f, " and {} more", ranks.len() - SHOWN)?;
        }
        Ok(())
    }
}
