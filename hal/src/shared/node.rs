//! The record that the segment keeps of each node, through all its jobs.
//!
//! ```text
//! sleeper                            waker
//! reads `futex`, sets `watched`      writes what the sleeper waits for
//! fences, polls once more            fences, reads `watched`
//! sleeps while `futex` is unchanged  if set: clears it, changes `futex`, wakes
//! ```

use crate::atomic::{AtomicU32, fence};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::{CachePadded, Host};
use crate::{ContextSet, Instant, Rank, WaitNote};

/// A 64-bit number with one writer. A reader that races with it may see half of a change.
#[repr(C)]
pub(super) struct Wide([AtomicU32; 2]);

impl Wide {
    pub(super) fn get(&self) -> u64 {
        // Acquire: pairs with `set`, so that a reader also sees the stage that came before it.
        u64::from(self.0[0].load(Acquire)) | u64::from(self.0[1].load(Acquire)) << 32
    }

    pub(super) fn set(&self, value: u64) {
        // Release: pairs with `get`.
        self.0[0].store(value as u32, Release);
        self.0[1].store((value >> 32) as u32, Release);
    }

    #[inline]
    pub(super) fn add(&self, amount: u32) {
        // Relaxed: a count guards nothing.
        let (low, carry) = self.0[0].load(Relaxed).overflowing_add(amount);
        self.0[0].store(low, Relaxed);
        if carry {
            core::hint::cold_path();
            self.0[1].store(self.0[1].load(Relaxed).wrapping_add(1), Relaxed);
        }
    }
}

/// What one context has sent.
#[repr(C, align(64))]
pub(super) struct SendCounts {
    pub(super) packets: Wide,
    pub(super) bytes: Wide,
}

/// How far a node has come through its jobs. It only grows, and is zero before job 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stage(u32);

impl Stage {
    pub(super) fn open(job: u32) -> Self {
        Self(3 * job - 2)
    }

    /// It takes no more packets, but accesses to its regions or by its queues may be under way.
    pub(super) fn leaving(job: u32) -> Self {
        Self(3 * job - 1)
    }

    pub(super) fn left(job: u32) -> Self {
        Self(3 * job)
    }

    /// The last job that the node has opened.
    pub(super) fn job(self) -> u32 {
        self.0.div_ceil(3)
    }
}

/// Where a node's cores sleep.
#[repr(C)]
pub(super) struct Signal {
    watched: AtomicU32,
    futex: AtomicU32,
    /// How many cores may be in the host's sleep.
    parked: AtomicU32,
}

impl Signal {
    /// Asks to be woken for `contexts`, fences, and gives the value to sleep on.
    pub(super) fn watch(&self, contexts: ContextSet) -> u32 {
        // SeqCst: pairs with `ring`; if that clears our bits, it changes the futex word after this load.
        let seen = self.futex.load(SeqCst);
        self.watched.fetch_or(contexts.0, SeqCst);
        // SeqCst: pairs with the waker's fence, or with a sender's claim of a cell.
        fence(SeqCst);
        seen
    }

    pub(super) fn sleep(&self, host: &impl Host, seen: u32, deadline: Instant) {
        // SeqCst: pairs with `ring`, so that the cause of the wake is visible.
        let woken = || self.futex.load(SeqCst) != seen;
        if woken() {
            return host.relax();
        }
        host.give_way_until(woken);
        if woken() {
            return;
        }
        // SeqCst: `ring` sees this core, or the check that follows sees the futex word.
        self.parked.fetch_add(1, SeqCst);
        if !woken() {
            host.sleep(&self.futex, seen, deadline);
        }
        // Relaxed: a count that is too high costs only a needless wake.
        self.parked.fetch_sub(1, Relaxed);
    }

    /// Wakes the node if it watches any of `contexts`. The caller has fenced.
    #[inline]
    pub(super) fn notify(&self, host: &impl Host, contexts: ContextSet) {
        // SeqCst: pairs with `watch`.
        let watched = self.watched.load(SeqCst);
        if watched != 0 {
            self.ring(host, watched & contexts.0);
        }
    }

