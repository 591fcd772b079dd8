//! A model of a tile's memory, with the store queue and the L0 cache of `MemoryOrdering.md`.
//!
//! Those two see only the words that the driver passes through `Tile::load` and `Tile::store`. The
//! cores of a tile share them, so the model does not reorder one core against another.

use std::alloc::{Layout, alloc_zeroed};
use std::collections::VecDeque;

use super::noc::Defect;

/// More than a real tile has, so that a whole suite of jobs fits. Untouched pages cost nothing.
pub(crate) const BYTES: usize = 64 << 20;

pub(crate) struct L1 {
    /// The start of [`BYTES`] that are never freed.
    pub(crate) start: *mut u8,
    /// Stores that have not reached L1, oldest first: when each will, its address and its value.
    stores: VecDeque<(u64, u32, u32)>,
    /// How many of those are older than the last fence. A load cannot pass them.
    fenced: usize,
    cache: VecDeque<(u32, [u8; 16])>,
    defect: Option<Defect>,
}

impl L1 {
    pub(crate) fn new(defect: Option<Defect>) -> Self {
        // SAFETY: the size is not zero.
        let start = unsafe { alloc_zeroed(Layout::from_size_align(BYTES, 16).unwrap()) };
        assert!(!start.is_null());
        Self { start, stores: VecDeque::new(), fenced: 0, cache: VecDeque::new(), defect }
    }

    pub(crate) fn read(&self, address: u32, data: &mut [u8]) {
        assert!(address as usize + data.len() <= BYTES);
        // SAFETY: the bytes are in bounds, and no core runs meanwhile.
        unsafe { self.start.add(address as usize).copy_to(data.as_mut_ptr(), data.len()) }
    }

    pub(crate) fn write(&mut self, address: u32, data: &[u8]) {
        assert!(address as usize + data.len() <= BYTES);
        // SAFETY: the bytes are in bounds, and no core runs meanwhile.
        unsafe { self.start.add(address as usize).copy_from(data.as_ptr(), data.len()) }
    }

    pub(crate) fn add(&mut self, address: u32, operand: u32) {
        let mut word = [0; 4];
        self.read(address, &mut word);
        self.write(address, &u32::from_le_bytes(word).wrapping_add(operand).to_le_bytes());
    }

    pub(crate) fn store(&mut self, address: u32, value: u32, due: u64) {
        assert_eq!(address % 4, 0);
        self.stores.push_back((due, address, value));
    }

    pub(crate) fn load(&mut self, address: u32) -> u32 {
        assert_eq!(address % 4, 0);
        let own = self.stores.iter().rposition(|&(_, stored, _)| stored == address);
        match own {
            Some(index) if self.defect == Some(Defect::NoReadBack) => return self.stores[index].2,
            _ if self.defect == Some(Defect::NoReadBack) => {}
            _ => self.drain(own.map_or(0, |index| index + 1).max(self.fenced)),
        }
        let line = address & !15;
        let cached =
            self.cache.iter().find(|&&(cached, _)| cached == line).map(|&(_, bytes)| bytes);
        let bytes = cached.unwrap_or_else(|| {
            let mut bytes = [0; 16];
            self.read(line, &mut bytes);
            self.cache.truncate(3);
            self.cache.push_front((line, bytes));
            bytes
        });
        u32::from_le_bytes(bytes.as_chunks().0[address as usize % 16 / 4])
    }

    pub(crate) fn fence(&mut self) {
        self.fenced = self.stores.len();
        if self.defect != Some(Defect::NoFlush) {
            self.cache.clear();
        }
    }

    /// Lets the stores that are due reach L1.
    pub(crate) fn advance(&mut self, now: u64) {
        self.drain(self.stores.iter().take_while(|&&(due, ..)| due <= now).count());
    }

    fn drain(&mut self, count: usize) {
        for _ in 0..count {
            let (_, address, value) = self.stores.pop_front().unwrap();
            self.write(address, &value.to_le_bytes());
            self.cache.retain(|&(line, _)| line != address & !15);
        }
        self.fenced = self.fenced.saturating_sub(count);
    }
}
