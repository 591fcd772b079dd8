//! A node's memory, as its unit reaches it.
//!
//! Invariant: `len` bytes from `base` stay mapped, and every access is checked to lie in them. The
//! node may change them at any moment, so every access is atomic. All are Relaxed: the unit's
//! fences order them.
#![expect(unsafe_code, reason = "reads and writes memory that a running node shares")]

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use kernel_rma_hal::DeviceAddress;
use zerocopy::{FromBytes, IntoBytes};

use super::process::ProcessMemory;

pub(crate) const PAGE: usize = 4096;

/// How the unit's addresses map to a node's bytes. The map is its own inverse.
#[derive(Clone, Copy)]
pub(crate) struct Wiring {
    /// From this offset on, each group of pages is in reverse order.
    pub(crate) scattered_from: usize,
}

impl Wiring {
    pub(crate) const STRAIGHT: Self = Self { scattered_from: usize::MAX };
    pub(crate) const GROUP: usize = 4 * PAGE;

    /// Where `offset` leads, and how many of the `len` bytes from there follow without a gap.
    pub(crate) fn follow(self, offset: usize, len: usize) -> (usize, usize) {
        if offset < self.scattered_from {
            (offset, len.min(self.scattered_from - offset))
        } else {
            (offset ^ (Self::GROUP - PAGE), len.min(PAGE - offset % PAGE))
        }
    }
}

/// The node named memory that it does not have.
#[derive(Debug)]
pub(crate) struct BadAddress;

#[derive(Clone, Copy)]
pub(crate) struct Ram {
    base: NonNull<u8>,
    len: usize,
    address: DeviceAddress,
    wiring: Wiring,
    /// The rest of the node's memory, if it is a process.
    pub(crate) process: Option<ProcessMemory>,
}

// SAFETY: the memory is reached only through atomics.
unsafe impl Send for Ram {}

impl Ram {
    /// # Safety
    ///
    /// `memory` stays readable and writable while this value or a copy is used.
    pub(crate) unsafe fn new(
        memory: NonNull<[u8]>,
        address: DeviceAddress,
        wiring: Wiring,
    ) -> Self {
        Self { base: memory.cast(), len: memory.len(), address, wiring, process: None }
    }

    /// The same bytes alone, in their own order, from another `address` on.
    pub(super) fn alias(&self, address: DeviceAddress) -> Self {
        Self { address, wiring: Wiring::STRAIGHT, process: None, ..*self }
    }

    fn process_at(&self, address: u64) -> Option<&ProcessMemory> {
        self.process.as_ref().filter(|_| address >= ProcessMemory::BASE)
    }

    /// The offset of `len` bytes at `address`, if the node has them all.
    pub(crate) fn locate(&self, address: u64, len: u64) -> Result<usize, BadAddress> {
        let offset = address.checked_sub(self.address.0).ok_or(BadAddress)?;
        let end = offset.checked_add(len).ok_or(BadAddress)?;
        if end <= self.len as u64 { Ok(offset as usize) } else { Err(BadAddress) }
    }

    /// The aligned word at `offset`.
    pub(crate) fn word(&self, offset: usize) -> &AtomicU32 {
        let word = self.bytes(offset, size_of::<u32>()).as_ptr().cast::<AtomicU32>();
        assert!(word.is_aligned(), "a node's registers are not aligned");
        // SAFETY: it lies in the node's memory, and is aligned.
        unsafe { &*word }
    }

    pub(crate) fn read(&self, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        if let Some(process) = self.process_at(address) {
            return process.read(self, address, into);
        }
        self.pieces(address, into.len(), |cells, range| match cells {
            Cells::Bytes(cells) => {
                into[range].iter_mut().zip(cells).for_each(|(byte, it)| *byte = it.load(Relaxed));
            }
            Cells::Halves(cells) => {
                let halves = into[range].as_chunks_mut().0.iter_mut();
                halves.zip(cells).for_each(|(half, it)| *half = it.load(Relaxed).to_ne_bytes());
            }
            Cells::Words(cells) => {
                let words = into[range].as_chunks_mut().0.iter_mut();
                words.zip(cells).for_each(|(word, it)| *word = it.load(Relaxed).to_ne_bytes());
            }
        })
    }

