//! Fences: complete this member's operations, then pass a barrier with all other members.
//!
//! ```text
//! sharing memory:  each adds one to the first member's count, and watches it reach a multiple
//! else, round r:   ARRIVE(r)  ->  the member 2^r ranks up; then wait for the one from 2^r down
//! ```
//!
//! A member accesses no other before it has left the fence, so no operation is ever early.

use core::sync::atomic::Ordering::Relaxed;

#[cfg(checked)]
use super::race;
use super::{Epoch, RawWindow};
use crate::hal::Device;
use crate::window::control::Control;
use crate::window::layer::op;
use crate::{ErrorKind, Rank, Result};

const BARRIER: &str = "a window's fence or free";

bitflags::bitflags! {
    /// What the caller of a fence promises.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Assertions: u8 {
        /// It has not stored to its own memory since the last synchronisation. This is only a hint.
        const NO_STORE = 1;
        /// No member will write its memory before the next fence. This is only a hint.
        const NO_PUT = 1 << 1;
        /// The fence ends no operations. If it would, it is refused.
        const NO_PRECEDE = 1 << 2;
        /// The fence opens no epoch. A later access is refused.
        const NO_SUCCEED = 1 << 3;
    }
}

impl<D: Device> RawWindow<D> {
    /// Completes all members' operations, and opens an epoch on all members. It is collective. An
    /// operation that was refused at its target is reported once the fence has done all that.
    pub fn fence(&self, assertions: Assertions) -> Result {
        self.run_fence(assertions)?
    }

    /// A fence, whose inner result is that of the operations.
    #[inline]
    fn run_fence(&self, assertions: Assertions) -> Result<Result> {
        let epoch = self.epoch.get();
        match epoch {
            _ if self.exposure.is_open() => return Err(self.wrong_epoch()),
            Epoch::Fence if !assertions.contains(Assertions::NO_PRECEDE) => {}
            Epoch::Fencing => {}
            _ => self.check_idle()?,
        }
        let settled = self.barrier(epoch == Epoch::Fencing, Epoch::Fencing)?;
        let last = assertions.contains(Assertions::NO_SUCCEED);
        self.epoch.set(if last { Epoch::Closed } else { Epoch::Fenced });
        Ok(settled)
    }

    /// Ends an epoch between fences, and begins the next.
    pub(in crate::window) fn renew_fence(&self) -> Result {
        self.run_fence(Assertions::empty()).inspect(|_| self.epoch.set(Epoch::Fence))?
    }

    /// Begins an epoch between fences. The other members enter it even if an earlier operation of this
    /// member has failed, so this one enters too, and reports that error at the epoch's end.
    pub(in crate::window) fn begin_fence(&self) -> Result {
        if let Err(refusal) = self.run_fence(Assertions::NO_PRECEDE)? {
            self.postpone(refusal);
        }
        self.epoch.set(Epoch::Fence);
        Ok(())
    }

    /// Completes this member's operations, and waits until all members have completed theirs. The inner
    /// result is the operations' first error. It leaves the epoch at `meanwhile`, for the caller to
    /// change. `entered` says that an earlier call entered this barrier and timed out.
    #[inline]
    pub(super) fn barrier(&self, entered: bool, meanwhile: Epoch) -> Result<Result> {
        #[cfg(not(target_os = "none"))]
        self.arrive_early()?;
        self.after(self.settle_all(), || {
            self.epoch.set(meanwhile);
            note!(race::enter_barrier(self, entered));
            match self.control_of(Rank(0)).filter(|_| self.by_controls) {
                Some(first) => self.barrier_on_control(first, entered)?,
                None => self.barrier_in_packets()?,
            }
            note!(race::leave_barrier(self));
            Ok(())
        })
    }

    /// Sends the first round's packet at once, if all operations are writes that it follows. Whoever
    /// else hears of this member does so through that target, or in a later round.
    #[cfg(not(target_os = "none"))]
    #[inline]
    fn arrive_early(&self) -> Result {
        let next = (!self.by_controls).then(|| self.next_rank());
        let next = next.and_then(|next| self.node(next).ok());
        let Some(next) = next.filter(|&next| self.may_signal_early(Some(next))) else {
            return Ok(());
        };
        self.with_sync_state(BARRIER, |state, port| {
            state.barrier.send_early(|| self.signal(port, next, op::ARRIVE, 0).is_ok());
            Ok(())
        })
    }

    #[inline]
    fn barrier_on_control(&self, first: &Control, entered: bool) -> Result {
        // Relaxed: others read it only to name the member that is late.
        let barriers = |control: &Control| control.own().barriers.load(Relaxed);
        let number = barriers(self.control).wrapping_add(u32::from(!entered));
        let count = number.wrapping_mul(self.members.size());
        self.control.own().barriers.store(number, Relaxed);
        if !entered && first.arrive() == count {
            self.members
                .nodes()
                .filter(|&node| node != self.runtime.rank())
                .for_each(|node| self.wake(node));
            self.tick();
            return Ok(());
        }
        let lags = |rank: &Rank| self.control_of(*rank).is_some_and(|c| barriers(c) != number);
        self.watch(
            BARRIER,
            || first.has_reached(count),
            || (0..self.members.size()).map(Rank).find(lags),
        )
    }

    fn barrier_in_packets(&self) -> Result {
        self.with_sync_state(BARRIER, |state, port| {
            let mut sent = Ok(());
            let awaited = state.barrier.advance(self.members.size(), self.rank.0, |to, round| {
                sent = self
                    .node(Rank(to))
                    .and_then(|to| self.signal(port, to, op::ARRIVE, round.into()));
                sent.is_ok()
            });
            sent?;
            awaited.map_or(Ok(()), |rank| Err(ErrorKind::Again.at(self.node(Rank(rank))?)))
        })
    }
}
