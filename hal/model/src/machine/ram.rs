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

pub(crate) const PAGE: usize = 4096;
const WORD: usize = size_of::<usize>();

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
        Self { base: memory.cast(), len: memory.len(), address, wiring }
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
        self.pieces(address, into.len(), |(before, words, after), range| {
            let (first, rest) = into[range].split_at_mut(before.len());
            let (middle, last) = rest.as_chunks_mut::<WORD>();
            for (byte, cell) in first.iter_mut().zip(before).chain(last.iter_mut().zip(after)) {
                *byte = cell.load(Relaxed);
            }
            for (bytes, cell) in middle.iter_mut().zip(words) {
                *bytes = cell.load(Relaxed).to_ne_bytes();
            }
        })
    }

    pub(crate) fn write(&self, address: u64, from: &[u8]) -> Result<(), BadAddress> {
        self.pieces(address, from.len(), |(before, words, after), range| {
            let (first, rest) = from[range].split_at(before.len());
            let (middle, last) = rest.as_chunks::<WORD>();
            for (byte, cell) in first.iter().zip(before).chain(last.iter().zip(after)) {
                cell.store(*byte, Relaxed);
            }
            for (bytes, cell) in middle.iter().zip(words) {
                cell.store(usize::from_ne_bytes(*bytes), Relaxed);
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

    /// Calls `each` with every gapless piece, as bytes, words and bytes, and its place in the whole.
    fn pieces(
        &self,
        address: u64,
        len: usize,
        mut each: impl FnMut((&[AtomicU8], &[AtomicUsize], &[AtomicU8]), Range<usize>),
    ) -> Result<(), BadAddress> {
        let (start, mut done) = (self.locate(address, len as u64)?, 0);
        while done < len {
            let (offset, piece) = self.wiring.follow(start + done, len - done);
            // SAFETY: aligned atomic bytes make an atomic word.
            each(unsafe { self.bytes(offset, piece).align_to() }, done..done + piece);
            done += piece;
        }
        Ok(())
    }
}
