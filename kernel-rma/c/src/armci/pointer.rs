//! The pointers that a C program passes.
//!
//! Invariant: a [`Pointer`] is null, or leads to as many elements as its call's other arguments say.
//! Only an exported function's parameters make one, and none outlives its call.
#![expect(unsafe_code, reason = "follows the program's pointers")]

use core::ffi::{CStr, c_char};
use core::ptr::NonNull;

use super::failure::{Failure, Result};

#[repr(transparent)]
pub(super) struct Pointer<T>(*mut T);

impl<T> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

impl<T> Pointer<T> {
    pub(super) const NULL: Self = Self(core::ptr::null_mut());

    #[inline]
    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub(super) fn cast<U>(self) -> Pointer<U> {
        Pointer(self.0.cast())
    }

    /// The address, unless it is null.
    #[inline]
    pub(super) fn get(self, what: &str) -> Result<NonNull<T>> {
        #[cold]
        fn null(what: &str) -> Failure {
            failure!("{what} is null")
        }

        NonNull::new(self.0).ok_or_else(|| null(what))
    }

    /// The field that lies `offset` bytes into the element.
    pub(super) fn field<U>(self, offset: usize, what: &str) -> Result<Pointer<U>> {
        self.get(what).map(|start| Pointer(start.as_ptr().wrapping_byte_add(offset).cast()))
    }

    #[inline]
    pub(super) fn read(self, what: &str) -> Result<T> {
        // SAFETY: it is not null, and the program passes a pointer to an element that lasts for the
        // call.
        self.get(what).map(|place| unsafe { place.read_unaligned() })
    }

    #[inline]
    pub(super) fn write(self, value: T, what: &str) -> Result {
        // SAFETY: it is not null, and the program passes a pointer to an element that the call may
        // write.
        self.get(what).map(|place| unsafe { place.write_unaligned(value) })
    }

    /// `len` elements. A null pointer will do for none.
    #[inline]
    pub(super) fn array(self, len: usize, what: &str) -> Result<NonNull<[T]>> {
        let start = if len == 0 { NonNull::dangling() } else { self.get(what)? };
        require!(start.is_aligned(), "{what} is not aligned");
        Ok(NonNull::slice_from_raw_parts(start, len))
    }

    #[inline]
    pub(super) fn slice<'a>(self, len: usize, what: &str) -> Result<&'a [T]> {
        // SAFETY: `array` has checked null and alignment, and the program passes as many elements
        // as the call's other arguments say.
        self.array(len, what).map(|array| unsafe { array.as_ref() })
    }

    #[inline]
    pub(super) fn slice_mut<'a>(self, len: usize, what: &str) -> Result<&'a mut [T]> {
        // SAFETY: as for `slice`, and a call's output does not overlap its other arguments.
        self.array(len, what).map(|mut array| unsafe { array.as_mut() })
    }
}

impl Pointer<c_char> {
    pub(super) fn text<'a>(self, what: &str) -> Result<&'a CStr> {
        // SAFETY: it is not null, and the program passes a string that ends with a zero byte.
        self.get(what).map(|start| unsafe { CStr::from_ptr(start.as_ptr()) })
    }
}
