//! Waiting for other members, and advancing for calls that do not wait.

use core::sync::atomic::Ordering::Relaxed;

use super::RawWindow;
use crate::context::Waits;
use crate::context::service::ServiceId;
use crate::context::wait::BUDGET;
use crate::context::wire::Token;
use crate::hal::{Channel, ContextSet, Device};
use crate::window::sync_state::SyncState;
use crate::{Context, ErrorKind, Port, Rank, Result};

/// Of the calls that do not wait, one in this many advances the context.
const ADVANCE_EVERY: u32 = 128;
/// How often a wait polls a flag before it begins to advance between polls.
const SPINS: u32 = 64;

impl<D: Device> RawWindow<D> {
    /// Advances now and then, so that a loop of direct accesses starves no peer.
    #[inline]
    pub(in crate::window) fn tick(&self) {
        let ticks = self.ticks.load(Relaxed).wrapping_add(1);
        self.ticks.store(ticks, Relaxed);
        if ticks.is_multiple_of(ADVANCE_EVERY) {
            self.advance();
        }
    }

    /// As [`tick`](Self::tick), but gives `false` and does nothing if this call would have to advance.
    #[inline(always)]
    pub(super) fn try_tick(&self) -> bool {
        let ticks = self.ticks.load(Relaxed).wrapping_add(1);
        !ticks.is_multiple_of(ADVANCE_EVERY) && {
            self.ticks.store(ticks, Relaxed);
            true
        }
    }

    /// Advances once, unless another thread is doing so.
    #[inline(never)]
    pub(super) fn advance(&self) {
        if self.runtime.context().try_lock(|context| context.advance(BUDGET)).is_none() {
            self.runtime.node().device().relax();
        }
        self.runtime.context().advance_companion();
    }

    /// Waits until a control shows `reached`. `awaited` gives the member that a time-out names.
    #[inline]
    pub(super) fn watch(
        &self,
        call: &'static str,
        reached: impl Fn() -> bool,
        awaited: impl Fn() -> Option<Rank>,
    ) -> Result {
        let spins = if self.direct { self.runtime.node().device().spins().min(SPINS) } else { 0 };
        for _ in 0..=spins {
            if reached() {
                self.tick();
                return Ok(());
            }
            core::hint::spin_loop();
        }
        let soon = |context: &mut Context<D>| context.spin_until(|_, _| reached().then_some(()));
        if self.runtime.context().try_lock(soon).flatten().is_some() {
            self.tick();
            return Ok(());
        }
        let awaited = || awaited().and_then(|rank| self.node(rank).ok());
        let poll = |port: &mut Port<D>| {
            port.waits_for_call_by(|_| awaited());
            if reached() { Ok(()) } else { Err(ErrorKind::Again.into()) }
        };
        let outcome = self.runtime.context().retry_in(call, poll);
        outcome.map_err(|error| error.kind().concerning(awaited()))
    }

    /// Wakes a node after a store to a control that it may be watching.
    #[inline]
    pub(super) fn wake(&self, node: Rank) {
        self.runtime.node().device().wake(node, ContextSet::only(self.runtime.windows().context));
    }

    /// Calls `attempt` with the window's synchronisation state until its answer is not `Again`. Any member may be
    /// waiting for a lost one, so after a loss nobody waits.
    pub(super) fn with_sync_state<R>(
        &self,
        call: &'static str,
        mut attempt: impl FnMut(&mut SyncState, &mut Port<D>) -> Result<R>,
    ) -> Result<R> {
        self.runtime.context().retry_in(call, |port| {
            self.runtime.windows().tables.with(port, |tables, port| {
                let index = tables.find(self.key)?;
                match attempt(tables.sync_state(index), port) {
                    Err(error) if error.is_again() => {
                        port.waits_for_call_by(|_| error.peer());
                        self.members.check_alive(port.node()).and(Err(error))
                    }
                    outcome => outcome,
                }
            })
        })
    }

    /// Sends a packet to this window's synchronisation state on `node`.
    pub(super) fn signal(&self, port: &mut Port<D>, node: Rank, op: u8, argument: u32) -> Result {
        let head = ServiceId::Window.head(op, 0, Token(argument), self.key.to_bits());
        port.check(self.endpoint(node))?;
        port.signal(self.endpoint(node), Channel::Request, head)
    }
}
