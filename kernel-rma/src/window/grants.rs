//! The targets that this member may access one by one: those it has locked, or that have posted.
//!
//! Relaxed throughout: an entry publishes nothing. The lock or the post that it records has done
//! the ordering, and threads that share an epoch order themselves.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::AtomicU32;
use spin::Once;
use zerocopy::TryFromBytes;

use crate::growable::allocate;
use crate::{Allocator, Error, ErrorKind, Rank, Result};

/// Why a target may be accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
pub(super) enum Grant {
    Shared = 1,
    /// The exclusive lock, and with it one hold of the window's gate.
    Exclusive,
    /// The exclusive lock alone, taken while this member was inside the gate for another.
    Nested,
    /// No lock is held: the caller has said that none is needed, or the target has posted.
    Free,
    /// It may not be accessed yet. The entry is set aside while its lock is awaited or released.
    Awaited,
}

impl Grant {
    #[inline]
    fn from_bits(bits: u32) -> Option<Self> {
        Self::try_read_from_bytes(&[bits as u8]).ok()
    }

    /// The value of an entry for `rank`.
    #[inline]
    fn of(self, rank: Rank) -> u32 {
        rank.0 << 8 | self as u32
    }
}

/// A rank above a [`Grant`], or zero.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a>(&'a AtomicU32);

impl Entry<'_> {
    /// One that is never set.
    pub(super) const NONE: Self = Self({
        static CLEAR: AtomicU32 = AtomicU32::new(0);
        &CLEAR
    });

    /// Whether it lets this member be accessed.
    #[inline(always)]
    pub(super) fn admits(self, rank: Rank) -> bool {
        (Grant::Shared as u32..Grant::Awaited as u32)
            .contains(&(self.0.load(Relaxed) ^ rank.0 << 8))
    }

    #[inline]
    pub(super) fn get(self) -> Option<(Rank, Grant)> {
        let bits = self.0.load(Relaxed);
        Some((Rank(bits >> 8), Grant::from_bits(bits)?))
    }

    #[inline]
    pub(super) fn set(self, rank: Rank, grant: Grant) {
        self.0.store(grant.of(rank), Relaxed);
    }

    /// Changes the grant if it is still `old`, which another thread may [`withhold`](Self::withhold).
    pub(super) fn replace(self, rank: Rank, old: Grant, new: Grant) -> bool {
        self.0.compare_exchange(old.of(rank), new.of(rank), Relaxed, Relaxed).is_ok()
    }

    /// Takes the grant out, and keeps the entry set aside.
    pub(super) fn withhold(self, rank: Rank) -> Grant {
        Grant::from_bits(self.0.swap(Grant::Awaited.of(rank), Relaxed)).unwrap_or(Grant::Awaited)
    }

    #[inline]
    pub(super) fn clear(self) {
        self.0.store(0, Relaxed);
    }
}

/// A table that is indexed by rank where that fits, and else probed from there.
pub(super) struct Grants {
    /// A power of two of them, or none.
    entries: &'static [AtomicU32],
    /// The number of ranks, if there are more of them than entries, and else zero.
    hashed_ranks: u32,
    /// An entry for each rank, from the node's allocator, once `entries` have been full.
    overflow: Once<&'static [AtomicU32]>,
}

impl Grants {
    /// The table for `members` ranks, in a power of two of clear entries.
    pub(super) fn new(entries: &'static [AtomicU32], members: u32) -> Self {
        let len = entries.len().min(members.next_power_of_two() as usize);
        let hashed_ranks = if members as usize > len { members } else { 0 };
        Self { entries: &entries[..len], hashed_ranks, overflow: Once::new() }
    }

