//! What a node that is a process gives its program and its driver.
//!
//! Invariant: the node's cores and its unit take turns, and change turns only in a call of [`Turn`].
#![expect(unsafe_code, reason = "is the driver's platform")]

use std::fmt;

use kernel_rma_hal::torus::Torus;
use kernel_rma_hal::{
    Arena, DeviceAddress, Environment, Instant, OpenError, Options, Platform, Rank, Task,
    Unavailable,
};

use super::Turn;
use crate::machine::process::ProcessMemory;
use crate::machine::ram::PAGE;
use crate::sim::{SimNode, SimPlatform};

/// A longer range has no gaps for the unit, as if it lay in huge pages. So the room for listing scattered
/// pages, which every node clears, need not grow with its arena.
const MOST_SCATTERED: usize = 1 << 20;

fn turn<R>(work: impl FnOnce(&'static Turn) -> R) -> R {
    let misuse = "a simulated rank cannot communicate from a thread, a child or a signal handler";
    Turn::with(work).expect(misuse)
}

/// The [`Platform`] of a [`ProcessNode`]. Its unit reaches all of the process's memory.
#[derive(Clone, Copy)]
pub struct ProcessPlatform(SimPlatform);

// SAFETY: the unit finds the RAM as the bank says, and all memory from `ProcessMemory::BASE` on.
// It runs only between this node's turns, and the system calls around those are barriers.
unsafe impl Platform for ProcessPlatform {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        let elsewhere = || ProcessMemory::BASE.checked_add(address as u64).map(DeviceAddress);
        self.0
            .translate(address, len)
            .filter(|_| len <= MOST_SCATTERED)
            .or_else(|| Some((elsewhere()?, len.max(1))))
    }

    fn coherent(&self) -> bool {
        self.0.coherent()
    }

    fn clean(&self, address: usize, len: usize) {
        // SAFETY: in the node's turn nothing else runs, and no reference covers the unit's copy.
        turn(|_| unsafe { self.0.bank.copy_lines(address, len, true) });
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        // SAFETY: in the node's turn nothing else runs, and the caller gives the lines up.
        turn(|_| unsafe { self.0.bank.copy_lines(address, len, false) });
    }

    fn release_barrier(&self) {
        self.0.release_barrier();
    }

    fn acquire_barrier(&self) {
        self.0.acquire_barrier();
    }

    fn full_barrier(&self) {
        self.0.full_barrier();
    }

    fn doorbell(&self) {
        turn(Turn::doorbell);
    }

    fn now(&self) -> Instant {
        turn(Turn::now)
    }

    fn relax(&self) {
        turn(Turn::relax);
    }

    fn thread_id(&self) -> usize {
        turn(|turn| 1 + usize::from(turn.is_task()))
    }

    fn late_buffers(&self) -> bool {
        self.0.late_buffers()
    }

    fn spins(&self) -> u32 {
        self.0.spins()
    }

    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool) {
        // The driver's look only reads memory, so nothing can come between it and the sleep.
        if still_idle() { turn(|turn| turn.idle(deadline)) } else { self.relax() }
    }

    fn wake(&self) {
        turn(Turn::wake);
    }
}

/// The [`Environment`] of a simulated node that is a process. It can run one task beside its program.
pub struct ProcessNode(pub(super) SimNode);

impl ProcessNode {
    /// This node.
    pub fn rank(&self) -> Rank {
        self.0.rank()
    }
}

impl Environment for ProcessNode {
    type Device = Torus<ProcessPlatform>;

    fn open(&mut self, options: Options) -> Result<Self::Device, OpenError> {
        self.0.scattered_extents = usize::from(options.regions) * (MOST_SCATTERED / PAGE);
        self.0.open_on(ProcessPlatform(self.0.platform()), options)
    }

    fn arena(&mut self) -> &mut Arena {
        self.0.arena()
    }

    fn argument(&self, index: usize) -> Option<&'static str> {
        self.0.argument(index)
    }

    /// The parent labels the line.
    fn print(&self, line: fmt::Arguments<'_>) {
        let line = line.to_string();
        println!("{line}");
    }

    fn spawn(&mut self, task: Task) -> Result<(), Unavailable> {
        turn(|turn| turn.spawn(task))
    }

    fn join(&mut self) {
        turn(Turn::join);
    }
}
