//! The memory under the heap on bare metal and in the simulator, which is always there and which no peer maps.
#![expect(unsafe_code, reason = "has unsafe functions, which do nothing")]

use core::ops::Range;

use super::area::Pages;

pub(super) struct Memory;

impl Memory {
    pub(super) const NEW: Self = Self;

    pub(super) fn most_for_tables() -> usize {
        usize::MAX
    }

    pub(super) fn map(_addresses: Range<usize>) -> bool {
        true
    }

    pub(super) fn could_hold(_size: usize) -> bool {
        true
    }
}

impl Pages for Memory {
    fn take(&mut self, _: Range<usize>) -> bool {
        true
    }

    fn is_mapped(&self, _: usize) -> bool {
        true
    }

    unsafe fn release(&mut self, _: Range<usize>, _: Range<usize>) {}
}

/// A block that the program shares with other ranks. There is no `fork`, so it needs no record.
pub struct Borrowed;

impl Borrowed {
    /// Borrows the block at `addresses`.
    pub fn new(_addresses: Range<usize>) -> Self {
        Self
    }
}

/// Runs `maps`. Addresses are never scarce here.
pub fn require<R>(maps: impl FnOnce() -> R) -> R {
    maps()
}

/// No block of another rank's is ever mapped.
///
/// # Safety
///
/// As on Linux, this process does not use the blocks again.
pub unsafe fn unmap(_blocks: impl IntoIterator<Item = Range<usize>>) {}

/// A byte has only its owner's address.
pub fn relocate(_address: usize, _neighbour: usize) -> Option<usize> {
    None
}

/// No other rank can use any of this heap.
#[cfg(not(target_os = "none"))]
pub fn shared_bytes() -> usize {
    0
}

/// With only one arena in reach, a block's address tells where it is.
#[cfg(not(target_os = "none"))]
pub fn shared_offset(block: core::ptr::NonNull<u8>) -> usize {
    block.expose_provenance().get()
}

/// The block that has this [`shared_offset`].
#[cfg(not(target_os = "none"))]
pub fn at_shared_offset(offset: usize) -> core::ptr::NonNull<u8> {
    core::ptr::NonNull::new(core::ptr::with_exposed_provenance_mut(offset))
        .expect("no block is at address zero")
}
