//! Types and operations that a caller adds.
//!
//! Invariant: a reduction whose kernel is [`call`] holds a [`Function`] that its maker vouched
//! for, with that element size and context word.

#![expect(unsafe_code, reason = "a caller's function takes raw pointers")]

use core::ops::Range;

use super::element::Shape;
use super::kernel::{self, Operand};
use super::{Op, Reduction};
use crate::copy::Strides;
use crate::{ErrorKind, Plain, Result};

/// A caller's kernel: `target[i] = source[i] ∘ target[i]` for `count` elements.
///
/// The pointers may have any alignment. It may run on any core, and touches nothing of the
/// elements that is padding.
pub type Function = unsafe fn(context: usize, target: *mut u8, source: *const u8, count: usize);

/// An element type that is not built in, such as C's `long double`.
///
/// Its number names it on the wire, so every node lists it under the same one.
#[derive(Clone, Copy, Debug)]
pub struct CustomType {
    pub(super) code: u8,
    shape: Shape,
    kernels: fn(Op) -> Option<(Function, usize)>,
}

impl CustomType {
    /// The wire code of number 0. The built-in types are below it.
    pub(super) const FIRST_CODE: u8 = 128;

    /// Type `number`, below 128. `kernels` gives the function and context word of each operation
    /// that the type has. Every type has `Replace` and `NoOp`, and an added one no scaled sum.
    ///
    /// # Errors
    /// `BadSize` for a number or size out of range, `Misaligned` if `align` is not a power of two
    /// that divides `size`.
    ///
    /// # Safety
    /// Each function keeps the contract of [`Function`] for elements of `size` bytes, whatever
    /// those bytes are.
    pub unsafe fn new(
        number: u8,
        size: usize,
        align: usize,
        kernels: fn(Op) -> Option<(Function, usize)>,
    ) -> Result<Self> {
        let code = Self::FIRST_CODE.checked_add(number).ok_or(ErrorKind::BadSize)?;
        Ok(Self { code, shape: shape(size, align)?, kernels })
    }

    /// The number that it was made with.
    pub const fn number(&self) -> u8 {
        self.code - Self::FIRST_CODE
    }

    /// The same type, whose bytes in `hole` and whose last `tail` bytes are padding.
    ///
    /// # Errors
    /// `BadSize` unless data lies between the two.
    ///
    /// # Safety
    /// The type's functions touch none of that padding.
    pub unsafe fn with_padding(self, hole: Range<u8>, tail: u8) -> Result<Self> {
        if hole.start > hole.end || u32::from(hole.end) + u32::from(tail) >= self.shape.size {
            return Err(ErrorKind::BadSize.into());
        }
        let shape = Shape { hole_start: hole.start, hole_end: hole.end, tail, ..self.shape };
        Ok(Self { shape, ..self })
    }
}

fn shape(size: usize, align: usize) -> Result<Shape> {
    let bytes = u32::try_from(size).ok().filter(|&size| size != 0).ok_or(ErrorKind::BadSize)?;
    if !align.is_power_of_two() || !size.is_multiple_of(align) {
        return Err(ErrorKind::Misaligned.into());
    }
    Ok(Shape::dense(bytes, align))
}

impl Reduction {
    /// `op` on an added type.
    ///
    /// # Errors
    /// `UndefinedOperation`.
    pub fn custom(op: Op, ty: &CustomType) -> Result<Self> {
        let (kernel, operand) = match (kernel::untyped(op), op) {
            (Some(kernel), _) => (kernel, Operand { scale: [0; _] }),
            (None, Op::ScaledSum(_)) => return Err(ErrorKind::UndefinedOperation.into()),
            (None, _) => {
                let function = (ty.kernels)(op).ok_or(ErrorKind::UndefinedOperation)?;
                (call as kernel::Kernel, Operand { function })
            }
        };
        let commutative = op.is_commutative();
        Ok(Self { kernel, operand, shape: ty.shape, op: op.code(), ty: ty.code, commutative })
    }

