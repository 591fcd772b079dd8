//! A buffer while peers may write it.

use core::mem::{self, ManuallyDrop};
use core::ptr::NonNull;

use crate::global::register::Unopened;
use crate::{Arena, Buffer, Error, ErrorKind, NotRegistered, Plain, Result};

/// Makes no reference to its elements, and never lets them go back to their arena, until
/// [`take_back`](Self::take_back). Dropping it leaks them.
pub(super) struct Lent<T>(ManuallyDrop<Buffer<T>>);

impl<T: Plain> Lent<T> {
    pub(super) fn new(buffer: impl Into<Buffer<T>>) -> Self {
        Self(ManuallyDrop::new(buffer.into()))
    }

    pub(super) fn none() -> Self {
        Self::new(Buffer::default())
    }

    /// Lends `len` zeroed elements of `arena`, in place of none, and gives them.
    pub(super) fn allocate(&mut self, arena: &mut Arena, len: usize) -> Result<NonNull<[T]>> {
        len.checked_mul(size_of::<T>()).ok_or(ErrorKind::Overflow)?;
        *self = Self::new(arena.buffer(len)?);
        Ok(self.elements())
    }

    pub(super) fn elements(&self) -> NonNull<[T]> {
        self.0.as_non_null()
    }

    pub(super) fn bytes(&self) -> NonNull<[u8]> {
        let elements = self.elements();
        NonNull::slice_from_raw_parts(elements.cast(), elements.len() * size_of::<T>())
    }

    /// Ends the loan, and leaves this with no elements. Whoever has registered them has promised to
    /// call this only when their regions are closed.
    pub(super) fn take_back(&mut self) -> Buffer<T> {
        mem::take(&mut self.0)
    }

    /// Ends the loan after a creation has failed, unless a peer may still reach the elements.
    pub(super) fn recover(mut self, failure: Unopened) -> (Error, Buffer<T>) {
        (failure.error, if failure.exposed { Buffer::default() } else { self.take_back() })
    }

    /// As [`recover`](Self::recover), for the caller's own slice.
    pub(super) fn refuse(self, failure: Unopened) -> NotRegistered<T> {
        let (error, buffer) = self.recover(failure);
        NotRegistered { error, memory: buffer.leak() }
    }
}
