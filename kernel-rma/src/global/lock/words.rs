//! A lock's three words, and every step that changes them. Whoever can reach the words takes the
//! steps: the origin on mapped memory, else the home on its behalf.
//!
//! Invariant: a [`Words`] is aligned, exposed memory that is only ever touched by atomics. Any
//! values in it are safe.
#![expect(unsafe_code, reason = "runs the CPU's atomics on exposed memory")]

use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use kernel_rma_hal::atomic::AtomicU32;

use super::Mode;
use crate::region::Target;
use crate::{ErrorKind, Rank, Rights};

/// The lock is held exclusively, by the rank in `HOLDERS`.
const EXCLUSIVE: u32 = 1 << 31;
/// The head of the queue waits for the last holder to hand the lock over, in this mode.
const WANTED_EXCLUSIVE: u32 = 1 << 30;
const WANTED_SHARED: u32 = 1 << 29;
const WANTED: u32 = WANTED_EXCLUSIVE | WANTED_SHARED;
/// How many share the lock, or who holds it.
const HOLDERS: u32 = WANTED_SHARED - 1;

/// A place in a queue: a rank, above one more than a slot of that node's table of waiters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Name(pub(super) NonZeroU32);

impl Name {
    pub(super) const SLOTS: usize = 255;

    pub(super) fn new(rank: Rank, slot: u8) -> Self {
        Self(NonZeroU32::MIN.saturating_add(rank.0 << 8 | u32::from(slot)))
    }

    pub(super) fn from_bits(bits: u32) -> Option<Self> {
        NonZeroU32::new(bits).map(Self)
    }

    pub(super) fn rank(self) -> Rank {
        Rank((self.0.get() - 1) >> 8)
    }

    pub(super) fn slot(self) -> u8 {
        (self.0.get() - 1) as u8
    }
}

/// Where a step has left a waiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// It holds the lock, and is in no queue.
    Holder,
    /// It holds the lock, and must make its successor the head of the queue.
    HolderWithSuccessor,
    /// It is the head of the queue, and the last holder will hand over.
    Head,
    /// It is in the queue, and must tell the waiter before it.
    Behind(Name),
}

/// A lock in memory. All zero is a free one.
#[repr(C)]
pub(crate) struct Words {
    state: AtomicU32,
    /// The last waiter, or zero.
    tail: AtomicU32,
    /// The first waiter, while `state` says that the lock is wanted.
    head: AtomicU32,
}

impl Words {
    /// The lock at `offset` in a region that allows atomics.
    #[inline]
    pub(crate) fn at(target: Target<'_>, offset: u64) -> Result<&Self, ErrorKind> {
        let need = Rights::WORD_ATOMICS | Rights::ACCUMULATE;
        let words = target.claim(need, offset, size_of::<Self>() as u64)?.as_ptr().cast::<Self>();
        if !words.is_aligned() {
            return Err(ErrorKind::Misaligned);
        }
        // SAFETY: the bytes are aligned and valid for the target's lifetime, and atomics may change.
        Ok(unsafe { &*words })
    }

    /// Takes the lock for node `rank` if that overtakes nobody and needs no wait. It is one atomic
    /// update, and does not advance.
    #[inline]
    pub(crate) fn try_acquire(&self, mode: Mode, rank: Rank) -> bool {
        // Relaxed: the tail decides only who goes first, and the state who holds.
        if self.tail.load(Relaxed) != 0 {
            return false;
        }
        // Acquire: both pair with `try_release`.
        match mode {
            Mode::Exclusive => {
                self.state.compare_exchange(0, sole(mode, rank), Acquire, Relaxed).is_ok()
            }
            Mode::Shared => {
                self.state.try_update(Acquire, Relaxed, |state| joined(state, mode, rank)).is_ok()
            }
        }
    }

    /// Gives up node `rank`'s hold, unless it has none or must hand the lock over. It is one atomic
    /// update, and does not advance.
    #[inline]
    pub(crate) fn try_release(&self, mode: Mode, rank: Rank) -> bool {
        let others_stay = |state| state & EXCLUSIVE == 0 && state & HOLDERS > 1;
        let leave = |state| (state == 1 || others_stay(state)).then(|| state - 1);
        // Release: both pair with `try_acquire`, `contend` and `heir`.
        match mode {
            Mode::Exclusive => {
                self.state.compare_exchange(sole(mode, rank), 0, Release, Relaxed).is_ok()
            }
            Mode::Shared => self.state.try_update(Release, Relaxed, leave).is_ok(),
        }
    }

