//! The typed, blocking collectives.

use core::ops::Range;

use zerocopy::IntoBytes;

use super::{Blocks, Call, Combine};
use crate::hal::Device;
use crate::{Group, Plain, Rank, Result};

/// The [`collective`](crate::collective#errors) module lists the errors of these calls.
impl<D: Device> Group<D> {
    #[inline]
    fn call<T: Plain>(&self, call: Call<'_>, input: Option<&[T]>, output: &mut [T]) -> Result {
        self.run_on(&call, input.map(<[T]>::as_bytes), output.as_mut_bytes())
    }

    /// Gives every member the root's `data`.
    pub fn broadcast<T: Plain>(&self, root: Rank, data: &mut [T]) -> Result {
        self.call(Call::Broadcast(root), None, data)
    }

    /// Combines all members' `data` into the root's. The others' does not change.
    pub fn reduce<T: Plain>(&self, root: Rank, data: &mut [T], op: impl Combine<T>) -> Result {
        self.call(Call::Reduce(root, op.lend()?.0), None, data)
    }

    /// Combines all members' `input` into the root's `output`. The others' is not used.
    pub fn reduce_into<T: Plain>(
        &self,
        root: Rank,
        input: &[T],
        output: &mut [T],
        op: impl Combine<T>,
    ) -> Result {
        self.call(Call::Reduce(root, op.lend()?.0), Some(input), output)
    }

    /// Replaces `data` with that of all members, combined. The bits are the same on every member,
    /// and in every run with the same members on the same shape.
    pub fn allreduce<T: Plain>(&self, data: &mut [T], op: impl Combine<T>) -> Result {
        self.call(Call::Allreduce(op.lend()?.0), None, data)
    }

    /// As [`allreduce`](Self::allreduce), from one buffer to another.
    pub fn allreduce_into<T: Plain>(
        &self,
        input: &[T],
        output: &mut [T],
        op: impl Combine<T>,
    ) -> Result {
        self.call(Call::Allreduce(op.lend()?.0), Some(input), output)
    }

    /// Replaces `data` with that of the ranks up to this one, combined.
    pub fn scan<T: Plain>(&self, data: &mut [T], op: impl Combine<T>) -> Result {
        self.call(Call::Scan(op.lend()?.0), None, data)
    }

    /// Replaces `data` with that of the ranks below this one, combined. Rank 0's does not change.
    pub fn exclusive_scan<T: Plain>(&self, data: &mut [T], op: impl Combine<T>) -> Result {
        self.call(Call::ExclusiveScan(op.lend()?.0), None, data)
    }

    /// Fills the root's `all` with every member's `own`, in the order of the ranks.
    pub fn gather<T: Plain>(&self, root: Rank, own: &[T], all: &mut [T]) -> Result {
        self.call(Call::Gather(root, Blocks::EVEN), Some(own), all)
    }

    /// As [`gather`](Self::gather), into a range of `all` for each rank. Only the root needs them.
    pub fn gatherv<T: Plain>(
        &self,
        root: Rank,
        own: &[T],
        all: &mut [T],
        blocks: &[Range<usize>],
    ) -> Result {
        self.call(Call::Gather(root, Blocks::of::<T>(blocks)), Some(own), all)
    }

    /// Deals the root's `all` out to every member's `own`, in the order of the ranks.
    pub fn scatter<T: Plain>(&self, root: Rank, all: &[T], own: &mut [T]) -> Result {
        self.call(Call::Scatter(root, Blocks::EVEN), Some(all), own)
    }

    /// As [`scatter`](Self::scatter), from a range of `all` for each rank. Only the root needs them.
    pub fn scatterv<T: Plain>(
        &self,
        root: Rank,
        all: &[T],
        blocks: &[Range<usize>],
        own: &mut [T],
    ) -> Result {
        self.call(Call::Scatter(root, Blocks::of::<T>(blocks)), Some(all), own)
    }

    /// Fills `all` with every member's `own`, in the order of the ranks.
    pub fn allgather<T: Plain>(&self, own: &[T], all: &mut [T]) -> Result {
        self.call(Call::Allgather(Blocks::EVEN), Some(own), all)
    }

    /// As [`allgather`](Self::allgather), where this member's block is in `all` already.
    pub fn allgather_in_place<T: Plain>(&self, all: &mut [T]) -> Result {
        self.call(Call::Allgather(Blocks::EVEN), None, all)
    }

    /// As [`allgather`](Self::allgather), into a range of `all` for each rank.
    pub fn allgatherv<T: Plain>(
        &self,
        own: &[T],
        all: &mut [T],
        blocks: &[Range<usize>],
    ) -> Result {
        self.call(Call::Allgather(Blocks::of::<T>(blocks)), Some(own), all)
    }

    /// Sends each member its block of `input`, and fills `output` with a block from each.
    pub fn alltoall<T: Plain>(&self, input: &[T], output: &mut [T]) -> Result {
        self.call(Call::Alltoall { input: Blocks::EVEN, output: Blocks::EVEN }, Some(input), output)
    }

    /// Swaps each block of `data` with the member whose block it is.
    pub fn alltoall_in_place<T: Plain>(&self, data: &mut [T]) -> Result {
        self.call(Call::Alltoall { input: Blocks::EVEN, output: Blocks::EVEN }, None, data)
    }

    /// As [`alltoall`](Self::alltoall), with a range of each buffer for each rank.
    pub fn alltoallv<T: Plain>(
        &self,
        input: &[T],
        sent: &[Range<usize>],
        output: &mut [T],
        received: &[Range<usize>],
    ) -> Result {
        self.call(
            Call::Alltoall { input: Blocks::of::<T>(sent), output: Blocks::of::<T>(received) },
            Some(input),
            output,
        )
    }

    /// Fills `own` with this member's block of every member's `all`, combined.
    pub fn reduce_scatter<T: Plain>(
        &self,
        all: &[T],
        own: &mut [T],
        op: impl Combine<T>,
    ) -> Result {
        self.call(Call::ReduceScatter(op.lend()?.0, Blocks::EVEN), Some(all), own)
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with a range of `all` for each rank.
    pub fn reduce_scatterv<T: Plain>(
        &self,
        all: &[T],
        blocks: &[Range<usize>],
        own: &mut [T],
        op: impl Combine<T>,
    ) -> Result {
        self.call(Call::ReduceScatter(op.lend()?.0, Blocks::of::<T>(blocks)), Some(all), own)
    }
}
