//! Short waits that keep the context.
//!
//! An answer from another core is often only a few hundred nanoseconds away, and setting up a whole
//! wait would cost as much again. These poll for it in a tight loop, for a bounded time, and never
//! sleep. If it has not come by then, the caller waits in the usual way.

use super::progress::sealed::Sealed;
use super::wait::BUDGET;
use super::{Context, Port, SharedContext};
use crate::hal::{Device, Queue};

/// The most polls. Empty ones take about a microsecond.
const MAX_POLLS: u32 = 64;
/// One in so many calls that end with an intercepted packet advances too.
const SELDOM: u8 = 8;

impl<D: Device> Context<D> {
    /// Advances until `condition` has an answer, or for a short while. `condition` is told whether
    /// anything may have changed in the context since its last call.
    #[inline]
    pub(crate) fn spin_until<R>(
        &mut self,
        mut condition: impl FnMut(&mut Port<D>, bool) -> Option<R>,
    ) -> Option<R> {
        let (mut left, mut first) = (self.port.spin_budget(), true);
        loop {
            let worked = self.poll(BUDGET) > 0;
            if let Some(answer) = condition(&mut self.port, worked || first) {
                return Some(answer);
            }
            (left, first) = (left.checked_sub(1)?, false);
            if !worked {
                self.port.node.device().relax();
            }
        }
    }

    /// As [`poll_and_relax`](Self::poll_and_relax), after a packet has been
    /// [intercepted](Port::intercept). That has just polled the rings, and a poll of the next slot is
    /// slow, so only some calls take one.
    #[inline(always)]
    pub(crate) fn poll_sometimes(&mut self) {
        if self.polls.is_multiple_of(SELDOM) || !self.port.pending_work.is_empty() {
            self.poll_and_relax();
        } else {
            self.polls = self.polls.wrapping_add(1);
        }
    }
}

impl<D: Device> SharedContext<D> {
    /// Lends the context for such a wait, and then advances its companion as any blocking call does.
    #[inline(always)]
    pub(crate) fn lock_for_spin<R>(&self, access: impl FnOnce(&mut Context<D>) -> R) -> R {
        let result = self.lock(access);
        self.advance_companion();
        result
    }

    #[inline]
    pub(crate) fn advance_companion(&self) {
        if let Some(companion) = Sealed::companion(&self) {
            companion.advance(false);
        }
    }
}

impl<D: Device> Port<D> {
    #[inline]
    pub(super) fn spin_budget(&self) -> u32 {
        self.node.device().spins().min(MAX_POLLS)
    }

    /// Polls the rings alone, at most `polls` times, unless the context has work of its own. It
    /// returns as soon as something has arrived.
    #[inline(always)]
    pub(super) fn await_arrival(&mut self, polls: u32) {
        for _ in 0..if self.pending_work.is_empty() { polls } else { 0 } {
            if self.queue.pending() {
                break;
            }
            self.node.device().relax();
        }
    }

    /// Where polls are not worth making, lets the cores' other users run until something arrives, a few
    /// times at most.
    #[inline]
    pub(crate) fn give_way(&mut self) {
        if self.spin_budget() == 0 && self.pending_work.is_empty() {
            self.give_way_now();
        }
    }

    #[inline(never)]
    fn give_way_now(&mut self) {
        self.node.device().give_way_until(|| self.queue.pending());
    }
}
