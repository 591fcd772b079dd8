//! Counters that a group shares.

use super::Segment;
use crate::Group;
use crate::hal::Device;
use crate::{
    Arena, Atomic, Buffer, NotRegistered, Progress, Rank, Remote, Result, Rights, WithSlice,
};

const RIGHTS: Rights = Rights::READ.union(Rights::WORD_ATOMICS);

/// Any number of 64-bit counters on each member of a group. They wrap, and take no lock where the
/// CPU has 64-bit atomics.
#[must_use = "dropped counters can never be freed"]
pub struct Counters<D: Device>(Segment<D, i64>);

impl<D: Device> Counters<D> {
    /// Puts `count` counters on this member, all zero. It is collective, as [`Segment::allocate`] is.
    pub fn allocate(group: Group<D>, arena: &mut Arena, count: usize) -> Result<Self> {
        Segment::allocate_with(group, arena, count, RIGHTS).map(Self)
    }

    /// Makes `values` this member's counters. It is collective, as [`Segment::new`] is.
    pub fn new(
        group: Group<D>,
        values: impl Into<Buffer<i64>>,
    ) -> Result<WithSlice<Self>, NotRegistered<i64>> {
        Segment::new_with(group, values.into(), RIGHTS).map(Self).map(WithSlice)
    }

    /// Adds `amount` to counter `index` of the member with `rank`, and gives the value before.
    #[inline]
    pub fn fetch_add(&self, rank: Rank, index: usize, amount: i64) -> Result<i64> {
        self.update(rank, index, Atomic::Add(amount))
    }

    /// Reads, sets or otherwise updates a counter, and gives the value before.
    #[inline]
    pub fn update(&self, rank: Rank, index: usize, atomic: Atomic<i64>) -> Result<i64> {
        self.0.group().runtime().context().fetch(self.at(rank, index)?, atomic)
    }

    /// A counter's place, for a non-blocking [`Port::atomic`](crate::Port::atomic).
    #[inline]
    pub fn at(&self, rank: Rank, index: usize) -> Result<Remote<i64>> {
        self.0.at(rank, index)
    }

    /// Gives back this member's counters, with their last values. It is collective, as
    /// [`Segment::free`] is.
    pub fn free(&mut self) -> Result<Buffer<i64>> {
        self.0.free()
    }
}

impl<D: Device> WithSlice<Counters<D>> {
    /// As [`Counters::free`], and gives the slice back.
    pub fn free(&mut self) -> Result<&'static mut [i64]> {
        self.0.free().map(Buffer::leak)
    }
}
