//! A lock's three words, and every step that changes them. Whoever can reach the words takes the
//! steps: the origin on mapped memory, and else the lock's home on its behalf.

use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use kernel_rma_hal::atomic::AtomicU32;

use crate::region::Target;

use crate::{ErrorKind, Rank, Rights};

/// Who else may hold the lock at the same time. Shared modes that have a bit in common go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Mode {
    /// Other readers.
    Shared = 1,
    /// Other holders of this mode, but no readers. Writers hold a window's gate so.
    SharedByWriters = 2,
    /// Readers and writers alike, from now until the lock is next free.
    SharedByAll = 3,
    /// Nobody.
    Exclusive = 4,
}

impl Mode {
    pub(super) fn from_bits(bits: u64) -> Option<Self> {
        let all = [Self::Shared, Self::SharedByWriters, Self::SharedByAll, Self::Exclusive];
        all.into_iter().find(|&mode| mode as u64 == bits)
    }

    #[inline]
    const fn held(self) -> u32 {
        (self as u32) << HELD_SHIFT
    }
}

// The state word has three fields. All zero is a free lock.
/// How many share the lock, or the rank that holds it exclusively.
const HOLDERS: u32 = (1 << HELD_SHIFT) - 1;
/// The mode in which it is held.
const HELD: u32 = 7 << HELD_SHIFT;
const HELD_SHIFT: u32 = 26;
/// The mode in which the head of the queue wants it. The last holder then hands it over.
const WANTED: u32 = 7 << WANTED_SHIFT;
const WANTED_SHIFT: u32 = 29;

/// Names a waiter by its rank and its slot in that node's table of waiters, in one word.
///
/// With [`WIDE`](Self::WIDE) set, 15 bits of rank lie above 16 bits of slot. A higher rank leaves
/// 7 bits for the slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct WaiterId(pub(super) NonZeroU32);

impl WaiterId {
    const WIDE: u32 = 1 << 31;

    /// How many slots of node `rank` can be named.
    pub(super) fn slots(rank: Rank) -> usize {
        if rank.0 < 1 << 15 { 1 << 16 } else { 1 << 7 }
    }

    pub(super) fn new(rank: Rank, slot: u16) -> Option<Self> {
        let slots = Self::slots(rank) as u32;
        let wide = if slots > 1 << 7 { Self::WIDE } else { 0 };
        let bits = wide | (rank.0.wrapping_mul(slots)) | u32::from(slot);
        Self::from_bits(bits).filter(|_| u32::from(slot) < slots)
    }

    pub(super) fn from_bits(bits: u32) -> Option<Self> {
        NonZeroU32::new(bits).map(Self)
    }

    fn slot_bits(self) -> u32 {
        if self.0.get() & Self::WIDE == 0 { 7 } else { 16 }
    }

    pub(super) fn rank(self) -> Rank {
        Rank((self.0.get() & !Self::WIDE) >> self.slot_bits())
    }

    pub(super) fn slot(self) -> u16 {
        (self.0.get() % (1 << self.slot_bits())) as u16
    }
}

/// Where a step has left a waiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Position {
    /// It holds the lock and has left the queue. If it has a successor, it must promote that.
    Holder { successor: bool },
    /// It is the head of the queue, and the last holder will hand over. `holder` is `None` if
    /// the holders have a shared mode; only then can the head withdraw.
    Head { holder: Option<Rank> },
    /// It is in the queue, and must link itself to this predecessor.
    Behind(WaiterId),
    /// It has left the queue without the lock. If it has a successor, it must promote that.
    Withdrawn { successor: bool },
}

/// A lock in memory: its state, the last waiter or zero, and the first waiter while the state says
/// that the lock is wanted. No values in them can make a step unsafe.
#[derive(Clone, Copy)]
pub(crate) struct Words<'a>(pub(crate) &'a [AtomicU32; 3]);

impl<'a> Words<'a> {
    /// The lock at `offset` in a region that allows atomics.
    #[inline]
    pub(crate) fn at(target: Target<'a>, offset: u64) -> Result<Self, ErrorKind> {
        target.atomic_words(Rights::WORD_ATOMICS | Rights::ACCUMULATE, offset).map(Self)
    }

    /// Whether [`try_acquire`](Self::try_acquire) would have succeeded a moment ago, in any mode.
    #[inline]
    pub(crate) fn looks_free(self) -> bool {
        let [state, tail, _] = self.0;
        // Relaxed: it is only a hint.
        state.load(Relaxed) | tail.load(Relaxed) == 0
    }

    /// Takes the lock for node `rank` if that overtakes nobody and needs no wait. It is one atomic
    /// update, and does not advance.
    #[inline]
    pub(crate) fn try_acquire(self, mode: Mode, rank: Rank) -> bool {
        let [state, tail, _] = self.0;
        // Relaxed: the tail decides only who goes first, and the state who holds.
        if tail.load(Relaxed) != 0 {
            return false;
        }
        // Acquire: both pair with `try_release`.
        match mode {
            Mode::Exclusive => {
                state.compare_exchange(0, sole(mode, rank), Acquire, Relaxed).is_ok()
            }
            _ => state.fetch_update(Acquire, Relaxed, |state| acquired(state, mode, rank)).is_ok(),
        }
    }

    /// Gives up node `rank`'s hold, unless it has none or must hand the lock over. It is one atomic
    /// update, and does not advance.
    #[inline]
    pub(crate) fn try_release(self, mode: Mode, rank: Rank) -> bool {
        let [state, ..] = self.0;
        let release = |state| released(state).filter(|&new| new == 0 || new & HOLDERS > 0);
        // Release: both pair with `try_acquire`, `contend` and `next_holder`.
        match mode {
            Mode::Exclusive => {
                state.compare_exchange(sole(mode, rank), 0, Release, Relaxed).is_ok()
            }
            _ => state.fetch_update(Release, Relaxed, release).is_ok(),
        }
    }

