//! A call checked against its buffers: what the members must agree on, and which bytes it moves.

use super::memory::{Buffer, Partition, Piece, SHORT, UserBuffers};
use super::{Blocks, Call, Team};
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

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) kind: Kind,
    pub(super) root: u32,
    /// Where data is only moved, a bitwise or: each member gives zeros around its own part.
    pub(super) reduction: Reduction,
    /// The call and its size, which all members must share.
    pub(super) signature: [u64; 2],
}

/// Set in the signature of a call whose blocks are ranges.
const RANGED: u64 = 1 << 7;

/// The two words that name a call of `len` bytes.
#[inline]
pub(super) fn signature(kind: Kind, root: u32, how: Option<&Reduction>, len: usize) -> [u64; 2] {
    let reduction = how.map_or(0, Reduction::signature);
    [kind as u64 | u64::from(root) << 8 | u64::from(reduction) << 32, len as u64]
}

/// The root that a signature names, if it is of this kind.
#[inline(always)]
pub(super) fn root_of(kind: Kind, [call, _]: [u64; 2]) -> Option<Rank> {
    (call as u8 == kind as u8).then_some(Rank(call as u32 >> 8))
}

impl Plan {
    /// Finds the faults that every member finds alike.
    #[inline]
    pub(super) fn new(call: &Call<'_>, size: u32, in_place: bool) -> Result<Self> {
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
            Call::Alltoall { .. } if in_place => (Kind::AlltoallInPlace, Rank(0), None),
            Call::Alltoall { .. } => (Kind::Alltoall, Rank(0), None),
            Call::ReduceScatter(reduction, _) => (Kind::ReduceScatter, Rank(0), Some(reduction)),
        };
        if root.0 >= size {
            return Err(ErrorKind::NoSuchNode.at(root));
        }
        let signature = signature(kind, root.0, reduction.as_ref(), 0);
        let reduction = reduction.map_or_else(|| Reduction::of::<u8>(Op::BitOr), Ok)?;
        Ok(Self { kind, root: root.0, reduction, signature })
    }

    /// Checks this member's sizes, completes the signature, and gives `user` its blocks.
    #[inline]
    pub(super) fn check(
        &mut self,
        call: &Call<'static>,
        user: &mut UserBuffers,
        team: &Team<'_>,
    ) -> Result<(), ErrorKind> {
        let (size, rank) = (team.members.size(), team.rank);
        let (input, output) = (user.whole_input(), user.whole_output());
        let has_all =
            rank == self.root || matches!(self.kind, Kind::Allgather | Kind::ReduceScatter);
        let (blocks, own) = match *call {
            Call::Barrier => return Ok(()),
            Call::Broadcast(_) => (Blocks::EVEN, output),
            Call::Reduce(..) | Call::Allreduce(_) | Call::Scan(_) | Call::ExclusiveScan(_) => {
                require(!self.has_result(rank) || input.len == output.len)?;
                (Blocks::EVEN, input)
            }
            Call::Gather(_, blocks) | Call::Allgather(blocks) if has_all => {
                user.blocks[0] = checked(blocks, output.len, size)?;
                require(self.source(user, rank).len == user.received().block(rank).len)?;
                (blocks, self.source(user, rank))
            }
            Call::Scatter(_, blocks) | Call::ReduceScatter(_, blocks) if has_all => {
                user.blocks[1] = checked(blocks, input.len, size)?;
                require(self.result(user, rank).len == user.sent().block(rank).len)?;
                (blocks, self.result(user, rank))
            }
            Call::Gather(_, blocks) | Call::Allgather(blocks) => (blocks, input),
            Call::Scatter(_, blocks) | Call::ReduceScatter(_, blocks) => (blocks, output),
            Call::Alltoall { input: sent, output: received } => {
                let sent = if user.is_in_place() { received } else { sent };
                user.blocks =
                    [checked(received, output.len, size)?, checked(sent, input.len, size)?];
                require(user.received().block(rank).len == user.sent().block(rank).len)?;
                (received, user.received().block(rank))
            }
        };
        if !self.reduction.is_whole(own.len) {
            return Err(ErrorKind::Misaligned);
        }
        let lengths = |all: Partition<'_>| digest((0..size).map(|r| all.block(r).len as u64));
        self.signature[0] |= if blocks.ranges.is_some() { RANGED } else { 0 };
        self.signature[1] = match (blocks.ranges, self.kind) {
            (None, _) => own.len as u64,
            (_, Kind::Allgather) => lengths(user.received()),
            (_, Kind::ReduceScatter) => lengths(user.sent()),
            _ => 0,
        };
        Ok(())
    }

    /// The bytes of each member's data or block, unless the blocks are ranges.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.signature[1] as usize
    }

    #[inline]
    fn has_result(&self, rank: u32) -> bool {
        match self.kind {
            Kind::Broadcast => rank != self.root,
            Kind::Reduce | Kind::Gather => rank == self.root,
            Kind::ExclusiveScan => rank > 0,
            _ => true,
        }
    }

    /// What this member contributes as one piece: its whole input, or in place its block.
    #[inline]
    pub(super) fn source(&self, user: &UserBuffers, rank: u32) -> Piece {
        match self.kind {
            Kind::Gather | Kind::Allgather if user.is_in_place() && self.has_result(rank) => {
                user.received().block(rank)
            }
            _ => user.whole_input(),
        }
    }

    /// What it gets as one piece: its whole output, or in place its block's worth.
    #[inline]
    pub(super) fn result(&self, user: &UserBuffers, rank: u32) -> Piece {
        match self.kind {
            Kind::Scatter if user.is_in_place() && rank == self.root => user.sent().block(rank),
            Kind::ReduceScatter if user.is_in_place() => {
                Buffer::Output.piece(0, user.sent().block(rank).len)
            }
            _ => user.whole_output(),
        }
    }

    /// The bytes of all the data, if that is short enough to travel as one value in the handshakes.
    #[inline]
    pub(super) fn short_len(&self, size: u32) -> Option<usize> {
        let blocks = match self.kind {
            _ if self.signature[0] & RANGED != 0 => return None,
            Kind::Barrier | Kind::Broadcast | Kind::Reduce | Kind::Allreduce => 1,
            Kind::Gather | Kind::Allgather | Kind::Scatter | Kind::ReduceScatter => size as usize,
            _ => return None,
        };
        self.len().checked_mul(blocks).filter(|&len| len <= SHORT)
    }

    /// What this member puts into a short value, and at which offset.
    #[inline]
    pub(super) fn short_input(&self, user: &UserBuffers, rank: u32) -> (Piece, usize) {
        match self.kind {
            Kind::Broadcast | Kind::Scatter if rank != self.root => (Piece::NONE, 0),
            Kind::Broadcast => (user.whole_output(), 0),
            Kind::Gather | Kind::Allgather => (self.source(user, rank), self.len() * rank as usize),
            _ => (user.whole_input(), 0),
        }
    }

    /// What this member takes out of a short value, and from which offset.
    #[inline]
    pub(super) fn short_output(&self, user: &UserBuffers, rank: u32) -> (Piece, usize) {
        match self.kind {
            _ if !self.has_result(rank) => (Piece::NONE, 0),
            Kind::Scatter | Kind::ReduceScatter => {
                (self.result(user, rank), self.len() * rank as usize)
            }
            _ => (user.whole_output(), 0),
        }
    }

    /// Whether what arrives goes through the stage before it is combined: a right operand does, and
    /// so does an element that may come in parts.
    fn stages(&self) -> bool {
        !self.reduction.is_commutative() || self.reduction.element_size() > SHORT
    }

    /// Whether long data uses the work buffer and the stage at once.
    pub(super) fn needs_both_buffers(&self, user: &UserBuffers) -> bool {
        match self.kind {
            Kind::ExclusiveScan => true,
            Kind::Reduce => self.stages(),
            Kind::ReduceScatter => self.stages() && user.is_in_place(),
            _ => false,
        }
    }

    /// For long data: the bytes of scratch buffer that would let this member's part go in one piece,
    /// and the longest block that it knows to go through such a buffer, or else its block of an allgather.
    pub(super) fn buffered(&self, user: &UserBuffers, team: &Team<'_>) -> (usize, usize) {
        let block = |rank| user.sent().block(rank).len;
        let longest = || (0..team.members.size()).map(block).max().unwrap_or(0);
        match self.kind {
            Kind::Reduce | Kind::Scan | Kind::ExclusiveScan => (self.len(), 0),
            Kind::Allreduce if self.stages() => (self.len(), 0),
            Kind::Allgather => (0, self.source(user, team.rank).len),
            Kind::AlltoallInPlace => [longest(); 2].into(),
            Kind::ReduceScatter if user.is_in_place() => (block(team.rank), longest()),
            Kind::ReduceScatter if self.stages() => (block(team.rank), 0),
            _ => (0, 0),
        }
    }
}

