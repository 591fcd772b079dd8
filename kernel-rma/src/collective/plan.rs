//! A call checked against its buffers: what the members must agree on, and how the data will travel.

use super::memory::{Buffer, Partition, Piece, SHORT};
use super::{Blocks, Call};
use crate::reduce::{Op, Reduction};
use crate::{ErrorKind, Rank, Result};

/// Its number is its code on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Barrier,
    Broadcast,
    Reduce,
    Allreduce,
    Scan,
    ExclusiveScan,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    AlltoallInPlace,
    ReduceScatter,
}

/// What the opening carries. The members' values are combined with the plan's reduction.
#[derive(Clone, Copy)]
pub(super) enum Payload {
    Nothing,
    /// The length of this member's longest block.
    Longest(usize),
    /// All the data, in a value of `len` bytes. This member's is zeros, with `give` at its offset.
    Data {
        len: usize,
        give: (Piece, usize),
        take: (Piece, usize),
    },
}

/// The facts of a call on one member.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub(super) size: u32,
    pub(super) rank: u32,
    /// The buffers' lengths. In place there is no input.
    pub(super) input: Option<usize>,
    pub(super) output: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) kind: Kind,
    pub(super) root: u32,
    /// Where data is only moved: a bitwise or.
    pub(super) reduction: Reduction,
    /// What this member contributes as one piece: its whole input, or its block.
    pub(super) source: Piece,
    /// What it gets as one piece.
    pub(super) result: Piece,
    /// The call and its size, which all members must share.
    pub(super) signature: [u64; 2],
    pub(super) payload: Payload,
}

/// Set in a signature whose blocks are ranges.
const RANGED: u64 = 1 << 7;

/// The two words that name a call of `len` bytes.
#[inline]
pub(super) fn signature(kind: Kind, root: u32, how: Option<&Reduction>, len: usize) -> [u64; 2] {
    let signature = how.map_or(0, Reduction::signature);
    [kind as u64 | u64::from(root) << 8 | u64::from(signature) << 32, len as u64]
}

impl Plan {
    /// Finds the faults that every member finds alike.
    #[inline]
    pub(super) fn new(call: &Call<'_>, facts: &Facts) -> Result<Self> {
        let (kind, root, reduction) = match *call {
            Call::Barrier => (Kind::Barrier, Rank(0), None),
            Call::Broadcast(root) => (Kind::Broadcast, root, None),
            Call::Reduce(root, reduction) => (Kind::Reduce, root, Some(reduction)),
            Call::Allreduce(reduction) => (Kind::Allreduce, Rank(0), Some(reduction)),
            Call::Scan(reduction) => (Kind::Scan, Rank(0), Some(reduction)),
            Call::ExclusiveScan(reduction) => (Kind::ExclusiveScan, Rank(0), Some(reduction)),
            Call::Gather(root, _) => (Kind::Gather, root, None),
            Call::Scatter(root, _) => (Kind::Scatter, root, None),
            Call::Allgather(_) => (Kind::Allgather, Rank(0), None),
            Call::Alltoall { .. } if facts.input.is_some() => (Kind::Alltoall, Rank(0), None),
            Call::Alltoall { .. } => {
                (Kind::AlltoallInPlace, Rank(0), Some(Reduction::of::<u64>(Op::Max)?))
            }
            Call::ReduceScatter(reduction, _) => (Kind::ReduceScatter, Rank(0), Some(reduction)),
        };
        if root.0 >= facts.size {
            return Err(ErrorKind::NoSuchNode.at(root));
        }
        let signature = signature(kind, root.0, reduction.as_ref(), 0);
        let reduction = reduction.map_or_else(|| Reduction::of::<u8>(Op::BitOr), Ok)?;
        let result = Buffer::Output.piece(0, facts.output);
        let source = facts.input.map_or(result, |len| Buffer::Input.piece(0, len));
        Ok(Self {
            kind,
            root: root.0,
            reduction,
            source,
            result,
            signature,
            payload: Payload::Nothing,
        })
    }