    pub(crate) fn write(&self, address: u64, from: &[u8]) -> Result<(), BadAddress> {
        if let Some(process) = self.process_at(address) {
            return process.write(self, address, from);
        }
        self.pieces(address, from.len(), |cells, range| match cells {
            Cells::Bytes(cells) => {
                from[range].iter().zip(cells).for_each(|(&byte, it)| it.store(byte, Relaxed));
            }
            Cells::Halves(cells) => {
                let halves = from[range].as_chunks().0.iter().copied().map(u32::from_ne_bytes);
                halves.zip(cells).for_each(|(half, it)| it.store(half, Relaxed));
            }
            Cells::Words(cells) => {
                let words = from[range].as_chunks().0.iter().copied().map(usize::from_ne_bytes);
                words.zip(cells).for_each(|(word, it)| it.store(word, Relaxed));
            }
        })
    }

    /// A copy of the record at `address`.
    pub(crate) fn fetch<T: FromBytes + IntoBytes>(&self, address: u64) -> Result<T, BadAddress> {
        let mut record = T::new_zeroed();
        self.read(address, record.as_mut_bytes())?;
        Ok(record)
    }

    fn bytes(&self, offset: usize, len: usize) -> &[AtomicU8] {
        // SAFETY: the memory is mapped, and atomics may change under a shared reference.
        let all = unsafe { NonNull::slice_from_raw_parts(self.base.cast(), self.len).as_ref() };
        &all[offset..][..len]
    }

    /// Cuts a range into the widest aligned cells, so that an aligned word of 4 or 8 bytes moves
    /// whole. Calls `each` with every run of cells, and its place in the range.
    fn pieces(
        &self,
        address: u64,
        len: usize,
        mut each: impl FnMut(Cells<'_>, Range<usize>),
    ) -> Result<(), BadAddress> {
        let (start, mut done) = (self.locate(address, len as u64)?, 0);
        while done < len {
            let (offset, piece) = self.wiring.follow(start + done, len - done);
            // SAFETY: aligned atomic bytes make an atomic word, or half of one.
            let (before, words, after) = unsafe {
                let (before, words, after) = self.bytes(offset, piece).align_to();
                (before.align_to(), words, after.align_to())
            };
            for cells in Cells::edge(before).chain([Cells::Words(words)]).chain(Cells::edge(after))
            {
                let size = cells.size();
                if size > 0 {
                    each(cells, done..done + size);
                    done += size;
                }
            }
        }
        Ok(())
    }
}

/// A run of a node's memory, in cells of one size.
enum Cells<'a> {
    Bytes(&'a [AtomicU8]),
    Halves(&'a [AtomicU32]),
    Words(&'a [AtomicUsize]),
}

impl<'a> Cells<'a> {
    fn edge(
        (before, halves, after): (&'a [AtomicU8], &'a [AtomicU32], &'a [AtomicU8]),
    ) -> impl Iterator<Item = Self> {
        [Self::Bytes(before), Self::Halves(halves), Self::Bytes(after)].into_iter()
    }

    fn size(&self) -> usize {
        match *self {
            Self::Bytes(cells) => size_of_val(cells),
            Self::Halves(cells) => size_of_val(cells),
            Self::Words(cells) => size_of_val(cells),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_aligned_word_of_a_range_moves_in_one_access() {
        let mut memory = [0u64; 8];
        let memory = NonNull::from(memory.as_mut_bytes());
        // SAFETY: the array outlives `ram`, and nothing else uses it.
        let ram = unsafe { Ram::new(memory, DeviceAddress(0), Wiring::STRAIGHT) };
        for (start, len) in (0..16).flat_map(|start| (0..40).map(move |len| (start, len))) {
            let mut widths = Vec::new();
            let note = |cells: Cells<'_>, range: Range<usize>| {
                widths.extend(range.map(|_| match cells {
                    Cells::Bytes(_) => 1,
                    Cells::Halves(_) => 4,
                    Cells::Words(_) => 8,
                }));
            };
            ram.pieces(start as u64, len, note).unwrap();
            let widest = |at: usize| {
                let fits = |size: &usize| {
                    at / size * size >= start && (at / size + 1) * size <= start + len
                };
                [8, 4].into_iter().find(fits).unwrap_or(1)
            };
            assert_eq!(widths, Vec::from_iter((start..start + len).map(widest)), "{start}, {len}");
        }
    }
}
