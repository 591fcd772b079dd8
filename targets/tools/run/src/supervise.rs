//! Watches a job's processes until all have passed or one has not.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_image::{Crash, Lines};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::child::Child;
use crate::output::write_line;
use crate::program::Program;
use crate::{Launch, Outcome, Report, Traffic};

/// The longest sleep, which bounds the wait for a signal that came just before it.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

/// What differs between QEMU, Linux processes and the simulator.
pub(crate) trait Target {
    /// How many processes the job has.
    fn processes(&self) -> usize;

    /// Starts process number `index`.
    fn spawn(&mut self, index: usize) -> Result<Child>;

    /// What that process runs.
    fn program(&self, index: usize) -> &Program;

    /// The node that a process is, unless it holds many.
    fn rank(&self, index: usize) -> Option<Rank> {
        Some(Rank(index as u32))
    }

    /// Turns what a process wrote to its standard output into text.
    fn decode(&mut self, _index: usize, bytes: &[u8], text: &mut Vec<u8>) {
        text.extend(bytes);
    }

    /// Takes a line of standard output that is meant for the launcher.
    fn intercept(&mut self, _line: &[u8]) -> bool {
        false
    }

    /// Hears that a process has exited with status zero.
    fn passed(&mut self, _index: usize) {}

    /// Whether the fault plan has killed this process, so that the job goes on without it.
    fn has_killed(&self, _index: usize) -> bool {
        false
    }

    /// Does some of the launcher's own work, and says how long it may then sleep.
    fn work(&mut self) -> Duration {
        Duration::MAX
    }

    /// What the node of a process has last said about its waiting.
    fn wait_note(&self, _rank: Rank) -> Option<WaitNote> {
        None
    }

    /// Where the job runs, for its report.
    fn place(&self) -> String;

    fn traffic(&self) -> Option<Traffic>;
}

#[derive(Clone, Copy)]
enum Source {
    Output = 0,
    Errors = 1,
    Exit,
}

struct Process {
    child: Child,
    lines: [Lines; 2],
    /// The latest panic or trap that it has reported.
    crash: Option<Crash>,
}

struct Job<'a, T> {
    launch: &'a Launch,
    target: T,
    processes: Vec<Process>,
    buffer: Vec<u8>,
    /// The process whose failure has ended the job.
    culprit: Option<usize>,
}

/// Runs the job. On every path out of here, its processes are dead and reaped.
pub(crate) fn supervise(launch: &Launch, target: impl Target) -> Result<Report> {
    let start = Instant::now();
    let mut job =
        Job { launch, target, processes: Vec::new(), buffer: vec![0; 64 << 10], culprit: None };
    let outcome = job.watch(launch.timeout.and_then(|timeout| start.checked_add(timeout)))?;
    let stuck = matches!(outcome, Outcome::TimedOut { .. } | Outcome::Interrupted(_));
    let ranks: Vec<_> =
        job.running().filter(|_| stuck).filter_map(|i| job.target.rank(i)).collect();
    for index in 0..job.processes.len() {
        job.processes[index].child.end()?;
        job.drain(index)?;
    }
    // Read only now, when no node can be half-way through a note any more.
    let waits =
        ranks.into_iter().filter_map(|rank| Some((rank, job.target.wait_note(rank)?))).collect();
    let (place, traffic) = (job.target.place(), job.target.traffic());
    Ok(Report {
        outcome,
        topology: launch.topology,
        place,
        traffic,
        elapsed: start.elapsed(),
        waits,
        pictures: Default::default(),
        crash: job.explain_crash(),
    })
}

