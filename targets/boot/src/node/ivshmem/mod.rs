//! A node that runs the shared back end over `ivshmem`, in place of the torus driver.
//!
//! The plain device has no interrupt, so a sleeper naps and looks again, each time for longer.
//!
//! Invariant: the device's memory is coherent between the nodes, and atomic instructions work on it.
#![expect(unsafe_code, reason = "attaches to the shared segment, and implements `Host`")]

mod pci;

use core::fmt::{self, Display};
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use kernel_rma_hal::shared::{Host, Member, Segment, SharedDevice};
use kernel_rma_hal::{
    Arena, Environment, InputError, Instant, OpenError, Options, Platform, Rank, Task, Unavailable,
};

use super::{Board, Node, fail};
use crate::handoff::RANK_VARIABLE;

const FIRST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(5);

/// The [`Host`] of a [`SharedNode`].
#[derive(Clone, Copy, Debug)]
pub struct SharedHost(Board);

// SAFETY: it leaves `fenced_by_peers` false, and so promises nothing.
unsafe impl Host for SharedHost {
    #[inline]
    fn thread_id(&self) -> usize {
        self.0.thread_id()
    }

    #[inline]
    fn now(&self) -> Instant {
        self.0.now()
    }

    #[inline]
    fn relax(&self) {
        self.0.relax();
    }

    #[inline]
    fn spins(&self) -> u32 {
        self.0.spins()
    }

    fn sleep(&self, word: &AtomicU32, seen: u32, deadline: Instant) {
        // Relaxed: the caller looks at the word again.
        let (is_unchanged, mut nap) = (|| word.load(Ordering::Relaxed) == seen, FIRST_NAP);
        while is_unchanged() && self.now() < deadline {
            self.0.idle(deadline.min(self.now().after(nap)), &is_unchanged);
            nap = LONGEST_NAP.min(nap * 2);
        }
    }

    /// It reaches this node's cores. Those of others find the word changed after their nap.
    fn wake(&self, _word: &AtomicU32) {
        self.0.wake();
    }
}

/// A bare-metal node whose arena is its part of the memory that all nodes share.
///
/// It dereferences to the [`Node`], whose own arena is the node's private RAM.
#[derive(Debug)]
pub struct SharedNode {
    node: Node,
    member: Member,
}

impl From<Node> for SharedNode {
    /// Takes the node's place in the segment, or stops the node and says why it cannot. A kernel that
    /// calls this has the section by which `rma-run` knows to give it the device.
    #[inline]
    fn from(node: Node) -> Self {
        // SAFETY: it adds a section that is not loaded, and no instruction.
        unsafe {
            core::arch::asm!(
                ".pushsection .rma.ivshmem, \"\", %progbits",
                ".byte 0",
                ".popsection"
            );
        }
        Self { member: join(node.board()), node }
    }
}

fn join(board: Board) -> Member {
    fn stop(cause: impl Display) -> ! {
        fail(1, format_args!("cannot share memory through ivshmem: {cause}"))
    }
    let value = |entry: &'static str| entry.strip_prefix(RANK_VARIABLE)?.strip_prefix('=');
    let rank = board.environment().find_map(value).and_then(|digits| digits.parse().ok());
    let rank = rank.unwrap_or_else(|| stop("no launcher has given this node a rank"));
    let memory = pci::map(board.memory().end, rank).unwrap_or_else(|cause| stop(cause));
    // SAFETY: the device's memory is coherent between nodes and stays mapped, and only this back end uses it.
    let segment = unsafe { Segment::attach(memory) }.unwrap_or_else(|cause| stop(cause));
    segment.join(Rank(rank)).unwrap_or_else(|| stop("its rank is taken, or is not in the segment"))
}

impl Deref for SharedNode {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl DerefMut for SharedNode {
    fn deref_mut(&mut self) -> &mut Node {
        &mut self.node
    }
}

impl Environment for SharedNode {
    type Device = SharedDevice<SharedHost>;

    fn open(&mut self, options: Options) -> Result<Self::Device, OpenError> {
        self.member.open(SharedHost(self.node.board()), options)
    }

    fn arena(&mut self) -> &mut Arena {
        self.member.arena()
    }

    fn argument(&self, index: usize) -> Option<&'static str> {
        self.node.argument(index)
    }

    fn print(&self, line: fmt::Arguments<'_>) {
        self.node.print(line);
    }

    fn read_input(&mut self, buffer: &mut [u8]) -> Result<usize, InputError> {
        self.node.read_input(buffer)
    }

    fn spawn(&mut self, task: Task) -> Result<(), Unavailable> {
        self.node.spawn(task)
    }

    fn join(&mut self) {
        self.node.join();
    }

    fn start_timer(&mut self, period: Duration, task: Task) -> Result<(), Unavailable> {
        self.node.start_timer(period, task)
    }

    fn stop_timer(&mut self) {
        self.node.stop_timer();
    }
}
