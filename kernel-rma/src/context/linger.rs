//! Short waits that keep the context.
//!
//! An answer from another core is often only a few hundred nanoseconds away, and setting up a whole
//! wait would cost as much again. These look for it in a tight loop, for a bounded time, and never
//! sleep. If it has not come by then, the caller waits in the usual way.

use super::progress::sealed::Sealed;
use super::wait::BUDGET;
use super::{Context, Port, SharedContext};
use crate::hal::{Device, Queue};

/// The most looks. Empty ones take about a microsecond.
const LOOKS: u32 = 64;
/// One in so many calls that end with an intercepted packet advances too.
const SELDOM: u8 = 8;

impl<D: Device> Context<D> {
    /// Advances until `look` has an answer, or for a short while. `look` is told whether anything
    /// may have changed in the context since its last call.
    #[inline]
    pub(crate) fn linger<R>(
        &mut self,
        mut look: impl FnMut(&mut Port<D>, bool) -> Option<R>,
    ) -> Option<R> {
        let (mut left, mut first) = (self.port.patience(), true);
        loop {
            let worked = self.poll(BUDGET) > 0;
            if let Some(answer) = look(&mut self.port, worked || first) {
                return Some(answer);
            }
            (left, first) = (left.checked_sub(1)?, false);
            if !worked {
                self.port.node.device().relax();
            }
        }
    }

    /// As [`glance`](Self::glance), after a packet has been [intercepted](Port::intercept). That has
    /// just looked at the rings, and a look at the next slot is slow, so only some calls take one.
    #[inline(always)]
    pub(crate) fn glance_seldom(&mut self) {
        if self.glances.is_multiple_of(SELDOM) || !self.port.agenda.is_empty() {
            self.glance();
        } else {
            self.glances = self.glances.wrapping_add(1);
        }
    }
}

impl<D: Device> SharedContext<D> {
    /// Lends the context for such a wait, and then advances its companion as any blocking call does.
    #[inline(always)]
    pub(crate) fn briefly<R>(&self, access: impl FnOnce(&mut Context<D>) -> R) -> R {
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
    pub(super) fn patience(&self) -> u32 {
        self.node.device().spins().min(LOOKS)
    }

    /// Looks at the rings alone, at most `looks` times, unless the context has work of its own. It
    /// returns as soon as something has arrived.
    #[inline(always)]
    pub(super) fn await_arrival(&mut self, looks: u32) {
        for _ in 0..if self.agenda.is_empty() { looks } else { 0 } {
            if self.queue.pending() {
                break;
            }
            self.node.device().relax();
        }
    }

    /// Where looks are not worth making, lets the cores' other users run until something arrives, a few
    /// times at most.
    #[inline]
    pub(crate) fn give_way(&mut self) {
        if self.patience() == 0 && self.agenda.is_empty() {
            self.give_way_now();
        }
    }

    #[inline(never)]
    fn give_way_now(&mut self) {
        self.node.device().give_way_until(|| self.queue.pending());
    }
}
