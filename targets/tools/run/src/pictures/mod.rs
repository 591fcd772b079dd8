//! Pictures of a job, drawn from the model's journal once the job has ended, however it did.

mod canvas;
mod destination;
mod links;
mod map;
mod sheet;
mod trace;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use destination::Destination;
use kernel_rma_model::{Journal, Recording};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Launch, Outcome, Report};

/// Which pictures of a job to draw.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Pictures {
    /// Writes a timeline for Perfetto, with a track per node and an arrow per message
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// How many of the latest messages and waits the timeline keeps
    #[arg(long, value_name = "N", requires = "trace", default_value_t = Self::default().trace_limit)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    pub trace_limit: u32,
    /// Draws the torus with each link's load, and lists the hottest links
    #[arg(long, value_name = "FILE.svg")]
    pub links: Option<PathBuf>,
}

impl Default for Pictures {
    fn default() -> Self {
        Self { trace: None, trace_limit: 250_000, links: None }
    }
}

/// What came of a job's [`Pictures`]. Each line that it displays, it begins itself.
#[derive(Clone, Debug, Default)]
pub struct PictureResults {
    lines: Vec<String>,
    failed: bool,
}

impl PictureResults {
    /// Whether every picture that was asked for has been written.
    pub fn is_complete(&self) -> bool {
        !self.failed
    }

    fn add(&mut self, outcome: Result<String>) {
        self.failed |= outcome.is_err();
        self.lines.push(outcome.unwrap_or_else(|error| format!("{error:#}")));
    }
}

impl fmt::Display for PictureResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

/// What a picture is of.
struct Job<'a> {
    /// The program's name and arguments, with no control character.
    command: String,
    simulated: bool,
    report: &'a Report,
    recording: &'a Recording,
}

impl Job<'_> {
    /// Where it ran, without the digest of a simulation's schedule.
    fn place(&self) -> &str {
        self.report.place.split(" (trace ").next().unwrap_or_default()
    }

    fn ending(&self) -> String {
        match &self.report.outcome {
            Outcome::Passed => "passed".into(),
            outcome => outcome.to_string(),
        }
    }
}

impl Launch {
    /// Runs the job through `run`, with a journal if pictures are wanted, and draws them.
    pub(crate) fn pictured(
        &self,
        has_model: bool,
        run: impl FnOnce(&Self) -> Result<Report>,
    ) -> Result<Report> {
        let Pictures { trace, trace_limit, links } = &self.pictures;
        if trace.is_none() && links.is_none() {
            return run(self);
        }
        ensure!(
            has_model,
            "--trace and --links show what the model of the torus carries, and nodes that share \
             memory have no links: add --sim, or give a bare-metal kernel that uses the torus"
        );
        let trace = Destination::reserve("--trace", trace.as_deref(), None)?;
        let links = Destination::reserve("--links", links.as_deref(), trace.as_ref())?;
        let entries = if trace.is_some() { *trace_limit } else { 0 };
        let file = memfd_create("rma-journal", MemfdFlags::CLOEXEC)?;
        let journal = Journal::create(file.into(), self.topology, entries)
            .context("cannot make the journal for the pictures")?;

        let mut report = run(&Self { journal: Some(journal.clone()), ..self.clone() })?;
        let mut drawn = PictureResults::default();
        match read(&journal) {
            Ok(recording) => {
                let (command, simulated) = (self.command_text(), self.simulated);
                let job = &Job { command, simulated, report: &report, recording: &recording };
                trace.into_iter().for_each(|to| drawn.add(to.fill(|out| trace::write(job, out))));
                links.into_iter().for_each(|to| drawn.add(to.fill(|out| links::write(job, out))));
            }
            Err(error) => drawn.add(Err(error.context("no pictures"))),
        }
        report.pictures = drawn;
        Ok(report)
    }

    fn command_text(&self) -> String {
        let name = self.program.file_name().unwrap_or_default();
        let words = [name].into_iter().chain(self.arguments.iter().map(AsRef::as_ref));
        let text = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        // XML has no way to write these.
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
    }
}

fn read(journal: &Journal) -> Result<Recording> {
    journal.read().context("cannot read the journal")?.context(
        "the program recorded no simulation: it ended before one began, \
         or was built with a kernel-rma-start that keeps no journal",
    )
}
