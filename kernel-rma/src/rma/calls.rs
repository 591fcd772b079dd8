//! The typed calls, each of which makes one [`Operation`].

use core::slice;

use super::{Far, Operation, Sink, Source};
use crate::hal::Device;
use crate::reduce::{Element, Op, Reduction};
use crate::{Notify, Plain, Remote, Result, Runtime, Word};

/// One-sided operations that wait for remote completion, as [`complete`](Self::complete) does.
// Those that take an `Op` are always inlined, so that a constant one links only its own kernel.
impl<D: Device> Runtime<D> {
    /// Copies `source` to `to`.
    #[inline]
    pub fn put<'a, T: Plain>(
        &self,
        source: impl Into<Source<'a, T>>,
        to: impl Into<Far<'a, T>>,
    ) -> Result {
        self.complete(Operation::put(source, to))
    }

    /// Copies `source` to `to`, and then stores `value` in `flag`: see [`Operation::put_flag`].
    #[inline]
    pub fn put_flag<'a, T: Plain, W: Word>(
        &self,
        source: impl Into<Source<'a, T>>,
        to: impl Into<Far<'a, T>>,
        flag: Remote<W>,
        value: W,
    ) -> Result {
        self.complete(Operation::put_flag(source, to, flag, value)?)
    }

    /// Copies from `from` to `sink`.
    #[inline]
    pub fn get<'a, T: Plain>(
        &self,
        sink: impl Into<Sink<'a, T>>,
        from: impl Into<Far<'a, T>>,
    ) -> Result {
        self.complete(Operation::get(sink, from))
    }

    /// Combines `source` into `to`: see [`Operation::accumulate`].
    #[inline(always)]
    pub fn accumulate<'a, T: Element>(
        &self,
        source: impl Into<Source<'a, T>>,
        to: impl Into<Far<'a, T>>,
        op: Op,
    ) -> Result {
        self.complete(Operation::accumulate(source, to, Reduction::of::<T>(op)?))
    }

    /// Combines `source` into `to`, and stores the earlier values in `old`.
    #[inline(always)]
    pub fn get_accumulate<'a, T: Element>(
        &self,
        source: impl Into<Source<'a, T>>,
        old: impl Into<Sink<'a, T>>,
        to: impl Into<Far<'a, T>>,
        op: Op,
    ) -> Result {
        self.complete(Operation::get_accumulate(source, old, to, Reduction::of::<T>(op)?))
    }

    /// Combines `operand` into one element, and gives its earlier value: zero on the null rank.
    #[inline(always)]
    pub fn fetch_and_op<T: Element>(&self, at: Remote<T>, op: Op, operand: T) -> Result<T> {
        let mut old = T::new_zeroed();
        self.get_accumulate(&[operand], slice::from_mut(&mut old), at, op).map(|()| old)
    }

    /// Replaces one element with `new` if it has the bits of `expected`, and gives its earlier value.
    #[inline]
    pub fn compare_and_swap<T: Element>(&self, at: Remote<T>, expected: T, new: T) -> Result<T> {
        let (mut old, new, how) = ([T::new_zeroed()], [new], Reduction::of::<T>(Op::Replace)?);
        self.complete(Operation::compare_swap(&[expected], &new, &mut old, at, how)?)?;
        Ok(old[0])
    }
}

/// One-sided operations that do not wait, as [`start`](Self::start) does not. Their local memory is a
/// [`Span`](crate::Span), and their layouts borrow nothing that could go away.
impl<D: Device> Runtime<D> {
    /// Starts a [`put`](Self::put).
    #[inline]
    pub fn start_put<T: Plain>(
        &self,
        source: impl Into<Source<'static, T>>,
        to: impl Into<Far<'static, T>>,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start(Operation::put(source, to), notify)
    }

    /// Starts a [`put_flag`](Self::put_flag).
    #[inline]
    pub fn start_put_flag<T: Plain, W: Word>(
        &self,
        source: impl Into<Source<'static, T>>,
        to: impl Into<Far<'static, T>>,
        flag: Remote<W>,
        value: W,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start(Operation::put_flag(source, to, flag, value)?, notify)
    }

    /// Starts a [`get`](Self::get).
    #[inline]
    pub fn start_get<T: Plain>(
        &self,
        sink: impl Into<Sink<'static, T>>,
        from: impl Into<Far<'static, T>>,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start(Operation::get(sink, from), notify)
    }

    /// Starts an [`accumulate`](Self::accumulate).
    #[inline(always)]
    pub fn start_accumulate<T: Element>(
        &self,
        source: impl Into<Source<'static, T>>,
        to: impl Into<Far<'static, T>>,
        op: Op,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start(Operation::accumulate(source, to, Reduction::of::<T>(op)?), notify)
    }

    /// Starts a [`get_accumulate`](Self::get_accumulate). Of one element, it is a fetch-and-op.
    #[inline(always)]
    pub fn start_get_accumulate<T: Element>(
        &self,
        source: impl Into<Source<'static, T>>,
        old: impl Into<Sink<'static, T>>,
        to: impl Into<Far<'static, T>>,
        op: Op,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start(Operation::get_accumulate(source, old, to, Reduction::of::<T>(op)?), notify)
    }
}
