//! The launcher's standard input, which is node 0's.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::BorrowedFd;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::stdio::{dup2_stdin, stdin};
use rustix::termios::tcgetpgrp;

/// How often a launcher in the background looks whether it has come to the foreground.
const RETRY: Duration = Duration::from_millis(250);

/// The standard input of a Linux process that holds node 0.
///
/// A file or a pipe is passed as it is, so the process takes only what it reads, and may seek. A
/// terminal is copied through a pipe, since a node is not in its foreground process group.
pub(crate) fn for_process() -> io::Result<Stdio> {
    if !io::stdin().is_terminal() {
        return Ok(Stdio::inherit());
    }
    let (reader, mut writer) = io::pipe()?;
    thread::Builder::new().spawn(move || {
        let mut buffer = [0; 4096];
        loop {
            match read(&mut buffer, RETRY) {
                Ok(None) => {}
                Ok(Some(count @ 1..)) if writer.write_all(&buffer[..count]).is_ok() => {}
                _ => return,
            }
        }
    })?;
    Ok(reader.into())
}

/// Standard input, unless it is a terminal and the launcher runs in its background. What is typed
/// then is for another program, and reading it would stop the launcher.
pub(crate) fn descriptor() -> Option<BorrowedFd<'static>> {
    let background = tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != getpgrp());
    (!background).then(stdin)
}

/// Reads some input, if any comes within `timeout`. At the input's end the count is zero.
pub(crate) fn read(buffer: &mut [u8], timeout: Duration) -> Result<Option<usize>, Errno> {
    let watched = descriptor().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    let ready = poll(&mut Vec::from_iter(watched), Timespec::try_from(timeout).ok().as_ref());
    let Some(input) = descriptor().filter(|_| ready == Ok(1)) else { return Ok(None) };
    match rustix::io::read(input, buffer) {
        Err(Errno::AGAIN | Errno::INTR) => Ok(None),
        result => result.map(Some),
    }
}

/// Standard input for several runs of a job, each of which is to read it from the same point.
pub(crate) struct Repeated {
    source: File,
    /// Where a file starts. A pipe has no position, so what has been read from it is `kept`.
    start: Option<u64>,
    kept: Vec<u8>,
}

impl Repeated {
    pub(crate) fn new() -> io::Result<Self> {
        let mut source = File::from(stdin().try_clone_to_owned()?);
        Ok(Self { start: source.stream_position().ok(), source, kept: Vec::new() })
    }

    /// Has standard input start afresh for `run`. At a terminal, each run reads what is typed next.
    pub(crate) fn give<R>(&mut self, run: impl FnOnce() -> R) -> io::Result<R> {
        if self.source.is_terminal() {
            return Ok(run());
        }
        if let Some(start) = self.start {
            return self.source.seek(SeekFrom::Start(start)).map(|_| run());
        }
        let (reader, writer) = io::pipe()?;
        dup2_stdin(reader)?;
        let original = self.source.try_clone()?;
        thread::scope(|scope| {
            let feeder = scope.spawn(|| self.feed(writer));
            let result = run();
            // That closes the pipe, which ends the feeder.
            dup2_stdin(original)?;
            match feeder.join() {
                Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
                _ => Ok(result),
            }
        })
    }

    /// Writes what has been kept, and then what more comes, until that ends or `pipe` has no reader.
    fn feed(&mut self, mut pipe: PipeWriter) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        pipe.write_all(&self.kept)?;
        loop {
            let mut watched =
                [PollFd::new(&self.source, PollFlags::IN), PollFd::new(&pipe, PollFlags::empty())];
            rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
            let is_closed = !watched[1].revents().is_empty();
            let count = if is_closed { 0 } else { self.source.read(&mut buffer)? };
            if count == 0 {
                return Ok(());
            }
            self.kept.extend(&buffer[..count]);
            pipe.write_all(&buffer[..count])?;
        }
    }
}
