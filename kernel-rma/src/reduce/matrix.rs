//! Which operations each type has, and their arithmetic.

use super::kernel::{Combine, Halves, Kernel, Whole, typed};
use super::{Complex, Op, Type};
use crate::{FAST_PATHS, Plain};

/// The kernel of any operation on any type. Calling it links them all.
pub(super) fn kernel(op: Op, ty: Type) -> Option<Kernel> {
    kernels(ty)(op)
}

/// The kernels of one type. These functions are always inlined, so that a caller whose operation is a
/// constant links only its kernel.
pub(super) const fn kernels(ty: Type) -> fn(Op) -> Option<Kernel> {
    match ty {
        Type::I8 => integer::<i8, u8>,
        Type::U8 => integer::<u8, u8>,
        Type::I16 => integer::<i16, u16>,
        Type::U16 => integer::<u16, u16>,
        Type::I32 => integer::<i32, u32>,
        Type::U32 => integer::<u32, u32>,
        Type::I64 => integer::<i64, u64>,
        Type::U64 => integer::<u64, u64>,
        Type::F32 => real::<f32, f32>,
        Type::F64 => real::<f64, f64>,
        Type::ComplexF32 => ring::<Complex<f32>>,
        Type::ComplexF64 => ring::<Complex<f64>>,
        Type::PairI16I32 => pair::<i16, i32>,
        Type::PairI32I32 => pair::<i32, i32>,
        Type::PairI64I32 => pair::<i64, i32>,
        Type::PairF32I32 => pair::<f32, i32>,
        Type::PairF64I32 => pair::<f64, i32>,
        Type::PairI64I64 => pair::<i64, i64>,
        Type::PairF32F32 => pair::<f32, f32>,
        Type::PairF64F64 => pair::<f64, f64>,
    }
}

#[inline(always)]
fn ring<T: Ring>(op: Op) -> Option<Kernel> {
    Some(match op {
        Op::Sum => typed::<Whole<T>, Sum>,
        Op::Product => typed::<Whole<T>, Product>,
        Op::ScaledSum(_) => typed::<Whole<T>, ScaledSum>,
        _ => return None,
    })
}

/// Only order depends on the sign, so a signed `T` shares its other kernels with the unsigned `U`.
#[inline(always)]
fn real<T: Plain + PartialOrd, U: Ring>(op: Op) -> Option<Kernel> {
    match op {
        Op::Min => Some(typed::<Whole<T>, Extreme<LEAST>>),
        Op::Max => Some(typed::<Whole<T>, Extreme<GREATEST>>),
        _ => ring::<U>(op),
    }
}

#[inline(always)]
fn integer<T: Plain + Ord, U: Bits>(op: Op) -> Option<Kernel> {
    Some(match op {
        Op::LogicalAnd => typed::<Whole<U>, LogicalAnd>,
        Op::LogicalOr => typed::<Whole<U>, LogicalOr>,
        Op::LogicalXor => typed::<Whole<U>, LogicalXor>,
        Op::BitAnd => typed::<Whole<U>, BitAnd>,
        Op::BitOr => typed::<Whole<U>, BitOr>,
        Op::BitXor => typed::<Whole<U>, BitXor>,
        _ => return real::<T, U>(op),
    })
}

#[inline(always)]
fn pair<V: Plain + PartialOrd, I: Plain + PartialOrd>(op: Op) -> Option<Kernel> {
    Some(match op {
        Op::MinLoc => typed::<Halves<V, I>, Located<LEAST>>,
        Op::MaxLoc => typed::<Halves<V, I>, Located<GREATEST>>,
        _ => return None,
    })
}

/// Addition and multiplication, which wrap for integers.
trait Ring: Plain {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

trait Bits:
    Ring
    + Eq
    + From<bool>
    + core::ops::BitAnd<Output = Self>
    + core::ops::BitOr<Output = Self>
    + core::ops::BitXor<Output = Self>
{
    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::from(false)
    }
}

macro_rules! rings {
    ($($($ty:ty),* => |$a:ident, $b:ident| $plus:expr, $times:expr;)*) => {$($(
        impl Ring for $ty {
            #[inline(always)]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }

            #[inline(always)]
            fn times(self, $b: Self) -> Self {
                let $a = self;
                $times
            }
        }
    )*)*};
}

rings! {
    u8, u16, u32, u64 => |a, b| a.wrapping_add(b), a.wrapping_mul(b);
    f32, f64 => |a, b| a + b, a * b;
    Complex<f32>, Complex<f64> => |a, b|
        Self::new(a.re + b.re, a.im + b.im),
        Self::new(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

impl Bits for u8 {}
impl Bits for u16 {}
impl Bits for u32 {}
impl Bits for u64 {}

macro_rules! operations {
    ($($name:ident: $bound:ident = |$target:ident, $source:ident, $scale:pat_param| $new:expr;)*) => {$(
        struct $name;

        impl<T: $bound> Combine<T> for $name {
            #[inline(always)]
            fn combine($target: T, $source: T, $scale: T) -> T {
                $new
            }
        }
    )*};
}

operations! {
    Sum: Ring = |target, source, _| target.plus(source);
    Product: Ring = |target, source, _| target.times(source);
    ScaledSum: Ring = |target, source, scale| target.plus(scale.times(source));
    LogicalAnd: Bits = |target, source, _| T::from(target.is_true() & source.is_true());
    LogicalOr: Bits = |target, source, _| T::from(target.is_true() | source.is_true());
    LogicalXor: Bits = |target, source, _| T::from(target.is_true() ^ source.is_true());
    BitAnd: Bits = |target, source, _| target & source;
    BitOr: Bits = |target, source, _| target | source;
    BitXor: Bits = |target, source, _| target ^ source;
}

const LEAST: bool = true;
const GREATEST: bool = false;

/// Whether `a` is strictly nearer the wanted end than `b`. A NaN is farthest from both ends, so
/// that the result does not depend on the order in which operands arrive.
#[inline(always)]
#[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
fn beats<T: PartialOrd, const END: bool>(a: T, b: T) -> bool {
    (if END == LEAST { a < b } else { a > b }) | ((b != b) & (a == a))
}

struct Extreme<const END: bool>;

impl<T: Copy + PartialOrd, const END: bool> Combine<T> for Extreme<END> {
    #[inline(always)]
    #[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
    fn combine(target: T, source: T, _: T) -> T {
        // As `beats`, in two steps that each compile to vector instructions.
        let target = if target != target { source } else { target };
        let is_nearer = if END == LEAST { source < target } else { source > target };
        if is_nearer { source } else { target }
    }
}

struct Located<const END: bool>;

impl<V: Copy + PartialOrd, I: Copy + PartialOrd, const END: bool> Combine<(V, I)> for Located<END> {
    #[inline(always)]
    fn keeps(target: (V, I), source: (V, I)) -> bool {
        let (low, high) = if END == LEAST { (target.0, source.0) } else { (source.0, target.0) };
        FAST_PATHS && (low < high) | ((low <= high) & !beats::<I, LEAST>(source.1, target.1))
    }

    #[inline(always)]
    fn combine(target: (V, I), source: (V, I), _: (V, I)) -> (V, I) {
        let is_first = beats::<I, LEAST>(source.1, target.1);
        let wins = if source.0.partial_cmp(&target.0).is_some() {
            (if END == LEAST { source.0 < target.0 } else { source.0 > target.0 })
                | ((source.0 == target.0) & is_first)
        } else {
            core::hint::cold_path();
            beats::<V, END>(source.0, target.0) | (!beats::<V, END>(target.0, source.0) & is_first)
        };
        if wins { source } else { target }
    }
}
