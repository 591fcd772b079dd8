//! Running a job with one seed after another, until one fails.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

use crate::input::Repeated;
use crate::{Launch, Report};

/// A range of seeds that includes both its ends, written `A..B` like those of a fault plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seeds {
    first: u64,
    last: u64,
}

impl FromStr for Seeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = text.split_once("..").context("expected a range, such as 1..100")?;
        let seed = |text: &str| {
            let cause = || format!("{text:?} is not a seed, which is a number from 0 to 2^64 - 1");
            text.trim().parse::<u64>().ok().with_context(cause)
        };
        // Rust writes such a range as `A..=B`.
        let (first, last) = (seed(first)?, seed(last.strip_prefix('=').unwrap_or(last))?);
        ensure!(first <= last, "the range ends before it starts");
        Ok(Self { first, last })
    }
}

impl fmt::Display for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.first, self.last)
    }
}

impl Launch {
    /// Runs the job with each of `seeds` in turn, and stops at the first that fails. Gives the report
    /// of the last run, and leaves its seed in [`seed`](Self::seed). Each run gets the same input, for
    /// which this process's standard input may be replaced.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if a seed would decide nothing in this job.
    pub fn run_seeds(&mut self, seeds: Seeds) -> Result<Report> {
        ensure!(
            self.simulated || !self.faults.is_empty(),
            "--seeds would run the same job each time: add --sim, or a fault for a bare-metal kernel"
        );
        let mut input = Repeated::new().context("cannot keep standard input for each seed")?;
        self.seed = seeds.first;
        loop {
            let report = input.give(|| self.run())??;
            if report.status() != 0 || self.seed == seeds.last {
                return Ok(report);
            }
            self.seed += 1;
        }
    }
}