    /// Takes the lock, or a place at the end of its queue.
    pub(super) fn enter(&self, mode: Mode, name: Name) -> Result<Standing, ErrorKind> {
        if self.try_acquire(mode, name.rank()) {
            return Ok(Standing::Holder);
        }
        // Relaxed: only this node's own steps make the state name it.
        if self.state.load(Relaxed) & !WANTED == sole(Mode::Exclusive, name.rank()) {
            return Err(ErrorKind::AlreadyHeld);
        }
        // AcqRel: pairs with `leave_queue`, so a new head sees the old one's hold.
        let last = Name::from_bits(self.tail.swap(name.0.get(), AcqRel));
        Ok(last.map_or_else(|| self.contend(mode, name), Standing::Behind))
    }

    /// Takes the lock for the head of the queue, or asks its holders for it.
    pub(super) fn contend(&self, mode: Mode, name: Name) -> Standing {
        let wanted = if mode == Mode::Shared { WANTED_SHARED } else { WANTED_EXCLUSIVE };
        let join = |state| joined(state, mode, name.rank());
        // Relaxed: the update below publishes it.
        self.head.store(name.0.get(), Relaxed);
        // AcqRel: pairs with `try_release`, and with `heir`.
        let old = self.state.update(AcqRel, Acquire, |state| join(state).unwrap_or(state | wanted));
        if join(old).is_some() { self.leave_queue(name) } else { Standing::Head }
    }

    /// Takes a shared hold if the lock is free or shared, whoever waits for it.
    pub(super) fn join(&self) -> bool {
        let join = |state| (state == 0 || is_shared(state)).then(|| state + 1);
        // Acquire: pairs with `try_release` and `hand_over`, through the sharers' updates.
        self.state.try_update(Acquire, Relaxed, join).is_ok()
    }

    /// Whom node `rank` must hand the lock to, now that `try_release` has failed. Nothing changes
    /// the state until it does, so it may ask again. `None` means that its hold has ended, since
    /// another has joined meanwhile.
    pub(super) fn heir(&self, mode: Mode, rank: Rank) -> Result<Option<Name>, ErrorKind> {
        // The last sharer leaves a lock that is wanted and has no holder, which nobody can join.
        let leave = |state| (mode == Mode::Shared && is_shared(state)).then(|| state - 1);
        // AcqRel: pairs with `contend`, and with the other sharers' `try_release` and `heir`.
        let state = match self.state.try_update(AcqRel, Acquire, leave) {
            Ok(old) if old & WANTED == 0 || old & HOLDERS > 1 => return Ok(None),
            Ok(old) => old - 1,
            Err(state) => state,
        };
        let own = if mode == Mode::Shared { 0 } else { sole(mode, rank) };
        let last_holder = state & WANTED != 0 && state & !WANTED == own;
        // Relaxed: the state has published it.
        let head = Name::from_bits(self.head.load(Relaxed));
        head.filter(|_| last_holder).map(Some).ok_or(ErrorKind::NotHeld)
    }

    /// Makes the `heir` the only holder.
    pub(super) fn hand_over(&self, heir: Name) -> Standing {
        // Relaxed: `heir` has read the same value.
        let shared = self.state.load(Relaxed) & WANTED_SHARED != 0;
        let mode = if shared { Mode::Shared } else { Mode::Exclusive };
        // Release: pairs with sharers who join the heir. The heir itself hears by packet.
        self.state.store(sole(mode, heir.rank()), Release);
        self.leave_queue(heir)
    }

    fn leave_queue(&self, name: Name) -> Standing {
        // Release: pairs with the swap in `enter`.
        match self.tail.compare_exchange(name.0.get(), 0, Release, Relaxed) {
            Ok(_) => Standing::Holder,
            Err(_) => Standing::HolderWithSuccessor,
        }
    }
}

/// The state of a lock that only `rank` holds and nobody wants.
#[inline]
fn sole(mode: Mode, rank: Rank) -> u32 {
    if mode == Mode::Shared { 1 } else { EXCLUSIVE | rank.0 }
}

/// The state once `rank` holds the lock too, if it may.
#[inline]
fn joined(state: u32, mode: Mode, rank: Rank) -> Option<u32> {
    match mode {
        Mode::Shared => (state < HOLDERS).then(|| state + 1),
        Mode::Exclusive => (state == 0).then(|| sole(mode, rank)),
    }
}

/// Whether the lock has sharers, and can count one more.
fn is_shared(state: u32) -> bool {
    (1..HOLDERS).contains(&(state & !WANTED))
}
