//! Locks. Each member's control holds one fair reader/writer lock.
//!
//! Lock-all takes this member's own lock at once and another's at the first access. If the table of
//! grants fills up it takes all the rest, in the order of their ranks, which needs no table.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Epoch, Memory, RawWindow};
use crate::context::Rest;
use crate::global::lock::{Lock, Mode};
use crate::hal::Device;
use crate::window::control::Control;
use crate::window::grants::{Entry, Grant};
use crate::{ErrorKind, Notify, Progress, Rank, Result};

/// Whether others may hold a target's lock too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockMode {
    /// Together with other shared locks.
    Shared,
    /// Alone.
    Exclusive,
    /// No lock is taken: the caller knows that none conflicts, as with `MPI_MODE_NOCHECK`.
    Unchecked,
}

impl LockMode {
    #[inline]
    fn grant(self) -> Grant {
        match self {
            Self::Shared => Grant::Shared,
            Self::Exclusive => Grant::Exclusive,
            Self::Unchecked => Grant::Free,
        }
    }
}

impl<D: Device> RawWindow<D> {
    /// Waits for a member's lock, and opens an epoch of access to it. Others can be open too.
    ///
    /// # Errors
    /// `TooManyTargets` beyond [`Capacity::window_peers`](crate::Capacity::window_peers) of them.
    #[inline]
    pub fn lock(&self, rank: Rank, mode: LockMode) -> Result {
        if rank == Rank::NULL {
            return Ok(());
        }
        let node = self.node(rank)?;
        self.check_between_epochs()?;
        if self.grants.find(rank).is_some() || rank == self.rank && self.exposure.is_open() {
            return Err(ErrorKind::WrongEpoch.at(node));
        }
        self.take(rank, mode.grant())?;
        self.epoch.set(Epoch::Closed);
        self.tick();
        Ok(())
    }

    /// Completes the operations on a member, and gives its lock back, also if one was refused.
    #[inline]
    pub fn unlock(&self, rank: Rank) -> Result {
        if rank == Rank::NULL {
            return Ok(());
        }
        let node = self.node(rank)?;
        let held = self.grants.find(rank).filter(|&(_, grant)| grant != Grant::Awaited);
        let (Epoch::Closed, Some((entry, grant))) = (self.epoch.get(), held) else {
            return Err(self.wrong_epoch());
        };
        self.after(self.settle(rank, node), || self.release(rank, grant).map(|()| entry.clear()))?
    }

    /// Does a [`lock`](Self::lock) and says so, if that is one update of a free lock that is mapped
    /// here. Like the calls of [`Direct`](super::Direct), it leaves all else to the general call.
    #[inline(always)]
    #[must_use]
    pub fn try_lock(&self, rank: Rank, mode: LockMode) -> bool {
        let (Some((control, entry)), Some(held)) = (self.lockable(rank), mode.grant().mode())
        else {
            return false;
        };
        let done = entry.get().is_none()
            && !self.exposure.is_open()
            && self.try_tick()
            && control.lock().try_acquire(held, self.runtime.rank());
        if done {
            entry.set(rank, mode.grant());
        }
        done
    }

    /// As [`try_lock`](Self::try_lock), for an [`unlock`](Self::unlock) with nothing to wait for.
    #[inline(always)]
    #[must_use]
    pub fn try_unlock(&self, rank: Rank) -> bool {
        let Some((control, entry)) = self.lockable(rank) else { return false };
        let held = entry.get().and_then(|(_, grant)| grant.mode());
        let done = self.is_quiet_towards(rank)
            && held.is_some_and(|held| control.lock().try_release(held, self.runtime.rank()));
        if done {
            entry.clear();
        }
        done
    }

    /// A member's mapped control and its own entry, if no other kind of epoch is open.
    #[inline(always)]
    fn lockable(&self, rank: Rank) -> Option<(&Control, Entry<'_>)> {
        let closed = self.epoch.get() == Epoch::Closed;
        self.control_of(rank).zip(self.grants.own(rank)).filter(|_| closed)
    }

    /// Opens an epoch of access to every member, under shared locks. It costs the same for any
    /// number of members, unless the window is shared, where loads and stores need every lock.
    pub fn lock_all(&self) -> Result {
        self.begin_all()?;
        self.take(self.rank, Grant::Shared)?;
        self.epoch.set(Epoch::LockingAll);
        if matches!(self.memory, Memory::Shared { .. }) {
            return self.take_the_rest().or_else(|error| self.unlock_all().and(Err(error)));
        }
        self.tick();
        Ok(())
    }