    /// A caller's own operation on elements of `size` bytes. It has no name on the wire, so it
    /// serves collectives and data functions, but not accumulates.
    ///
    /// # Errors
    /// As [`CustomType::new`].
    ///
    /// # Safety
    /// With `context`, `function` keeps the contract of [`Function`] for such elements, whatever
    /// their bytes are, for as long as a copy of the result is used.
    pub unsafe fn from_function(
        function: Function,
        context: usize,
        size: usize,
        align: usize,
        commutative: bool,
    ) -> Result<Self> {
        let operand = Operand { function: (function, context) };
        Ok(Self { kernel: call, operand, shape: shape(size, align)?, op: 0, ty: 0, commutative })
    }

    /// A caller's own operation on `T`: `target = combine(source, target)`. As with
    /// [`from_function`](Self::from_function), it cannot cross the wire.
    pub fn from_fn<T: Plain>(combine: fn(T, T) -> T, commutative: bool) -> Self {
        unsafe fn each<T: Plain>(combine: usize, target: *mut u8, source: *const u8, count: usize) {
            let combine: *const () = core::ptr::with_exposed_provenance(combine);
            // SAFETY: the context word is the function pointer that `from_fn` stored, and the
            // pointers lead to `count` elements, of which any bytes are a `T`.
            unsafe {
                let combine = core::mem::transmute::<*const (), fn(T, T) -> T>(combine);
                for index in 0..count {
                    let (to, from) = (target.cast::<T>().add(index), source.cast::<T>().add(index));
                    to.write_unaligned(combine(from.read_unaligned(), to.read_unaligned()));
                }
            }
        }

        const { assert!(size_of::<T>() != 0 && size_of::<T>() <= u32::MAX as usize) };
        let shape = Shape::dense(size_of::<T>() as u32, align_of::<T>());
        let operand = Operand { function: (each::<T>, (combine as *const ()).expose_provenance()) };
        Self { kernel: call, operand, shape, op: 0, ty: 0, commutative }
    }
}

unsafe fn call(
    reduction: &Reduction,
    target: *mut u8,
    source: *const u8,
    count: usize,
    rows: &Strides,
) {
    // SAFETY: a reduction with this kernel holds a function whose maker vouched for it, and the
    // kernel's caller has promised these rows.
    unsafe {
        let (function, context) = reduction.operand.function;
        rows.each(target, source, |to, from| function(context, to, from, count));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind::{BadSize, Misaligned, UndefinedOperation};
    use crate::reduce::Table;

    /// Three bytes, of which the first gets the source's times the context, and the last is padding.
    fn triple(number: u8) -> Result<CustomType> {
        unsafe fn add(factor: usize, target: *mut u8, source: *const u8, count: usize) {
            // SAFETY: each is the first byte of one of the elements.
            (0..count).for_each(|at| unsafe {
                *target.add(3 * at) += factor as u8 * *source.add(3 * at)
            });
        }
        // SAFETY: `add` touches only the first of three bytes.
        unsafe {
            CustomType::new(number, 3, 1, |op| (op == Op::Sum).then_some((add, 10)))?
                .with_padding(0..0, 1)
        }
    }

    #[test]
    fn an_added_type_is_found_by_its_number() -> Result {
        let (table, mut out) = ([triple(9)?, triple(5)?], [0; 2]);
        for (op, expected) in [(Op::Sum, [21, 1, 1, 51, 1, 1]), (Op::Replace, [2, 3, 1, 5, 6, 1])] {
            Reduction::custom(op, &table[1])?.encode(&mut out)?;
            let mut target = [1u8; 6];
            Reduction::decode(&out, Table::EVERY, &table)?
                .0
                .apply(&mut target, &[2, 3, 4, 5, 6, 7])?;
            assert_eq!(target, expected);
        }
        assert_eq!(
            Reduction::decode(&out, Table::EVERY, &table[..1]).unwrap_err().kind(),
            UndefinedOperation
        );
        assert_eq!(Reduction::custom(Op::Max, &table[0]).unwrap_err().kind(), UndefinedOperation);
        Ok(())
    }

    #[test]
    fn an_impossible_type_is_refused() {
        for (number, size, align, cause) in
            [(128, 4, 4, BadSize), (0, 0, 1, BadSize), (0, 6, 4, Misaligned), (0, 6, 3, Misaligned)]
        {
            // SAFETY: the type has no functions.
            let added = unsafe { CustomType::new(number, size, align, |_| None) };
            assert_eq!(added.unwrap_err().kind(), cause);
        }
    }
}
