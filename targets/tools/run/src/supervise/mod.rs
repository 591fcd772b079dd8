//! Watches a job's processes until it ends, and decides when they are killed.
//!
//! | Event | What happens to the nodes that still run |
//! |---|---|
//! | the time runs out | they are killed |
//! | a node fails | they are killed, but not within the grace period of a signal |
//! | a node fails after finalising | they go on |
//! | a node waits for one that has left | they are killed |
//! | `SIGINT`, `SIGTERM` | they get the signal, and are killed after the grace period |
//! | `SIGUSR1`, `SIGUSR2` | they get the signal |
//!
//! The first event that ends the job gives its outcome.

mod process;

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_linux::{RankState, Watchdog};
use process::Process;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::Signal;

use crate::output::{self, Stream};
use crate::signals::terminates;
use crate::target::Target;
use crate::{Launch, Outcome, Report};

/// The longest sleep, which bounds the wait for a signal that came just before it.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// The sleep while the launcher waits for something that cannot wake it.
const SHORT_SLEEP: Duration = Duration::from_millis(5);
/// A second signal that comes later than this ends the grace period. `timeout` sends two at once.
const REPEAT: Duration = Duration::from_secs(1);
/// How long a slow reader may take over the last output of a job that is cut short.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

struct Job<'a, T> {
    launch: &'a Launch,
    target: T,
    processes: Vec<Process>,
    buffer: Vec<u8>,
    timeout: Option<Instant>,
    outcome: Option<Outcome>,
    /// The process whose failure is the outcome.
    culprit: Option<usize>,
    /// The nodes that were running at the time-out or the signal.
    unfinished: Vec<Rank>,
    /// When `SIGINT` or `SIGTERM` first came.
    terminated: Option<Instant>,
    /// The end of the grace period of the latest signal, or the job's start.
    grace_end: Instant,
    /// When the processes that are left will be killed.
    kill_time: Option<Instant>,
    watchdog: Watchdog,
    /// When the watchdog last checked the nodes.
    checked: Instant,
}

/// Puts the launcher's closing `lines` on standard error. It waits for their reader as it did for
/// that of the job's output: no longer than the time limit, or until a signal.
pub(crate) fn conclude(launch: &Launch, report: &Report, lines: &[String]) {
    lines.iter().for_each(output::notice);
    let start = Instant::now();
    let cut_short = matches!(report.outcome, Outcome::TimedOut { .. } | Outcome::Interrupted(_));
    let mut limit = cut_short.then(|| start + LAST_OUTPUT);
    output::drain(|| {
        let late = launch.timeout.is_some_and(|time| report.elapsed + start.elapsed() >= time);
        if late || launch.signals.take().any(terminates) {
            limit.get_or_insert(Instant::now() + LAST_OUTPUT);
        }
        limit
    });
}

/// Runs the job. On every path out of here, its processes are dead and reaped.
pub(crate) fn supervise(launch: &Launch, target: impl Target) -> Result<Report> {
    let start = Instant::now();
    let mut job = Job {
        launch,
        target,
        processes: Vec::new(),
        buffer: vec![0; 64 << 10],
        timeout: launch.timeout.and_then(|timeout| start.checked_add(timeout)),
        outcome: None,
        culprit: None,
        unfinished: Vec::new(),
        terminated: None,
        grace_end: start,
        kill_time: None,
        watchdog: Watchdog::default(),
        checked: start,
    };
    let watched = job.watch();
    job.processes.iter().for_each(|process| process.child.group.signal(Signal::KILL));
    for process in &mut job.processes {
        process.end(&mut job.target, &mut job.buffer)?;
    }
    let elapsed = start.elapsed();
    output::close();
    let output_is_whole = job.await_readers();
    watched.and_then(|()| output::check())?;

    // Read only now, when no node can be half-way through a note any more.
    let note = |&rank| Some((rank, job.target.wait_note(rank)?));
    let explain = |index: usize| job.processes[index].explain_crash(job.target.program(index));
    Ok(Report {
        topology: launch.topology,
        place: job.target.place(),
        traffic: job.target.traffic(),
        races: None,
        elapsed,
        waits: job.unfinished.iter().filter_map(note).collect(),
        crash: job.culprit.map(explain).unwrap_or_default(),
        pictures: Default::default(),
        output_is_whole,
        outcome: job.outcome.unwrap_or(Outcome::Passed),
    })
}

