//! A process, and all that it starts, which cannot outlive the launcher.
//!
//! Each child leads a process group. The launcher adopts the members whose parents end, so it can
//! wait for the whole group. It signals a group only while it has a member to reap, which keeps the
//! group's id from being given to another.
#![expect(unsafe_code, reason = "runs code between fork and exec")]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};

use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::process::{self as sys, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions};

pub(crate) struct Child {
    pub(crate) group: Group,
    /// Readable once the process has ended.
    pub(crate) ended: OwnedFd,
    /// Standard output and error, non-blocking, until each is closed.
    pub(crate) pipes: [Option<File>; 2],
}

/// A process and all that it starts, which are killed on drop.
pub(crate) struct Group {
    leader: process::Child,
    status: Option<ExitStatus>,
    /// When this closes, the kernel kills the group: see [`die_with`].
    _lifeline: PipeWriter,
}

impl Group {
    fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }

    /// Whether the leader's status is still to be taken.
    pub(crate) fn has_leader(&self) -> bool {
        self.status.is_none()
    }

    /// Waits for the leader, and says how it ended.
    pub(crate) fn wait_for_leader(&mut self) -> io::Result<ExitStatus> {
        Ok(*self.status.insert(self.leader.wait()?))
    }

    /// Whether any process is left, such as the program of a wrapper script that has ended.
    pub(crate) fn has_members(&self) -> bool {
        self.has_leader()
            || loop {
                match sys::waitpgid(self.id(), WaitOptions::NOHANG) {
                    Ok(Some(_reaped)) => {}
                    alive => break alive.is_ok(),
                }
            }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // The leader may have left its group, which may then be empty.
        if self.has_leader() && sys::getpgid(Some(self.id())) != Ok(self.id()) {
            let _ = sys::kill_process(self.id(), signal);
        }
        if self.has_members() {
            let _ = sys::kill_process_group(self.id(), signal);
        }
    }

    /// Kills and reaps every process that is left.
    pub(crate) fn end(&mut self) -> io::Result<()> {
        self.signal(Signal::KILL);
        self.wait_for_leader()?;
        while matches!(sys::waitpgid(self.id(), WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
        Ok(())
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
        let (parent, (watched, lifeline)) = (sys::getpid(), io::pipe()?);
        sys::set_child_subreaper(Some(parent))?;
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let keep = keep.map(|fd| fd.as_raw_fd());
        // SAFETY: the closure makes only system calls, and `keep` is open until `spawn` returns.
        unsafe {
            command.pre_exec(move || {
                sys::set_parent_process_death_signal(Some(Signal::KILL))?;
                if sys::getppid() != Some(parent) {
                    return Err(Errno::SRCH.into());
                }
                die_with(&watched)?;
                let keep = keep.map(|fd| BorrowedFd::borrow_raw(fd));
                Ok(keep.map_or(Ok(()), |fd| fcntl_setfd(fd, FdFlags::empty()))?)
            });
        }
        let mut group = Group { leader: command.spawn()?, status: None, _lifeline: lifeline };
        let ended = sys::pidfd_open(group.id(), PidfdFlags::empty())?;
        let (stdout, stderr) = (group.leader.stdout.take(), group.leader.stderr.take());
        let pipes = [stdout.map(OwnedFd::from), stderr.map(OwnedFd::from)];
        for pipe in pipes.iter().flatten() {
            ioctl_fionbio(pipe.as_fd(), true)?;
        }
        Ok(Self { group, ended, pipes: pipes.map(|pipe| pipe.map(File::from)) })
    }
}

/// Has the kernel kill the calling process's group when the other end of `pipe` closes. That reaches
/// what a wrapper script has started, even if the launcher is killed and can do nothing itself.
fn die_with(pipe: &PipeReader) -> io::Result<()> {
    /// From Linux's `asm-generic/fcntl.h`.
    const F_SETSIG: libc::c_int = 10;
    let group = sys::getpid().as_raw_pid();
    let settings = [
        (libc::F_SETOWN, -group),
        (F_SETSIG, libc::SIGKILL),
        (libc::F_SETFL, libc::O_ASYNC),
        (libc::F_SETFD, 0),
    ];
    for (setting, value) in settings {
        // SAFETY: each of these commands takes an integer, and touches no memory.
        if unsafe { libc::fcntl(pipe.as_raw_fd(), setting, value) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Lets the process of `command`, and no other, inherit `file`. Gives its descriptor there.
pub(crate) fn pass_descriptor(command: &mut Command, file: OwnedFd) -> RawFd {
    let descriptor = file.as_raw_fd();
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
    descriptor
}

/// Makes room for the descriptors that a job of `nodes` processes needs.
pub(crate) fn reserve_descriptors(nodes: u32) -> anyhow::Result<()> {
    let needed = 8 * u64::from(nodes) + 64;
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
