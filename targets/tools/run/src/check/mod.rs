//! `--check`: a thread that reads the ranks' events, and reports each race as it is found.

mod source;
mod text;

use std::collections::HashSet;
use std::io::{self, BufReader, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kernel_rma_check::{Checker, Race, stream};
use memchr::memmem;

use crate::program::Program;
use crate::{Launch, Outcome, Report, child, output};

/// As much as Linux allows by default. The ranks wait when the pipe is full.
const PIPE_BYTES: usize = 1 << 20;
/// After a read that has found little, the checker leaves the ranks its core for this long.
const PAUSE: Duration = Duration::from_millis(1);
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
        let (reader, writer) = io::pipe().context("cannot make the checker's pipe")?;
        // A smaller pipe only makes the ranks wait more often.
        let _ = rustix::pipe::fcntl_setpipe_size(writer.as_fd(), PIPE_BYTES);
        let (writer, ranks) = (Arc::new(writer), self.topology.nodes());
        let checker = thread::spawn(move || judge(reader, ranks));

        let report = run(&Self { events: Some(writer.clone()), ..self.clone() });
        // It fails only if the checker has, which says why.
        let _ = stream::end(&*writer);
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

/// Lets the process of `command` write to the checker's pipe, or tells it that there is none.
pub(crate) fn prepare(events: Option<&PipeWriter>, command: &mut Command) {
    // Without a descriptor the process records nothing, which the end of the job reports.
    match events.and_then(|pipe| pipe.try_clone().ok()) {
        Some(pipe) => {
            let descriptor = child::pass_descriptor(command, pipe.into());
            command.env(stream::VARIABLE, descriptor.to_string())
        }
        None => command.env_remove(stream::VARIABLE),
    };
}

/// Reads in large pieces, so that a rank's write seldom has to wake the checker.
struct Patient(PipeReader, bool);

impl Read for Patient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(pipe, found_little) = self;
        if *found_little {
            thread::sleep(PAUSE);
        }
        pipe.read(buffer).inspect(|&len| *found_little = len < buffer.len() / 64)
    }
}

/// Gives how many races it has reported, and how many ranks it has heard from.
fn judge(pipe: PipeReader, ranks: u32) -> io::Result<(usize, usize)> {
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
    let events = BufReader::with_capacity(PIPE_BYTES, Patient(pipe, false));
    stream::read(events, |rank, event| report(checker.take(rank, event)))?;
    report(checker.finish());
    Ok((reported.len(), checker.joined()))
}