impl<T: Target> Job<'_, T> {
    fn watch(&mut self, deadline: Option<Instant>) -> Result<Outcome> {
        loop {
            // Relaxed: the number is all that the signal handler passes.
            if let signal @ 1.. = self.launch.interrupt.load(Ordering::Relaxed) {
                return Ok(Outcome::Interrupted(signal as i32));
            }
            // One process a round, so that a large job can fail or be stopped while it starts.
            let starting = self.processes.len() < self.target.processes();
            if starting {
                let child = self.target.spawn(self.processes.len())?;
                self.processes.push(Process { child, lines: Default::default(), crash: None });
            } else if self.running().next().is_none() {
                return Ok(Outcome::Passed);
            }
            let left = deadline.map_or(Duration::MAX, |end| end.duration_since(Instant::now()));
            if left.is_zero() {
                let running = self.running().filter_map(|index| self.target.rank(index)).collect();
                return Ok(Outcome::TimedOut { running });
            }
            let sleep = self.target.work().min(left).min(LONGEST_SLEEP);
            for (index, source) in self.ready(if starting { Duration::ZERO } else { sleep })? {
                if let Source::Exit = source {
                    let status = self.processes[index].child.end()?;
                    self.drain(index)?;
                    if !status.success() && !self.target.has_killed(index) {
                        self.culprit = Some(index);
                        return Ok(Outcome::Failed { rank: self.target.rank(index), status });
                    }
                    self.target.passed(index);
                } else {
                    self.forward(index, source)?;
                }
            }
        }
    }

    fn explain_crash(&self) -> Vec<String> {
        let explain = |index: usize| {
            Some(self.processes[index].crash.as_ref()?.explain(&self.target.program(index).bytes))
        };
        self.culprit.and_then(explain).unwrap_or_default()
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.processes.len()).filter(|&index| self.processes[index].child.running())
    }

    /// Sleeps until a process writes or ends.
    fn ready(&self, timeout: Duration) -> Result<Vec<(usize, Source)>> {
        let (mut sources, mut fds) = (Vec::new(), Vec::new());
        for index in self.running() {
            let child = &self.processes[index].child;
            let [output, errors] = child.pipes.each_ref().map(|p| p.as_ref().map(AsFd::as_fd));
            let exit = Some(child.ended.as_fd());
            for (source, fd) in
                [(Source::Output, output), (Source::Errors, errors), (Source::Exit, exit)]
            {
                sources.extend(fd.map(|_| (index, source)));
                fds.extend(fd.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
            }
        }
        match poll(&mut fds, Some(&Timespec::try_from(timeout)?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error).context("cannot wait for the nodes"),
        }
        let events = sources.into_iter().zip(fds);
        Ok(events.filter(|(_, fd)| !fd.revents().is_empty()).map(|(source, _)| source).collect())
    }

    /// Passes on all that an ended process wrote.
    fn drain(&mut self, index: usize) -> Result<()> {
        for source in [Source::Output, Source::Errors] {
            while self.forward(index, source)? {}
            let Process { lines, crash, .. } = &mut self.processes[index];
            lines[source as usize]
                .finish(|line| emit(&mut self.target, crash, index, source, line))?;
        }
        Ok(())
    }

    /// Reads a pipe once, passes on its whole lines, and says whether it may hold more.
    fn forward(&mut self, index: usize, source: Source) -> Result<bool> {
        let Process { child, lines, crash } = &mut self.processes[index];
        let pipe = &mut child.pipes[source as usize];
        let bytes = match pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut self.buffer)) {
            Ok(0) => {
                *pipe = None;
                return Ok(false);
            }
            Ok(count) => &self.buffer[..count],
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error).context("cannot read a node's output"),
        };
        let mut text = Vec::new();
        match source {
            Source::Output => self.target.decode(index, bytes, &mut text),
            _ => text.extend(bytes),
        }
        lines[source as usize]
            .push(&text, |line| emit(&mut self.target, crash, index, source, line))
            .context("cannot write the job's output")?;
        Ok(true)
    }
}

fn emit(
    target: &mut impl Target,
    crash: &mut Option<Crash>,
    index: usize,
    source: Source,
    line: &[u8],
) -> io::Result<()> {
    *crash = Crash::parse(line).or(crash.take());
    match source {
        Source::Output if target.intercept(line) => Ok(()),
        Source::Output => write_line(io::stdout(), target.rank(index), line),
        _ => write_line(io::stderr(), target.rank(index), line),
    }
}
