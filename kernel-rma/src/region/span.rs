//! Names for a range of this node's memory, and for a place in a peer's.
//!
//! Invariant: a span with a key is a claim, checked against the region table at each use. A span
//! without one is empty, or an address that the caller of `Span::from_raw` has vouched for.
#![expect(unsafe_code, reason = "holds the raw form of a span")]

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};
use core::ptr::{self, NonNull};

use super::{Pinned, Table};
use crate::{Endpoint, ErrorKind, Key, Plain, Result};

/// Some elements of one of this node's regions: what an operation reads or writes locally.
///
/// An operation keeps the region from being deregistered until it is done with it. A span that has
/// outlived its region is refused as stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<T = u8> {
    key: Key,
    /// Bytes into the region, or an address.
    offset: usize,
    bytes: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Span<T> {
    /// No elements.
    pub const EMPTY: Self = Self::whole(Key::NONE, 0);

    pub(super) const fn whole(key: Key, bytes: usize) -> Self {
        Self { key, offset: 0, bytes, element: PhantomData }
    }

    /// A span over memory in no region. The CPU moves its bytes, since a DMA unit cannot.
    ///
    /// # Safety
    ///
    /// From each use of the span or a part of it until that operation's local completion, the memory
    /// is valid and nothing else writes it. If the operation writes it, nothing else reads it either.
    #[inline]
    pub unsafe fn from_raw(memory: NonNull<[T]>) -> Self {
        let offset = memory.as_ptr().expose_provenance();
        Self { offset, ..Self::whole(Key::NONE, memory.len() * size_of::<T>()) }
    }

    /// How many elements it has.
    #[inline]
    pub fn len(self) -> usize {
        self.bytes.checked_div(size_of::<T>()).unwrap_or(0)
    }

    /// Whether it has no element.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.bytes == 0
    }

    /// The elements in `range`.
    #[inline]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            return Err(ErrorKind::OutOfRange.into());
        }
        let size = size_of::<T>();
        Ok(Self { offset: self.offset + start * size, bytes: (end - start) * size, ..self })
    }

    /// The same memory, as bytes.
    #[inline]
    pub fn as_bytes(self) -> Span {
        self.cast()
    }

    /// The same memory, which is a whole number of `U`s.
    #[inline]
    pub(crate) fn cast<U>(self) -> Span<U> {
        Span { key: self.key, offset: self.offset, bytes: self.bytes, element: PhantomData }
    }

    /// The region's key and the byte offset into it, for a span that has a region.
    #[inline]
    pub(crate) fn place(self) -> (Key, usize) {
        (self.key, self.offset)
    }

    #[inline]
    pub(crate) fn pin(self, table: &Table) -> Result<Pinned, ErrorKind> {
        if self.key == Key::NONE {
            // SAFETY: the module's invariant. An operation drops this by its local completion.
            return Ok(unsafe {
                Pinned::unregistered(ptr::with_exposed_provenance_mut(self.offset), self.bytes)
            });
        }
        table.pin(self.key)?.narrow(self.offset, self.bytes)
    }
}

/// A place in a peer's region, and the context there that serves it where the device cannot.
///
/// It is only a claim: the target checks key, rights and bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote<T = u8> {
    pub(crate) endpoint: Endpoint,
    pub(crate) key: Key,
    pub(crate) offset: u64,
    element: PhantomData<T>,
}

impl<T> Remote<T> {
    /// The start of the region that `key` names on `endpoint`'s node.
    #[inline]
    pub fn new(endpoint: impl Into<Endpoint>, key: Key) -> Self {
        Self { endpoint: endpoint.into(), key, offset: 0, element: PhantomData }
    }

    /// The place `index` elements further on. That is a `usize`, like every index. Any other integer
    /// will do too, since a 32-bit node may have to reach past 4 GiB on a peer.
    #[inline]
    pub fn at(self, index: impl TryInto<u64>) -> Self {
        // The target refuses the end of the address space, and so a negative index.
        let index = index.try_into().unwrap_or(u64::MAX);
        Self {
            offset: self.offset.saturating_add(index.saturating_mul(size_of::<T>() as u64)),
            ..self
        }
    }

    /// The same place, for elements of another type. With `u8`, [`at`](Self::at) counts bytes.
    #[inline]
    pub fn cast<U>(self) -> Remote<U> {
        Remote { endpoint: self.endpoint, key: self.key, offset: self.offset, element: PhantomData }
    }
}
