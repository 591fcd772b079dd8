//! Passive-target epochs: locks on one member, and on all.
//!
//! Each member's control holds one fair reader/writer lock. Lock-all takes this member's own at once
//! and another's at the first access, so it takes them in no fixed order, and could deadlock with a
//! member that holds one exclusive lock and waits for a second. The window's *gate* prevents that:
//!
//! ```text
//! lock_all          the gate, shared with other readers    then members' locks, shared
//! lock, exclusive   the gate, shared with other writers    then the member's lock
//! lock, shared                                             the member's lock
//! ```
//!
//! The gate is one more fair lock, in the first member's control, so readers and writers take turns.
//! It guards no data. If the whole job is deadlocked, because those inside it wait for one that is
//! outside, it lets both kinds in, and the members' locks alone keep them apart.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{compiler_fence, fence};

use kernel_rma_hal::atomic::{AtomicBool, AtomicU32};

#[cfg(checked)]
use super::race;
use super::{Epoch, Memory, RawWindow};
use crate::context::Rest;
use crate::global::lock::{Lock, Mode};
use crate::hal::{Device, LockName};
use crate::window::control::Control;
use crate::window::grants::{Entry, Grant};
use crate::{CHECKED, Error, ErrorKind, Notify, Progress, Rank, Result};

/// The member whose control has the gate.
const FIRST: Rank = Rank(0);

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

/// What a window keeps for its locks, beside its grants.
#[derive(Default)]
pub(super) struct Passive {
    /// Whether a thread is taking members' locks for lock-all.
    locking: AtomicBool,
    /// Whether there may be a [`Grant::Nested`].
    nests: AtomicBool,
    /// How often this member has had to let both kinds through the gate.
    forced: AtomicU32,
}

impl<D: Device> RawWindow<D> {
    /// Waits for a member's lock, and opens an epoch of access to it. Others can be open too.
    ///
    /// # Errors
    /// `TooManyTargets` beyond [`Capacity::window_peers`](crate::Capacity::window_peers) of them, on
    /// a node that has no allocator.
    pub fn lock(&self, rank: Rank, mode: LockMode) -> Result {
        if rank == Rank::NULL {
            return Ok(());
        }
        let node = self.node(rank)?;
        self.check_between_epochs()?;
        if self.grants.find(rank).is_some() || rank == self.rank && self.exposure.is_open() {
            return Err(ErrorKind::WrongEpoch.at(node));
        }
        self.take(rank, mode).map_err(|error| match error.kind() {
            // The caller knows nothing of the gate's home.
            ErrorKind::TimedOut => ErrorKind::TimedOut.at(node),
            _ => error,
        })?;
        self.epoch.set(Epoch::Closed);
        self.tick();
        Ok(())
    }

    /// Completes the operations on a member, and gives its lock back, also if one was refused. Like
    /// a flush, it ends with a full fence.
    pub fn unlock(&self, rank: Rank) -> Result {
        if rank == Rank::NULL {
            return Ok(());
        }
        let node = self.node(rank)?;
        let held = self.grants.find(rank).filter(|&(_, grant)| grant != Grant::Awaited);
        let (Epoch::Closed, Some((entry, _))) = (self.epoch.get(), held) else {
            return Err(self.wrong_epoch());
        };
        if self.may_signal_early(Some(node)) {
            let released = self.give_back(rank, entry);
            return self.after(self.settle(rank, node), || released.map(|()| self.order()))?;
        }
        self.after(self.settle(rank, node), || self.give_back(rank, entry).map(|()| self.order()))?
    }

    /// Does a [`lock`](Self::lock) and says so, if the lock is free and mapped here. Like the calls
    /// of [`Direct`](super::Direct), it leaves all else to the general call.
    #[inline(always)]
    #[must_use]
    pub fn try_lock(&self, rank: Rank, mode: LockMode) -> bool {
        let Some((control, entry)) = self.lockable(rank) else { return false };
        if entry.get().is_some() || self.exposure.is_open() || !self.try_tick() {
            return false;
        }
        let (lock, node) = (control.lock(), self.runtime.rank());
        let grant = match (mode, self.control_of(FIRST)) {
            (LockMode::Shared, _) if lock.try_acquire(Mode::Shared, node) => Grant::Shared,
            (LockMode::Exclusive, Some(first))
                if lock.looks_free() && first.gate().try_acquire(Mode::SharedByWriters, node) =>
            {
                if !lock.try_acquire(Mode::Exclusive, node) {
                    return self.back_out_of_gate();
                }
                Grant::Exclusive
            }
            _ => return false,
        };
        entry.set(rank, grant);
        true
    }

