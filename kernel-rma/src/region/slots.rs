//! Finding a free entry of the region table in logarithmic time, without a lock.
//!
//! The table is one or more chunks of entries. In a chunk, entry `i` heads a block of entries that is
//! as long as the lowest set bit of `i`, and entry 0 heads the whole chunk. Each head counts the
//! claimed entries of its block, so a search steps over a full block at once.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use spin::Once;

use super::table::{CLAIMED, Entry};
use crate::growable::allocate;
use crate::{Allocator, Error, ErrorKind, Key, Result};

/// An entry that the holder has claimed. Dropping this frees the entry.
pub(crate) struct Slot {
    chunk: &'static [Entry],
    pub(super) entry: &'static Entry,
    /// The entry's place in `chunk`.
    offset: u32,
    index: u32,
}

impl Slot {
    /// Claims the first free entry from `offset` on, in a chunk that starts at `start` in the table.
    pub(super) fn claim(chunk: &'static [Entry], start: u32, mut offset: u32) -> Option<Self> {
        loop {
            let entry = chunk.get(offset as usize)?;
            let block =
                if offset == 0 { chunk.len() as u32 } else { offset & offset.wrapping_neg() };
            // Relaxed: a count never exceeds the truth, so at worst the search takes more steps.
            if entry.claimed.load(Relaxed) == block {
                offset += block;
            // Acquire: pairs with the freeing of the entry, in `drop`.
            } else if entry.state.fetch_or(CLAIMED, Acquire) & CLAIMED != 0 {
                offset += 1;
            } else {
                let slot = Self { chunk, entry, offset, index: start + offset };
                slot.count(1);
                return Some(slot);
            }
        }
    }

    /// The entry's place in the whole table.
    pub(crate) fn index(&self) -> u32 {
        self.index
    }

    /// Changes the count of every block that has the entry.
    fn count(&self, change: i32) {
        let mut head = self.offset;
        while let Some(entry) = self.chunk.get(head as usize) {
            entry.claimed.fetch_add(change.cast_unsigned(), Relaxed);
            head = if head == 0 { u32::MAX } else { head & (head - 1) };
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.count(-1);
        // Release: pairs with `claim`.
        self.entry.state.fetch_and(!CLAIMED, Release);
    }
}

/// The entries past the device's table, which a node with an allocator adds as it needs them. It is
/// a trait so that a kernel with no allocator links none of the code.
pub(super) trait Overflow: Sync {
    /// The entry that goes with this [`Key::overflow_number`], if it has been made.
    fn entry(&self, number: u32) -> Option<&'static Entry>;

    /// A chunk's entries, if they have been made.
    fn chunk(&self, index: usize) -> Option<&'static [Entry]>;

    /// Claims the first free entry whose number is at least `number`.
    fn claim(&self, number: u32) -> Result<Slot>;
}

/// Overflow entries, in the chunks of [`Key::overflow_chunk`].
pub(super) struct Chunks {
    allocator: Allocator,
    /// The length of the device's table.
    start: u32,
    chunks: [Once<&'static [Entry]>; Key::OVERFLOW_CHUNKS],
}

impl Chunks {
    pub(super) fn new(allocator: Allocator, start: u32) -> Self {
        Self { allocator, start, chunks: [const { Once::new() }; Key::OVERFLOW_CHUNKS] }
    }
}

impl Overflow for Chunks {
    fn entry(&self, number: u32) -> Option<&'static Entry> {
        let (chunk, numbers) = Key::overflow_chunk(number);
        self.chunk(chunk)?.get((number - numbers.start) as usize)
    }

    fn chunk(&self, index: usize) -> Option<&'static [Entry]> {
        self.chunks.get(index)?.get().copied()
    }

    fn claim(&self, mut number: u32) -> Result<Slot> {
        loop {
            let (chunk, numbers) = Key::overflow_chunk(number);
            let full = || Error::full(ErrorKind::OutOfRegions, (self.start + number) as usize + 1);
            let make =
                || allocate(self.allocator, numbers.len(), |_| Entry::new()).map(|new| &*new);
            let entries = self.chunks.get(chunk).ok_or_else(full)?.try_call_once(make)?;
            match Slot::claim(entries, self.start + numbers.start, number - numbers.start) {
                Some(slot) => return Ok(slot),
                None => number = numbers.end,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};
    use std::vec::Vec;

    use super::*;

    #[test]
    fn a_claim_takes_the_first_free_entry_from_its_offset() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [1, 2, 7, 64, 1000] {
            let chunk = &*Vec::from_iter((0..len).map(|_| Entry::new())).leak();
            let (mut free, mut held) = (BTreeSet::from_iter(0..len), BTreeMap::new());
            for _ in 0..20_000 {
                let offset = random.u32(..len) * random.u32(..2);
                if random.u8(..5) == 0 {
                    let index = random.u32(..len);
                    free.extend(held.remove(&index).map(|_| index));
                    continue;
                }
                let slot = Slot::claim(chunk, 0, offset);
                assert_eq!(slot.as_ref().map(Slot::index), free.range(offset..).next().copied());
                if let Some(slot) = slot {
                    free.remove(&slot.index());
                    held.insert(slot.index(), slot);
                }
            }
        }
    }
}