    /// Checks this member's sizes and completes the plan. Gives the blocks received and sent.
    #[inline]
    pub(super) fn measure<'a>(
        &mut self,
        call: &Call<'a>,
        facts: &Facts,
    ) -> Result<[Partition<'a>; 2], ErrorKind> {
        let is_root = facts.rank == self.root;
        let only = |wanted: bool, piece: Piece| (if wanted { piece } else { Piece::NONE }, 0);
        match *call {
            Call::Barrier => self.carry(0, (Piece::NONE, 0), (Piece::NONE, 0)),
            Call::Broadcast(_) => {
                self.signature[1] = self.result.len as u64;
                self.carry(
                    self.result.len,
                    only(is_root, self.result),
                    only(!is_root, self.result),
                );
            }
            Call::Reduce(..) | Call::Allreduce(_) | Call::Scan(_) | Call::ExclusiveScan(_) => {
                let has_result = match self.kind {
                    Kind::Reduce => is_root,
                    Kind::ExclusiveScan => facts.rank > 0,
                    _ => true,
                };
                require(!has_result || self.source.len == self.result.len)?;
                self.check_elements(self.source.len)?;
                self.signature[1] = self.source.len as u64;
                if matches!(self.kind, Kind::Reduce | Kind::Allreduce) {
                    self.carry(self.source.len, (self.source, 0), only(has_result, self.result));
                }
            }
            Call::Gather(_, blocks) => return self.collecting(blocks, facts, is_root),
            Call::Allgather(blocks) => return self.collecting(blocks, facts, true),
            Call::Scatter(_, blocks) => return self.dealing(blocks, facts, is_root),
            Call::ReduceScatter(_, blocks) => return self.dealing(blocks, facts, true),
            Call::Alltoall { input, output } => return self.exchanging(input, output, facts),
        }
        Ok([Partition::NONE; 2])
    }

    /// Puts the data in the opening, if it is short.
    #[inline]
    fn carry(&mut self, len: usize, give: (Piece, usize), take: (Piece, usize)) {
        if len <= SHORT {
            self.payload = Payload::Data { len, give, take };
        }
    }

    #[inline]
    fn check_elements(&self, len: usize) -> Result<(), ErrorKind> {
        if self.reduction.is_whole(len) { Ok(()) } else { Err(ErrorKind::Misaligned) }
    }

    /// Blocks go to the output of the members that have `all` of them.
    fn collecting<'a>(
        &mut self,
        blocks: Blocks<'a>,
        facts: &Facts,
        all: bool,
    ) -> Result<[Partition<'a>; 2], ErrorKind> {
        let partition =
            if all { partition(blocks, self.result, facts.size)? } else { Partition::NONE };
        if all && facts.input.is_none() {
            self.source = partition.block(facts.rank);
        }
        let own = self.source;
        require(!all || own.len == partition.block(facts.rank).len)?;
        if let Some((len, offset)) = self.sign_blocks(blocks, &partition, own.len, facts) {
            self.carry(len, (own, offset), (if all { self.result } else { Piece::NONE }, 0));
        }
        Ok([partition; 2])
    }

    /// Blocks come from the input of the members that have `all` of them.
    fn dealing<'a>(
        &mut self,
        blocks: Blocks<'a>,
        facts: &Facts,
        all: bool,
    ) -> Result<[Partition<'a>; 2], ErrorKind> {
        let partition =
            if all { partition(blocks, self.source, facts.size)? } else { Partition::NONE };
        if all && facts.input.is_none() {
            let block = partition.block(facts.rank);
            self.result =
                if self.kind == Kind::Scatter { block } else { Piece { start: 0, ..block } };
        }
        let own = self.result;
        require(!all || own.len == partition.block(facts.rank).len)?;
        self.check_elements(own.len)?;
        if let Some((len, offset)) = self.sign_blocks(blocks, &partition, own.len, facts) {
            self.carry(len, (if all { self.source } else { Piece::NONE }, 0), (own, offset));
        }
        Ok([partition; 2])
    }

    fn exchanging<'a>(
        &mut self,
        input: Blocks<'a>,
        output: Blocks<'a>,
        facts: &Facts,
    ) -> Result<[Partition<'a>; 2], ErrorKind> {
        let received = partition(output, self.result, facts.size)?;
        let sent =
            facts.input.map_or(Ok(received), |_| partition(input, self.source, facts.size))?;
        let own = received.block(facts.rank).len;
        require(own == sent.block(facts.rank).len)?;
        self.sign_blocks(output, &received, own, facts);
        if self.kind == Kind::AlltoallInPlace {
            let others = (0..facts.size).filter(|&rank| rank != facts.rank);
            self.payload =
                Payload::Longest(others.map(|r| received.block(r).len).max().unwrap_or(0));
        }
        Ok([received, sent])
    }

    /// Claims what all members know of the blocks. If they are even, gives their total length and
    /// the offset of this member's.
    fn sign_blocks(
        &mut self,
        blocks: Blocks<'_>,
        partition: &Partition<'_>,
        own: usize,
        facts: &Facts,
    ) -> Option<(usize, usize)> {
        if blocks.ranges.is_none() {
            self.signature[1] = own as u64;
            return Some((own.checked_mul(facts.size as usize)?, own * facts.rank as usize));
        }
        self.signature[0] |= RANGED;
        if matches!(self.kind, Kind::Allgather | Kind::ReduceScatter) {
            self.signature[1] =
                digest((0..facts.size).map(|rank| partition.block(rank).len as u64));
        }
        None
    }
}

#[inline]
fn require(sizes_match: bool) -> Result<(), ErrorKind> {
    if sizes_match { Ok(()) } else { Err(ErrorKind::SizeMismatch) }
}

fn partition(blocks: Blocks<'_>, whole: Piece, size: u32) -> Result<Partition<'_>, ErrorKind> {
    let (buffer, size) = (whole.buffer, size as usize);
    let Some(ranges) = blocks.ranges else {
        require(whole.len.is_multiple_of(size))?;
        return Ok(Partition { buffer, ranges: None, unit: whole.len / size });
    };
    require(ranges.len() == size)?;
    let elements = whole.len.checked_div(blocks.unit).unwrap_or(usize::MAX);
    if ranges.iter().any(|range| range.start > range.end || range.end > elements) {
        return Err(ErrorKind::OutOfRange);
    }
    let total = ranges.iter().try_fold(0usize, |sum, r| sum.checked_add(r.len() * blocks.unit));
    total
        .map(|_| Partition { buffer, ranges: Some(ranges), unit: blocks.unit })
        .ok_or(ErrorKind::Overflow)
}

/// A hash that is the same on every machine, since members compare it. Each word goes through the
/// mixing function of SplitMix64.
pub(crate) fn digest(words: impl IntoIterator<Item = impl Into<u64>>) -> u64 {
    words.into_iter().fold(0, |hash: u64, word| {
        let mut hash = (hash ^ word.into()).wrapping_add(0x9e37_79b9_7f4a_7c15);
        hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        hash ^ hash >> 31
    })
}
