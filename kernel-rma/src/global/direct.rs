//! The short path to a member's part of a segment that this node can load and store.
//!
//! Invariant: far bytes are touched only after the whole extent has been claimed from the pinned
//! region, and near ones only as the caller of an `unsafe` method has allowed.
#![expect(unsafe_code, reason = "moves bytes to and from the caller's memory")]

use core::ptr;
use core::sync::atomic::{Ordering, fence};

use super::Segment;
use super::mapped::Mapped;
use crate::context::Rest;
use crate::hal::Device;
use crate::reduce::{Element, Op, Reduction, Rows, copy_rows};
use crate::region::{Exposed, Locked};
use crate::{ErrorKind, Plain, Progress, Rank, Result, Rights, Runtime};

/// The most bytes that are combined under the owner's lock at a time.
const CHUNK: usize = 32 << 10;

/// Rows of equal length, each side with its own distance between them. All are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strip {
    /// The length of a row.
    pub len: usize,
    /// How many rows there are.
    pub count: usize,
    /// From one row's start to the next in this node's memory.
    pub near_stride: usize,
    /// The same in the segment.
    pub far_stride: usize,
}

impl Strip {
    /// One row.
    #[inline]
    pub const fn row(len: usize) -> Self {
        Self { len, count: 1, near_stride: 0, far_stride: 0 }
    }

    #[inline]
    const fn outward(self, count: usize) -> Rows {
        let (target_stride, source_stride) = (self.far_stride as isize, self.near_stride as isize);
        Rows { count, target_stride, source_stride }
    }
}

/// One member's part of a segment, held open. Its operations are complete when they return, take
/// the context only to wait for the owner's lock, and so advance nothing. Offsets are in bytes.
///
/// While it lives, that member can neither free the segment nor leave the job.
///
/// # Errors
/// `OutOfRange` if any byte lies outside the part, and then none has changed.
pub struct Direct<D: Device> {
    runtime: &'static Runtime<D>,
    peer: Rank,
    mapped: Mapped<D>,
}

impl<D: Device, T: Plain> Segment<D, T> {
    /// Holds the part of the member with `rank` open, if it is mapped here.
    pub fn direct(&self, rank: Rank) -> Result<Option<Direct<D>>> {
        let (runtime, part) = (self.group().runtime(), self.at(rank, 0)?);
        let peer = part.endpoint.rank;
        let mapped = Mapped::pin(runtime.node(), peer, part.key).map_err(|kind| kind.at(peer))?;
        Ok(mapped.map(|mapped| Direct { runtime, peer, mapped }))
    }
}

