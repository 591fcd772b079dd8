//! One operation, described and not yet checked.

use zerocopy::IntoBytes;

use super::opcode::{Flag, Opcode};
use super::place::Local;
use super::{Far, Sink, Source};
use crate::reduce::Reduction;
use crate::{Endpoint, ErrorKind, Plain, Rank, Remote, Result, Word};

/// A put, get or accumulate, for [`Runtime::complete`](crate::Runtime::complete) or
/// [`Runtime::start`](crate::Runtime::start).
///
/// Its sides are bytes, whatever `T` is, so `u8` serves a type that is known only at run time. They
/// all have the same size. An operation on [`Rank::NULL`], or of no bytes, succeeds and does nothing.
#[derive(Debug)]
#[must_use = "it does nothing until a world is given it"]
pub struct Operation<'a> {
    pub(super) opcode: Opcode,
    pub(super) source: Local<'a>,
    pub(super) sink: Local<'a>,
    pub(super) remote: Far<'a>,
    /// The key of the window that it belongs to.
    #[cfg(checked)]
    pub(crate) window: Option<crate::Key>,
}

impl<'a> Operation<'a> {
    /// Copies `source` to `to`. The bytes land in any order.
    #[inline]
    pub fn put<T: Plain>(source: impl Into<Source<'a, T>>, to: impl Into<Far<'a, T>>) -> Self {
        Self {
            opcode: Opcode::Put,
            source: source.into().0,
            sink: Local::NONE,
            remote: to.into().untyped(),
            #[cfg(checked)]
            window: None,
        }
    }

    /// As [`put`](Self::put), and then stores `value` in the aligned word `flag`, also after no
    /// bytes. Whoever reads that value finds the data. If either is refused, neither is written.
    ///
    /// # Errors
    /// `DifferentNodes`.
    #[inline]
    pub fn put_flag<T: Plain, W: Word>(
        source: impl Into<Source<'a, T>>,
        to: impl Into<Far<'a, T>>,
        flag: Remote<W>,
        value: W,
    ) -> Result<Self> {
        let put = Self::put(source, to);
        if flag.endpoint.rank != put.peer().rank {
            return Err(ErrorKind::DifferentNodes.at(flag.endpoint.rank));
        }
        let (key, offset, width) = (flag.key, flag.offset, size_of::<W>() as u8);
        let mut flag = Flag { key, offset, width, value: [0; 8] };
        flag.value[..size_of::<W>()].copy_from_slice(value.as_bytes());
        Ok(Self { opcode: Opcode::PutFlag(flag), ..put })
    }

    /// Copies from `from` to `sink`.
    #[inline]
    pub fn get<T: Plain>(sink: impl Into<Sink<'a, T>>, from: impl Into<Far<'a, T>>) -> Self {
        Self {
            opcode: Opcode::Get,
            source: Local::NONE,
            sink: sink.into().0,
            remote: from.into().untyped(),
            #[cfg(checked)]
            window: None,
        }
    }

    /// Combines `source` into `to`, atomically for each element, and after this world's earlier
    /// accumulates to that endpoint.
    #[inline]
    pub fn accumulate<T: Plain>(
        source: impl Into<Source<'a, T>>,
        to: impl Into<Far<'a, T>>,
        how: Reduction,
    ) -> Self {
        Self { opcode: Opcode::Accumulate(how), ..Self::put(source, to) }
    }

    /// As [`accumulate`](Self::accumulate), and stores the earlier values in `old`. A no-op ignores
    /// `source`, which may be empty.
    #[inline]
    pub fn get_accumulate<T: Plain>(
        source: impl Into<Source<'a, T>>,
        old: impl Into<Sink<'a, T>>,
        to: impl Into<Far<'a, T>>,
        how: Reduction,
    ) -> Self {
        Self { opcode: Opcode::GetAccumulate(how), sink: old.into().0, ..Self::put(source, to) }
    }

    /// Stores the one element at `at` in `old`, and replaces it with `new` if it has the bits of
    /// `expected`, padding aside. It is atomic and ordered as an accumulate is. Of `how`, only the
    /// type matters.
    ///
    /// # Errors
    /// `SizeMismatch` unless `expected` is one element, `TooLong` if that has over 16 bytes.
    #[inline]
    pub fn compare_swap<T: Plain>(
        expected: &[T],
        new: impl Into<Source<'a, T>>,
        old: impl Into<Sink<'a, T>>,
        at: Remote<T>,
        how: Reduction,
    ) -> Result<Self> {
        if size_of_val(expected) != how.element_size() {
            return Err(ErrorKind::SizeMismatch.into());
        }
        let opcode = Opcode::compare(&how, expected.as_bytes()).ok_or(ErrorKind::TooLong)?;
        Ok(Self { opcode, sink: old.into().0, ..Self::put(new, at) })
    }

    #[inline]
    pub(super) fn peer(&self) -> Endpoint {
        self.remote.base.endpoint
    }

    /// Whether it is over as it starts, given that it has `len` bytes.
    #[inline]
    pub(super) fn does_nothing(&self, len: usize) -> bool {
        self.peer().rank == Rank::NULL || len == 0 && !matches!(self.opcode, Opcode::PutFlag(_))
    }
}
