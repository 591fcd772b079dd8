//! Runs the model over the nodes' RAM, and lets it sleep.
//!
//! ```text
//! node:   write a doorbell; fence; if its `asleep` word is set, clear it and send WAKE
//! model:  on WAKE, look at that node's doorbells in every round
//!         with no work left, set the word; fence; look once more; sleep
//! model:  interrupts a node with a byte to its UART
//! ```
//!
//! An image from a board description has no such word, so with one in the job the model polls.
//! From version 2 on, its unit has an interrupt [line](super::line) of its own.
#![expect(unsafe_code, reason = "lends the nodes' RAM to the model")]

use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernel_rma_hal::{DeviceAddress, Rank, WaitNote};
use kernel_rma_model::Machine;

use super::faults::FaultInjector;
use super::node::Node;
use crate::program::Kernel;
use crate::{Launch, Traffic};

/// How often the model polls the doorbells, in a job whose nodes do not wake it.
const POLL: Duration = Duration::from_micros(200);
/// How often a model that keeps a timeline looks at what the nodes wait for.
const SAMPLE: Duration = Duration::from_micros(500);
/// How often it repeats the nodes' interrupts.
const REMIND: Duration = Duration::from_millis(50);

pub(super) struct Network {
    // Dropped before the memory that it points into.
    machine: Machine,
    /// Only with a fault plan, under which the model follows the clock.
    pub(super) injector: Option<FaultInjector>,
    nodes: Vec<Node>,
    /// The nodes whose `asleep` word is clear.
    watched: Vec<Rank>,
    /// In a job whose nodes do not wake the model: when it last interrupted every node.
    reminded: Option<Instant>,
}

impl Network {
    /// While instructions are counted, no node ever calls for the model: the count then has no call
    /// in it, and QEMU leaves out the fences that the calls depend on.
    pub(super) fn new(launch: &Launch) -> Result<Self> {
        let Launch { topology, faults, seed, icount, journal, .. } = launch;
        let mut beside_the_cache = faults.clone();
        beside_the_cache.take_cache();
        beside_the_cache.check_real_memory().context("the fault plan does not fit QEMU")?;
        let (mut machine, injector) = match faults.is_empty() {
            true => (Machine::new(*topology), None),
            false => {
                (Machine::with_faults(*topology, faults, *seed)?, Some(FaultInjector::default()))
            }
        };
        if let Some(journal) = journal {
            machine.record(journal).context("cannot record the job")?;
        }
        let (nodes, watched) = Default::default();
        Ok(Self { machine, injector, nodes, watched, reminded: icount.then(Instant::now) })
    }

    /// Makes `node`, which runs `kernel`, the next of the machine.
    pub(super) fn attach(&mut self, node: Node, kernel: &Kernel) -> Result<()> {
        let (rank, start) = (Rank(self.nodes.len() as u32), kernel.board.first_address());
        let ram = node.units_view().context("RAM is mapped at address zero")?;
        // SAFETY: `self.nodes` keeps the RAM mapped until after the machine is dropped, and the only
        // references into it are to the atomics of the handoff block.
        unsafe {
            self.machine.attach(rank, ram, DeviceAddress(start), DeviceAddress(kernel.registers))
        };
        self.nodes.push(node);
        self.watched.push(rank);
        Ok(())
    }

    /// The nodes so far, by rank.
    pub(super) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// A node has sent `WAKE`.
    pub(super) fn watch(&mut self, rank: Rank) {
        if !self.watched.contains(&rank) {
            self.watched.push(rank);
        }
    }

    /// Runs the model for a while, and says how long it may then sleep.
    pub(super) fn work(&mut self) -> Duration {
        let traced = (0..self.nodes.len() as u32).all(|rank| self.machine.record_wait(Rank(rank)));
        self.carry().min(if traced { SAMPLE } else { Duration::MAX })
    }

    fn carry(&mut self) -> Duration {
        if self.round().is_zero() {
            return Duration::ZERO;
        }
        if let Some(reminded) = &mut self.reminded {
            if reminded.elapsed() >= REMIND {
                *reminded = Instant::now();
                self.nodes.iter().for_each(Node::interrupt);
            }
            return POLL;
        }
        let words = || self.watched.iter().map(|rank| self.nodes[rank.0 as usize].asleep());
        if words().any(|word| word.is_none()) {
            return POLL;
        }
        for word in words().flatten() {
            // Relaxed: the fence below pairs with the one in the node's doorbell.
            word.store(1, Ordering::Relaxed);
        }
        fence(Ordering::SeqCst);
        let sleep = self.round();
        self.watched.clear();
        sleep
    }

    /// Says how long it is until the model has more to do.
    fn round(&mut self) -> Duration {
        for &rank in &self.watched {
            let line = self.nodes[rank.0 as usize].line.as_ref().filter(|line| line.is_high());
            if let Some(line) = line.filter(|_| !self.machine.is_interrupting(rank)) {
                line.set(false);
            }
            self.machine.doorbell(rank);
        }
        let interrupt = |rank: Rank| self.nodes[rank.0 as usize].interrupt();
        let Some(injector) = &mut self.injector else {
            return if self.machine.run(interrupt) { Duration::ZERO } else { Duration::MAX };
        };
        let due = self.machine.run_until(injector.now(), interrupt).unwrap_or(Duration::MAX);
        if self.machine.statistics().total.packets > 0 {
            injector.start_clock();
        }
        while let Some(incident) = self.machine.next_incident() {
            injector.inject(&incident);
        }
        due.min(injector.resume())
    }

    pub(super) fn wake_all(&mut self) {
        self.machine.wake_all();
    }

    pub(super) fn wait_note(&self, rank: Rank) -> Option<WaitNote> {
        self.machine.wait_note(rank)
    }

    pub(super) fn traffic(&self) -> Traffic {
        let total = self.machine.statistics().total;
        Traffic { packets: total.packets, bytes: total.bytes }
    }
}
