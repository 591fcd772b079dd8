//! Access to the cells of a device's block, and to the same cells of its peers' blocks.
//!
//! Invariant: a block is taken from an arena for good, and the driver is its only user. A [`Peer`]
//! names a block of the same layout. So a request between cells touches nothing else, however late.
#![expect(unsafe_code, reason = "accesses the block, by the core and by the NIU")]

use core::mem::{MaybeUninit, offset_of};
use core::sync::atomic::{Ordering, compiler_fence};

use kernel_rma_hal::{Arena, OpenError, Rank};

use crate::layout::{Cell, Geometry, Layout, Line, RELEASE_LINES, Slot};
use crate::niu::{Direction, LINE, Niu, NocAddress, TransactionId};
use crate::{Coordinates, Directory, Placement, Tile};

/// The block of another tile, or this tile's own as the NoC reaches it.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub(crate) tile: u32,
    /// From a cell of this tile's block to the same cell of that one.
    distance: u32,
}

impl Peer {
    #[inline(always)]
    fn at(self, cell: Cell) -> NocAddress {
        NocAddress { tile: self.tile, address: cell.address().wrapping_add(self.distance) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Block<T> {
    pub(crate) niu: Niu<T>,
    pub(crate) layout: Layout,
    pub(crate) rank: Rank,
    pub(crate) tiles: &'static [Coordinates],
    directory: u32,
}

impl<T: Tile> Block<T> {
    /// Takes a block from `arena`, and fills in its constants.
    ///
    /// # Safety
    ///
    /// `placement` is true, and only the driver uses its directory.
    pub(crate) unsafe fn new(
        tile: T,
        placement: &Placement,
        geometry: Geometry,
        arena: &mut Arena,
    ) -> Result<Self, OpenError> {
        let len = geometry.bytes() as usize;
        let shape = core::alloc::Layout::from_size_align(len, LINE as usize);
        let memory = arena.bytes(shape.or(Err(OpenError::Memory))?)?;
        memory.fill(MaybeUninit::new(0));
        let address = translate(&tile, memory.as_mut_ptr().expose_provenance(), len);
        let layout = Layout::new(geometry, address.ok_or(OpenError::Memory)?);
        let &Placement { rank, tiles, directory, .. } = placement;
        let niu = Niu { tile, coordinates: tiles[rank.0 as usize].0.into() };
        let block = Self { niu, layout, rank, tiles, directory };
        block.fill(layout.own_address(), block.address());
        for value in 1..2 * u32::from(geometry.slots) {
            block.fill(layout.constant(value), value * 0x0101_0101);
        }
        Ok(block)
    }

    pub(crate) fn fill(&self, line: Line, word: u32) {
        for cell in [line.first(), line.second(), line.third(), line.fourth()] {
            self.store(cell, word);
        }
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> u32 {
        self.layout.own_address().first().address()
    }

    /// Loads a word. What another core or the NIU has written shows for certain only after a fence.
    #[inline(always)]
    pub(crate) fn load(&self, cell: Cell) -> u32 {
        // SAFETY: the word lies in the block, and references cover only its slots and private bytes.
        unsafe { self.niu.tile.load(cell.address()) }
    }

    #[inline(always)]
    pub(crate) fn load_byte(&self, cell: Cell) -> u8 {
        let (word, shift) = cell.in_word();
        (self.load(word) >> shift) as u8
    }

    /// Stores a word. The stores of one core reach L1 in order (`MemoryOrdering.md`, "Cross-core
    /// signalling through L1"), but the NIU may see them only after a later request.
    #[inline(always)]
    pub(crate) fn store(&self, cell: Cell, value: u32) {
        // SAFETY: as in `load`.
        unsafe { self.niu.tile.store(cell.address(), value) }
    }

    /// Stores a word, and waits until it and every earlier store of this core are in L1. Later loads
    /// see L1 as it is from then on.
    #[inline(always)]
    pub(crate) fn publish(&self, cell: Cell, value: u32) {
        // SeqCst: keeps the compiler from moving plain stores behind this one.
        compiler_fence(Ordering::SeqCst);
        self.store(cell, value);
        // A fence alone does not wait for a store to be processed. The last one must be read back
        // (`MemoryOrdering.md`, "Instructing the NoC"), and the fence waits for that load.
        self.load(cell);
        self.fence();
    }

    /// Empties the core's L0 cache, as a polling loop must (`MemoryOrdering.md`, "L0 data cache").
    #[inline(always)]
    pub(crate) fn fence(&self) {
        self.niu.tile.full_barrier();
    }

    #[inline(always)]
    pub(crate) fn pointer(&self, cell: Cell) -> *mut u8 {
        self.niu.tile.pointer(cell.address())
    }

    #[inline(always)]
    pub(crate) fn is_stopping(&self) -> bool {
        self.load(self.layout.stopping()) != 0
    }

    /// # Safety
    ///
    /// `address` is that of `rank`'s block in this job.
    #[inline(always)]
    pub(crate) unsafe fn peer(&self, rank: Rank, address: u32) -> Peer {
        let tile = self.tiles[rank.0 as usize].0.into();
        Peer { tile, distance: address.wrapping_sub(self.address()) }
    }

    /// Posts a write of one byte, which is `value` modulo twice the number of slots.
    #[inline(always)]
    pub(crate) fn post_byte(&self, peer: Peer, cell: Cell, value: u32) {
        let source = self.layout.constant(value).aligned_with(cell);
        // SAFETY: both bytes lie in blocks, at the same place in their lines.
        unsafe { self.niu.write(source.address(), peer.at(cell), 1, None) }
    }

    /// Posts an addition to the first word of a line.
    #[inline(always)]
    pub(crate) fn post_add(&self, peer: Peer, line: Line, operand: u32) {
        // SAFETY: both words lie in blocks, and nobody reads the second.
        unsafe { self.niu.add(peer.at(line.first()), operand, self.layout.discard().address()) }
    }

    /// Starts to write `LEN` bytes, all within one line, from the same place in `source`.
    /// [`complete`](Self::complete) waits for it.
    #[inline(always)]
    pub(crate) fn write<const LEN: u32>(&self, peer: Peer, cell: Cell, source: Line) {
        let (source, id) = (source.aligned_with(cell).address(), self.niu.own_id());
        // SAFETY: both ends lie in blocks, at the same place in their lines.
        unsafe { self.niu.write(source, peer.at(cell), LEN, Some(id)) }
    }

    /// Starts to copy the first `lines` of the release of broadcast `number` to the same place at a peer.
    pub(crate) fn write_release(&self, peer: Peer, number: u32, lines: usize) {
        assert!((1..=RELEASE_LINES).contains(&lines));
        let (first, id) = (self.layout.offload().release(number, 0).first(), self.niu.own_id());
        // SAFETY: both ends lie in blocks, and start lines.
        unsafe { self.niu.write(first.address(), peer.at(first), lines as u32 * LINE, Some(id)) }
    }

    /// Posts the `lines` from `source` on to the directory of every tile of the job: by one multicast
    /// to the first `rectangle` ranks, and by a write to each other.
    ///
    /// # Safety
    ///
    /// This is rank 0, every tile has got the last release, and those ranks fill the rectangle between
    /// their first tile and their last. The lines lie in the block.
    pub(crate) unsafe fn post_release(&self, source: Line, lines: usize, rectangle: usize) {
        assert!((1..=RELEASE_LINES).contains(&lines));
        let (from, len) = (source.first().address(), lines as u32 * LINE);
        let to = |tile: &Coordinates| NocAddress { tile: tile.0.into(), address: self.release(0) };
        let (inside, outside) = self.tiles.split_at(rectangle.max(1));
        // SAFETY: each write ends in a directory's release. No other tile multicasts, and this one's last
        // multicast has arrived everywhere. A multicast leaves its own tile out.
        unsafe {
            if let [first, .., last] = inside {
                self.niu.multicast(from, first.0.into(), to(last), len);
            }
            for tile in outside.iter().chain(inside.first()) {
                self.niu.write(from, to(tile), len, None);
            }
        }
    }

    /// The address of a word of the release in the directory.
    #[inline(always)]
    fn release(&self, word: usize) -> u32 {
        assert!(word < 4 * RELEASE_LINES);
        self.directory + (offset_of!(Directory, release) + 4 * word) as u32
    }

    /// Loads a word of the release that has landed here.
    #[inline(always)]
    pub(crate) fn load_release(&self, line: usize, word: usize) -> u32 {
        // SAFETY: the word lies in the directory, which is the driver's.
        unsafe { self.niu.tile.load(self.release(4 * line + word)) }
    }

    /// Clears the first word of a line of that release.
    #[inline(always)]
    pub(crate) fn clear_release(&self, line: usize) {
        // SAFETY: the word lies in the directory, which is the driver's.
        unsafe { self.niu.tile.store(self.release(4 * line), 0) }
    }

    /// Waits for this core's writes and reads of cells.
    #[inline(always)]
    pub(crate) fn complete(&self) {
        self.niu.complete(self.niu.own_id());
    }

    /// Copies a peer's packet.
    #[inline(always)]
    pub(crate) fn read_slot(&self, peer: Peer, from: Slot, to: Slot) {
        let (from, to) = (peer.at(from.len()), to.len().address());
        // SAFETY: both slots lie in blocks, and start lines.
        unsafe { self.niu.transfer(Direction::Get, to, from, Slot::BYTES, self.niu.own_id()) };
        self.complete();
    }

    /// The four words of the line around a peer's cell, as they all were at one moment.
    pub(crate) fn read_line(&self, peer: Peer, cell: Cell) -> [u32; 4] {
        self.read_words(peer.at(Line::around(cell).first()), LINE)
    }

    /// How many of a peer's requests with this ID have not been answered.
    pub(crate) fn read_outstanding(&self, peer: Peer, id: TransactionId) -> u32 {
        // A register is read 4 bytes at a time (`MemoryMap.md`, "NOC_AT_LEN_BE").
        let words = self.read_words(NocAddress { tile: peer.tile, address: id.counter() }, 4);
        words[(id.counter() % LINE / 4) as usize] & 0xff
    }

    /// The `job` line of any tile's directory.
    pub(crate) fn read_directory(&self, rank: Rank) -> [u32; 4] {
        let tile = self.tiles[rank.0 as usize].0.into();
        self.read_words(NocAddress { tile, address: self.directory }, LINE)
    }

    /// Reads bytes of one line into this core's scratch line.
    #[inline(never)]
    fn read_words(&self, from: NocAddress, len: u32) -> [u32; 4] {
        let line = self.layout.scratch(self.niu.tile.core());
        let to = line.first().address() + from.address % LINE;
        // SAFETY: the scratch line is this core's, and reading `from` has no effect.
        unsafe { self.niu.transfer(Direction::Get, to, from, len.min(LINE), self.niu.own_id()) };
        self.complete();
        [line.first(), line.second(), line.third(), line.fourth()].map(|cell| self.load(cell))
    }

    /// Sets this tile's `job` line. A peer that sees the new first word sees the others too.
    pub(crate) fn write_directory(&self, line: [u32; 4]) {
        for (index, word) in line.into_iter().enumerate().rev() {
            // SAFETY: the word lies in the directory, which is the driver's.
            unsafe { self.niu.tile.store(self.directory + 4 * index as u32, word) };
        }
        self.publish(self.layout.discard(), 0);
    }

    pub(crate) fn write_note(&self, words: &[u32; kernel_rma_hal::WaitNote::WORDS]) {
        let note = self.directory + offset_of!(Directory, note) as u32;
        for (index, &word) in (0..).zip(words) {
            // SAFETY: the word lies in the directory, which is the driver's.
            unsafe { self.niu.tile.store(note + 4 * index, word) };
        }
    }
}

/// The address in L1 of `len` bytes, if they all lie there.
pub(crate) fn translate(tile: &impl Tile, address: usize, len: usize) -> Option<u32> {
    let (start, _) = tile.translate(address, len).filter(|&(_, reached)| reached >= len)?;
    start.0.try_into().ok()
}