    /// Takes the lock, or a place at the end of its queue.
    pub(super) fn enter(self, mode: Mode, id: WaiterId) -> Result<Position, ErrorKind> {
        let [state, tail, _] = self.0;
        if self.try_acquire(mode, id.rank()) {
            return Ok(Position::Holder { successor: false });
        }
        // Relaxed: only this node's own steps make the state name it.
        if state.load(Relaxed) & !WANTED == sole(Mode::Exclusive, id.rank()) {
            return Err(ErrorKind::AlreadyHeld);
        }
        // AcqRel: pairs with `leave_queue`, so a new head sees the old one's hold.
        let last = WaiterId::from_bits(tail.swap(id.0.get(), AcqRel));
        Ok(last.map_or_else(|| self.contend(mode, id), Position::Behind))
    }

    /// Takes the lock for the head of the queue, or asks its holders for it.
    pub(super) fn contend(self, mode: Mode, id: WaiterId) -> Position {
        let [state, _, head] = self.0;
        let (acquire, wanted) =
            (|state| acquired(state, mode, id.rank()), (mode as u32) << WANTED_SHIFT);
        // Relaxed: the update below publishes it.
        head.store(id.0.get(), Relaxed);
        // AcqRel: pairs with `try_release`, and with `next_holder`.
        let next = |state| acquire(state).or(Some(state | wanted));
        let (Ok(old) | Err(old)) = state.fetch_update(AcqRel, Acquire, next);
        match acquire(old) {
            Some(_) => Position::Holder { successor: self.leave_queue(id) },
            None => Position::Head { holder: (!is_shared(old)).then_some(Rank(old & HOLDERS)) },
        }
    }

    /// Takes the head out of the queue. It fails once the last sharer has left, since that one is
    /// then handing the lock to the head.
    pub(super) fn withdraw(self, id: WaiterId) -> Option<Position> {
        let [state, _, head] = self.0;
        // Relaxed, here and below: nobody else becomes the head until this waiter promotes it.
        if head.load(Relaxed) != id.0.get() {
            return None;
        }
        let unwanted = |state| (state & WANTED != 0 && is_shared(state)).then_some(state & !WANTED);
        state.fetch_update(Relaxed, Relaxed, unwanted).ok()?;
        Some(Position::Withdrawn { successor: self.leave_queue(id) })
    }

    /// Whom node `rank` must hand the lock to, now that `try_release` has failed. Nothing changes
    /// the state until it does, so it may ask again. `None` means that its hold has ended, since the
    /// head has withdrawn meanwhile.
    pub(super) fn next_holder(self, mode: Mode, rank: Rank) -> Result<Option<WaiterId>, ErrorKind> {
        let ([state, _, head], exclusive) = (self.0, mode == Mode::Exclusive);
        // The last sharer leaves a lock that is wanted and has no holder, which nobody can acquire.
        let release = |state| released(state).filter(|_| !exclusive);
        // AcqRel: pairs with `contend`, and with the other sharers' `try_release` and `next_holder`.
        let state = match state.fetch_update(AcqRel, Acquire, release) {
            Ok(old) if old & WANTED == 0 || old & HOLDERS > 1 => return Ok(None),
            Ok(old) => old - 1,
            Err(state) => state,
        };
        let last_holder = match exclusive {
            true => state & !WANTED == sole(mode, rank),
            false => state & (HOLDERS | Mode::Exclusive.held()) == 0,
        };
        // Relaxed: the state has published it.
        let head = WaiterId::from_bits(head.load(Relaxed));
        head.filter(|_| last_holder && state & WANTED != 0).map(Some).ok_or(ErrorKind::NotHeld)
    }

    /// Makes the [`next_holder`](Self::next_holder) the only one.
    pub(super) fn hand_over(self, to: WaiterId) -> Position {
        let [state, ..] = self.0;
        // Relaxed: `next_holder` has read the same value.
        let mode = Mode::from_bits((state.load(Relaxed) >> WANTED_SHIFT).into());
        // Release: pairs with sharers who follow the new holder in. That one hears by packet.
        state.store(sole(mode.unwrap_or(Mode::Exclusive), to.rank()), Release);
        Position::Holder { successor: self.leave_queue(to) }
    }

    /// Empties the queue if the head is also its tail, and else says that it has a successor.
    fn leave_queue(self, id: WaiterId) -> bool {
        let [_, tail, _] = self.0;
        // Release: pairs with the swap in `enter`.
        tail.compare_exchange(id.0.get(), 0, Release, Relaxed).is_err()
    }
}

/// The state of a lock that only `rank` holds and nobody wants.
#[inline]
fn sole(mode: Mode, rank: Rank) -> u32 {
    mode.held() | if mode == Mode::Exclusive { rank.0 } else { 1 }
}

/// The state once `rank` holds the lock too, if it may.
#[inline]
fn acquired(state: u32, mode: Mode, rank: Rank) -> Option<u32> {
    if state == 0 {
        return Some(sole(mode, rank));
    }
    let compatible = state & mode.held() & Mode::SharedByAll.held() != 0;
    (compatible && state & WANTED == 0 && state & HOLDERS < HOLDERS)
        .then(|| (state + 1) | mode.held())
}

/// The state once one sharer has left, if there is any.
#[inline]
fn released(state: u32) -> Option<u32> {
    is_shared(state).then(|| if state & !HELD == 1 { 0 } else { state - 1 })
}

#[inline]
fn is_shared(state: u32) -> bool {
    state & Mode::Exclusive.held() == 0 && state & HOLDERS > 0
}
