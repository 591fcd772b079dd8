//! The launcher's standard input, which is node 0's.

use std::io::{self, IsTerminal, Write};
use std::os::fd::BorrowedFd;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::stdio::stdin;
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
