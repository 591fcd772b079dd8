//! A segment's calls on raw pointers: making one of the caller's memory, and the fast path to a member's
//! part that this node can load and store.
#![expect(unsafe_code, reason = "takes the caller's memory by raw pointers")]

use core::ptr::NonNull;

use super::register::Unopened;
use super::{Segment, Strip};
use crate::context::mapped::{Direction, Mapped};
use crate::hal::Device;
use crate::reduce::{Element, Op, Reduction};
use crate::region::{Exposed, Target};
use crate::{Group, Plain, Rank, Result, Rights, SharedContext};

/// One member's part of a segment, held open. Its operations are complete when they return, take
/// the context only to wait for the owner's lock, and so advance nothing. Offsets are in bytes.
///
/// While it lives, that member can neither free the segment nor leave the job.
///
/// # Errors
/// `OutOfRange` if any byte lies outside the part, and then none has changed.
pub struct Direct<D: Device> {
    context: &'static SharedContext<D>,
    peer: Rank,
    mapped: Mapped<D>,
}

impl<D: Device, T: Plain> Segment<D, T> {
    /// Makes a segment of memory that the caller goes on owning. An error in place of the memory
    /// fails the call on all members.
    ///
    /// # Safety
    ///
    /// Until [`free`](Self::free) succeeds, or this fails with any error but `TimedOut`, the memory
    /// stays valid, no reference covers it, and it may be given any bytes. No region with
    /// [`Rights::WORD_ATOMICS`] updates it.
    pub unsafe fn from_raw(group: Group<D>, memory: Result<NonNull<[T]>>) -> Result<Self> {
        let register = |entry| {
            // SAFETY: the caller keeps the memory until `free` has deregistered it, and hears
            // `TimedOut` if a failure leaves it exposed.
            let memory = unsafe { Exposed::of(memory?) };
            group.runtime().node().register_exposed(entry, memory, Rights::FULL)
        };
        Self::open(group, memory.map(NonNull::len), register, drop).map_err(Unopened::told)
    }

    /// Holds the part of the member with `rank` open, if it is mapped here.
    pub fn direct(&self, rank: Rank) -> Result<Option<Direct<D>>> {
        let (context, part) = (self.group().runtime().context(), self.at(rank, 0)?);
        let peer = part.endpoint.rank;
        let mapped = Mapped::pin(context.node(), peer, part.key).map_err(|kind| kind.at(peer))?;
        note!(mapped.as_ref().inspect(|mapped| {
            crate::region::race::map(context.node().rank(), mapped.target().memory, peer, part.key);
        }));
        Ok(mapped.map(|mapped| Direct { context, peer, mapped }))
    }
}

impl<D: Device> Direct<D> {
    /// Where this node sees the part's first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        self.mapped.target().memory.as_ptr()
    }

    /// Copies blocks from `source` to `offset`.
    ///
    /// # Safety
    /// The blocks from `source` are readable.
    #[inline]
    pub unsafe fn put(&self, source: *const u8, offset: usize, strip: Strip) -> Result {
        // SAFETY: a put reads only the blocks, which the caller says are readable.
        let source = unsafe { blocks(source, strip) };
        self.target(Rights::WRITE, offset, strip)?.copy_strided(Direction::Put, source, strip);
        Ok(())
    }

    /// Copies blocks from `offset` to `sink`.
    ///
    /// # Safety
    /// The blocks from `sink` are writable.
    #[inline]
    pub unsafe fn get(&self, sink: *mut u8, offset: usize, strip: Strip) -> Result {
        // SAFETY: a get writes only the blocks, which the caller says are writable.
        let sink = unsafe { blocks(sink, strip) };
        self.target(Rights::READ, offset, strip)?.copy_strided(Direction::Get, sink, strip);
        Ok(())
    }

    /// Combines blocks from `source` into `offset`, atomically for each element.
    ///
    /// # Errors
    /// Also `Misaligned` unless a block is whole elements, and `TimedOut`, perhaps after some blocks.
    ///
    /// # Safety
    /// The blocks from `source` are readable.
    #[inline]
    pub unsafe fn accumulate(
        &self,
        how: &Reduction,
        source: *const u8,
        offset: usize,
        strip: Strip,
    ) -> Result {
        // SAFETY: an accumulate reads only the blocks, which the caller says are readable.
        let source = unsafe { blocks(source, strip) };
        let target = self.target(Rights::ACCUMULATE, offset, strip)?;
        let relax = || self.context.node().device().relax();
        let is_block = cfg!(not(target_os = "none")) && strip.count == 1;
        if is_block && target.try_accumulate(how, (source, None), relax) {
            return Ok(());
        }
        target.accumulate(how, (source, None), strip, (self.context, self.peer))
    }

    /// As [`Runtime::fetch_and_op`](crate::Runtime::fetch_and_op), on the element at `offset`.
    #[inline]
    pub fn fetch_and_op<T: Element>(&self, offset: usize, op: Op, mut operand: T) -> Result<T> {
        let (how, mut old) = (Reduction::of::<T>(op)?, T::new_zeroed());
        let strip = Strip::contiguous(size_of::<T>());
        let local = (operand.as_mut_bytes().into(), Some(old.as_mut_bytes().into()));
        let target = self.target(Rights::ACCUMULATE, offset, strip)?;
        target.accumulate(&how, local, strip, (self.context, self.peer)).map(|()| old)
    }

    #[inline]
    fn target(&self, need: Rights, offset: usize, strip: Strip) -> Result<Target<'_>> {
        let extent = strip.extent(strip.remote_stride);
        self.mapped.target().narrow(need, offset as u64, extent).map_err(|kind| kind.at(self.peer))
    }
}

/// # Safety
/// The result is used only for an access to the strip's blocks from `start`, which allow it.
#[inline(always)]
unsafe fn blocks<'a>(start: *const u8, strip: Strip) -> Exposed<'a> {
    // SAFETY: the bytes between the blocks are never touched, and the caller vouches for the rest.
    unsafe { Exposed::new(start.cast_mut(), strip.extent(strip.local_stride)) }
}
