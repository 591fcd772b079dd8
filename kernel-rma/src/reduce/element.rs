//! The built-in element types and their run-time tags.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Plain;

/// A Rust type that has a [`Type`] tag.
pub trait Element: Plain {
    /// The tag.
    const TYPE: Type;
}

/// The size of an element, and which of its bytes are padding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// Not zero, and more than `hole_end + tail`.
    pub size: u32,
    pub align_log2: u8,
    /// The padding between two fields.
    pub hole_start: u8,
    pub hole_end: u8,
    /// The padding after the last field.
    pub tail: u8,
}

impl Shape {
    pub(super) const fn dense(size: u32, align: usize) -> Self {
        Self { size, align_log2: align.trailing_zeros() as u8, hole_start: 0, hole_end: 0, tail: 0 }
    }

    const fn of<T>() -> Self {
        Self::dense(size_of::<T>() as u32, align_of::<T>())
    }

    #[inline]
    pub(super) const fn is_padded(self) -> bool {
        self.hole_end | self.tail != 0
    }
}

/// A complex number, laid out as in C and Fortran.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

impl<T> Complex<T> {
    /// `re + im·i`.
    pub const fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

macro_rules! pairs {
    ($($name:ident($value:ty, $hole:literal, $index:ty, $tail:literal) $mpi:literal,)*) => {$(
        #[doc = concat!("A value and its index, laid out as ", $mpi, ".")]
        #[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub struct $name {
            /// What is compared.
            pub value: $value,
            hole: [u8; $hole],
            /// Where the value came from.
            pub index: $index,
            tail: [u8; $tail],
        }

        impl $name {
            const SHAPE: Shape = Shape {
                hole_start: if $hole == 0 { 0 } else { size_of::<$value>() as u8 },
                hole_end: if $hole == 0 { 0 } else { core::mem::offset_of!(Self, index) as u8 },
                tail: $tail,
                ..Shape::of::<Self>()
            };

            /// The pair, with its padding zero.
            pub const fn new(value: $value, index: $index) -> Self {
                Self { value, hole: [0; $hole], index, tail: [0; $tail] }
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                (self.value, self.index) == (other.value, other.index)
            }
        }
    )*};
}

pairs! {
    PairI16I32(i16, 2, i32, 0) "`MPI_SHORT_INT`",
    PairI32I32(i32, 0, i32, 0) "`MPI_2INT`",
    PairI64I32(i64, 0, i32, 4) "`MPI_LONG_INT` where `long` has 64 bits",
    PairF32I32(f32, 0, i32, 0) "`MPI_FLOAT_INT`",
    PairF64I32(f64, 0, i32, 4) "`MPI_DOUBLE_INT`",
    PairI64I64(i64, 0, i64, 0) "two `int64_t`",
    PairF32F32(f32, 0, f32, 0) "`MPI_2REAL`",
    PairF64F64(f64, 0, f64, 0) "`MPI_2DOUBLE_PRECISION`",
}

macro_rules! types {
    (dense: $($code:literal $name:ident $rust:ty,)* ; pairs: $($pair_code:literal $pair:ident,)*) => {
        /// The tag of a built-in element type. Its number is its code on the wire.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum Type {
            $(#[doc = concat!("`", stringify!($rust), "`.")] $name = $code,)*
            $(#[doc = concat!("[`", stringify!($pair), "`].")] $pair = $pair_code,)*
        }

        impl Type {
            #[inline]
            pub(super) const fn shape(self) -> Shape {
                match self {
                    $(Self::$name => Shape::of::<$rust>(),)*
                    $(Self::$pair => $pair::SHAPE,)*
                }
            }

            pub(super) const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    $($pair_code => Some(Self::$pair),)*
                    _ => None,
                }
            }
        }

        $(impl Element for $rust { const TYPE: Type = Type::$name; })*
        $(impl Element for $pair { const TYPE: Type = Type::$pair; })*
    };
}

types! {
    dense: 1 I8 i8, 2 U8 u8, 3 I16 i16, 4 U16 u16, 5 I32 i32, 6 U32 u32, 7 I64 i64, 8 U64 u64,
        9 F32 f32, 10 F64 f64, 11 ComplexF32 Complex<f32>, 12 ComplexF64 Complex<f64>, ;
    pairs: 13 PairI16I32, 14 PairI32I32, 15 PairI64I32, 16 PairF32I32, 17 PairF64I32,
        18 PairI64I64, 19 PairF32F32, 20 PairF64F64,
}

impl Type {
    /// The size of an element in bytes, padding included.
    #[inline]
    pub const fn size(self) -> usize {
        self.shape().size as usize
    }
}
