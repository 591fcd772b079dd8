//! Contiguous bytes, the program's or our own, and the program's arrays.
//!
//! Invariant: a buffer's bytes are valid for as long as it is used: it owns them, or has the word of
//! [`Buffer::lent`]'s caller.
#![expect(unsafe_code, reason = "turns the program's pointers into slices and spans")]

use alloc::vec::Vec;
use core::ptr::{self, NonNull};
use core::slice;

use kernel_rma::Span;

use super::status::{NO_MEMORY, Result, require};

/// Aligned for every predefined type.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct Unit(#[expect(dead_code, reason = "it is read as bytes")] [u8; 16]);

pub(super) struct Buffer {
    address: usize,
    len: usize,
    owned: Vec<Unit>,
}

fn check<T>(start: *const T, len: usize) -> Result {
    require(len == 0 || !start.is_null(), "a buffer or array is null, and its length is not zero")?;
    require(len == 0 || start.is_aligned(), "an array is not aligned")?;
    let fits = len.checked_mul(size_of::<T>()).is_some_and(|bytes| bytes <= isize::MAX as usize);
    require(fits, "a length is negative, or more than any memory holds")
}

impl Buffer {
    pub(super) const EMPTY: Self = Self { address: align_of::<Unit>(), len: 0, owned: Vec::new() };

    /// # Safety
    ///
    /// Unless `address` is null, the bytes stay valid while the result or its span is used.
    #[inline]
    pub(super) unsafe fn lent(address: usize, len: usize) -> Result<Self> {
        check(ptr::without_provenance::<u8>(address), len)?;
        Ok(if len == 0 { Self::EMPTY } else { Self { address, len, owned: Vec::new() } })
    }

    pub(super) fn zeroed(len: usize) -> Result<Self> {
        let (mut owned, units) = (Vec::new(), len.div_ceil(size_of::<Unit>()));
        owned.try_reserve_exact(units).or(Err(NO_MEMORY))?;
        owned.resize(units, Unit([0; 16]));
        Ok(Self { address: owned.as_mut_ptr().expose_provenance(), len, owned })
    }

    /// A copy of `pieces`, one after another.
    pub(super) fn joined(pieces: &[&[u8]]) -> Result<Self> {
        let mut buffer = Self::zeroed(pieces.iter().map(|piece| piece.len()).sum())?;
        let mut at = 0;
        for piece in pieces {
            buffer.bytes_mut()[at..][..piece.len()].copy_from_slice(piece);
            at += piece.len();
        }
        Ok(buffer)
    }

    /// Takes a copy of the bytes, if they are the program's.
    pub(super) fn keep(&mut self) -> Result {
        if !self.is_owned() && self.len > 0 {
            *self = Self::joined(&[self.bytes()])?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn is_owned(&self) -> bool {
        !self.owned.is_empty()
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        self.address
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let end = |buffer: &Self| buffer.address.saturating_add(buffer.len);
        self.address.max(other.address) < end(self).min(end(other))
    }

    #[inline]
    pub(super) fn memory(&self) -> NonNull<[u8]> {
        let start = NonNull::new(ptr::with_exposed_provenance_mut(self.address));
        NonNull::slice_from_raw_parts(start.unwrap_or(NonNull::dangling()), self.len)
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer owns its bytes, or `lent`'s caller keeps them valid while it is used.
        unsafe { self.memory().as_ref() }
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the buffer is borrowed exclusively.
        unsafe { self.memory().as_mut() }
    }

    /// # Safety
    ///
    /// The bytes stay valid, and are left alone, until each operation on the span is locally complete.
    #[inline]
    pub(super) unsafe fn span(&self) -> Span {
        // SAFETY: this function's caller keeps the bytes valid and untouched until local
        // completion.
        unsafe { Span::from_raw(self.memory()) }
    }
}

/// # Safety
///
/// Unless `start` is null, it leads to `len` items that last for `'a`.
pub(super) unsafe fn items<'a, T>(start: *const T, len: usize) -> Result<&'a [T]> {
    check(start, len)?;
    // SAFETY: `start` is not null, so by this function's contract it leads to `len` items.
    Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } })
}

/// # Safety
///
/// As for [`items`], and nothing else uses them.
pub(super) unsafe fn items_mut<'a, T>(start: *mut T, len: usize) -> Result<&'a mut [T]> {
    check(start, len)?;
    // SAFETY: `start` is not null, so by this function's contract it leads to `len` items that
    // nothing else uses.
    Ok(if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(start, len) } })
}
