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
//!
//! Invariant: a node's RAM stays mapped while the machine lives, and once the node has started no
//! reference covers it but the one to the `asleep` word.
#![expect(unsafe_code, reason = "shares the nodes' RAM with QEMU")]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernel_rma_hal::torus::REGISTER_BYTES;
use kernel_rma_hal::{DeviceAddress, Rank, WaitNote};
use kernel_rma_model::Machine;
use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, memfd_create};

use super::mishaps::Mishaps;
use crate::program::{Kernel, Setup};
use crate::{Launch, Traffic};

/// How often a model that is never called looks at the doorbells.
const POLL: Duration = Duration::from_micros(200);
/// How often a model that keeps a timeline looks at what the nodes wait for.
const SAMPLE: Duration = Duration::from_micros(500);
/// How often it repeats the nodes' interrupts.
const REMIND: Duration = Duration::from_millis(50);

struct Node {
    ram: MmapRaw,
    /// Where the `asleep` word lies in `ram`, if it has one.
    asleep: Option<usize>,
    uart: PipeWriter,
}

impl Node {
    fn asleep(&self) -> Option<&AtomicU32> {
        // SAFETY: `attach` saw that the word is aligned and within the mapping.
        self.asleep
            .map(|word| unsafe { AtomicU32::from_ptr(self.ram.as_mut_ptr().add(word).cast()) })
    }

    fn interrupt(&self) {
        // A full pipe holds an interrupt already, and a closed one belongs to a node that has ended.
        let _ = (&self.uart).write(&[0]);
    }
}

pub(super) struct Network {
    // Dropped before the memory that it points into.
    machine: Machine,
    /// Only with a fault plan, under which the model follows the clock.
    pub(super) mishaps: Option<Mishaps>,
    nodes: Vec<Node>,
    /// The nodes whose `asleep` word is clear.
    watched: Vec<Rank>,
    /// For a model that is never called: when it last interrupted every node.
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
        let (mut machine, mishaps) = match faults.is_empty() {
            true => (Machine::new(*topology), None),
            false => (Machine::with_faults(*topology, faults, *seed)?, Some(Mishaps::default())),
        };
        if let Some(journal) = journal {
            machine.record(journal).context("cannot record the job")?;
        }
        let (nodes, watched) = Default::default();
        Ok(Self { machine, mishaps, nodes, watched, reminded: icount.then(Instant::now) })
    }

    /// Makes the next node's RAM, with these bytes at this address, and the far end of its UART's input.
    pub(super) fn attach(
        &mut self,
        kernel: &Kernel,
        memory: u64,
        contents: Option<(u64, Vec<u8>)>,
    ) -> Result<(File, PipeReader)> {
        let (rank, start) = (Rank(self.nodes.len() as u32), kernel.board.ram_start);
        let offset = |address: u64, size: usize| {
            let offset = address.checked_sub(start).filter(|offset| offset % 4096 == 0);
            let offset = offset.filter(|offset| offset.saturating_add(size as u64) <= memory);
            offset.context("a section that the launcher needs is not on a page of RAM")
        };
        offset(kernel.registers, REGISTER_BYTES)?;
        let asleep = match kernel.setup {
            Setup::Handoff(block) => Some(offset(block, kernel.handoff_bytes)? as usize),
            Setup::Described(_) => None,
        };

        let file = File::from(memfd_create("rma-node", MemfdFlags::CLOEXEC)?);
        file.set_len(memory)?;
        contents.map(|(address, bytes)| file.write_all_at(&bytes, address - start)).transpose()?;
        let (input, uart) = io::pipe()?;
        rustix::io::ioctl_fionbio(&uart, true)?;
        let node = Node { ram: MmapRaw::map_raw(&file)?, asleep, uart };

        let base = NonNull::new(node.ram.as_mut_ptr()).context("RAM is mapped at address zero")?;
        let ram = NonNull::slice_from_raw_parts(base, node.ram.len());
        // SAFETY: the module's invariant.
        unsafe {
            self.machine.attach(rank, ram, DeviceAddress(start), DeviceAddress(kernel.registers))
        };
        self.nodes.push(node);
        self.watched.push(rank);
        Ok((file, input))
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
        self.watched.iter().for_each(|&rank| self.machine.doorbell(rank));
        let interrupt = |rank: Rank| self.nodes[rank.0 as usize].interrupt();
        let Some(mishaps) = &mut self.mishaps else {
            return if self.machine.run(interrupt) { Duration::ZERO } else { Duration::MAX };
        };
        let due = self.machine.run_until(mishaps.now(), interrupt).unwrap_or(Duration::MAX);
        if self.machine.statistics().total.packets > 0 {
            mishaps.start_clock();
        }
        while let Some(incident) = self.machine.next_incident() {
            mishaps.suffer(&incident);
        }
        due.min(mishaps.resume())
    }

    pub(super) fn wait_note(&self, rank: Rank) -> Option<WaitNote> {
        self.machine.wait_note(rank)
    }

    pub(super) fn traffic(&self) -> Traffic {
        let total = self.machine.statistics().total;
        Traffic { packets: total.packets, bytes: total.bytes }
    }
}
