//! The memory that a send reads or a receive writes.
//!
//! Invariant: a [`Buffer`]'s bytes and layout are valid until the send or receive that it was given
//! to has ended. The layer touches a buffer only until then.
#![expect(unsafe_code, reason = "copies to and from the caller's memory")]

use core::cell::Cell;
use core::ptr::{self, NonNull};

use crate::layout::transfer::copy;
use crate::layout::{Layout, Side};
use crate::region::Pinned;
use crate::{ErrorKind, Result};

/// The memory of a send or a receive.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    origin: *mut u8,
    /// `None` for bytes in a row from `origin`.
    layout: Option<NonNull<Layout<'static>>>,
    len: usize,
}

impl Buffer {
    pub(super) const EMPTY: Self = Self { origin: ptr::dangling_mut(), layout: None, len: 0 };

    /// `len` bytes in a row.
    ///
    /// # Safety
    ///
    /// They are valid from each use of the buffer until that send or receive has ended: readable
    /// for a send, and for a receive writable and covered by no reference that is in use.
    #[inline]
    pub const unsafe fn contiguous(start: *const u8, len: usize) -> Self {
        Self { origin: start.cast_mut(), layout: None, len }
    }

    /// The bytes of `layout`, with its origin at `origin`.
    ///
    /// # Safety
    ///
    /// As for [`contiguous`](Self::contiguous), and `layout` stays in place for as long.
    ///
    /// # Errors
    ///
    /// `Overflow` if its size exceeds a `usize`.
    #[inline]
    pub unsafe fn laid_out(origin: *const u8, layout: &Layout<'_>) -> Result<Self> {
        let len = layout.size().try_into().map_err(|_| ErrorKind::Overflow)?;
        Ok(Self { origin: origin.cast_mut(), layout: Some(NonNull::from(layout).cast()), len })
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.len
    }

    /// Its bytes, for the race checker.
    #[cfg(checked)]
    pub(super) fn bytes(self) -> Option<kernel_rma_check::event::Bytes> {
        // SAFETY: the layout stays in place until the buffer's send or receive has ended.
        let (layout, origin) = (self.layout.map(|it| unsafe { it.as_ref() }), self.origin.addr());
        (self.len > 0)
            .then(|| crate::region::race::bytes(crate::Key::NONE, origin as u64, layout, self.len))
    }

    /// Fills `out` with the bytes from `position` on, which the buffer has.
    #[inline]
    pub(super) fn read(self, position: usize, out: &mut [u8]) {
        assert!(position <= self.len && out.len() <= self.len - position);
        let (to, len) = (out.as_mut_ptr(), out.len());
        // SAFETY: the buffer's maker keeps it readable until its send has ended, and the assertion
        // keeps the copy within it.
        unsafe {
            match self.layout {
                None => copy_bytes(to, self.origin.wrapping_add(position), len),
                Some(layout) => copy(
                    Side::from_raw(to, &Layout::ENDLESS, 0),
                    Side::from_raw(self.origin, layout.as_ref(), position as u64).into(),
                    len,
                ),
            }
        }
    }

    /// Stores as much of `data` as fits from `position` on.
    #[inline]
    pub(super) fn write(self, position: usize, data: &[u8]) {
        // SAFETY: a slice's bytes are readable.
        unsafe { self.write_raw(position, data.as_ptr(), data.len()) }
    }

    /// # Safety
    ///
    /// `len` bytes are readable at `from`.
    #[inline]
    unsafe fn write_raw(self, position: usize, from: *const u8, len: usize) {
        let len = len.min(self.len.saturating_sub(position));
        // SAFETY: the buffer's maker keeps it writable until its receive has ended, and `len` is cut
        // to what it has from `position` on.
        unsafe {
            match self.layout {
                None => copy_bytes(self.origin.wrapping_add(position), from, len),
                Some(layout) => copy(
                    Side::from_raw(self.origin, layout.as_ref(), position as u64),
                    Side::from_raw(from, &Layout::ENDLESS, 0).into(),
                    len,
                ),
            }
        }
    }
}

/// Memory that every peer with a direct route has too, each at an address of its own.
#[derive(Clone, Copy, Debug)]
pub struct SharedMemory {
    start: *const u8,
    len: usize,
}

impl SharedMemory {
    pub(super) const NONE: Self = Self { start: ptr::null(), len: 0 };

    /// `len` bytes at `start`.
    ///
    /// # Safety
    ///
    /// They stay readable for as long as the world receives messages.
    pub const unsafe fn new(start: *const u8, len: usize) -> Self {
        Self { start, len }
    }

    /// Where `buffer` starts in this memory, if it is one block of it.
    #[inline]
    pub(super) fn offset_of(self, buffer: Buffer) -> Option<usize> {
        let offset = buffer.origin.addr().checked_sub(self.start.addr())?;
        (buffer.layout.is_none() && self.holds(offset, buffer.len)).then_some(offset)
    }

    #[inline]
    fn holds(self, offset: usize, len: usize) -> bool {
        offset < self.len && len <= self.len - offset
    }

    /// Copies `len` bytes from `offset` into `buffer`, if this memory has them, and says whether it has.
    pub(super) fn copy(self, offset: usize, len: usize, buffer: Buffer) -> bool {
        if !self.holds(offset, len) {
            return false;
        }
        // SAFETY: the bytes lie in this memory, which its maker keeps readable.
        unsafe { buffer.write_raw(0, self.start.wrapping_add(offset), len) };
        true
    }
}

/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
#[inline]
unsafe fn copy_bytes(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the caller passes `len` valid bytes on each side, which do not overlap.
    unsafe {
        // A constant length is one load and one store, where any other is a call.
        match len {
            8 => ptr::copy_nonoverlapping(from, to, 8),
            _ => crate::copy::bytes(to, from, len),
        }
    }
}

/// Keeps the memory and the layout of a non-blocking call in place.
pub(super) struct PinnedBuffer {
    pin: Cell<Option<Pinned>>,
    layout: Cell<Layout<'static>>,
}

impl PinnedBuffer {
    pub(super) const fn new() -> Self {
        Self { pin: Cell::new(None), layout: Cell::new(Layout::EMPTY) }
    }

    /// Makes `buffer` the bytes of `layout` in the pinned memory, until `release`.
    pub(super) fn hold(
        &'static self,
        pin: Pinned,
        layout: &Layout<'static>,
        buffer: &Cell<Buffer>,
    ) -> Result {
        layout.check_within(0, pin.memory().len() as u64)?;
        self.layout.set(*layout);
        // SAFETY: the layout lies within the memory. The pin keeps that memory open and `self` keeps
        // the layout, until `release` empties the buffer.
        buffer.set(unsafe { Buffer::laid_out(pin.memory().as_ptr(), &*self.layout.as_ptr()) }?);
        self.pin.set(Some(pin));
        Ok(())
    }

    pub(super) fn release(&self, buffer: &Cell<Buffer>) {
        buffer.set(Buffer::EMPTY);
        self.pin.set(None);
    }
}
