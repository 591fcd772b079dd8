//! A process that cannot outlive the launcher.
//!
//! Invariant: a child is not reaped until its process group has been killed, so its id is never
//! another process's. Between `fork` and `exec` it makes system calls only.
#![expect(unsafe_code, reason = "runs code between fork and exec")]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};

use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::process::{self as sys, Pid, PidfdFlags, Resource, Rlimit, Signal};

pub(crate) struct Child {
    group: Group,
    /// Readable once the process has ended.
    pub(crate) ended: OwnedFd,
    /// Standard output and error, non-blocking, until each is closed.
    pub(crate) pipes: [Option<File>; 2],
}

/// A process and all that it starts, which are killed on drop.
struct Group {
    leader: process::Child,
    status: Option<ExitStatus>,
}

impl Group {
    fn end(&mut self) -> io::Result<ExitStatus> {
        if let Some(status) = self.status {
            return Ok(status);
        }
        // The leader may have left its group, which may then be empty.
        let _ = sys::kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
        self.leader.kill()?;
        Ok(*self.status.insert(self.leader.wait()?))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl Child {
    /// Starts `command`, which inherits `keep`. It is killed if the calling thread ends.
    pub(crate) fn spawn(
        mut command: Command,
        input: Stdio,
        keep: Option<BorrowedFd<'_>>,
    ) -> io::Result<Self> {
        let (parent, keep) = (sys::getpid(), keep.map(|fd| fd.as_raw_fd()));
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        // SAFETY: the closure makes only system calls, and `keep` is open until `spawn` returns.
        unsafe {
            command.pre_exec(move || {
                sys::set_parent_process_death_signal(Some(Signal::KILL))?;
                if sys::getppid() != Some(parent) {
                    return Err(Errno::SRCH.into());
                }
                let keep = keep.map(|fd| BorrowedFd::borrow_raw(fd));
                Ok(keep.map_or(Ok(()), |fd| fcntl_setfd(fd, FdFlags::empty()))?)
            });
        }
        let mut group = Group { leader: command.spawn()?, status: None };
        let ended = sys::pidfd_open(Pid::from_child(&group.leader), PidfdFlags::empty())?;
        let (stdout, stderr) = (group.leader.stdout.take(), group.leader.stderr.take());
        let pipes = [stdout.map(OwnedFd::from), stderr.map(OwnedFd::from)];
        for pipe in pipes.iter().flatten() {
            ioctl_fionbio(pipe.as_fd(), true)?;
        }
        Ok(Self { group, ended, pipes: pipes.map(|pipe| pipe.map(File::from)) })
    }

    pub(crate) fn running(&self) -> bool {
        self.group.status.is_none()
    }

    /// Kills what is left of the process and its group, and says how it ended.
    pub(crate) fn end(&mut self) -> io::Result<ExitStatus> {
        self.group.end()
    }
}

/// Lets the process of `command`, and no other, inherit `file`. Gives its descriptor there.
pub(crate) fn bequeath(command: &mut Command, file: OwnedFd) -> RawFd {
    let descriptor = file.as_raw_fd();
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
    descriptor
}

/// Makes room for the descriptors that a job of `nodes` processes needs.
pub(crate) fn reserve_descriptors(nodes: u32) -> anyhow::Result<()> {
    let needed = 5 * u64::from(nodes) + 64;
    let Rlimit { current, maximum } = sys::getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let limit = maximum.unwrap_or(u64::MAX);
        anyhow::ensure!(
            needed <= limit,
            "too many nodes: {nodes} need {needed} open files, and the limit (ulimit -Hn) is {limit}"
        );
        sys::setrlimit(Resource::Nofile, Rlimit { current: Some(needed), maximum })?;
    }
    Ok(())
}
