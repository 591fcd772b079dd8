//! A node's groups, and the storage of their lists.

use core::ops::Range;
use kernel_rma_hal::atomic::AtomicU32;
// Relaxed throughout: generations are written under the context's lock, and guard no data.
use core::sync::atomic::Ordering::Relaxed;

use super::{Entry, Members};
use crate::growable::{Allocator, Growable, allocate};
use crate::{Arena, Capacity, Error, ErrorKind, Rank, Result};

/// One use of a slot. It is stale once the slot's generation has moved on.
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

/// Where a slot's list is. A stale copy of a group may still read it, so its memory only ever holds
/// lists.
#[derive(Clone)]
enum List {
    /// In this part of the fixed pool, which duplicates share.
    Pooled(Range<u32>),
    /// In memory from the allocator, which the slot keeps for its later groups.
    Own(&'static [Entry]),
}

struct Slot {
    /// Whether its group has not been freed.
    live: bool,
    /// How many collectives hold it. While the slot is free: the next free slot.
    holds: u32,
    /// A slot that was added later has none until its first use.
    generation: Option<&'static AtomicU32>,
    list: List,
    /// How many early packets the node had dropped when the group's latest collective began.
    mark: u64,
}

impl Slot {
    fn free(index: usize, generation: Option<&'static AtomicU32>) -> Self {
        Self { live: false, holds: index as u32 + 1, generation, list: List::Pooled(0..0), mark: 0 }
    }
}

/// At the wrap, so that each slot's first reuse crosses it.
fn first_generation(_: usize) -> AtomicU32 {
    AtomicU32::new(u32::MAX)
}

pub(crate) struct Table {
    slots: Growable<Slot>,
    /// The table's length, if no slot is free.
    first_free: u32,
    idle: usize,
    pool: &'static [Entry],
    /// How many ids this node has issued.
    issued: u64,
}

impl Table {
    /// A table in which the group of all nodes has the first slot.
    pub(crate) fn new(capacity: &Capacity, arena: &mut Arena) -> Result<Self> {
        let generations = &*arena.slice(capacity.groups, first_generation)?;
        let slots = Growable::new(arena, capacity.groups, |i| Slot::free(i, generations.get(i)))?;
        let pool = arena.slice(capacity.listed_members.min(u32::MAX as usize), |_| Entry::new())?;
        let mut table = Self { slots, first_free: 0, idle: 0, pool, issued: 0 };
        table.reserve(0, None, None)?;
        Ok(table)
    }

    /// An id that no other call on any node gives. It is not zero, and its top bit is clear.
    pub(crate) fn issue(&mut self, node: Rank) -> u64 {
        self.issued += 1;
        (self.issued << 24 | u64::from(node.0)) & (u64::MAX >> 1)
    }

    /// How many live groups have no collective.
    #[inline]
    pub(crate) fn idle(&self) -> usize {
        self.idle
    }

    /// Takes a slot, and `len` entries for it. They may be those of `twin`, a live group that has
    /// the same members.
    pub(crate) fn reserve(
        &mut self,
        len: usize,
        twin: Option<Lease>,
        allocator: Option<Allocator>,
    ) -> Result<(Lease, &'static [Entry])> {
        let index = self.first_free as usize;
        if index == self.slots.len() {
            self.slots.grow(allocator, ErrorKind::OutOfGroups, |index| Slot::free(index, None))?;
        }
        let current = match (self.slots[index].generation, allocator) {
            (Some(current), _) => current,
            (None, Some(allocator)) => &allocate(allocator, 1, first_generation)?[0],
            (None, None) => unreachable!("only an allocator adds slots"),
        };
        self.slots[index].generation = Some(current);
        let list = match (allocator, &self.slots[index].list, twin) {
            (_, List::Own(own), _) if own.len() >= len => List::Own(own),
            (_, _, _) if len == 0 => List::Pooled(0..0),
            (Some(allocator), ..) => {
                List::Own(allocate(allocator, len.next_power_of_two(), |_| Entry::new())?)
            }
            (None, _, Some(twin)) => self.slots[twin.slot as usize].list.clone(),
            (None, _, None) => List::Pooled(self.first_fit(len)?),
        };
        let entries = match &list {
            List::Pooled(range) => &self.pool[range.start as usize..][..len],
            List::Own(own) => &own[..len],
        };
        let slot = &mut self.slots[index];
        (self.first_free, self.idle) = (slot.holds, self.idle + 1);
        (slot.live, slot.holds, slot.list, slot.mark) = (true, 0, list, 0);
        Ok((Lease { slot: index as u32, generation: current.load(Relaxed), current }, entries))
    }

    /// The first `len` entries in a row that no slot has.
    fn first_fit(&self, len: usize) -> Result<Range<u32>> {
        let mut start = 0;
        while let Some(end) = self.slots.iter().find_map(|slot| match slot.list {
            List::Pooled(Range { start: from, end }) => {
                (start.max(from as usize) < (start + len).min(end as usize)).then_some(end)
            }
            List::Own(_) => None,
        }) {
            start = end as usize;
        }
        match start + len <= self.pool.len() {
            true => Ok(start as u32..(start + len) as u32),
            false => Err(Error::full(ErrorKind::OutOfMembers, start + len)),
        }
    }

    /// Gives back the entries that `members` has turned out not to need.
    pub(crate) fn trim(&mut self, group: Lease, members: Members<'_>) {
        if let List::Pooled(range) = &mut self.slots[group.slot as usize].list {
            range.end = range.start + members.entries() as u32;
        }
    }

    /// Makes the lease stale. The slot is free once the group's collectives have finished.
    pub(crate) fn free(&mut self, group: Lease) -> Result {
        group.check()?;
        group.current.store(group.generation.wrapping_add(1), Relaxed);
        let slot = self.hold(group);
        self.slots[slot as usize].live = false;
        self.let_go(slot);
        Ok(())
    }

    /// Keeps a live group's slot for a collective, and gives its number.
    #[inline]
    pub(crate) fn hold(&mut self, group: Lease) -> u32 {
        let slot = &mut self.slots[group.slot as usize];
        self.idle -= usize::from(slot.holds == 0);
        slot.holds += 1;
        group.slot
    }

    #[inline]
    pub(crate) fn let_go(&mut self, number: u32) {
        let slot = &mut self.slots[number as usize];
        slot.holds -= 1;
        if slot.live {
            self.idle += usize::from(slot.holds == 0);
        } else if slot.holds == 0 {
            slot.holds = core::mem::replace(&mut self.first_free, number);
            if let List::Pooled(range) = &mut slot.list {
                *range = 0..0;
            }
        }
    }

    #[inline]
    pub(crate) fn mark(&self, group: Lease) -> u64 {
        self.slots[group.slot as usize].mark
    }

    /// Sets a slot's mark, and gives the one before.
    #[inline]
    pub(crate) fn swap_mark(&mut self, slot: u32, mark: u64) -> u64 {
        core::mem::replace(&mut self.slots[slot as usize].mark, mark)
    }
}