    /// As [`lock_all`](Self::lock_all), with no lock: see [`LockMode::Unchecked`].
    pub fn lock_all_unchecked(&self) -> Result {
        self.begin_all().map(|()| self.epoch.set(Epoch::LockedAll))
    }

    /// Completes all operations, and ends the epoch of [`lock_all`](Self::lock_all).
    pub fn unlock_all(&self) -> Result {
        if !matches!(self.epoch.get(), Epoch::LockingAll | Epoch::LockedAll) {
            return Err(self.wrong_epoch());
        }
        self.after(self.flush_all(), || self.release_all())?
    }

    fn release_all(&self) -> Result {
        for rank in (0..self.cursor.load(Relaxed)).rev().map(Rank) {
            if self.grants.find(rank).is_none() {
                self.release(rank, Grant::Shared)?;
            }
            self.cursor.store(rank.0, Relaxed);
        }
        for (entry, rank, grant) in self.grants.iter() {
            self.release(rank, grant)?;
            entry.clear();
        }
        self.epoch.set(Epoch::Closed);
        Ok(())
    }

    fn begin_all(&self) -> Result {
        self.check_idle()?;
        self.cursor.store(0, Relaxed);
        if self.exposure.is_open() { Err(self.wrong_epoch()) } else { Ok(()) }
    }

    /// Takes a member's lock for lock-all. Threads take turns, so that none takes it twice.
    pub(super) fn admit_locking(&self, rank: Rank) -> Result {
        self.runtime.context().retry(|port| {
            port.rest_at_most(Rest::Nap);
            // Acquire: pairs with the store below.
            if self.locking.swap(true, Acquire) { Err(ErrorKind::Again.into()) } else { Ok(()) }
        })?;
        let held = rank.0 < self.cursor.load(Relaxed) || self.grants.find(rank).is_some();
        let outcome = match if held { Ok(()) } else { self.take(rank, Grant::Shared) } {
            Err(error) if error.kind() == ErrorKind::TooManyTargets => self.take_the_rest(),
            outcome => outcome,
        };
        if self.grants.admits_all(self.members.size()) {
            self.epoch.set(Epoch::LockedAll);
        }
        // Release: pairs with the swap above.
        self.locking.store(false, Release);
        outcome
    }

    fn take_the_rest(&self) -> Result {
        for rank in (self.cursor.load(Relaxed)..self.members.size()).map(Rank) {
            if self.grants.find(rank).is_none() {
                self.acquire(rank, Mode::Shared)?;
            }
            self.cursor.store(rank.0 + 1, Relaxed);
        }
        self.epoch.set(Epoch::LockedAll);
        Ok(())
    }

    /// Gets the lock that `grant` stands for, and records it.
    #[inline]
    fn take(&self, rank: Rank, grant: Grant) -> Result {
        let entry = self.grants.insert(rank, Grant::Awaited)?;
        grant
            .mode()
            .map_or(Ok(()), |mode| self.acquire(rank, mode))
            .inspect_err(|_| entry.clear())?;
        entry.set(rank, grant);
        Ok(())
    }

    #[inline]
    fn acquire(&self, rank: Rank, mode: Mode) -> Result {
        match self.control_of(rank) {
            Some(control) if control.lock().try_acquire(mode, self.runtime.rank()) => Ok(()),
            _ => self.await_lock(self.lock_of(rank)?, mode),
        }
    }

    fn await_lock(&self, lock: Lock, mode: Mode) -> Result {
        if mode == Mode::Shared && self.grants.iter().any(|(_, _, grant)| grant.mode().is_some()) {
            self.runtime.acquire_or_join(lock, self.members)
        } else {
            self.runtime.acquire(lock, self.members, mode)
        }
    }

    #[inline]
    fn release(&self, rank: Rank, grant: Grant) -> Result {
        let Some(mode) = grant.mode() else {
            self.order();
            return Ok(());
        };
        match self.control_of(rank) {
            Some(control) if control.lock().try_release(mode, self.runtime.rank()) => Ok(()),
            _ => self.release_by_packet(self.lock_of(rank)?, mode),
        }
    }

    /// Nothing waits for the answer: a later request for the lock follows it on the same ring.
    fn release_by_packet(&self, lock: Lock, mode: Mode) -> Result {
        let locks = &self.runtime.global().locks;
        self.runtime.context().retry(|port| locks.start_release(port, lock, mode, Notify::NONE))?;
        self.note_traffic();
        Ok(())
    }

    fn lock_of(&self, rank: Rank) -> Result<Lock> {
        Ok(Lock { home: self.node(rank)?, key: self.key, offset: Control::LOCK_OFFSET })
    }
}