#[inline]
fn require(sizes_match: bool) -> Result<(), ErrorKind> {
    if sizes_match { Ok(()) } else { Err(ErrorKind::SizeMismatch) }
}

/// Checks the blocks of a buffer of `len` bytes. Even ones come back with their length as the unit.
fn checked(blocks: Blocks<'_>, len: usize, size: u32) -> Result<Blocks<'_>, ErrorKind> {
    let size = size as usize;
    let Some(ranges) = blocks.ranges else {
        require(len.is_multiple_of(size))?;
        return Ok(Blocks { ranges: None, unit: len / size });
    };
    require(ranges.len() == size)?;
    let elements = len.checked_div(blocks.unit).unwrap_or(usize::MAX);
    if ranges.iter().any(|range| range.start > range.end || range.end > elements) {
        return Err(ErrorKind::OutOfRange);
    }
    let total = ranges.iter().try_fold(0usize, |sum, r| sum.checked_add(r.len() * blocks.unit));
    total.map(|_| blocks).ok_or(ErrorKind::Overflow)
}

/// A hash that is the same on every machine, since members compare it. Each word goes through the
/// mixing function of SplitMix64.
pub(super) fn digest(words: impl IntoIterator<Item = impl Into<u64>>) -> u64 {
    words.into_iter().fold(0, |hash: u64, word| {
        let mut hash = (hash ^ word.into()).wrapping_add(0x9e37_79b9_7f4a_7c15);
        hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        hash ^ hash >> 31
    })
}
