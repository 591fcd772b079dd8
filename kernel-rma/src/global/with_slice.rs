//! An object that was made from the caller's slice.

use core::ops::{Deref, DerefMut};

/// A segment, a window, counters or mutexes that `new` has made from a slice. It dereferences to that
/// object, and its `free` gives back a `&'static mut [T]` in place of a [`Buffer`](crate::Buffer).
/// If it was made from a buffer, that memory then never returns to its arena.
#[derive(Debug)]
#[must_use = "once dropped, it can never be freed"]
pub struct WithSlice<O>(pub(crate) O);

impl<O> WithSlice<O> {
    /// The object itself, to keep it where an allocated one could be, or to get a buffer back from `free`.
    pub fn into_inner(self) -> O {
        self.0
    }
}

impl<O> Deref for WithSlice<O> {
    type Target = O;

    #[inline]
    fn deref(&self) -> &O {
        &self.0
    }
}

impl<O> DerefMut for WithSlice<O> {
    #[inline]
    fn deref_mut(&mut self) -> &mut O {
        &mut self.0
    }
}
