//! The launcher's standard output and error, which all nodes and the launcher itself write to.
//!
//! A [`Merger`] decides the order of the nodes' bytes, and a [`Sink`] writes them on a thread of its
//! own. So no call here waits for the reader, and a stalled one cannot delay a signal or a time-out.

mod merger;
mod sink;

use std::io::{self, IsTerminal};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernel_rma_hal::Rank;
use merger::Merger;
use rustix::stdio;
use sink::Sink;

/// With this many bytes waiting for the reader, the nodes are made to wait too.
const BACKLOG: usize = 4 << 20;
/// The same in a job that is being ended, whose nodes must get on with saving their work.
const FINAL_BACKLOG: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Output,
    Errors,
}

/// Where a stream leads.
struct Destination {
    merger: Mutex<Merger>,
    sink: Sink,
}

/// Standard output, and standard error if that is another file. Sharing one keeps their order.
static DESTINATIONS: LazyLock<Vec<Destination>> = LazyLock::new(|| {
    let streams = [stdio::stdout(), stdio::stderr()];
    let files = streams.map(|fd| rustix::fs::fstat(fd).ok().map(|file| (file.st_dev, file.st_ino)));
    let distinct = if files[0] == files[1] { &streams[..1] } else { &streams };
    let open = |&fd| Destination { merger: Mutex::default(), sink: Sink::new(fd) };
    distinct.iter().map(open).collect()
});

impl Destination {
    fn merger(&self) -> MutexGuard<'_, Merger> {
        self.merger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stream {
    pub(crate) const BOTH: [Self; 2] = [Self::Output, Self::Errors];

    fn destination(self) -> &'static Destination {
        DESTINATIONS.get(self as usize).unwrap_or(&DESTINATIONS[0])
    }

    pub(crate) fn is_terminal(self) -> bool {
        match self {
            Self::Output => io::stdout().is_terminal(),
            Self::Errors => io::stderr().is_terminal(),
        }
    }

    /// Takes bytes of process number `index`. A line that they begin keeps other processes' output
    /// waiting until it ends, but no longer than `patience`.
    pub(crate) fn write(self, index: usize, label: Option<Rank>, bytes: &[u8], patience: Duration) {
        self.destination().merger().push(index, label, bytes, Instant::now() + patience);
    }

    /// Lets other processes' output follow the unfinished line of process number `index`.
    pub(crate) fn release(self, index: usize) {
        self.destination().merger().release(index);
    }

    /// Sends on what may go now, and says how soon more may.
    pub(crate) fn forward(self, ending: bool) -> Duration {
        let (destination, now) = (self.destination(), Instant::now());
        let mut merger = destination.merger();
        let (bytes, next) = merger.take(now);
        // Only a job that is being ended is still read when the backlog is full.
        if !(ending && destination.sink.backlog() > FINAL_BACKLOG && destination.sink.is_stalled())
        {
            destination.sink.write(&bytes);
        } else if !bytes.is_empty() {
            destination.sink.abandon();
        }
        next.map_or(Duration::MAX, |next| next - now)
    }

    /// Whether the nodes have to wait for the reader. If they are `ending` and the reader has
    /// stalled, they go on, and their output is dropped.
    pub(crate) fn is_congested(self, ending: bool) -> bool {
        let sink = &self.destination().sink;
        match ending {
            false => sink.backlog() > BACKLOG,
            true => sink.backlog() > FINAL_BACKLOG && !sink.is_stalled(),
        }
    }
}

/// Puts a line of the launcher's own on standard error.
pub(crate) fn notice(line: impl AsRef<[u8]>) {
    let destination = Stream::Errors.destination();
    destination.sink.write(&destination.merger().interject(line.as_ref()));
}

/// Sends on all that the nodes have written, once they have ended.
pub(crate) fn close() {
    DESTINATIONS.iter().for_each(|to| to.sink.write(&to.merger().finish()));
}

/// Fails if standard output cannot be written. A broken standard error does not stop a job.
pub(crate) fn check() -> Result<()> {
    let error = Stream::Output.destination().sink.error();
    error
        .map_or(Ok(()), |error| Err(io::Error::from(error)))
        .context("cannot write the job's output")
}

/// Waits until the readers have taken everything, and says whether standard output is whole.
///
/// Once `limit` gives a time, it stops waiting for a reader that has stalled or is not done by then.
pub(crate) fn drain(mut limit: impl FnMut() -> Option<Instant>) -> bool {
    for Destination { sink, .. } in DESTINATIONS.iter() {
        while !sink.await_empty(Duration::from_millis(50)) {
            let late = |limit| sink.is_stalled() || Instant::now() >= limit && sink.is_full();
            if limit().is_some_and(late) {
                sink.abandon();
            }
        }
    }
    !Stream::Output.destination().sink.is_abandoned()
}
