//! The origins that wait for one reception ring, or for the unit to start their job.
//!
//! However many wait, the target keeps three of them. Each is the top of a stack whose other entries
//! lie in the waiters themselves: each knows who came before it, and tells that when it is called.
//! One stack is served while the next fills, so nobody waits for ever.

use crate::machine::network::{Destination, Waiter, is_later};

pub(super) struct Waiters {
    pub(super) destination: Destination,
    serving: Option<Waiter>,
    filling: Option<Waiter>,
    /// Those whose job had not started, and the first of their jobs.
    pub(super) early: Option<(Waiter, u16)>,
    /// Whether a call has not been answered yet.
    is_calling: bool,
}

/// `state` is the unit's `STATE`.
impl Waiters {
    pub(super) fn new(destination: Destination) -> Self {
        Self { destination, serving: None, filling: None, early: None, is_calling: false }
    }

    /// Adds one, and gives the one that it is to remember.
    pub(super) fn push(&mut self, waiter: Waiter, job: u16, state: u32) -> Option<Waiter> {
        if !is_later(job, state) {
            return self.filling.replace(waiter);
        }
        let (before, first) = self.early.unzip();
        let first = first.filter(|&first| is_later(job, first.into())).unwrap_or(job);
        self.early = Some((waiter, first));
        before
    }

    /// Whether anyone waits whose job has started. A new message must then wait behind it.
    pub(super) fn is_busy(&self, state: u32) -> bool {
        let early_are_due = self.early.is_some_and(|(_, job)| !is_later(job, state));
        self.is_calling || self.serving.or(self.filling).is_some() || early_are_due
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.is_calling && self.serving.or(self.filling).is_none() && self.early.is_none()
    }

    /// Whom to call now.
    pub(super) fn call(&mut self, state: u32) -> Option<Waiter> {
        if self.is_calling {
            return None;
        }
        let early = || Some(self.early.take_if(|early| !is_later(early.1, state))?.0);
        let waiter = self.serving.take().or_else(early).or_else(|| self.filling.take());
        self.is_calling = waiter.is_some();
        waiter
    }

    /// The one that was called has come, and has named the next.
    pub(super) fn take_answer(&mut self, next: Option<Waiter>) {
        (self.is_calling, self.serving) = (false, next);
    }
}
