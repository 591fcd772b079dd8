//! Completing operations. Those on mapped memory are complete as they return, but for a CPU fence.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::fence;

#[cfg(checked)]
use super::race;
use super::{Epoch, RawWindow};
use crate::hal::{Device, Route};
use crate::window::grants::{Entry, Grant};
use crate::{CHECKED, Error, ErrorKind, Rank, Result};

/// No operation has gone through the context since the last flush of all targets.
pub(super) const QUIET: usize = 0;
/// An operation has gone through the context since then. Any other value identifies a flush of all
/// targets that is under way, and that no operation has followed.
const BUSY: usize = 1;

/// Whether a wait ended with its operations over, refused or not.
fn is_settled(outcome: Result) -> bool {
    use ErrorKind::{DeviceFault, OutOfHandles, ShutDown, TimedOut};
    !outcome.is_err_and(|e| matches!(e.kind(), TimedOut | OutOfHandles | DeviceFault | ShutDown))
}

impl<D: Device> RawWindow<D> {
    /// Waits until all operations on `rank` are complete there, in a passive epoch.
    #[inline]
    pub fn flush(&self, rank: Rank) -> Result {
        self.flush_one(rank, |node| self.runtime.flush(self.endpoint(node))).inspect(|()| {
            note!(race::flush(self, Some(rank), race::Remote));
        })
    }

    /// As [`flush`](Self::flush), but only until their buffers on this node are free or filled.
    #[inline]
    pub fn flush_local(&self, rank: Rank) -> Result {
        self.flush_one(rank, |node| self.runtime.flush_local(self.endpoint(node))).inspect(|()| {
            note!(race::flush(self, Some(rank), race::Local));
        })
    }

    /// Does a [`flush`](Self::flush) and says so, if that is only a fence of the CPU's. Like the calls
    /// of [`Direct`](super::Direct), it leaves all else to the general call.
    #[inline(always)]
    #[must_use]
    pub fn try_flush(&self, rank: Rank) -> bool {
        let mapped = self.peer(rank).filter(|peer| !CHECKED && peer.data().is_some());
        let done =
            mapped.is_some_and(|peer| self.surely_locks(rank, peer.grant())) && self.try_tick();
        if done {
            // SeqCst: as in `order`.
            fence(SeqCst);
        }
        done
    }

    /// As [`flush`](Self::flush), for every target.
    pub fn flush_all(&self) -> Result {
        self.check_passive()?;
        self.order();
        self.settle_all().inspect(|()| {
            note!(race::flush(self, None, race::Remote));
        })
    }

    /// As [`flush_local`](Self::flush_local), for every target.
    pub fn flush_local_all(&self) -> Result {
        self.check_passive()?;
        self.order();
        if !self.is_quiet() {
            self.runtime.flush_local_all()?;
        }
        note!(race::flush(self, None, race::Local));
        Ok(())
    }

    /// Orders this node's loads and stores against its peers' accesses, in any epoch or none. A loop
    /// that polls the window's memory needs to call nothing else.
    #[inline]
    pub fn sync(&self) {
        if !self.direct {
            self.advance();
        }
        self.order();
    }

    #[inline]
    pub(super) fn order(&self) {
        self.tick();
        // SeqCst: earlier stores are visible to all before any later load, whoever it pairs with.
        fence(SeqCst);
    }

    #[inline]
    fn flush_one(&self, rank: Rank, wait: impl FnOnce(Rank) -> Result) -> Result {
        if !(self.surely_locks(rank, self.grants.first_choice(rank))
            && rank.0 < self.members.size())
        {
            if rank == Rank::NULL {
                return Ok(());
            }
            self.check_locked(rank)?;
        }
        self.order();
        if self.is_quiet_towards(rank) { Ok(()) } else { wait(self.node(rank)?) }
    }

    #[inline(always)]
    fn surely_locks(&self, rank: Rank, entry: Entry<'_>) -> bool {
        let epoch = self.epoch.get();
        epoch == Epoch::LockedAll || epoch != Epoch::Started && entry.admits(rank)
    }

