//! The built-in operations.

use super::{Element, Type};

/// How a source element is combined into a target element.
///
/// Integers wrap. A minimum or maximum prefers any number to a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// Integers, floats and complex numbers.
    Sum,
    /// Integers, floats and complex numbers.
    Product,
    /// Integers and floats.
    Min,
    /// Integers and floats.
    Max,
    /// Integers: 1 if both are non-zero, else 0.
    LogicalAnd,
    /// Integers: 1 if either is non-zero, else 0.
    LogicalOr,
    /// Integers: 1 if exactly one is non-zero, else 0.
    LogicalXor,
    /// Integers.
    BitAnd,
    /// Integers.
    BitOr,
    /// Integers.
    BitXor,
    /// Pairs: the lesser value with its index, and of equal values the lesser index.
    MinLoc,
    /// Pairs: the greater value with its index, and of equal values the lesser index.
    MaxLoc,
    /// Any type: the source.
    Replace,
    /// Any type: the target stays, and the source is not read.
    NoOp,
    /// Integers, floats and complex numbers: `target + scale * source`. See [`Op::scaled_sum`].
    ScaledSum(Scale),
}

/// The factor of a scaled sum. It has the type of the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    pub(super) ty: Type,
    /// The value in this node's byte order, then zeros.
    pub(super) bytes: [u8; Scale::MAX],
}

impl Scale {
    pub(super) const MAX: usize = 16;

    /// The value of type `ty` that `bytes` holds in this node's byte order, if it has that size.
    #[inline]
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Option<Self> {
        (bytes.len() == ty.size()).then(|| Self::new(ty, bytes))
    }

    #[inline]
    fn new(ty: Type, value: &[u8]) -> Self {
        let mut bytes = [0; Self::MAX];
        bytes.iter_mut().zip(value).for_each(|(to, from)| *to = *from);
        Self { ty, bytes }
    }
}

impl Op {
    pub(super) const SCALED_SUM: u8 = 15;

    /// `target + scale * source`, for elements of type `T`.
    #[inline]
    pub fn scaled_sum<T: Element>(scale: T) -> Self {
        Self::ScaledSum(Scale::new(T::TYPE, scale.as_bytes()))
    }

    #[inline]
    pub(super) const fn is_commutative(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp | Self::ScaledSum(_))
    }
}

macro_rules! codes {
    ($($code:literal $name:ident)*) => {
        impl Op {
            /// The number on the wire, which never changes.
            #[inline]
            pub(super) const fn code(self) -> u8 {
                match self {
                    $(Self::$name => $code,)*
                    Self::ScaledSum(_) => Self::SCALED_SUM,
                }
            }

            /// The operation with this number, if it takes no scale.
            pub(super) const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    1 Sum 2 Product 3 Min 4 Max 5 LogicalAnd 6 LogicalOr 7 LogicalXor
    8 BitAnd 9 BitOr 10 BitXor 11 MinLoc 12 MaxLoc 13 Replace 14 NoOp
}
