//! The predefined types. Their handles are small numbers, which are also their codes when serialised.
#![expect(unsafe_code, reason = "exports names")]

use crate::Arc;
use alloc::vec::Vec;
use core::ffi::c_long;

use kernel_rma::reduce::{Op, Reduction, Type as Tag};
use spin::Once;

use super::Type;
use crate::runtime::long_double::{self, LongDouble};

#[derive(Clone, Copy)]
enum Arithmetic {
    Integer(Tag),
    Other(Tag),
    /// One of [`long_double`]'s types, and its size.
    Added(u8, usize),
}

use Arithmetic::{Added, Integer, Other};

const fn by_long(narrow: Tag, wide: Tag) -> Tag {
    if size_of::<c_long>() == 4 { narrow } else { wide }
}

macro_rules! elements {
    ($($code:literal $name:ident $arithmetic:expr,)*) => {
        $(#[unsafe(no_mangle)] static $name: usize = $code;)*

        const ELEMENTS: &[Arithmetic] = &[$($arithmetic,)*];
    };
}

pub(in crate::pami) const BYTE: usize = 1;

elements! {
    1 PAMI_TYPE_BYTE Integer(Tag::U8),
    2 PAMI_TYPE_SIGNED_CHAR Integer(Tag::I8),
    3 PAMI_TYPE_UNSIGNED_CHAR Integer(Tag::U8),
    4 PAMI_TYPE_SIGNED_SHORT Integer(Tag::I16),
    5 PAMI_TYPE_UNSIGNED_SHORT Integer(Tag::U16),
    6 PAMI_TYPE_SIGNED_INT Integer(Tag::I32),
    7 PAMI_TYPE_UNSIGNED_INT Integer(Tag::U32),
    8 PAMI_TYPE_SIGNED_LONG Integer(by_long(Tag::I32, Tag::I64)),
    9 PAMI_TYPE_UNSIGNED_LONG Integer(by_long(Tag::U32, Tag::U64)),
    10 PAMI_TYPE_SIGNED_LONG_LONG Integer(Tag::I64),
    11 PAMI_TYPE_UNSIGNED_LONG_LONG Integer(Tag::U64),
    12 PAMI_TYPE_FLOAT Other(Tag::F32),
    13 PAMI_TYPE_DOUBLE Other(Tag::F64),
    14 PAMI_TYPE_LONG_DOUBLE Added(long_double::REAL, size_of::<LongDouble>()),
    15 PAMI_TYPE_LOGICAL1 Other(Tag::U8),
    16 PAMI_TYPE_LOGICAL2 Other(Tag::U16),
    17 PAMI_TYPE_LOGICAL4 Other(Tag::U32),
    18 PAMI_TYPE_LOGICAL8 Other(Tag::U64),
    19 PAMI_TYPE_SINGLE_COMPLEX Other(Tag::ComplexF32),
    20 PAMI_TYPE_DOUBLE_COMPLEX Other(Tag::ComplexF64),
    21 PAMI_TYPE_LOC_2INT Other(Tag::PairI32I32),
    22 PAMI_TYPE_LOC_2FLOAT Other(Tag::PairF32F32),
    23 PAMI_TYPE_LOC_2DOUBLE Other(Tag::PairF64F64),
    24 PAMI_TYPE_LOC_SHORT_INT Other(Tag::PairI16I32),
    25 PAMI_TYPE_LOC_FLOAT_INT Other(Tag::PairF32I32),
    26 PAMI_TYPE_LOC_DOUBLE_INT Other(Tag::PairF64I32),
    27 PAMI_TYPE_LOC_LONG_INT Other(by_long(Tag::PairI32I32, Tag::PairI64I32)),
    28 PAMI_TYPE_LOC_LONGDOUBLE_INT Added(long_double::PAIR, size_of::<long_double::Pair>()),
}

/// The handle of a predefined type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Element(pub(super) usize);

impl Element {
    /// With its padding.
    pub(super) fn size(self) -> usize {
        match ELEMENTS[self.0 - 1] {
            Integer(tag) | Other(tag) => tag.size(),
            Added(_, size) => size,
        }
    }

    pub(super) fn reduction(self, op: Op) -> kernel_rma::Result<Reduction> {
        match ELEMENTS[self.0 - 1] {
            Integer(tag) | Other(tag) => Reduction::new(op, tag),
            Added(number, _) => Reduction::custom(op, &long_double::added(number)?),
        }
    }
}

#[inline]
pub(super) fn predefined(handle: usize) -> Option<&'static Arc<Type>> {
    static TYPES: Once<Vec<Arc<Type>>> = Once::new();
    let make = || (1..=ELEMENTS.len()).map(|code| Type::predefined(Element(code))).collect();
    TYPES.call_once(make).get(handle.wrapping_sub(1))
}

/// The size of a predefined integer, and zero for any other handle.
pub(in crate::pami) fn integer_width(handle: usize) -> usize {
    if let Some(Integer(tag)) = ELEMENTS.get(handle.wrapping_sub(1)) { tag.size() } else { 0 }
}
