//! Part of a layout in a packet that needs no other packet to be understood.
//!
//! ```text
//! length   3 bytes, little-endian: the bytes of data that the records stand for
//! skip     the bytes of the first piece that earlier packets covered
//! records  until their pieces hold `length` bytes; the last piece may be cut short
//!   shape    n in 0..=8, block, then n times count and stride, the innermost first
//!   piece    9 + distance: the latest shape, that far from the previous piece (the first from 0)
//! data     `length` bytes, in a put or an accumulate
//! ```
//!
//! Numbers are LEB128, and strides and distances are zigzag-coded first. If the length's top bit is
//! set, a [`table`] stands in place of the skip and the records. The request that carries this has
//! the version.

pub(crate) mod decode;
pub(crate) mod encode;
mod table;

use super::MAX_STRIDED_LEVELS;
use crate::reduce::Reduction;

/// The most bytes of data that one packet stands for.
pub(crate) const MAX_LEN: usize = HAS_TABLE - 1;

const LENGTH_BYTES: usize = 3;
const HAS_TABLE: usize = 1 << (8 * LENGTH_BYTES - 1);

/// A record that starts with a lesser number is a shape.
const FIRST_PIECE: u64 = MAX_STRIDED_LEVELS as u64 + 1;

/// What kind of request the runs are for. Origin and target use the same one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Form {
    with_data: bool,
    element: u64,
    /// The bytes at the end of an element that are never touched.
    tail: u64,
}

impl Form {
    pub(crate) const PUT: Self = Self { with_data: true, element: 1, tail: 0 };
    pub(crate) const GET: Self = Self { with_data: false, element: 1, tail: 0 };

    /// An accumulate, fetching or not: whole elements, and data unless it is a no-op.
    #[inline]
    pub(crate) const fn accumulate(how: &Reduction) -> Self {
        let (element, tail) = (how.element_size() as u64, how.tail_padding() as u64);
        Self { with_data: !how.is_no_op(), element, tail }
    }
}

const fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

const fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}
