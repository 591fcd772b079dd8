//! Running a reduction on memory.
//!
//! Invariant: the raw forms pass their caller's promise on to the kernel, and the safe forms pass
//! only whole elements of slices that they borrow.

#![expect(unsafe_code, reason = "kernels take raw pointers")]

use core::mem::MaybeUninit;

use super::{Reduction, Rows};
use crate::{ErrorKind, FAST_PATHS, Plain, Result};

/// A fetching reduction saves and combines this many bytes at a time, so that the second step
/// finds the target in the first-level cache, and no kernel needs a fetching twin.
pub(crate) const FETCH_BLOCK: usize = 4096;

/// The largest element of an accumulate. One fits the smallest packet behind any description.
pub(crate) const MAX_ELEMENT: usize = 256;

impl Reduction {
    /// Combines each element of `source` into the same one of `target`. The slices are taken as
    /// bytes, so `T` may be `u8`.
    ///
    /// # Errors
    /// `SizeMismatch` if the lengths differ, `Misaligned` if they are not whole elements.
    pub fn apply<T: Plain>(&self, target: &mut [T], source: &[T]) -> Result {
        let count = self.count(target, source)?;
        // SAFETY: both slices hold `count` elements, and any bytes are a `T`.
        unsafe { self.apply_raw(target.as_mut_ptr().cast(), source.as_ptr().cast(), count) };
        Ok(())
    }

    /// As [`apply`](Self::apply), and stores the target's earlier values in `old`.
    ///
    /// # Errors
    /// As [`apply`](Self::apply).
    pub fn fetch_apply<T: Plain>(&self, target: &mut [T], source: &[T], old: &mut [T]) -> Result {
        self.count(target, old)?;
        let count = self.count(target, source)?;
        let (target, old) = (target.as_mut_ptr().cast(), old.as_mut_ptr().cast());
        // SAFETY: the three slices are apart and hold `count` elements, and any bytes are a `T`.
        unsafe { self.fetch_apply_raw(target, source.as_ptr().cast(), old, count) };
        Ok(())
    }

    fn count<T>(&self, a: &[T], b: &[T]) -> Result<usize> {
        if a.len() != b.len() {
            Err(ErrorKind::SizeMismatch.into())
        } else if !size_of_val(a).is_multiple_of(self.element_size()) {
            Err(ErrorKind::Misaligned.into())
        } else {
            Ok(size_of_val(a) / self.element_size())
        }
    }

    /// The whole elements in `len` bytes, without a division for the built-in types.
    #[inline]
    pub(crate) const fn elements_in(&self, len: usize) -> usize {
        let size = self.element_size();
        if size.is_power_of_two() { len >> size.trailing_zeros() } else { len / size }
    }

    /// Whether `len` bytes are whole elements.
    #[inline]
    pub(crate) const fn is_whole(&self, len: usize) -> bool {
        self.elements_in(len) * self.element_size() == len
    }

    /// Combines `count` elements, at any alignment, and forms no reference to them.
    ///
    /// # Safety
    /// Padding aside, the elements are readable and writable at `target`, and readable at `source`
    /// unless this is a no-op.
    #[inline]
    pub(crate) unsafe fn apply_raw(&self, target: *mut u8, source: *const u8, count: usize) {
        // SAFETY: the caller has promised one row of `count` elements.
        unsafe { self.apply_rows(target, source, count, &Rows::ONE) }
    }

    /// Combines rows of `count` elements, in order, with one indirect call.
    ///
    /// # Safety
    /// As [`apply_raw`](Self::apply_raw), for every row.
    #[inline]
    pub(crate) unsafe fn apply_rows(
        &self,
        target: *mut u8,
        source: *const u8,
        count: usize,
        rows: &Rows,
    ) {
        // SAFETY: the caller has promised these rows, and the kernel is this reduction's own.
        unsafe { (self.kernel)(self, target, source, count, rows) }
    }

    /// As [`apply_raw`](Self::apply_raw), and stores the target's earlier values at `old`, which may
    /// be `source` itself. Any other overlap of the three is sound, but gives no useful values.
    ///
    /// # Safety
    /// As [`apply_raw`](Self::apply_raw). Padding aside, the elements at `old` are writable.
    #[inline(always)]
    pub(crate) unsafe fn fetch_apply_raw(
        &self,
        target: *mut u8,
        source: *const u8,
        old: *mut u8,
        count: usize,
    ) {
        // SAFETY: the caller has promised `count` elements at each address, and a word is one.
        unsafe {
            match (count, self.element_size(), self.is_padded()) {
                (1, 8, false) if FAST_PATHS => self.fetch_word::<u64>(target, source, old),
                (1, 4, false) if FAST_PATHS => self.fetch_word::<u32>(target, source, old),
                _ => self.fetch_blocks(target, source, old, count),
            }
        }
    }

    /// # Safety
    /// As [`fetch_apply_raw`](Self::fetch_apply_raw), for one element that has the size of a `W`.
    #[inline(always)]
    unsafe fn fetch_word<W>(&self, target: *mut u8, source: *const u8, old: *mut u8) {
        // SAFETY: the caller has promised one element at each address, and it may hold any bytes.
        unsafe {
            let earlier = target.cast::<MaybeUninit<W>>().read_unaligned();
            self.apply_raw(target, source, 1);
            old.cast::<MaybeUninit<W>>().write_unaligned(earlier);
        }
    }

    /// # Safety
    /// As [`fetch_apply_raw`](Self::fetch_apply_raw).
    #[inline(never)]
    unsafe fn fetch_blocks(&self, target: *mut u8, source: *const u8, old: *mut u8, count: usize) {
        let (size, save) = (self.element_size(), self.replacing());
        // The earlier values would overwrite the source, so each block of it is set aside first.
        let in_place = source == old && size <= MAX_ELEMENT;
        let mut aside = MaybeUninit::<[u8; MAX_ELEMENT]>::uninit();
        let block = (if in_place { MAX_ELEMENT } else { FETCH_BLOCK } / size).max(1);
        let mut first = 0;
        while first < count {
            let (at, count) = (first * size, block.min(count - first));
            let mut source = source.wrapping_add(at);
            // SAFETY: these are some of the caller's elements, and `aside` holds a block of them.
            unsafe {
                if in_place {
                    save.apply_raw(aside.as_mut_ptr().cast(), source, count);
                    source = aside.as_ptr().cast();
                }
                save.apply_raw(old.add(at), target.add(at), count);
                self.apply_raw(target.add(at), source, count);
            }
            first += count;
        }
    }
}
