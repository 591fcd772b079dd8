//! Names for a range of this node's memory, and for a place in a peer's.
//!
//! A span with a key is a claim, which is checked against the region table at each use. A span without
//! one is empty, or an address from [`Span::from_raw`].

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use crate::{Endpoint, ErrorKind, Key, Plain, Result};

/// Some elements of one of this node's regions: what an operation reads or writes locally.
///
/// An operation keeps the region from being deregistered until it is done with it. A span that has
/// outlived its region is refused as stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<T = u8> {
    pub(super) key: Key,
    /// Bytes into the region, or an address.
    pub(super) offset: usize,
    pub(super) bytes: usize,
    pub(super) element: PhantomData<T>,
}

impl<T: Plain> Span<T> {
    /// No elements.
    pub const EMPTY: Self = Self::whole(Key::NONE, 0);

    pub(super) const fn whole(key: Key, bytes: usize) -> Self {
        Self { key, offset: 0, bytes, element: PhantomData }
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
