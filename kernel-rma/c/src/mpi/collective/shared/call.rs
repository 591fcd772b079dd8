//! A collective as the blocks of bytes that go to each member and come from it.
//!
//! Invariant: a [`Bytes`] names memory that is valid until the call returns: a buffer of the
//! program's, a stage of its job, or a part of a mailbox that the protocol gives to this member.
#![expect(unsafe_code, reason = "copies and combines through raw pointers")]

use core::ops::Range;
use core::ptr::NonNull;
use core::slice;

use kernel_rma::hal::Instant;
use kernel_rma::hal::shared::PayloadCopy;
use kernel_rma::raw::Exposed;
use kernel_rma::reduce::Reduction;

use super::MOST_MEMBERS;
use super::mailbox::LINE;
use crate::mpi::collective::job::Role;
use crate::mpi::collective::stage::{Partition, Side, Stage};
use crate::mpi::collective::{Collective, Kind};
use crate::mpi::datatype::{Data, dense_size};
use crate::mpi::op;
use crate::mpi::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct Bytes {
    pub(super) start: *mut u8,
    pub(super) len: usize,
}

impl Bytes {
    pub(super) const EMPTY: Self = Self { start: core::ptr::dangling_mut(), len: 0 };

    /// Up to `len` bytes from `offset`: as many as there are.
    #[inline(always)]
    pub(super) fn part(self, offset: usize, len: usize) -> Self {
        let offset = offset.min(self.len);
        Self { start: self.start.wrapping_add(offset), len: len.min(self.len - offset) }
    }

    #[inline(always)]
    pub(super) fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.start.addr(), other.start.addr());
        a.max(b) < (a + self.len).min(b + other.len)
    }

    /// Copies as many bytes as both have. They may overlap.
    #[inline(always)]
    pub(super) fn copy_from(self, source: Self) {
        if self.len.min(source.len) != 0 && self.start != source.start {
            // SAFETY: both are valid for the call, and no reference covers either.
            unsafe {
                Exposed::new(self.start, self.len)
                    .copy_from(Exposed::new(source.start, source.len));
            }
        }
    }

    /// Copies equally many bytes into a mailbox, with the stores that `choice` finds faster.
    pub(super) fn stream_from(
        self,
        source: Self,
        choice: &mut PayloadCopy,
        now: impl Fn() -> Instant,
    ) {
        let head = self.start.addr().wrapping_neg() % LINE;
        let len = self.len.saturating_sub(head) / LINE * LINE;
        let [from, to] = [source, self].map(|bytes| NonNull::new(bytes.part(head, len).start));
        let (Some(from), Some(to), true) = (from, to, choice.stages(len)) else {
            return self.copy_from(source);
        };
        self.part(0, head).copy_from(source);
        // SAFETY: both have these whole lines, the target's are aligned, and no reader has it yet.
        unsafe { choice.copy(now, from, to, len) };
        self.part(head + len, LINE).copy_from(source.part(head + len, LINE));
    }

    /// `self = source ∘ self`, for two that are apart and equally long.
    #[inline(always)]
    pub(super) fn combine(self, source: Self, how: &Reduction) -> Result {
        if self.len == 0 {
            return Ok(());
        }
        debug_assert!(!self.overlaps(source));
        // SAFETY: both are valid for the call and apart, and nobody else writes either meanwhile.
        let (target, source) = unsafe {
            (
                slice::from_raw_parts_mut(self.start, self.len),
                slice::from_raw_parts(source.start, source.len),
            )
        };
        Ok(how.apply::<u8>(target, source)?)
    }
}

/// A buffer, with a block for each member. All may have the same one.
#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    all: Bytes,
    /// Unless there are ranges: the bytes from one block to the next, and those of each.
    step: usize,
    len: usize,
    ranges: &'a [Range<usize>],
}

/// Room for the ranges of a call's two buffers.
pub(super) type Ranges = [heapless::Vec<Range<usize>, MOST_MEMBERS>; 2];

impl<'a> Blocks<'a> {
    const EMPTY: Self = Self::whole(Bytes::EMPTY);

    #[inline(always)]
    const fn whole(all: Bytes) -> Self {
        Self { all, step: 0, len: all.len, ranges: &[] }
    }

