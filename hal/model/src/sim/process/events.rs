//! What the simulator waits for while a rank has its turn. All ranks share these few descriptors,
//! since only one runs at a time.
//!
//! Invariant: the system calls get only what their manual pages ask for, and each new descriptor has
//! one owner.
#![expect(unsafe_code, reason = "uses epoll, eventfd and signalfd")]

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::{mem, ptr};

use super::{checked, replace_descriptor};

pub(super) enum Event<'a> {
    /// The rank has ended its turn.
    Bell,
    /// One or more children have ended.
    Ending,
    Output(&'a [u8]),
    Errors(&'a [u8]),
}

pub(super) struct Events {
    epoll: File,
    bell: File,
    endings: File,
    /// The ranks' standard output and error.
    pipes: [(PipeReader, PipeWriter); 2],
    /// The signals that were blocked, and the action for `SIGCHLD`, as the program is to have them.
    inherited: (libc::sigset_t, libc::sighandler_t),
    buffer: Box<[u8]>,
}

impl Events {
    pub(super) fn new() -> io::Result<Self> {
        let pipes = [io::pipe()?, io::pipe()?];
        // SAFETY: the sets are initialised before they are read, and each descriptor is new.
        let (epoll, bell, endings, inherited) = unsafe {
            let own = |descriptor| checked(descriptor).map(|it| File::from_raw_fd(it));
            let (mut child, mut blocked) = mem::zeroed();
            libc::sigemptyset(&mut child);
            libc::sigaddset(&mut child, libc::SIGCHLD);
            libc::sigprocmask(libc::SIG_BLOCK, &child, &mut blocked);
            (
                own(libc::epoll_create1(libc::EPOLL_CLOEXEC))?,
                own(libc::eventfd(0, libc::EFD_CLOEXEC))?,
                own(libc::signalfd(-1, &child, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?,
                // If it were ignored, the kernel would reap the children.
                (blocked, libc::signal(libc::SIGCHLD, libc::SIG_DFL)),
            )
        };
        let watch = |source: &dyn AsRawFd, flags: libc::c_int| {
            let (epoll, source) = (epoll.as_raw_fd(), source.as_raw_fd());
            let events = (libc::EPOLLIN | flags) as u32;
            let mut event = libc::epoll_event { events, u64: source as u64 };
            // SAFETY: the call only reads the event.
            checked(unsafe { libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, source, &mut event) })
        };
        // Each write is an edge, so the bell need never be read.
        watch(&bell, libc::EPOLLET)?;
        watch(&endings, 0)?;
        for (reader, _) in &pipes {
            watch(reader, 0)?;
            // SAFETY: the call touches no memory.
            checked(unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
        }
        Ok(Self { epoll, bell, endings, pipes, inherited, buffer: vec![0; 64 << 10].into() })
    }

    /// In a rank's process: makes the pipes its standard output and error, and keeps only the bell.
    pub(super) fn into_bell(self) -> io::Result<File> {
        replace_descriptor(libc::STDOUT_FILENO, &self.pipes[0].1)?;
        replace_descriptor(libc::STDERR_FILENO, &self.pipes[1].1)?;
        // SAFETY: this puts back what `new` found.
        unsafe {
            libc::signal(libc::SIGCHLD, self.inherited.1);
            libc::sigprocmask(libc::SIG_SETMASK, &self.inherited.0, ptr::null_mut());
        }
        Ok(self.bell)
    }

    /// Calls `each` for all that has happened, after waiting for something if it is to `block`.
    pub(super) fn take(
        &mut self,
        block: bool,
        mut each: impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { epoll, bell, endings, pipes: [(output, _), (errors, _)], buffer, .. } = self;
        let mut ready = [libc::epoll_event { events: 0, u64: 0 }; 4];
        let (room, timeout) = (ready.len() as libc::c_int, if block { -1 } else { 0 });
        // SAFETY: the array has that room.
        let count =
            unsafe { libc::epoll_wait(epoll.as_raw_fd(), ready.as_mut_ptr(), room, timeout) };
        let count = match checked(count) {
            Err(error) if error.kind() == ErrorKind::Interrupted => 0,
            count => count? as usize,
        };
        for source in ready[..count].iter().map(|event| event.u64 as libc::c_int) {
            if source == bell.as_raw_fd() {
                each(Event::Bell)?;
            } else if source == endings.as_raw_fd() {
                drain(endings, buffer, |_| each(Event::Ending))?;
            } else if source == output.as_raw_fd() {
                drain(output, buffer, |bytes| each(Event::Output(bytes)))?;
            } else {
                drain(errors, buffer, |bytes| each(Event::Errors(bytes)))?;
            }
        }
        Ok(())
    }
}

/// Reads until `source`, which never ends, has no more for now.
fn drain(
    source: &mut impl Read,
    buffer: &mut [u8],
    mut each: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    loop {
        match source.read(buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            count => each(&buffer[..count?])?,
        }
    }
}
