//! Fortran's optional types that the core has no arithmetic for. Reals are computed in software.
#![expect(unsafe_code, reason = "kernels take raw pointers")]

use kernel_rma::reduce::{CustomType, Function, Op};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Half, Quad};

use super::predefined::{Arithmetic, Scalar};
use crate::runtime::long_double;

pub(super) type Real2 = Real<u16>;
pub(super) type Real16 = Real<u128>;
pub(super) type Complex4 = Complex<u16>;
pub(super) type Complex32 = Complex<u128>;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Integer16(i128);

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Real<B>(B);

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Complex<B>([B; 2]);

/// The bits of an IEEE number.
trait Bits: Copy + Into<u128> {
    type Format: Float;

    fn of(value: Self::Format) -> Self;

    fn get(self) -> Self::Format {
        Float::from_bits(self.into())
    }
}

impl Bits for u16 {
    type Format = Half;

    fn of(value: Half) -> Self {
        value.to_bits() as Self
    }
}

impl Bits for u128 {
    type Format = Quad;

    fn of(value: Quad) -> Self {
        value.to_bits()
    }
}

/// A type of which any bytes are a value.
trait Operand: Copy + Default {
    /// `self ∘ other`, if the type has that operation.
    fn combine(self, op: Op, other: Self) -> Option<Self>;
}

impl Operand for Integer16 {
    fn combine(self, op: Op, other: Self) -> Option<Self> {
        let (a, b) = (self.0, other.0);
        Some(Self(match op {
            Op::Sum => a.wrapping_add(b),
            Op::Product => a.wrapping_mul(b),
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            Op::BitAnd => a & b,
            Op::BitOr => a | b,
            Op::BitXor => a ^ b,
            Op::LogicalAnd => (a != 0 && b != 0).into(),
            Op::LogicalOr => (a != 0 || b != 0).into(),
            Op::LogicalXor => ((a != 0) != (b != 0)).into(),
            _ => return None,
        }))
    }
}

impl<B: Bits + Default> Operand for Real<B> {
    fn combine(self, op: Op, other: Self) -> Option<Self> {
        let (a, b) = (self.0.get(), other.0.get());
        Some(Self(B::of(match op {
            Op::Sum => (a + b).value,
            Op::Product => (a * b).value,
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            _ => return None,
        })))
    }
}

impl<B: Bits + Default> Operand for Complex<B> {
    fn combine(self, op: Op, other: Self) -> Option<Self> {
        let ([a, b], [c, d]) = (self.0.map(B::get), other.0.map(B::get));
        let parts = match op {
            Op::Sum => [a + c, b + d],
            Op::Product => [(a * c).value - (b * d).value, (a * d).value + (b * c).value],
            _ => return None,
        };
        Some(Self(parts.map(|part| B::of(part.value))))
    }
}

/// A kernel's word is its operation's place here.
const OPS: [Op; 10] = {
    use Op::*;
    [Sum, Product, Min, Max, BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor]
};

fn kernels<T: Operand>(op: Op) -> Option<(Function, usize)> {
    unsafe fn each<T: Operand>(place: usize, target: *mut u8, source: *const u8, count: usize) {
        for index in 0..count {
            // SAFETY: a kernel's pointers lead to `count` elements, and any bytes are a value.
            unsafe {
                let (to, from) = (target.cast::<T>().add(index), source.cast::<T>().add(index));
                let result = from.read_unaligned().combine(OPS[place], to.read_unaligned());
                result.inspect(|&result| to.write_unaligned(result));
            }
        }
    }

    T::default().combine(op, T::default())?;
    Some((each::<T> as Function, OPS.iter().position(|&other| other == op)?))
}

macro_rules! added {
    ($($number:literal $type:ty),*) => {
        $(impl Scalar for $type {
            const ARITHMETIC: Arithmetic = Arithmetic::Added(long_double::PAIR + $number);
        })*

        /// The type with this number, as the core knows it.
        pub(super) fn added(number: u8) -> kernel_rma::Result<CustomType> {
            match number - long_double::PAIR {
                // SAFETY: each kernel steps by its type's size, and takes any bytes.
                $($number => unsafe {
                    CustomType::new(number, size_of::<$type>(), align_of::<$type>(), kernels::<$type>)
                },)*
                _ => Err(kernel_rma::ErrorKind::BadArgument.into()),
            }
        }
    };
}

added!(1 Integer16, 2 Real2, 3 Real16, 4 Complex4, 5 Complex32);
