//! The entries of mapped regions for which the block's own table has no room.
//!
//! They lie in chunks that the owner makes as it needs them, anywhere in the segment, and never frees.
//! The block lists where they are. An overflow region that is not mapped has no entry.
#![expect(unsafe_code, reason = "lays entries over shared memory")]

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::block::Block;
use super::region::Entry;
use super::{Host, SharedDevice};
use crate::atomic::AtomicIsize;
use crate::{Arena, Key};

/// Each chunk's offset from its block, or zero until it is made.
#[repr(C, align(128))]
pub(super) struct Chunks([AtomicIsize; Key::OVERFLOW_CHUNKS]);

impl<H: Host> SharedDevice<H> {
    /// The entry that `key` leads to, in any node's block.
    #[inline]
    pub(super) fn entry_in(&self, block: Block, key: Key) -> Option<&'static Entry> {
        block.entry(&self.shape, key.device_slot()).or_else(|| self.overflow_entry(block, key))
    }

    #[cold]
    #[inline(never)]
    fn overflow_entry(&self, block: Block, key: Key) -> Option<&'static Entry> {
        let number = key.overflow_number()?;
        self.chunk(block, number)?.get((number - Key::overflow_chunk(number).1.start) as usize)
    }

    /// All this node's entries.
    pub(super) fn own_entries(&self) -> impl Iterator<Item = &'static Entry> {
        let firsts =
            core::iter::successors(Some(0), |&first| Some(Key::overflow_chunk(first).1.end));
        let chunks = firsts.take(Key::OVERFLOW_CHUNKS).filter_map(|n| self.chunk(self.block, n));
        self.block.entries(&self.shape).chain(chunks.flatten())
    }

    /// The chunk that has the entry with this number, if its owner has made it.
    fn chunk(&self, block: Block, number: u32) -> Option<&'static [Entry]> {
        let (index, numbers) = Key::overflow_chunk(number);
        // Acquire: pairs with `add_chunk`.
        let offset = block.chunks(&self.shape).0.get(index)?.load(Acquire);
        // SAFETY: an offset that is not zero is one that `add_chunk` has found in the segment.
        let start = (offset != 0).then(|| unsafe { block.byte(offset as i64) })?;
        self.reach(start, numbers.len() * size_of::<Entry>());
        // SAFETY: `add_chunk` has zeroed that many entries there, and they stay for good.
        Some(unsafe { NonNull::slice_from_raw_parts(start.cast(), numbers.len()).as_ref() })
    }

    /// Makes the chunk that has the entry with this number, unless `allocator` gives no memory that
    /// peers can map. If two cores do so at once, the memory of the slower one is lost.
    pub(super) fn add_chunk(
        &self,
        number: u32,
        allocator: fn(usize) -> Option<Arena>,
    ) -> Option<()> {
        let (index, numbers) = Key::overflow_chunk(number);
        let listed = self.block.chunks(&self.shape).0.get(index)?;
        let layout = Layout::array::<Entry>(numbers.len()).ok()?;
        let bytes = allocator(layout.size() + layout.align())?.bytes(layout).ok()?;
        // All zero is a free entry.
        bytes.fill(core::mem::MaybeUninit::new(0));
        let memory = NonNull::slice_from_raw_parts(NonNull::from(bytes).cast(), layout.size());
        self.segment.offset_of(memory)?;
        // Release: pairs with `chunk`.
        _ = listed.compare_exchange(0, self.block.offset_of(memory) as isize, Release, Acquire);
        Some(())
    }
}
