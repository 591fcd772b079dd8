//! Any collective of a geometry with several members on a node, as one all-to-all of the nodes.
//!
//! What a node sends another is the blocks from each of its own members to each of the other's, both
//! by rank. A member that has a result combines it from the blocks itself.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::ops::Range;

use kernel_rma::collective::{Blocks, Call};

use super::geometry::Geometry;
use super::part::{Kind, Part};
use crate::pami::buffer::Buffer;
use crate::pami::status::Result;

/// A block that arrives: its origin's rank, the part that it is for, and its place in the output.
struct Arrival {
    from: usize,
    part: usize,
    start: usize,
}

pub(super) struct Exchange {
    input: Buffer,
    output: Buffer,
    sent: Vec<Range<usize>>,
    received: Vec<Range<usize>>,
    arrivals: Vec<Arrival>,
}

impl Kind {
    /// Whether member `to` needs anything of member `from`.
    fn flows(self, from: usize, to: usize) -> bool {
        match self {
            Self::Barrier | Self::Leave => false,
            Self::Broadcast(root) => from == root && to != root,
            Self::Scatter(root) => from == root,
            Self::Reduce(root) | Self::Gather(root) => to == root,
            Self::Scan => from <= to,
            Self::ExclusiveScan => from < to,
            Self::Allreduce | Self::ReduceScatter | Self::Allgather | Self::Alltoall => true,
        }
    }
}

impl Exchange {
    /// `parts` are those of this node's members, by rank, and all of one kind.
    pub(super) fn new(geometry: &Geometry, parts: &[Part]) -> Result<Self> {
        let (kind, nodes) = (parts[0].kind, geometry.by_node());
        let own = &nodes[geometry.group.rank().0 as usize];
        let (mut pieces, mut arrivals) = (Vec::new(), Vec::new());
        let (mut sent, mut received, mut ends) = (Vec::new(), Vec::new(), [0, 0]);
        for theirs in &nodes {
            let starts = ends;
            for (part, &from) in parts.iter().zip(own) {
                for &to in theirs.iter().filter(|&&to| kind.flows(from, to)) {
                    pieces.push(&part.input.buffer.bytes()[part.input.block(to)]);
                    ends[0] += part.input.block(to).len();
                }
            }
            for &from in theirs {
                for part in (0..own.len()).filter(|&part| kind.flows(from, own[part])) {
                    arrivals.push(Arrival { from, part, start: ends[1] });
                    ends[1] += parts[part].output.block(from).len();
                }
            }
            sent.push(starts[0]..ends[0]);
            received.push(starts[1]..ends[1]);
        }
        Ok(Self {
            input: Buffer::joined(&pieces)?,
            output: Buffer::zeroed(ends[1])?,
            sent,
            received,
            arrivals,
        })
    }

    /// The call on the group, with its input and output.
    pub(super) fn call(&self) -> (Call<'_>, Option<&Buffer>, &Buffer) {
        let (input, output) = (Blocks::of::<u8>(&self.sent), Blocks::of::<u8>(&self.received));
        (Call::Alltoall { input, output }, Some(&self.input), &self.output)
    }

    /// Fills the outputs of `parts` from what has arrived.
    pub(super) fn deliver(mut self, parts: &mut [Part]) -> Result {
        // A reduction's source is its left operand, so the highest rank comes first.
        self.arrivals.sort_unstable_by_key(|arrival| (arrival.part, Reverse(arrival.from)));
        for arrivals in self.arrivals.chunk_by(|a, b| a.part == b.part) {
            let Part { output, operator, .. } = &mut parts[arrivals[0].part];
            for (index, &Arrival { from, start, .. }) in arrivals.iter().enumerate() {
                let place = output.block(from);
                let block = &self.output.bytes()[start..][..place.len()];
                let place = &mut output.buffer.bytes_mut()[place];
                match operator {
                    Some(operator) if index > 0 => operator.reduction.apply(place, block)?,
                    _ => place.copy_from_slice(block),
                }
            }
        }
        Ok(())
    }
}
