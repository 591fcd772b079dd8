//! The typed, non-blocking collectives.

use core::ops::Range;

use super::{Blocks, Call, Combine};
use crate::hal::Device;
use crate::{Group, Handle, Plain, Rank, Result, Span};

/// Each of these is short for a [`start`](Self::start), which waits for no other member.
/// Naming one span for both buffers works in place.
impl<D: Device> Group<D> {
    #[inline]
    fn begin<T: Plain>(
        &self,
        call: Call<'static>,
        input: Option<Span<T>>,
        output: Span<T>,
        handle: Handle,
    ) -> Result {
        self.start(&call, input.map(Span::as_bytes), output.as_bytes(), handle)
    }

    /// Starts a [`broadcast`](Self::broadcast).
    pub fn start_broadcast<T: Plain>(&self, root: Rank, data: Span<T>, handle: Handle) -> Result {
        self.begin(Call::Broadcast(root), None, data, handle)
    }

    /// Starts a [`reduce`](Self::reduce).
    pub fn start_reduce<T: Plain>(
        &self,
        root: Rank,
        data: Span<T>,
        op: impl Combine<T> + 'static,
        handle: Handle,
    ) -> Result {
        self.begin(Call::Reduce(root, op.reduction()?), None, data, handle)
    }

    /// Starts an [`allreduce`](Self::allreduce).
    pub fn start_allreduce<T: Plain>(
        &self,
        data: Span<T>,
        op: impl Combine<T> + 'static,
        handle: Handle,
    ) -> Result {
        self.begin(Call::Allreduce(op.reduction()?), None, data, handle)
    }

    /// Starts a [`scan`](Self::scan).
    pub fn start_scan<T: Plain>(
        &self,
        data: Span<T>,
        op: impl Combine<T> + 'static,
        handle: Handle,
    ) -> Result {
        self.begin(Call::Scan(op.reduction()?), None, data, handle)
    }

    /// Starts an [`exclusive_scan`](Self::exclusive_scan).
    pub fn start_exclusive_scan<T: Plain>(
        &self,
        data: Span<T>,
        op: impl Combine<T> + 'static,
        handle: Handle,
    ) -> Result {
        self.begin(Call::ExclusiveScan(op.reduction()?), None, data, handle)
    }

    /// Starts a [`gather`](Self::gather).
    pub fn start_gather<T: Plain>(
        &self,
        root: Rank,
        own: Span<T>,
        all: Span<T>,
        handle: Handle,
    ) -> Result {
        self.begin(Call::Gather(root, Blocks::EVEN), Some(own), all, handle)
    }

    /// Starts a [`gatherv`](Self::gatherv).
    pub fn start_gatherv<T: Plain>(
        &self,
        root: Rank,
        own: Span<T>,
        all: Span<T>,
        blocks: &'static [Range<usize>],
        handle: Handle,
    ) -> Result {
        self.begin(Call::Gather(root, Blocks::of::<T>(blocks)), Some(own), all, handle)
    }

    /// Starts a [`scatter`](Self::scatter).
    pub fn start_scatter<T: Plain>(
        &self,
        root: Rank,
        all: Span<T>,
        own: Span<T>,
        handle: Handle,
    ) -> Result {
        self.begin(Call::Scatter(root, Blocks::EVEN), Some(all), own, handle)
    }

    /// Starts a [`scatterv`](Self::scatterv).
    pub fn start_scatterv<T: Plain>(
        &self,
        root: Rank,
        all: Span<T>,
        blocks: &'static [Range<usize>],
        own: Span<T>,
        handle: Handle,
    ) -> Result {
        self.begin(Call::Scatter(root, Blocks::of::<T>(blocks)), Some(all), own, handle)
    }

    /// Starts an [`allgather`](Self::allgather).
    pub fn start_allgather<T: Plain>(&self, own: Span<T>, all: Span<T>, handle: Handle) -> Result {
        self.begin(Call::Allgather(Blocks::EVEN), Some(own), all, handle)
    }

    /// Starts an [`allgatherv`](Self::allgatherv).
    pub fn start_allgatherv<T: Plain>(
        &self,
        own: Span<T>,
        all: Span<T>,
        blocks: &'static [Range<usize>],
        handle: Handle,
    ) -> Result {
        self.begin(Call::Allgather(Blocks::of::<T>(blocks)), Some(own), all, handle)
    }

    /// Starts an [`alltoall`](Self::alltoall).
    pub fn start_alltoall<T: Plain>(
        &self,
        input: Span<T>,
        output: Span<T>,
        handle: Handle,
    ) -> Result {
        self.begin(
            Call::Alltoall { input: Blocks::EVEN, output: Blocks::EVEN },
            Some(input),
            output,
            handle,
        )
    }

    /// Starts an [`alltoallv`](Self::alltoallv).
    pub fn start_alltoallv<T: Plain>(
        &self,
        input: Span<T>,
        sent: &'static [Range<usize>],
        output: Span<T>,
        received: &'static [Range<usize>],
        handle: Handle,
    ) -> Result {
        self.begin(
            Call::Alltoall { input: Blocks::of::<T>(sent), output: Blocks::of::<T>(received) },
            Some(input),
            output,
            handle,
        )
    }

    /// Starts a [`reduce_scatter`](Self::reduce_scatter).
    pub fn start_reduce_scatter<T: Plain>(
        &self,
        all: Span<T>,
        own: Span<T>,
        op: impl Combine<T> + 'static,
        handle: Handle,
    ) -> Result {
        self.begin(Call::ReduceScatter(op.reduction()?, Blocks::EVEN), Some(all), own, handle)
    }

    /// Starts a [`reduce_scatterv`](Self::reduce_scatterv).
    pub fn start_reduce_scatterv<T: Plain>(
        &self,
        all: Span<T>,
        blocks: &'static [Range<usize>],
        own: Span<T>,
        op: impl Combine<T> + 'static,
        handle: Handle,
    ) -> Result {
        self.begin(
            Call::ReduceScatter(op.reduction()?, Blocks::of::<T>(blocks)),
            Some(all),
            own,
            handle,
        )
    }
}
