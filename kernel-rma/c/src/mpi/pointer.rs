//! The pointers that a C program passes.
//!
//! Invariant: Rust makes no [`Out`], [`Array`] or [`In`], so each comes from a C caller. That
//! caller vouches that, unless it is null, it leads to as many values as the call's other arguments
//! say, for the length of the call.
#![expect(unsafe_code, reason = "follows the caller's pointers")]

use core::cell::Cell;
use core::ffi::CStr;
use core::{ptr, slice};

use super::prelude::*;

/// A pointer that is only passed on, or an origin that a datatype's displacements count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Address(pub(super) usize);

/// `const void *`
pub(super) type Source = Address;
/// `void *`
pub(super) type Target = Address;
/// `char *[]`, which the call only reads.
pub(super) type Words = In<Address>;
/// `char ***`
pub(super) type Arguments = Address;
/// A `void *` that leads to a pointer.
pub(super) type OutAddress = Out<Address>;

impl Address {
    pub(super) const NULL: Self = Self(0);
    pub(super) const IN_PLACE: Self = Self(1);

    #[inline]
    pub(super) fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    #[inline]
    pub(super) fn pointer(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.0)
    }

    #[inline]
    pub(super) fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_add_signed(bytes as isize))
    }
}

/// One value that the call writes, and may read. `calls!` refuses a null one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

/// Values that the call writes, and may read. It may be null if none is needed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Array<T>(*mut T);

/// Values that the call reads. It may be null if none is needed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct In<T>(*const T);

/// Lets `calls!` ask any parameter what only an [`Out`] has an answer of its own to.
pub(super) trait Parameter {
    #[inline(always)]
    fn is_missing(&self) -> bool {
        false
    }
}

impl<T> Parameter for T {}

#[cold]
pub(super) fn null(parameter: &str) -> Error {
    fail!(MPI_ERR_ARG, "{parameter} is a null pointer")
}

impl<T: Copy> Out<T> {
    #[inline(always)]
    pub(super) fn is_missing(&self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub(super) fn get(self) -> T {
        // SAFETY: MPI requires that it points to a value, and `calls!` has seen that it is not null.
        unsafe { self.0.read() }
    }

    #[inline]
    pub(super) fn set(self, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.0.write(value) }
    }

    /// Stores a count, or `MPI_UNDEFINED` if there is none or it does not fit.
    pub(super) fn set_or_undefined(self, value: Option<i64>)
    where
        T: Number,
    {
        let mut candidates = value.into_iter().chain([MPI_UNDEFINED.wide()]);
        if let Some(value) = candidates.find_map(|value| value.try_into().ok()) {
            self.set(value);
        }
    }
}

impl Out<c_char> {
    /// Stores as much of `text` as fits in `room` bytes with a terminator, and gives that length.
    pub(super) fn set_text(self, text: &[u8], room: c_int) -> c_int {
        let Ok(most) = usize::try_from(room.saturating_sub(1)) else { return 0 };
        let len = text.len().min(most);
        // SAFETY: MPI requires that the caller's buffer has `room` bytes, and `len` is less.
        unsafe {
            self.0.copy_from(text.as_ptr().cast(), len);
            self.0.add(len).write(0);
        }
        len as c_int
    }
}

impl<T> Array<T> {
    /// For comparing with the standard's special pointers.
    pub(super) fn address(self) -> Address {
        Address::of(self.0)
    }

    /// The first `len` values. `name` is the parameter's.
    #[inline]
    pub(super) fn cells<'a>(self, len: impl Number, name: &str) -> Result<&'a [Cell<T>]> {
        In(self.0.cast_const().cast()).slice(len, name)
    }

    /// The value at `index`, unless the caller ignores them all.
    #[inline]
    pub(super) fn wanted<'a>(self, index: usize) -> Option<&'a Cell<T>> {
        // SAFETY: MPI requires that an array which is not null has an entry for each request.
        (!self.0.is_null()).then(|| unsafe { &*self.0.add(index).cast() })
    }

    /// Stores `values`, for which the caller says that it has `room`.
    pub(super) fn fill(
        self,
        room: impl Number,
        name: &str,
        values: impl ExactSizeIterator<Item = T>,
    ) -> Result {
        let (room, len) = (room.wide(), values.len() as i64);
        require!(len <= room, MPI_ERR_ARG, "{name} has room for {room} of {len} values");
        self.cells(len, name)?.iter().zip(values).for_each(|(cell, value)| cell.set(value));
        Ok(())
    }
}

impl<T> In<T> {
    /// For comparing with the standard's special pointers.
    pub(super) fn address(self) -> Address {
        Address::of(self.0)
    }

    /// The first `len` values. `name` is the parameter's.
    #[inline]
    pub(super) fn slice<'a>(self, len: impl Number, name: &str) -> Result<&'a [T]> {
        match length(len.wide(), size_of::<T>(), name)? {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(null(name)),
            // SAFETY: MPI requires that the array has `len` values until the call returns.
            len => Ok(unsafe { slice::from_raw_parts(self.0, len) }),
        }
    }
}

impl In<c_char> {
    /// The bytes before the terminator.
    pub(super) fn text<'a>(self, name: &str) -> Result<&'a [u8]> {
        if self.0.is_null() {
            return Err(null(name));
        }
        // SAFETY: MPI requires a terminated string, which stays until the call returns.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

impl Words {
    /// The first `len` strings, without their terminators.
    pub(super) fn texts<'a>(self, len: c_int, name: &str) -> Result<Vec<&'a [u8]>> {
        self.slice(len, name)?
            .iter()
            .map(|text| In(text.pointer().cast::<c_char>()).text(name))
            .collect()
    }
}

#[inline]
fn length(len: i64, size: usize, name: &str) -> Result<usize> {
    let fitting = usize::try_from(len).ok().filter(|&len| len <= isize::MAX as usize / size);
    fitting.ok_or_else(|| fail!(MPI_ERR_COUNT, "{name} cannot have {len} entries"))
}