    #[cold]
    #[inline(never)]
    fn ring(&self, host: &impl Host, concerned: u32) {
        // SeqCst: pairs with `watch`. Every sleeper wakes, so every bit can go.
        if concerned != 0 && self.watched.swap(0, SeqCst) != 0 {
            self.futex.fetch_add(1, SeqCst);
            // SeqCst: pairs with `sleep`.
            if self.parked.load(SeqCst) != 0 {
                host.wake(&self.futex);
            }
        }
    }
}

/// The nodes that have ever tried to send to a node or to access its regions: a bit for each, shared
/// by those whose ranks are equal modulo the number of bits. No other can be waiting for that node's
/// rings or be in its regions, so coming and going costs it only as much as it has partners.
#[repr(C)]
pub(super) struct Visitors([AtomicU32; 16]);

impl Visitors {
    fn place(&self, rank: u32) -> (&AtomicU32, u32) {
        (&self.0[(rank / u32::BITS) as usize % self.0.len()], 1 << (rank % u32::BITS))
    }

    /// Comes before the visitor first reads the node's stage or its region table.
    pub(super) fn add(&self, rank: Rank) {
        if !self.contains(rank.0) {
            let (word, bit) = self.place(rank.0);
            // Relaxed: the fence below orders it.
            word.fetch_or(bit, Relaxed);
        }
        // SeqCst: pairs with the node's fence between its change and `contains`.
        fence(SeqCst);
    }

    pub(super) fn contains(&self, rank: u32) -> bool {
        let (word, bit) = self.place(rank);
        // Relaxed: each caller fences.
        word.load(Relaxed) & bit != 0
    }
}

/// One node's record. All zero is a node that has not started.
#[repr(C)]
pub(super) struct Node {
    pub(super) signal: CachePadded<Signal>,
    pub(super) lock: CachePadded<AtomicU32>,
    stage: AtomicU32,
    /// Says whether a [`Member`](super::Member) has this rank, and whether one has the arena of
    /// the same number.
    pub(super) joined: AtomicU32,
    /// Set once the node's program has ended.
    pub(super) retired: AtomicU32,
    /// The sizes of its last job, as [`Shape::code`](super::block::Shape::code) gives them.
    pub(super) shape: AtomicU32,
    /// Where the block of its last job lies in the segment.
    pub(super) block: Wide,
    pub(super) visitors: Visitors,
    /// See [`Device::progress_requests`](crate::Device::progress_requests).
    pub(super) progress_requests: AtomicU32,
    /// When it last gave back room in a ring of requests: the low bits of the host's clock.
    pub(super) served_at: AtomicU32,
    pub(super) send_counts: [SendCounts; ContextSet::CAPACITY as usize],
    /// Its [`WaitNote`].
    pub(super) note: CachePadded<[AtomicU32; WaitNote::WORDS]>,
}

impl Node {
    #[inline]
    pub(super) fn stage(&self) -> Stage {
        // SeqCst: pairs with `reach`.
        Stage(self.stage.load(SeqCst))
    }

    /// Moves on to `stage`, unless the node is past it.
    pub(super) fn reach(&self, stage: Stage) {
        // SeqCst: publishes the block to `stage`, and is ordered before a check of the region table.
        self.stage.fetch_max(stage.0, SeqCst);
    }

    /// Whether the node will never take another packet of `job`.
    pub(super) fn has_left(&self, job: u32) -> bool {
        // Relaxed: the flag guards no data, and the fences of a sleep order it.
        self.stage() > Stage::open(job) || self.retired.load(Relaxed) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_carries_past_32_bits() {
        let count = Wide([AtomicU32::new(0), AtomicU32::new(0)]);
        (0..5).for_each(|_| count.add(u32::MAX));
        assert_eq!(count.get(), 5 * u64::from(u32::MAX));
    }
}
