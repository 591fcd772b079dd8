//! A node's groups, and the pool that their lists come from.

use core::ops::Range;
use kernel_rma_hal::atomic::AtomicU32;
// Relaxed throughout: generations are written under the context's lock, and guard no data.
use core::sync::atomic::Ordering::Relaxed;

use super::{Entry, Members};
use crate::{Arena, Capacity, ErrorKind, Rank, Result};

/// One use of a slot.
#[derive(Clone, Copy)]
pub(crate) struct Lease {
    slot: u32,
    generation: u32,
    current: &'static AtomicU32,
}

impl Lease {
    /// That of the group of all nodes, which has the first slot and is never freed.
    #[inline]
    pub(super) fn world() -> Self {
        static FOREVER: AtomicU32 = AtomicU32::new(0);
        Self { slot: 0, generation: 0, current: &FOREVER }
    }

    #[inline]
    pub(crate) fn check(self) -> Result {
        let live = self.current.load(Relaxed) == self.generation;
        if live { Ok(()) } else { Err(ErrorKind::StaleGroup.into()) }
    }
}

struct Slot {
    /// One for the group until it is freed, and one for each of its unfinished collectives.
    holds: u32,
    /// Its part of the pool, which duplicates share.
    entries: Range<usize>,
    /// How many early packets the node had dropped when the group's latest collective began.
    mark: u64,
}

pub(crate) struct Table {
    slots: &'static mut [Slot],
    generations: &'static [AtomicU32],
    pool: &'static [Entry],
    /// How many ids this node has issued.
    issued: u64,
}

impl Table {
    pub(crate) fn new(capacity: &Capacity, arena: &mut Arena) -> Result<Self> {
        if !(1..=usize::from(u16::MAX)).contains(&capacity.groups) {
            return Err(ErrorKind::BadSize.into());
        }
        Ok(Self {
            slots: arena.slice(capacity.groups, |_| Slot { holds: 0, entries: 0..0, mark: 0 })?,
            // At the wrap, so that each slot's first reuse crosses it.
            generations: arena.slice(capacity.groups, |_| AtomicU32::new(u32::MAX))?,
            pool: arena.slice(capacity.listed_members, |_| Entry::new())?,
            issued: 0,
        })
    }

    /// An id that no other call on any node gives. It is not zero, and its top bit is clear.
    pub(super) fn issue(&mut self, node: Rank) -> u64 {
        self.issued += 1;
        (self.issued << 24 | u64::from(node.0)) & (u64::MAX >> 1)
    }

    /// Takes a slot, and `len` entries for it.
    pub(crate) fn reserve(&mut self, len: usize) -> Result<(Lease, &'static [Entry])> {
        let mut entries = 0..len;
        while let Some(taken) = self.slots.iter().find(|slot| {
            slot.holds > 0
                && slot.entries.start.max(entries.start) < slot.entries.end.min(entries.end)
        }) {
            entries = taken.entries.end..taken.entries.end + len;
        }
        let list = self.pool.get(entries.clone()).ok_or(ErrorKind::OutOfMembers)?;
        Ok((self.lease(entries)?, list))
    }

    /// Takes a slot that shares the entries of a live group.
    pub(super) fn share(&mut self, group: Lease) -> Result<Lease> {
        group.check()?;
        self.lease(self.slot(group).entries.clone())
    }

    fn lease(&mut self, entries: Range<usize>) -> Result<Lease> {
        let slot = self.slots.iter().position(|slot| slot.holds == 0);
        let slot = slot.ok_or(ErrorKind::OutOfGroups)?;
        self.slots[slot] = Slot { holds: 1, entries, mark: 0 };
        let current = &self.generations[slot];
        Ok(Lease { slot: slot as u32, generation: current.load(Relaxed), current })
    }

    /// Gives back the entries that `members` has turned out not to need.
    pub(super) fn trim(&mut self, group: Lease, members: Members<'_>) {
        let entries = &mut self.slots[group.slot as usize].entries;
        entries.end = entries.start + members.entries();
    }

    /// Makes the lease stale. The slot is free once the group's collectives have finished.
    pub(super) fn free(&mut self, group: Lease) -> Result {
        group.check()?;
        group.current.store(group.generation.wrapping_add(1), Relaxed);
        self.let_go(group);
        Ok(())
    }

    #[inline]
    pub(crate) fn hold(&mut self, group: Lease) {
        self.slots[group.slot as usize].holds += 1;
    }

    #[inline]
    pub(crate) fn let_go(&mut self, group: Lease) {
        self.slots[group.slot as usize].holds -= 1;
    }

    #[inline]
    pub(crate) fn mark(&self, group: Lease) -> u64 {
        self.slot(group).mark
    }

    /// Sets the group's mark, and gives the one before.
    #[inline]
    pub(crate) fn replace_mark(&mut self, group: Lease, mark: u64) -> u64 {
        core::mem::replace(&mut self.slots[group.slot as usize].mark, mark)
    }

    fn slot(&self, group: Lease) -> &Slot {
        &self.slots[group.slot as usize]
    }
}