    /// As [`try_lock`](Self::try_lock), for an [`unlock`](Self::unlock) with nothing to wait for.
    #[inline(always)]
    #[must_use]
    pub fn try_unlock(&self, rank: Rank) -> bool {
        let lockable = self.lockable(rank).filter(|_| self.is_quiet_towards(rank));
        let Some((control, entry)) = lockable else { return false };
        let (lock, node) = (control.lock(), self.runtime.rank());
        let done = match (entry.get(), self.control_of(FIRST)) {
            (Some((_, Grant::Shared)), _) => lock.try_release(Mode::Shared, node),
            (Some((_, Grant::Exclusive)), Some(first))
                if !self.passive.nests.load(Relaxed)
                    && first.gate().try_release(Mode::SharedByWriters, node) =>
            {
                lock.try_release(Mode::Exclusive, node) || {
                    entry.set(rank, Grant::Nested);
                    false
                }
            }
            _ => false,
        };
        if done {
            entry.clear();
            // SeqCst: as in `order`. On x86 the lock's atomic update has been a full fence already.
            if cfg!(target_arch = "x86_64") { compiler_fence(SeqCst) } else { fence(SeqCst) }
        }
        done
    }

    /// A member's mapped control and its own entry, if no other kind of epoch is open.
    #[inline(always)]
    fn lockable(&self, rank: Rank) -> Option<(&Control, Entry<'_>)> {
        let closed = !CHECKED && self.epoch.get() == Epoch::Closed;
        self.control_of(rank).zip(self.grants.own(rank)).filter(|_| closed)
    }

    /// Leaves the gate after a lock has failed, and gives `false`. If that fails too, readers will
    /// find the gate deadlocked and pass it.
    #[cold]
    #[inline(never)]
    fn back_out_of_gate(&self) -> bool {
        let _stays_held = self.release_gate(Mode::SharedByWriters);
        false
    }

    /// Opens an epoch of access to every member, under shared locks. It costs the same for any
    /// number of members, unless the window is shared, where loads and stores need every lock.
    pub fn lock_all(&self) -> Result {
        self.begin_all()?;
        self.acquire_gate(Mode::Shared)?;
        self.control.own().reads.store(1, Relaxed);
        self.epoch.set(Epoch::LockingAll);
        let shared = matches!(self.memory, Memory::Shared { .. });
        self.take(self.rank, LockMode::Shared)
            .and_then(|()| if shared { self.take_the_rest() } else { Ok(()) })
            .or_else(|error| self.release_all().and(Err(error)))?;
        self.tick();
        Ok(())
    }

    /// As [`lock_all`](Self::lock_all), with no lock: see [`LockMode::Unchecked`].
    pub fn lock_all_unchecked(&self) -> Result {
        self.begin_all().map(|()| self.epoch.set(Epoch::LockedAll))
    }

    /// Completes all operations, and ends the epoch of [`lock_all`](Self::lock_all) with a full fence.
    pub fn unlock_all(&self) -> Result {
        if !matches!(self.epoch.get(), Epoch::LockingAll | Epoch::LockedAll) {
            return Err(self.wrong_epoch());
        }
        self.after(self.settle_all(), || self.release_all().map(|()| self.order()))?
    }

    fn release_all(&self) -> Result {
        note!(race::flush(self, None, race::Remote));
        for rank in (0..self.cursor.load(Relaxed)).rev().map(Rank) {
            if self.grants.find(rank).is_none() {
                self.release(rank, Mode::Shared)?;
            }
            self.cursor.store(rank.0, Relaxed);
        }
        for (entry, rank, _) in self.grants.iter() {
            self.release(rank, Mode::Shared)?;
            entry.clear();
        }
        if self.control.own().reads.load(Relaxed) != 0 {
            self.release_gate(Mode::Shared)?;
            self.control.own().reads.store(0, Relaxed);
        }
        self.epoch.set(Epoch::Closed);
        Ok(())
    }

    fn begin_all(&self) -> Result {
        self.check_idle()?;
        self.cursor.store(0, Relaxed);
        if self.exposure.is_open() { Err(self.wrong_epoch()) } else { Ok(()) }
    }