impl<T: Target> Job<'_, T> {
    /// Returns when all processes have ended, or those that are left are to be killed.
    fn watch(&mut self) -> Result<()> {
        // Whether a group has lost its leader, and how long output is held behind a line.
        let (mut leaderless, mut held) = (false, Duration::MAX);
        loop {
            let launch = self.launch;
            launch.signals.take().for_each(|signal| self.pass_on(signal));
            // One process a round, so that a large job can fail or be stopped while it starts.
            let starting =
                self.processes.len() < self.target.processes() && self.kill_time.is_none();
            if starting {
                let index = self.processes.len();
                let (child, rank) = (self.target.spawn(index)?, self.target.rank(index));
                let labels = Stream::BOTH.map(|stream| rank.filter(|_| launch.labels(stream)));
                self.processes.push(Process::new(index, child, labels));
            }
            let now = Instant::now();
            if self.processes.iter().all(Process::is_over)
                || self.kill_time.is_some_and(|time| now >= time)
                || self.is_abandoned(now)
            {
                return Ok(());
            }
            if self.timeout.is_some_and(|time| now >= time) {
                self.cut_short(Outcome::TimedOut { running: self.running_nodes() });
                return Ok(());
            }

            let ending = self.kill_time.is_some();
            let congested = Stream::BOTH.map(|stream| stream.is_congested(ending));
            let mut sleep = self.target.work()?.min(LONGEST_SLEEP);
            for time in [self.timeout, self.kill_time].into_iter().flatten() {
                sleep = sleep.min(time - now);
            }
            if leaderless || congested.contains(&true) {
                sleep = sleep.min(SHORT_SLEEP);
            }
            // Under QEMU, the pipe of standard output carries both streams.
            let readable = [!congested.contains(&true), !congested[Stream::Errors as usize]];
            self.poll(readable, if starting { Duration::ZERO } else { sleep.min(held) })?;
            leaderless = self.sweep()?;
            // The rest of a line may lie in a pipe that was not read.
            let read = Stream::BOTH.into_iter().filter(|&stream| readable[stream as usize]);
            held = read.map(|stream| stream.forward(ending)).min().unwrap_or(Duration::MAX);
            output::check()?;
        }
    }

    fn running_nodes(&self) -> Vec<Rank> {
        let running = self.processes.iter().filter(|process| process.child.group.has_leader());
        running.filter_map(|process| self.target.rank(process.index)).collect()
    }

    /// Makes a time-out, a signal or an endless wait the outcome, unless there is one already.
    fn cut_short(&mut self, outcome: Outcome) {
        if self.outcome.is_none() {
            (self.outcome, self.unfinished) = (Some(outcome), self.running_nodes());
        }
    }

    fn kill_by(&mut self, time: Instant) {
        self.kill_time = Some(self.kill_time.map_or(time, |earlier| earlier.min(time)));
    }

    fn pass_on(&mut self, signal: Signal) {
        let now = Instant::now();
        if terminates(signal) {
            match self.terminated {
                Some(first) if now - first > REPEAT => return self.kill_by(now),
                Some(_) => return,
                None => self.terminated = Some(now),
            }
        }
        self.grace_end = now + self.launch.grace;
        let mut ends_the_job = terminates(signal);
        for Process { index, child, .. } in self.processes.iter().filter(|p| !p.is_over()) {
            if !self.target.signal(*index, child, signal) {
                child.group.signal(Signal::KILL);
                ends_the_job = true;
            }
        }
        if ends_the_job {
            self.cut_short(Outcome::Interrupted(signal.as_raw()));
            self.kill_by(self.grace_end);
        }
    }

    /// Ends the groups whose leaders have gone, but leaves their other members a signal's grace
    /// period. Says whether any such group is left.
    fn sweep(&mut self) -> Result<bool> {
        let mut left = false;
        for process in self.processes.iter_mut().filter(|process| process.is_leaderless()) {
            if Instant::now() < self.grace_end && process.child.group.has_members() {
                left = true;
            } else {
                process.end(&mut self.target, &mut self.buffer)?;
            }
        }
        Ok(left)
    }

    /// Whether a node waits for one that has left. A fault plan may delay a packet for any time, so
    /// under one no wait is judged. Nor is one in a grace period, when other nodes may be saving.
    fn is_abandoned(&mut self, now: Instant) -> bool {
        if now - self.checked < Watchdog::INTERVAL
            || self.processes.len() < self.target.processes()
            || now < self.grace_end
            || !self.launch.faults.is_empty()
        {
            return false;
        }
        self.checked = now;
        let note = |process: &Process| self.target.wait_note(self.target.rank(process.index)?);
        if !self.processes.iter().filter_map(note).any(|note| note.is_waiting()) {
            return false;
        }
        let state = |process: &Process| {
            let rank = self.target.rank(process.index)?;
            let gone = !process.child.group.has_leader() || self.target.is_gone(rank);
            note(process).map(|note| if gone { RankState::Gone } else { RankState::Present(note) })
        };
        let states: Option<Vec<_>> = self.processes.iter().map(state).collect();
        let Some(states) = states.filter(|all| all.iter().any(RankState::has_left)) else {
            return false;
        };
        self.target.wake_all();
        let traffic = self.target.traffic().map_or(0, |traffic| traffic.bytes);
        let Some(abandoned) = self.watchdog.check(&states, traffic) else { return false };
        self.cut_short(Outcome::Abandoned(abandoned));
        true
    }

    /// Sleeps until a process ends or writes to a `readable` stream, and deals with that.
    fn poll(&mut self, readable: [bool; 2], timeout: Duration) -> Result<()> {
        // Each descriptor's process, and its stream or else `None` for the process's end.
        let (mut sources, mut fds) = (Vec::new(), Vec::new());
        for Process { index, child, .. } in self.processes.iter().filter(|p| !p.is_over()) {
            let pipes = Stream::BOTH.map(|stream| {
                let pipe = child.pipes[stream as usize].as_ref();
                (Some(stream), pipe.filter(|_| readable[stream as usize]).map(AsFd::as_fd))
            });
            let end = (None, child.group.has_leader().then(|| child.ended.as_fd()));
            for (stream, fd) in pipes.into_iter().chain([end]) {
                sources.extend(fd.map(|_| (*index, stream)));
                fds.extend(fd.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
            }
        }
        fds.extend(self.target.wakeup().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        match poll(&mut fds, Some(&Timespec::try_from(timeout)?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error).context("cannot wait for the nodes"),
        }
        let events = sources.into_iter().zip(fds).filter(|(_, fd)| !fd.revents().is_empty());
        for (index, stream) in events.map(|(source, _)| source).collect::<Vec<_>>() {
            match stream {
                Some(stream) => {
                    self.processes[index].read(stream, &mut self.target, &mut self.buffer)?;
                }
                None => self.reap(index)?,
            }
        }
        Ok(())
    }

    /// Deals with the end of a process.
    fn reap(&mut self, index: usize) -> Result<()> {
        let status = self.processes[index].child.group.wait_for_leader()?;
        let (status, rank) = (self.target.status(index, status), self.target.rank(index));
        let failed = !status.success() && !self.target.has_killed(index);
        if failed && self.outcome.is_none() {
            (self.outcome, self.culprit) = (Some(Outcome::Failed { rank, status }), Some(index));
        }
        if failed && rank.and_then(|rank| self.target.wait_note(rank)) != Some(WaitNote::FINALISED)
        {
            self.kill_by(self.grace_end);
        } else {
            self.target.passed(index);
        }
        Ok(())
    }

    /// Waits until the job's output has been read, and says whether all of it was. The time limit
    /// and signals apply to this wait too.
    fn await_readers(&mut self) -> bool {
        let (mut limit, mut cause) = (None, None);
        let whole = output::drain(|| {
            let signal = self.launch.signals.take().filter(|&signal| terminates(signal)).last();
            let late = self.timeout.is_some_and(|time| Instant::now() >= time);
            let event = signal.map(|signal| Outcome::Interrupted(signal.as_raw()));
            cause =
                cause.take().or(event).or(late.then_some(Outcome::TimedOut { running: vec![] }));
            if cause.is_some() || self.terminated.is_some() {
                limit.get_or_insert(self.grace_end.max(Instant::now() + LAST_OUTPUT));
            }
            limit
        });
        self.outcome = self.outcome.take().or(cause.filter(|_| !whole));
        whole
    }
}
