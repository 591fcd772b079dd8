//! What differs between QEMU, Linux processes and the simulator.

use std::os::fd::BorrowedFd;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use kernel_rma_hal::{Rank, WaitNote};
use rustix::process::Signal;

use crate::Traffic;
use crate::child::Child;
use crate::output::Stream;
use crate::program::Program;

/// A piece of what a process has printed.
pub(crate) enum Printed<'a> {
    Text(Stream, &'a [u8]),
    /// The process wants its unfinished line shown as it is.
    Flush,
}

/// A place where a job's processes run.
pub(crate) trait Target {
    /// How long a process's unfinished line may hold up the output of the others.
    const LINE_PATIENCE: Duration = Duration::from_millis(100);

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

    /// Gives `print` the meaning of what a process wrote to its standard output.
    fn decode(&mut self, _index: usize, bytes: &[u8], mut print: impl FnMut(Printed<'_>)) {
        print(Printed::Text(Stream::Output, bytes));
    }

    /// Passes a signal on to the program. Says no if that can neither catch nor ignore it.
    fn signal(&mut self, _index: usize, child: &Child, signal: Signal) -> bool {
        child.group.signal(signal);
        true
    }

    /// How the program has ended, given how its process has.
    fn status(&self, _index: usize, of_process: ExitStatus) -> ExitStatus {
        of_process
    }

    /// Hears that a process has passed, or has failed after finalising. The job goes on without it.
    fn passed(&mut self, _index: usize) {}

    /// Whether the fault plan has killed this process, so that the job goes on without it.
    fn has_killed(&self, _index: usize) -> bool {
        false
    }

    /// Does some of the launcher's own work, and says how long it may then sleep.
    fn work(&mut self) -> Result<Duration> {
        Ok(Duration::MAX)
    }

    /// A descriptor that becomes readable when there is more work.
    fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// What the node of a process has last said about its waiting.
    fn wait_note(&self, _rank: Rank) -> Option<WaitNote> {
        None
    }

    /// Whether the program of a node is gone although its process still runs, as after `exec`.
    fn is_gone(&self, _rank: Rank) -> bool {
        false
    }

    /// Makes every node that sleeps in a wait look again, and write a new note.
    fn wake_all(&mut self) {}

    /// Where the job runs, for its report.
    fn place(&self) -> String;

    fn traffic(&self) -> Option<Traffic>;
}