    /// Takes a member's lock for lock-all. Threads take turns, so that none takes it twice. If the
    /// table of grants is full it takes all the rest, in the order of their ranks, which needs none.
    pub(super) fn admit_locking(&self, rank: Rank) -> Result {
        let locking = &self.passive.locking;
        // Acquire: pairs with the store below.
        while locking.swap(true, Acquire) {
            self.runtime.context().retry(|port| {
                port.rest_at_most(Rest::Nap);
                if locking.load(Relaxed) { Err(ErrorKind::Again.into()) } else { Ok(()) }
            })?;
        }
        let held = rank.0 < self.cursor.load(Relaxed) || self.grants.find(rank).is_some();
        let outcome = match if held { Ok(()) } else { self.take(rank, LockMode::Shared) } {
            Err(error) if error.kind() == ErrorKind::TooManyTargets => self.take_the_rest(),
            outcome => outcome,
        };
        if self.grants.admits_all(self.members.size()) {
            self.epoch.set(Epoch::LockedAll);
        }
        // Release: pairs with the swap above.
        locking.store(false, Release);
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

    /// Gets a member's lock, and records it.
    fn take(&self, rank: Rank, mode: LockMode) -> Result {
        let entry = self.grants.reserve(rank, self.runtime.node().allocator())?;
        let grant = match mode {
            LockMode::Shared => self.acquire(rank, Mode::Shared).map(|()| Grant::Shared),
            LockMode::Exclusive => self.acquire_as_writer(rank),
            LockMode::Unchecked => Ok(Grant::Free),
        };
        grant.map(|grant| entry.set(rank, grant)).inspect_err(|_| entry.clear())
    }

    /// A member that is inside the gate must not queue for it again, behind readers that wait for
    /// it to leave.
    fn acquire_as_writer(&self, rank: Rank) -> Result<Grant> {
        if self.grants.iter().any(|(_, _, grant)| grant == Grant::Exclusive) {
            self.acquire(rank, Mode::Exclusive)?;
            self.passive.nests.store(true, Relaxed);
            return Ok(Grant::Nested);
        }
        self.acquire_gate(Mode::SharedByWriters)?;
        self.acquire(rank, Mode::Exclusive).inspect_err(|_| _ = self.back_out_of_gate())?;
        Ok(Grant::Exclusive)
    }

    /// Releases what an entry records. After an error, the entry records what is still held.
    fn give_back(&self, rank: Rank, entry: Entry<'_>) -> Result {
        note!(race::flush(self, Some(rank), race::Remote));
        let grant = entry.withhold(rank);
        let keep = |grant| move |_: &Error| entry.set(rank, grant);
        match grant {
            Grant::Shared => self.release(rank, Mode::Shared).inspect_err(keep(grant))?,
            Grant::Exclusive | Grant::Nested => {
                if grant == Grant::Exclusive && !self.pass_gate_on() {
                    self.release_gate(Mode::SharedByWriters).inspect_err(keep(grant))?;
                }
                self.release(rank, Mode::Exclusive).inspect_err(keep(Grant::Nested))?;
            }
            Grant::Free | Grant::Awaited => {}
        }
        entry.clear();
        Ok(())
    }

    /// Leaves a hold of the gate to one of this member's nested locks, and says whether there is one.
    fn pass_gate_on(&self) -> bool {
        let nests = &self.passive.nests;
        let passed = nests.load(Relaxed)
            && self.grants.iter().rev().any(|(entry, rank, grant)| {
                grant == Grant::Nested && entry.replace(rank, grant, Grant::Exclusive)
            });
        nests.store(passed, Relaxed);
        passed
    }

    fn acquire(&self, rank: Rank, mode: Mode) -> Result {
        let node = self.runtime.rank();
        if !self.control_of(rank).is_some_and(|control| control.lock().try_acquire(mode, node)) {
            let lock = self.lock_of(rank, Control::LOCK_OFFSET)?;
            self.runtime.acquire(lock, self.members, mode, None)?;
        }
        note!(race::lock(self, rank, mode));
        Ok(())
    }

    fn acquire_gate(&self, mode: Mode) -> Result {
        match self.control_of(FIRST) {
            Some(control) if control.gate().try_acquire(mode, self.runtime.rank()) => Ok(()),
            _ => {
                let gate = self.lock_of(FIRST, Control::GATE_OFFSET)?;
                self.runtime.acquire(gate, self.members, mode, Some(&self.passive.forced))
            }
        }
    }

    fn release(&self, rank: Rank, mode: Mode) -> Result {
        note!(race::unlock(self, rank, mode));
        match self.control_of(rank) {
            Some(control) if control.lock().try_release(mode, self.runtime.rank()) => Ok(()),
            _ => self.release_by_packet(self.lock_of(rank, Control::LOCK_OFFSET)?, mode),
        }
    }

    fn release_gate(&self, mode: Mode) -> Result {
        match self.control_of(FIRST) {
            Some(control) if control.gate().try_release(mode, self.runtime.rank()) => Ok(()),
            _ => self.release_by_packet(self.lock_of(FIRST, Control::GATE_OFFSET)?, mode),
        }
    }

    /// Nothing waits for the answer: a later request for the lock follows it on the same ring.
    fn release_by_packet(&self, lock: Lock, mode: Mode) -> Result {
        let locks = &self.runtime.global().locks;
        self.runtime.context().retry(|port| locks.start_release(port, lock, mode, Notify::NONE))?;
        self.note_traffic();
        Ok(())
    }

    fn lock_of(&self, rank: Rank, offset: u64) -> Result<Lock> {
        let name = if offset == Control::GATE_OFFSET { LockName::Gate } else { LockName::Window };
        Ok(Lock { home: self.node(rank)?, key: self.key, offset, name: Some(name) })
    }
}
