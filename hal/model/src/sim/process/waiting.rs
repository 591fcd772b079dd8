//! Tells a rank that only waits from one that works between its polls.
//!
//! The pauses of a core that polls grow, so that a hang reaches the time limit in few turns. They
//! must not grow for a program that looks for a message now and then, or it would reach that limit too.

use std::cell::Cell;

use crate::sim::world::{LONGEST_PAUSE, POLL_SHARE};

/// A loop that computes for fewer nanoseconds than this for each poll does nothing but wait.
const WORK_PER_POLL: u64 = 32;
/// So much computing beyond that ends a wait. A program reports its computing in smaller steps.
const WORK: u64 = 512;
/// The nanoseconds after which a wait may be a hang.
const LONG: u64 = 1_000_000_000;

#[derive(Default)]
pub(super) struct Waiting {
    /// When the rank last worked or rang a doorbell.
    since: Cell<u64>,
    surplus: Cell<u64>,
}

impl Waiting {
    pub(super) fn restart(&self, now: u64) {
        self.since.set(now);
    }

    pub(super) fn poll(&self) {
        self.surplus.update(|surplus| surplus.saturating_sub(WORK_PER_POLL));
    }

    /// Says whether this much more computing shows that the rank works.
    pub(super) fn compute(&self, nanoseconds: u64) -> bool {
        let surplus = self.surplus.get().saturating_add(nanoseconds);
        self.surplus.set(if surplus < WORK { surplus } else { 0 });
        surplus >= WORK
    }

    pub(super) fn is_long(&self, now: u64) -> bool {
        now.saturating_sub(self.since.get()) >= LONG
    }

    /// When a sleep until `deadline` is to end. In a long wait, short naps grow as pauses do.
    pub(super) fn stretch(&self, deadline: u64, now: u64) -> u64 {
        let pause = (now.saturating_sub(self.since.get()) / POLL_SHARE).min(LONGEST_PAUSE);
        if self.is_long(now) { deadline.max(now.saturating_add(pause)) } else { deadline }
    }
}