    fn staged(stage: &'a Stage) -> Self {
        let start = stage.bytes.start().unwrap_or(Address::NULL).pointer();
        let (all, second) = (Bytes { start, len: stage.bytes.len() }, stage.range(1));
        Self { all, step: second.start, len: second.len(), ranges: stage.ranges() }
    }

    /// The program's own memory, if the arguments are good and the type is plain.
    #[inline(always)]
    fn plain(
        side: &Side,
        (rank, members): (c_int, c_int),
        ranges: &'a mut heapless::Vec<Range<usize>, MOST_MEMBERS>,
    ) -> Option<Self> {
        let bytes = |count: i64| {
            let len = Data::plain(side.address, count, side.datatype)?.len();
            Some(Bytes { start: side.address.pointer(), len })
        };
        match side.partition {
            Partition::One(count) => Some(Self::whole(bytes(count)?)),
            Partition::Own(counts) => Some(Self::whole(bytes(counts.get(rank)?)?)),
            Partition::Even(count) => {
                let (all, len) = (bytes(count.checked_mul(members.wide())?)?, bytes(count)?.len);
                Some(Self { all, step: len, len, ranges: &[] })
            }
            Partition::Consecutive(counts) | Partition::Varied(counts, _) => {
                let (size, mut most) = (dense_size(side.datatype)?, 0);
                for member in 0..members {
                    let count = counts.get(member).filter(|&count| count >= 0)?;
                    let first = match side.partition {
                        Partition::Varied(_, starts) => starts.get(member).filter(|&at| at >= 0)?,
                        _ => most,
                    };
                    let end = first.checked_add(count)?;
                    most = most.max(end);
                    // If these wrap, `bytes` refuses the whole.
                    let offset = |index: i64| (index as usize).wrapping_mul(size);
                    ranges.push(offset(first)..offset(end)).ok()?;
                }
                Some(Self { all: bytes(most)?, step: 0, len: 0, ranges })
            }
            Partition::Typed(..) => None,
        }
    }

    #[inline(always)]
    pub(super) fn of(&self, member: usize) -> Bytes {
        let (offset, len) = match self.ranges.get(member) {
            Some(range) => (range.start, range.end - range.start),
            None => (member * self.step, self.len),
        };
        Bytes { start: self.all.start.wrapping_add(offset), len }
    }

    #[inline(always)]
    pub(super) fn lengths(&self) -> impl Iterator<Item = usize> {
        self.ranges.iter().map(Range::len)
    }
}

/// Some of a communicator's members, with a bit for each. It iterates in the order of the ranks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Members(pub(super) u64);

impl Members {
    #[inline(always)]
    pub(super) fn range(ranks: Range<usize>) -> Self {
        let below = |rank: usize| !u64::MAX.unbounded_shl(rank as u32);
        Self(below(ranks.end) & !below(ranks.start))
    }

    #[inline(always)]
    pub(super) fn has(self, member: usize) -> bool {
        self.0 >> member & 1 != 0
    }

    #[inline(always)]
    pub(super) fn without(self, member: usize) -> Self {
        Self(self.0 & !(1 << member))
    }
}

impl Iterator for Members {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let member = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(member)
    }
}

impl DoubleEndedIterator for Members {
    #[inline(always)]
    fn next_back(&mut self) -> Option<usize> {
        let member = self.0.checked_ilog2()? as usize;
        *self = self.without(member);
        Some(member)
    }
}

/// One member's part in a collective.
pub(in crate::mpi::collective) struct Call<'a> {
    pub(super) role: Role,
    /// Whether the blocks may differ in length.
    pub(super) ranged: bool,
    pub(super) in_place: bool,
    /// Who gets this member's data, and whose data it gets. Either may include itself.
    pub(super) targets: Members,
    pub(super) sources: Members,
    pub(super) sent: Blocks<'a>,
    pub(super) received: Blocks<'a>,
    pub(super) reduction: Option<&'a Reduction>,
}

