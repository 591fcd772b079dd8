//! Zeroed elements from an arena, in two steps, so that members can agree before any takes some.

use core::alloc::Layout;

use crate::{Arena, ErrorKind, Plain, Result};

/// They start on a cache line.
const ALIGN: usize = 64;

fn align<T>(len: usize) -> usize {
    if len == 0 { 1 } else { ALIGN.max(align_of::<T>()) }
}

/// Gives `len` back if `arena` surely has room for so many.
pub(crate) fn check<T>(arena: &Arena, len: usize) -> Result<usize> {
    match len.checked_mul(size_of::<T>()).and_then(|bytes| bytes.checked_add(align::<T>(len) - 1)) {
        Some(bytes) if bytes <= arena.remaining() => Ok(len),
        Some(_) => Err(ErrorKind::OutOfMemory.into()),
        None => Err(ErrorKind::Overflow.into()),
    }
}

/// Takes them, or else nothing.
pub(crate) fn take<T: Plain>(arena: &mut Arena, len: usize) -> Result<&'static mut [T]> {
    match Layout::from_size_align(0, align::<T>(check::<T>(arena, len)?)) {
        Ok(gap) if len > 0 => {
            Ok(arena.bytes(gap).and_then(|_| arena.slice(len, |_| T::new_zeroed()))?)
        }
        _ => Ok(&mut []),
    }
}