impl<D: Device> Direct<D> {
    /// Where this node sees the part's first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        self.mapped.target().memory.as_ptr()
    }

    /// Copies rows from `source` to `offset`.
    ///
    /// # Safety
    /// The rows from `source` are readable.
    #[inline]
    pub unsafe fn put(&self, source: *const u8, offset: usize, strip: Strip) -> Result {
        let far = self.claim(Rights::WRITE, offset, strip)?;
        // SAFETY: the module's invariant.
        unsafe { copy(far.as_ptr(), source, strip.len, strip.outward(strip.count)) };
        Ok(())
    }

    /// Copies rows from `offset` to `sink`.
    ///
    /// # Safety
    /// The rows from `sink` are writable.
    #[inline]
    pub unsafe fn get(&self, sink: *mut u8, offset: usize, strip: Strip) -> Result {
        let far = self.claim(Rights::READ, offset, strip)?;
        let back = Strip { near_stride: strip.far_stride, far_stride: strip.near_stride, ..strip };
        // SAFETY: the module's invariant.
        unsafe { copy(sink, far.as_ptr(), strip.len, back.outward(strip.count)) };
        Ok(())
    }

    /// Combines rows from `source` into `offset`, atomically for each element.
    ///
    /// # Errors
    /// Also `Misaligned` unless a row is whole elements, and `TimedOut`, perhaps after some rows.
    ///
    /// # Safety
    /// The rows from `source` are readable.
    #[inline]
    pub unsafe fn accumulate(
        &self,
        how: &Reduction,
        source: *const u8,
        offset: usize,
        strip: Strip,
    ) -> Result {
        let far = self.claim(Rights::ACCUMULATE, offset, strip)?.as_ptr();
        let (size, width) = (how.element_size(), how.elements_in(strip.len));
        if width * size != strip.len {
            return Err(ErrorKind::Misaligned.into());
        }
        let combine = |row: usize, rows, first: usize, elements| {
            let to = far.wrapping_add(row * strip.far_stride + first * size);
            let from = source.wrapping_add(row * strip.near_stride + first * size);
            // SAFETY: the module's invariant, and these are some of the strip's elements.
            self.locked(|| unsafe { how.apply_rows(to, from, elements, &strip.outward(rows)) })
        };
        match strip.len.saturating_mul(strip.count) {
            0 => Ok(()),
            1..=CHUNK => combine(0, strip.count, 0, width),
            _ => {
                let (rows, elements) = ((CHUNK / strip.len).max(1), how.elements_in(CHUNK).max(1));
                for row in (0..strip.count).step_by(rows) {
                    for first in (0..width).step_by(elements) {
                        let (rows_left, left) = (strip.count - row, width - first);
                        combine(row, rows.min(rows_left), first, elements.min(left))?;
                    }
                }
                Ok(())
            }
        }
    }

    /// As [`Runtime::fetch_and_op`], on the element at `offset`.
    #[inline]
    pub fn fetch_and_op<T: Element>(&self, offset: usize, op: Op, operand: T) -> Result<T> {
        let (how, mut old) = (Reduction::of::<T>(op)?, T::new_zeroed());
        let far = self.claim(Rights::ACCUMULATE, offset, Strip::row(size_of::<T>()))?.as_ptr();
        let (source, sink) = (ptr::from_ref(&operand).cast(), ptr::from_mut(&mut old).cast());
        // SAFETY: each of the three is one element.
        self.locked(|| unsafe { how.fetch_apply_raw(far, source, sink, 1) })?;
        Ok(old)
    }

    #[inline]
    fn claim(&self, need: Rights, offset: usize, strip: Strip) -> Result<Exposed<'_>> {
        let last = strip.count.saturating_sub(1).saturating_mul(strip.far_stride);
        let extent = if strip.count == 0 { 0 } else { last.saturating_add(strip.len) };
        let claimed = self.mapped.target().claim(need, offset as u64, extent as u64);
        claimed.map_err(|kind| kind.at(self.peer))
    }

    #[inline]
    fn locked(&self, work: impl FnOnce()) -> Result {
        let lock = match Locked::try_new(self.mapped.target().lock) {
            Some(lock) => lock,
            None => self.await_lock()?,
        };
        work();
        lock.hand_over(|| self.runtime.node().device().relax());
        Ok(())
    }

    /// The lock is taken outside the wait, whose advances may need it.
    #[cold]
    fn await_lock(&self) -> Result<Locked<'_>> {
        let lock = self.mapped.target().lock;
        loop {
            self.runtime.node().device().relax();
            if let Some(lock) = Locked::try_new(lock) {
                return Ok(lock);
            }
            self.runtime.context().retry(|port| {
                port.rest_at_most(Rest::Spin);
                Locked::try_new(lock).map(drop).ok_or(ErrorKind::Again.at(self.peer))
            })?;
        }
    }
}

/// # Safety
///
/// As for [`copy_rows`].
#[inline]
unsafe fn copy(to: *mut u8, from: *const u8, len: usize, rows: Rows) {
    // SAFETY: the caller's word.
    unsafe {
        if rows.count == 1 {
            return Exposed::new(to, len).copy_from(Exposed::new(from.cast_mut(), len));
        }
        // Release, then acquire: as around the copies of `Exposed`, with which they pair.
        fence(Ordering::Release);
        copy_rows(to, from, len, rows);
        fence(Ordering::Acquire);
    }
}