impl<'a> Call<'a> {
    /// With no `input` the call is in place, as one of the core's is.
    #[inline(always)]
    fn new(
        role: Role,
        members: usize,
        ranged: bool,
        (input, output): (Option<Blocks<'a>>, Blocks<'a>),
        reduction: Option<&'a Reduction>,
    ) -> Self {
        let [targets, sources] = role.partners(members).map(Members::range);
        let own = || output.of(role.rank);
        let (sent, received) = match (input, role.kind) {
            (Some(input), _) => (input, output),
            (None, Kind::Gather(_) | Kind::Allgather) => (Blocks::whole(own()), output),
            (None, Kind::Scatter(_)) => (output, Blocks::whole(own())),
            (None, Kind::ReduceScatter) => (output, Blocks::whole(output.all.part(0, own().len))),
            (None, _) => (output, output),
        };
        let in_place = input.is_none();
        Self { role, ranged, in_place, targets, sources, sent, received, reduction }
    }

    /// The call on a job's stages.
    pub(in crate::mpi::collective) fn staged(
        role: Role,
        members: usize,
        ranged: bool,
        (input, output): (Option<&'a Stage>, &'a Stage),
        reduction: Option<&'a Reduction>,
    ) -> Self {
        let buffers = (input.map(Blocks::staged), Blocks::staged(output));
        Self::new(role, members, ranged, buffers, reduction)
    }

    /// The call on the program's own buffers, if its arguments are good and its types plain.
    #[inline(always)]
    pub(super) fn plain(
        Collective { kind, send, receive, op }: &Collective,
        role: Role,
        members: c_int,
        [sent, received]: &'a mut Ranges,
    ) -> Option<Self> {
        let reduction = match op {
            Some(op) => Some(op::plain(*op, send.datatype).filter(|how| how.is_commutative())?),
            None => None,
        };
        let (gives, takes) = match kind {
            Kind::Scatter(_) => (role.is_root, true),
            Kind::Gather(_) | Kind::Reduce(_) => (true, role.is_root),
            Kind::ExclusiveScan => (true, role.rank > 0),
            _ => (true, true),
        };
        let place = (role.rank as c_int, members);
        let in_place = |side: &Side| side.address == Address::IN_PLACE;
        let buffers = match kind {
            Kind::Barrier => (None, Blocks::EMPTY),
            Kind::Broadcast(_) => (None, Blocks::plain(send, place, sent)?),
            Kind::Scatter(_) if gives && in_place(receive) => {
                (None, Blocks::plain(send, place, sent)?)
            }
            _ if in_place(send) && takes && !matches!(kind, Kind::Scatter(_)) => {
                let own = Side { address: receive.address, ..*send };
                (None, Blocks::plain(if op.is_some() { &own } else { receive }, place, received)?)
            }
            _ => {
                let input = if gives { Blocks::plain(send, place, sent)? } else { Blocks::EMPTY };
                let output =
                    if takes { Blocks::plain(receive, place, received)? } else { Blocks::EMPTY };
                if input.all.overlaps(output.all) {
                    return None;
                }
                (Some(input), output)
            }
        };
        let ranged = send.is_ranged() || receive.is_ranged();
        Some(Self::new(role, members as usize, ranged, buffers, reduction))
    }

    /// Whether each target gets a block of its own.
    #[inline(always)]
    pub(super) fn is_personalised(&self) -> bool {
        matches!(self.role.kind, Kind::Scatter(_) | Kind::Alltoall | Kind::ReduceScatter)
    }

    /// Whether none of this member's sources needs its data, so that they may be calls ahead.
    #[inline(always)]
    pub(super) fn is_one_way(&self) -> bool {
        self.sources.without(self.role.rank).0 & self.targets.0 == 0
            && self.role.kind != Kind::Barrier
    }

    /// Whether only the two members of each pair know the length of their block.
    #[inline(always)]
    pub(super) fn is_pairwise(&self) -> bool {
        self.ranged && matches!(self.role.kind, Kind::Gather(_) | Kind::Scatter(_) | Kind::Alltoall)
    }

    /// Whether the block that this member gives itself has another length than the one it takes.
    #[inline(always)]
    pub(super) fn is_inconsistent(&self) -> bool {
        let own = self.role.rank;
        self.targets.has(own)
            && self.sources.has(own)
            && self.sent.of(own).len != self.received.of(own).len
    }
}
