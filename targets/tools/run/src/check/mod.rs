//! `--check`: a thread that reads the ranks' events, and reports each race as it is found.

mod source;
mod text;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use kernel_rma_check::{Checker, Race, Ring, stream};
use memchr::memmem;

use crate::program::Program;
use crate::{Launch, Outcome, Report, child, output};

/// How much of the ring the checker reads at once.
const READ_BYTES: usize = 1 << 16;
/// A C program that is built for checking names this function. A Rust program has the variable's name.
const INSTRUMENTED: &str = "rma_check_access";
const REBUILD: &str =
    "build it with `rma-cc --check`, or in Rust with kernel-rma's feature `check`";

impl Launch {
    /// Runs a job, under the checker if that is asked for.
    pub(crate) fn checked(
        &self,
        program: &Program,
        run: impl FnOnce(&Self) -> Result<Report>,
    ) -> Result<Report> {
        if !self.check {
            return run(self);
        }
        let name = self.program.display();
        let has = |text: &str| memmem::find(&program.bytes, text.as_bytes()).is_some();
        ensure!(
            program.is_script() || has(INSTRUMENTED) || has(stream::VARIABLE),
            "--check needs a program that records its accesses, and {name} does not: {REBUILD}"
        );
        let (ring, file) = Ring::create().context("cannot make the checker's ring")?;
        let (ring, ranks) = (Arc::new(ring), self.topology.nodes());
        let read = ring.clone();
        let checker = thread::spawn(move || judge(&read, ranks));

        let report = run(&Self { events: Some(Arc::new(file)), ..self.clone() });
        ring.close();
        let verdict = checker.join().map_err(|_| anyhow!("the race checker has crashed"))?;
        let (mut report, (races, joined)) =
            (report?, verdict.context("the race checker has failed")?);
        if report.outcome == Outcome::Passed {
            ensure!(
                joined == ranks as usize,
                "{joined} of {ranks} ranks of {name} have started the runtime with its checker: {REBUILD}"
            );
            report.outcome = if races > 0 { Outcome::Raced } else { Outcome::Passed };
        }
        report.races = Some(races);
        Ok(report)
    }
}

/// Lets the process of `command` write to the checker's ring, or tells it that there is none.
pub(crate) fn prepare(events: Option<&File>, command: &mut Command) {
    // Without a descriptor the process records nothing, which the end of the job reports.
    match events.and_then(|file| file.try_clone().ok()) {
        Some(file) => {
            let descriptor = child::pass_descriptor(command, file.into());
            command.env(stream::VARIABLE, descriptor.to_string())
        }
        None => command.env_remove(stream::VARIABLE),
    };
}

/// Gives how many races it has reported, and how many ranks it has heard from.
fn judge(ring: &Ring, ranks: u32) -> io::Result<(usize, usize)> {
    let (mut checker, mut sources) = (Checker::new(ranks), source::Sources::default());
    // One line of the source can be many sites, as in a loop that the compiler has unrolled.
    let mut reported = HashSet::new();
    let mut report = |races: Vec<Race>| {
        for race in races {
            let calls = race.parties.each_ref().map(|party| sources.call(&party.site));
            let mut pair = [0, 1].map(|i| (calls[i].clone(), text::verb(&race.parties[i])));
            pair.sort();
            if reported.insert(pair) {
                let region = race.place.region.as_ref().map(|(_, site)| sources.call(site));
                output::notice(text::describe(&race, &calls, region.as_ref()));
            }
        }
    };
    let events = BufReader::with_capacity(READ_BYTES, ring.reader());
    stream::read(events, |rank, event| report(checker.take(rank, event)))?;
    report(checker.finish());
    Ok((reported.len(), checker.joined()))
}
