//! Running a reduction on memory: the calls, and the one loop behind every operation and type.
//!
//! Invariant: a [`Kernel`] is called with the [`Reduction`] that holds it, and with `rows` of
//! `count` elements that it may read at `source`, and read and write at `target`. It touches no
//! padding, assumes no alignment and forms no reference to either.

#![expect(unsafe_code, reason = "kernels work on memory that no reference may cover")]

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::element::Shape;
use super::{Function, Op, Reduction, Scale, Type};
use crate::copy::{self, Strides};
use crate::region::Unit;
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

    /// Combines `count` elements, at any alignment, and forms no reference to them.
    ///
    /// # Safety
    /// Padding aside, the elements are readable and writable at `target`, and readable at `source`
    /// unless this is a no-op.
    #[inline]
    pub(crate) unsafe fn apply_raw(&self, target: *mut u8, source: *const u8, count: usize) {
        // SAFETY: the caller has promised one row of `count` elements.
        unsafe { self.apply_strided(target, source, count, &Strides::ONE) }
    }

    /// Combines rows of `count` elements, in order, with one indirect call.
    ///
    /// # Safety
    /// As [`apply_raw`](Self::apply_raw), for every row.
    #[inline]
    pub(crate) unsafe fn apply_strided(
        &self,
        target: *mut u8,
        source: *const u8,
        count: usize,
        rows: &Strides,
    ) {
        // SAFETY: the caller has promised these rows, and the kernel is this reduction's own.
        unsafe { copy::opaque(self.kernel)(self, target, source, count, rows) }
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
        let aligned = |size| FAST_PATHS && (target.addr() | old.addr()).is_multiple_of(size);
        // SAFETY: the caller has promised `count` elements at each address, and a word is one.
        unsafe {
            match (count, self.element_size(), self.is_padded()) {
                (1, 8, false) if aligned(8) => self.fetch_word::<u64>(target, source, old),
                (1, 4, false) if aligned(4) => self.fetch_word::<u32>(target, source, old),
                _ if FAST_PATHS => {
                    let fetch = copy::opaque(Self::fetch_many as unsafe fn(_, _, _, _, _));
                    fetch(self, target, source, old, count);
                }
                _ => self.fetch_blocks(target, source, old, count),
            }
        }
    }

    /// # Safety
    /// As [`fetch_apply_raw`](Self::fetch_apply_raw). It has been called through [`copy::opaque`].
    unsafe fn fetch_many(&self, target: *mut u8, source: *const u8, old: *mut u8, count: usize) {
        let len = count * self.element_size();
        let is_one_copy = self.is_no_op() || len <= FETCH_BLOCK && source != old;
        // SAFETY: the caller has promised `count` elements at each address, which without padding are
        // `len` bytes.
        unsafe {
            if is_one_copy && !self.is_padded() {
                copy::short_or_long(old, target, len);
                self.apply_raw(target, source, count);
            } else {
                self.fetch_blocks(target, source, old, count);
            }
        }
    }

    /// # Safety
    /// As [`fetch_apply_raw`](Self::fetch_apply_raw), for one aligned element of the size of a `W`.
    #[inline(always)]
    unsafe fn fetch_word<W: Unit>(&self, target: *mut u8, source: *const u8, old: *mut u8) {
        // SAFETY: the caller has promised one element at each address, and it may hold any bytes.
        unsafe {
            let earlier = W::load(target);
            self.apply_raw(target, source, 1);
            earlier.store(old);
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

/// Combines rows of `count` elements. Its caller keeps them readable at `source`, and readable
/// and writable at `target`.
pub(super) type Kernel =
    unsafe fn(&Reduction, target: *mut u8, source: *const u8, count: usize, rows: &Strides);

/// What a kernel needs besides the elements.
#[derive(Clone, Copy)]
pub(super) union Operand {
    pub scale: [u8; Scale::MAX],
    /// A caller's function and its context word.
    pub function: (Function, usize),
}

impl Reduction {
    /// The scale, if this is a scaled sum.
    #[inline]
    pub(super) fn scale(&self) -> Option<Scale> {
        let ty = Type::from_code(self.ty).filter(|_| self.op == Op::SCALED_SUM)?;
        // SAFETY: only a built-in reduction has this operation, and its operand is a scale.
        Some(Scale { ty, bytes: unsafe { self.operand.scale } })
    }
}

/// How one element is loaded and stored.
pub(super) trait Access {
    type Value: Copy;
    const SIZE: usize;

    /// # Safety
    /// The element's bytes other than padding are readable.
    unsafe fn load(at: *const u8) -> Self::Value;

    /// # Safety
    /// The element's bytes other than padding are writable.
    unsafe fn store(at: *mut u8, value: Self::Value);
}

/// An element without padding.
pub(super) struct Whole<T>(PhantomData<T>);

impl<T: Plain> Access for Whole<T> {
    type Value = T;
    const SIZE: usize = size_of::<T>();

    #[inline(always)]
    unsafe fn load(at: *const u8) -> T {
        // SAFETY: the caller has promised that a `T` is readable there, and any bytes are one.
        unsafe { at.cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(at: *mut u8, value: T) {
        // SAFETY: the caller has promised that a `T` is writable there.
        unsafe { at.cast::<T>().write_unaligned(value) }
    }
}

/// A value and an index, each at the start of its half of the element.
pub(super) struct Halves<V, I>(PhantomData<(V, I)>);

impl<V: Plain, I: Plain> Access for Halves<V, I> {
    type Value = (V, I);
    const SIZE: usize =
        2 * if size_of::<V>() > size_of::<I>() { size_of::<V>() } else { size_of::<I>() };

    #[inline(always)]
    unsafe fn load(at: *const u8) -> (V, I) {
        // SAFETY: the two fields are the element's bytes other than padding.
        unsafe { (Whole::load(at), Whole::load(at.add(Self::SIZE / 2))) }
    }

    #[inline(always)]
    unsafe fn store(at: *mut u8, (value, index): (V, I)) {
        // SAFETY: as in `load`.
        unsafe {
            Whole::store(at, value);
            Whole::store(at.add(Self::SIZE / 2), index);
        }
    }
}

/// An operation: the new target, from the old one, the source and the scale.
pub(super) trait Combine<V> {
    fn combine(target: V, source: V, scale: V) -> V;

    /// Whether the target surely stays as it is. An operation that needs a branch anyway can save the store.
    #[inline(always)]
    fn keeps(_target: V, _source: V) -> bool {
        false
    }
}

/// The kernel of operation `C` on elements that `A` describes.
pub(super) unsafe fn typed<A: Access, C: Combine<A::Value>>(
    reduction: &Reduction,
    target: *mut u8,
    source: *const u8,
    count: usize,
    rows: &Strides,
) {
    const { assert!(A::SIZE <= Scale::MAX) };
    // SAFETY: a built-in reduction's operand is a scale, as long as any element. A kernel's caller
    // has promised these rows of elements.
    unsafe {
        let scale = A::load(reduction.operand.scale.as_ptr());
        if FAST_PATHS && count == 1 && rows.count == 1 {
            sweep::<A, C>(target, source, 1, Strides::ONE, scale);
        } else {
            many::<A, C>(target, source, count, rows, scale);
        }
    }
}

/// Out of line, so that a single element does not pay for saving this loop's registers.
#[inline(never)]
unsafe fn many<A: Access, C: Combine<A::Value>>(
    target: *mut u8,
    source: *const u8,
    count: usize,
    rows: &Strides,
    scale: A::Value,
) {
    // SAFETY: these are the rows that the kernel's caller promised, and AVX2 runs only where it was
    // detected.
    unsafe {
        if FAST_PATHS && count == 1 {
            return sweep::<A, C>(target, source, 1, *rows, scale);
        }
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if copy::avx2::detected() {
            return avx2::sweep::<A, C>(target, source, count, rows, scale);
        }
        sweep::<A, C>(target, source, count, *rows, scale);
    }
}

#[inline(always)]
unsafe fn sweep<A: Access, C: Combine<A::Value>>(
    mut target: *mut u8,
    mut source: *const u8,
    count: usize,
    rows: Strides,
    scale: A::Value,
) {
    // No closure here: one that is not inlined would lose the caller's target features.
    for _ in 0..rows.count {
        for index in 0..count {
            // SAFETY: this is one of the `count` elements of a row that the kernel's caller promised.
            unsafe {
                let (to, from) = (target.add(index * A::SIZE), source.add(index * A::SIZE));
                let (old, operand) = (A::load(to), A::load(from));
                if !C::keeps(old, operand) {
                    A::store(to, C::combine(old, operand, scale));
                }
            }
        }
        target = target.wrapping_offset(rows.target_stride);
        source = source.wrapping_offset(rows.source_stride);
    }
}

/// A soft-float kernel target lacks `sse2`, and must leave the vector registers alone.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod avx2 {
    use super::{Access, Combine, Strides};

    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn sweep<A: Access, C: Combine<A::Value>>(
        target: *mut u8,
        source: *const u8,
        count: usize,
        rows: &Strides,
        scale: A::Value,
    ) {
        // SAFETY: the rows are passed on as the kernel's caller promised them.
        unsafe { super::sweep::<A, C>(target, source, count, *rows, scale) }
    }
}

/// The kernel of an operation that is the same for every type.
#[inline]
pub(super) fn untyped(op: Op) -> Option<Kernel> {
    match op {
        Op::Replace => Some(replace),
        Op::NoOp => Some(|_, _, _, _, _| ()),
        _ => None,
    }
}

/// Copies elements, and leaves out their padding.
pub(super) unsafe fn replace(
    reduction: &Reduction,
    target: *mut u8,
    source: *const u8,
    count: usize,
    rows: &Strides,
) {
    let Shape { size, hole_start, hole_end, tail, .. } = reduction.shape;
    let size = size as usize;
    if !reduction.is_padded() {
        // SAFETY: without padding, every byte of the promised rows may be copied.
        return unsafe { copy::strided(target, source, count * size, *rows) };
    }
    let fields = [0..usize::from(hole_start), usize::from(hole_end)..size - usize::from(tail)];
    rows.each(target, source, |to, from| {
        for element in 0..count {
            for field in &fields {
                let at = element * size + field.start;
                // SAFETY: a field lies in one of the promised elements, and is not padding.
                unsafe { copy::bytes(to.add(at), from.add(at), field.len()) };
            }
        }
    });
}