    /// Leaves a table with no entries. If it had grown, gives the larger storage, for a later window.
    pub(super) fn close(&mut self) -> Option<&'static [AtomicU32]> {
        core::mem::replace(self, Self::new(&[], 0)).overflow.get().copied()
    }

    #[inline]
    fn overflow(&self) -> &'static [AtomicU32] {
        self.overflow.get().copied().unwrap_or_default()
    }

    #[inline]
    fn home(&self, rank: Rank) -> usize {
        rank.0 as usize & self.entries.len().wrapping_sub(1)
    }

    /// Whether each of the window's `members` may be accessed, as far as a load for each tells.
    pub(super) fn admits_all(&self, members: u32) -> bool {
        (0..members).all(|rank| self.surely_admits(Rank(rank)))
    }

    #[inline]
    pub(super) fn first_choice(&self, rank: Rank) -> Entry<'static> {
        self.entries.get(self.home(rank)).map_or(Entry::NONE, Entry)
    }

    /// A member's entry, if each has its own.
    #[inline]
    pub(super) fn own(&self, rank: Rank) -> Option<Entry<'static>> {
        self.entries.get(rank.0 as usize).filter(|_| self.hashed_ranks == 0).map(Entry)
    }

    /// Whether a member may be accessed, as far as one load tells.
    #[inline]
    pub(super) fn surely_admits(&self, rank: Rank) -> bool {
        self.first_choice(rank).admits(rank)
    }

    #[inline]
    fn probe(&self, rank: Rank) -> impl Iterator<Item = Entry<'static>> {
        let (before, from) = self.entries.split_at(self.home(rank).min(self.entries.len()));
        from.iter()
            .chain(before)
            .take(if self.hashed_ranks == 0 { 1 } else { usize::MAX })
            .map(Entry)
    }

    #[inline]
    pub(super) fn find(&self, rank: Rank) -> Option<(Entry<'static>, Grant)> {
        let overflow = self.overflow().get(rank.0 as usize).map(Entry);
        overflow.into_iter().chain(self.probe(rank)).find_map(|entry| {
            entry.get().filter(|found| found.0 == rank).map(|(_, grant)| (entry, grant))
        })
    }

    /// Sets an entry aside for a member that has none.
    pub(super) fn reserve(
        &self,
        rank: Rank,
        allocator: Option<Allocator>,
    ) -> Result<Entry<'static>> {
        let awaited = Grant::Awaited.of(rank);
        let free = |entry: &Entry<'_>| {
            self.hashed_ranks == 0
                || entry.get().is_none()
                    && entry.0.compare_exchange(0, awaited, Relaxed, Relaxed).is_ok()
        };
        let entry = match self.probe(rank).find(free) {
            Some(entry) => entry,
            None => Entry(&self.grow(allocator)?[rank.0 as usize]),
        };
        entry.set(rank, Grant::Awaited);
        Ok(entry)
    }

    #[cold]
    fn grow(&self, allocator: Option<Allocator>) -> Result<&'static [AtomicU32]> {
        let full = || Error::full(ErrorKind::TooManyTargets, self.entries.len() + 1);
        let allocator = allocator.filter(|_| self.hashed_ranks != 0).ok_or_else(full)?;
        let len = self.hashed_ranks.next_power_of_two() as usize;
        let grow = || allocate(allocator, len, |_| AtomicU32::new(0)).map(|entries| &*entries);
        self.overflow.try_call_once(grow).copied()
    }

    /// Spares later accesses the look for a member's post, if its first choice of entry is free.
    /// Threads may do so at once, since all of them write that one entry.
    #[inline]
    pub(super) fn remember_post(&self, rank: Rank) {
        if let Some(entry) = self.probe(rank).next().filter(|entry| entry.get().is_none()) {
            entry.set(rank, Grant::Free);
        }
    }

    #[inline]
    pub(super) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Entry<'static>, Rank, Grant)> + use<> {
        let entries = self.entries.iter().chain(self.overflow()).map(Entry);
        entries.filter_map(|entry| entry.get().map(|(rank, grant)| (entry, rank, grant)))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let clear = |entries: &[AtomicU32]| entries.iter().all(|entry| entry.load(Relaxed) == 0);
        clear(self.entries) && (self.hashed_ranks == 0 || clear(self.overflow()))
    }
}
