//! The targets that this member may access one by one: those it has locked, or that have posted.
//!
//! Relaxed throughout: an entry publishes nothing. The lock or the post that it records has done
//! the ordering, and threads that share an epoch order themselves.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::AtomicU32;

use crate::global::lock::Mode;
use crate::{ErrorKind, Rank, Result};

/// Why a target may be accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Grant {
    Shared = 1,
    Exclusive,
    /// No lock is held: the caller has said that none is needed, or the target has posted.
    Free,
    /// It may not be accessed yet. The entry is set aside while its lock is awaited.
    Awaited,
}

impl Grant {
    /// The lock that is held.
    #[inline]
    pub(super) fn mode(self) -> Option<Mode> {
        match self {
            Self::Shared => Some(Mode::Shared),
            Self::Exclusive => Some(Mode::Exclusive),
            Self::Free | Self::Awaited => None,
        }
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
        let grant = match bits as u8 {
            1 => Grant::Shared,
            2 => Grant::Exclusive,
            3 => Grant::Free,
            4 => Grant::Awaited,
            _ => return None,
        };
        Some((Rank(bits >> 8), grant))
    }

    #[inline]
    pub(super) fn set(self, rank: Rank, grant: Grant) {
        self.0.store(rank.0 << 8 | grant as u32, Relaxed);
    }

    #[inline]
    pub(super) fn clear(self) {
        self.0.store(0, Relaxed);
    }
}

/// A table that is indexed by rank where that fits, and else probed from there.
#[derive(Clone, Copy)]
pub(super) struct Grants {
    /// A power of two of them, or none.
    entries: &'static [AtomicU32],
    /// Whether there are more ranks than entries.
    crowded: bool,
}

impl Grants {
    pub(super) const NONE: Self = Self { entries: &[], crowded: false };

    /// The table for `members` ranks, in a power of two of clear entries.
    pub(super) fn new(entries: &'static [AtomicU32], members: u32) -> Self {
        let len = entries.len().min(members.next_power_of_two() as usize);
        Self { entries: &entries[..len], crowded: members as usize > len }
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
        self.entries.get(rank.0 as usize).filter(|_| !self.crowded).map(Entry)
    }

    /// Whether a member may be accessed, as far as one load tells.
    #[inline]
    pub(super) fn surely_admits(&self, rank: Rank) -> bool {
        self.first_choice(rank).admits(rank)
    }

    #[inline]
    fn probe(&self, rank: Rank) -> impl Iterator<Item = Entry<'static>> {
        let (before, from) = self.entries.split_at(self.home(rank).min(self.entries.len()));
        from.iter().chain(before).take(if self.crowded { usize::MAX } else { 1 }).map(Entry)
    }

    #[inline]
    pub(super) fn find(&self, rank: Rank) -> Option<(Entry<'static>, Grant)> {
        self.probe(rank).find_map(|entry| {
            entry.get().filter(|found| found.0 == rank).map(|(_, grant)| (entry, grant))
        })
    }

    /// Adds a member that has no entry.
    #[inline]
    pub(super) fn insert(&self, rank: Rank, grant: Grant) -> Result<Entry<'static>> {
        let bits = rank.0 << 8 | grant as u32;
        let free = |entry: &Entry<'_>| {
            !self.crowded || entry.0.compare_exchange(0, bits, Relaxed, Relaxed).is_ok()
        };
        let entry = self.probe(rank).find(free).ok_or(ErrorKind::TooManyTargets)?;
        entry.set(rank, grant);
        Ok(entry)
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
    pub(super) fn iter(&self) -> impl Iterator<Item = (Entry<'static>, Rank, Grant)> + use<> {
        let entries = self.entries.iter().map(Entry);
        entries.filter_map(|entry| entry.get().map(|(rank, grant)| (entry, rank, grant)))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.iter().all(|entry| entry.load(Relaxed) == 0)
    }
}
