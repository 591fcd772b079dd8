//! Simulated nodes that are Linux processes, for programs that keep their state in statics.
//!
//! The simulator forks once for each rank. The model stays in the parent, where each core of a node
//! has a proxy: a coroutine like any other. Only one process runs at a time:
//!
//! ```text
//! proxy:  the time and the core into the rank's mailbox, post its semaphore
//! rank:   run, until its platform has to wait
//! rank:   the time that this took and the wait into the mailbox, ring the bell
//! proxy:  pass the rank's output on, wait as it asks
//! ```
//!
//! Invariant: the process has one thread when it forks, and a node's RAM is used only in its turns.
#![expect(unsafe_code, reason = "forks, and sets up the child's descriptors")]

mod affinity;
mod console;
mod events;
mod mailbox;
mod node;
mod proxy;
mod turn;
mod waiting;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::{process, ptr};

use kernel_rma_hal::Rank;
pub use node::{ProcessNode, ProcessPlatform};
pub use proxy::Processes;
pub use turn::Turn;

use self::affinity::Affinity;
use self::events::Events;
use self::mailbox::Mailbox;
use super::memory::{Memory, SharedRam};
use super::{SimNode, Simulator};
use crate::machine::process::ProcessMemory;

/// From so many nodes on, a job trades some variety of its schedules for fewer turns.
const LARGE_JOB: usize = 256;

/// What [`Simulator::fork`] gives each of its processes.
pub enum Forked {
    /// The caller's process. It is to run this simulator once, with [`Processes::serve`] as the program.
    Parent(Simulator, &'static Processes),
    /// A rank's process, at the start of its first turn.
    Rank(ProcessNode),
}

impl Simulator {
    /// Starts a copy of this process for each rank. Its standard output and error go through the
    /// parent, and only rank 0 keeps the standard input. The copies die with the parent.
    ///
    /// # Safety
    ///
    /// The process has one thread, and runs the simulator that it gets only once.
    pub unsafe fn fork(mut self) -> io::Result<Forked> {
        let nodes = self.topology.nodes();
        if let Some(most) = most_processes().filter(|&most| libc::rlim_t::from(nodes) >= most) {
            let cause = format!(
                "each of {nodes} ranks is a process, and `ulimit -u` and kernel.pid_max allow {most}"
            );
            return Err(io::Error::other(cause));
        }
        let too_much = "cannot map the nodes' memory (lower --memory, or raise `ulimit -v`)";
        let memory = Memory::shared(&self).map_err(context(too_much))?;
        let mailboxes = Mailbox::for_ranks(nodes as usize)?;
        let (events, affinity, parent) = (Events::new()?, Affinity::pin(nodes), process::id());
        // SAFETY: a null stream means all of them. What is buffered would otherwise appear once a rank.
        unsafe { libc::fflush(ptr::null_mut()) };

        let mut processes = Vec::with_capacity(nodes as usize);
        for (rank, mailbox) in (0..nodes).map(Rank).zip(mailboxes) {
            let limits = format_args!("cannot start a process for rank {rank} (see `ulimit -u`)");
            // SAFETY: the process has one thread, so the child finds no lock held.
            let id = checked(unsafe { libc::fork() }).map_err(context(limits))?;
            if id == 0 {
                die_with(parent)?;
                mailbox.await_turn();
                let bell = events.into_bell()?;
                if rank != Rank(0) {
                    replace_descriptor(libc::STDIN_FILENO, &File::open("/dev/null")?)?;
                }
                Turn::begin(mailbox, bell, self.seed, rank, nodes);
                // SAFETY: this process has made no use of the memory.
                let (bank, arena, driver_arena) = unsafe { memory.keep_only(rank)? };
                let node = SimNode::new(&self, bank, arena, driver_arena);
                return Ok(Forked::Rank(ProcessNode(node)));
            }
            processes.push(ProcessMemory { id, ram_address: memory.address() });
        }
        let refused = "the simulator needs process_vm_readv, which the system refuses";
        processes[0].fetch(memory.address(), &mut [0]).map_err(context(refused))?;
        let ids = processes.iter().map(|process| process.id);
        let parent = Processes::new(mailboxes, ids, events, affinity, self.labels);
        self.shared = Some(SharedRam::new(&memory, processes));
        Ok(Forked::Parent(self, Box::leak(Box::new(parent))))
    }
}

/// Forking until the kernel refuses would for a moment leave the machine's other programs no process.
fn most_processes() -> Option<libc::rlim_t> {
    let mut own = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call fills the limit in.
    let own =
        (unsafe { libc::getrlimit(libc::RLIMIT_NPROC, &mut own) } == 0).then_some(own.rlim_cur);
    let all =
        fs::read_to_string("/proc/sys/kernel/pid_max").ok().and_then(|it| it.trim().parse().ok());
    own.into_iter().chain(all).min()
}

fn die_with(parent: u32) -> io::Result<()> {
    // SAFETY: the call touches no memory.
    checked(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) })?;
    if std::os::unix::process::parent_id() != parent {
        // SAFETY: as above.
        unsafe { libc::_exit(1) }
    }
    Ok(())
}

fn replace_descriptor(standard: libc::c_int, with: &impl AsRawFd) -> io::Result<()> {
    // SAFETY: the standard descriptors have no owner that would close them.
    checked(unsafe { libc::dup2(with.as_raw_fd(), standard) }).map(drop)
}

/// Puts what has failed before an error's own text.
fn context(what: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{what}: {error}"))
}

/// The result of a system call that fails with -1 and `errno`.
fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