    #[inline(never)]
    fn check_locked(&self, rank: Rank) -> Result {
        self.node(rank)?;
        match (self.epoch.get(), self.grants.find(rank)) {
            (Epoch::LockingAll, _) => Ok(()),
            (Epoch::Closed, Some((_, grant))) if grant != Grant::Awaited => Ok(()),
            _ => Err(self.wrong_epoch()),
        }
    }

    fn check_passive(&self) -> Result {
        match self.epoch.get() {
            Epoch::LockingAll | Epoch::LockedAll => Ok(()),
            Epoch::Closed if !self.grants.is_empty() => Ok(()),
            _ => Err(self.wrong_epoch()),
        }
    }

    /// Runs the `rest` of a synchronisation call, if the wait for its operations has ended with them
    /// complete. The inner result is `settled`, the outcome of that wait. If `rest` fails, an error in
    /// `settled` is kept, so that the call reports it when it is repeated.
    #[inline]
    pub(super) fn after(&self, settled: Result, rest: impl FnOnce() -> Result) -> Result<Result> {
        if !is_settled(settled) {
            settled?;
        }
        let outcome = rest();
        if let (Err(_), Err(refusal)) = (outcome, settled) {
            self.postpone(refusal);
        }
        outcome.map(|()| settled)
    }

    /// Whether the packet that ends an epoch may go right behind the operations, which saves a network's
    /// round trip. With `only`, they must all be on that node.
    #[inline]
    pub(super) fn may_signal_early(&self, only: Option<Rank>) -> bool {
        cfg!(not(target_os = "none"))
            && !self.by_controls
            && !self.is_quiet()
            && self.runtime.context().lock(|context| context.requests_follow_writes(only))
    }

    /// Whether a write to a member may wait to share a message with the packet that will end its epoch.
    /// The member may not look at the bytes before then, unless a flush sends them first.
    #[inline]
    pub(super) fn may_hold_write(&self, rank: Rank) -> bool {
        let is_remote = |node| self.runtime.node().device().route(node).contains(Route::ANY_MEMORY);
        cfg!(not(target_os = "none"))
            && self.node(rank).is_ok_and(is_remote)
            && match self.epoch.get() {
                Epoch::Closed | Epoch::Started => true,
                Epoch::Fence => rank == self.next_rank(),
                _ => false,
            }
    }

    /// The member that hears first of this one's arrival in a barrier.
    #[inline]
    pub(super) fn next_rank(&self) -> Rank {
        Rank((self.rank.0 + 1) % self.members.size())
    }

    /// Has the window's next flush give an error again.
    #[cold]
    pub(super) fn postpone(&self, refusal: Error) {
        self.runtime.keep_for_flush(refusal);
        self.note_traffic();
    }

    /// Notes that an operation has been handed to the context.
    #[inline]
    pub(super) fn note_traffic(&self) {
        // Release: pairs with the swap in `settle_traffic`, whose flush then finds the operation.
        self.traffic.store(BUSY, Release);
    }

    #[inline]
    fn is_quiet(&self) -> bool {
        // Acquire: pairs with the exchange in `settle_traffic`, so fetched data is seen.
        self.traffic.load(Acquire) == QUIET
    }

    #[inline]
    pub(super) fn is_quiet_towards(&self, rank: Rank) -> bool {
        self.is_quiet() || !CHECKED && self.peer(rank).is_some_and(|peer| peer.data().is_some())
    }

    /// Waits for the remote completion of all operations on one member.
    #[inline]
    pub(super) fn settle(&self, rank: Rank, node: Rank) -> Result {
        if self.is_quiet_towards(rank) { Ok(()) } else { self.runtime.flush(self.endpoint(node)) }
    }

    /// Waits for the remote completion of all operations.
    #[inline]
    pub(super) fn settle_all(&self) -> Result {
        if self.is_quiet() { Ok(()) } else { self.settle_traffic() }
    }

    fn settle_traffic(&self) -> Result {
        // No other call that is under way has this address.
        let mark = 0u32;
        let mark = (&raw const mark).addr();
        // Acquire: pairs with `note_traffic`.
        self.traffic.swap(mark, Acquire);
        let outcome = self.runtime.flush_all();
        if is_settled(outcome) {
            // Release: pairs with `is_quiet`. It fails if an operation has started since.
            let _busy = self.traffic.compare_exchange(mark, QUIET, Release, Relaxed);
        }
        outcome
    }
}
