//! The memory that a collective works on: the caller's two buffers and two of its own.
//!
//! Invariant: the caller's buffers are reached only through their pins, and the ranges of a [`Partition`]
//! only while the pins are there; [`Memory::release`] ends both. The two fixed buffers start out
//! uninitialised, and a schedule reads only what it has written since the last failure.
#![expect(unsafe_code, reason = "reduces through raw pointers, and keeps borrowed ranges")]

use core::alloc::Layout;
use core::ops::Range;

use crate::reduce::Reduction;
use crate::region::{Exposed, Pinned};
use crate::{Arena, ErrorKind, Result};

/// The most bytes that travel in the opening.
pub(super) const SHORT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Buffer {
    Input,
    Output,
    /// A partial result.
    Work,
    /// What has arrived and is still to be combined.
    Stage,
}

impl Buffer {
    #[inline]
    pub(super) const fn piece(self, start: usize, len: usize) -> Piece {
        Piece { buffer: self, start, len }
    }
}

/// Some bytes of one of the buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) buffer: Buffer,
    pub(super) start: usize,
    pub(super) len: usize,
}

impl Piece {
    pub(super) const NONE: Self = Buffer::Work.piece(0, 0);

    /// Up to `len` bytes from `offset`: as many as there are.
    #[inline]
    pub(super) fn part(self, offset: usize, len: usize) -> Self {
        let offset = offset.min(self.len);
        self.buffer.piece(self.start + offset, len.min(self.len - offset))
    }
}

/// What bytes do to those that they land on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Merge {
    Replace,
    /// They are the left operand, from lower ranks.
    Before,
    /// They are the right operand.
    After,
}

impl Merge {
    /// Merges `stage` into `to`, which is apart from it. It is spoilt if it is the right operand.
    #[inline(always)]
    pub(super) fn apply(self, to: Exposed<'_>, stage: Exposed<'_>, reduction: &Reduction) {
        let count = reduction.elements_in(to.len().min(stage.len()));
        // SAFETY: both have `count` elements.
        let apply = |target: Exposed<'_>, source: Exposed<'_>| unsafe {
            reduction.apply_raw(target.as_ptr(), source.as_ptr(), count);
        };
        match self {
            Self::Replace => to.copy_from(stage),
            Self::Before => apply(to, stage),
            Self::After => {
                apply(stage, to);
                to.copy_from(stage);
            }
        }
    }
}

/// The checked form of [`Blocks`](super::Blocks).
#[derive(Clone, Copy)]
pub(super) struct Partition<'a> {
    pub(super) buffer: Buffer,
    pub(super) ranges: Option<&'a [Range<usize>]>,
    /// The bytes that the ranges count in, or with none the length of a block.
    pub(super) unit: usize,
}

impl Partition<'_> {
    pub(super) const NONE: Self = Self { buffer: Buffer::Work, ranges: None, unit: 0 };

    #[inline]
    pub(super) fn block(&self, rank: u32) -> Piece {
        let rank = rank as usize;
        let range = self.ranges.map_or(rank..rank + 1, |ranges| ranges[rank].clone());
        self.buffer.piece(range.start * self.unit, range.len() * self.unit)
    }
}

pub(super) struct Memory {
    input: Option<Pinned>,
    output: Option<Pinned>,
    /// The blocks that are received, and those that are sent.
    partitions: [Partition<'static>; 2],
    work: Exposed<'static>,
    stage: Exposed<'static>,
}

impl Memory {
    pub(super) const NONE: Self = Self {
        input: None,
        output: None,
        partitions: [Partition::NONE; 2],
        work: Exposed::EMPTY,
        stage: Exposed::EMPTY,
    };

    pub(super) fn new(segment: usize, arena: &mut Arena) -> Result<Self> {
        let layout = Layout::from_size_align(segment, 64).map_err(|_| ErrorKind::BadSize)?;
        let [work, stage] = [arena.bytes(layout)?, arena.bytes(layout)?].map(|bytes| {
            // SAFETY: the arena gives the bytes for good, and nothing else reaches them.
            unsafe { Exposed::new(bytes.as_mut_ptr().cast(), segment) }
        });
        Ok(Self { work, stage, ..Self::NONE })
    }

    /// # Safety
    ///
    /// The ranges of `partitions` stay valid and unchanged until [`release`](Self::release).
    #[inline]
    pub(super) unsafe fn lend(
        &mut self,
        input: Option<Pinned>,
        output: Pinned,
        partitions: [Partition<'_>; 2],
    ) {
        (self.input, self.output) = (input, Some(output));
        // SAFETY: the caller's promise, and they are lent out only as long as `self` is borrowed.
        self.partitions = unsafe {
            core::mem::transmute::<[Partition<'_>; 2], [Partition<'static>; 2]>(partitions)
        };
    }

    /// Lets go of all that is the caller's. Its buffers and blocks are empty from now on.
    #[inline]
    pub(super) fn release(&mut self) {
        (self.input, self.output, self.partitions) = (None, None, [Partition::NONE; 2]);
    }

    #[inline]
    pub(super) fn is_released(&self) -> bool {
        self.output.is_none()
    }

    pub(super) fn received(&self) -> &Partition<'_> {
        &self.partitions[0]
    }

    pub(super) fn sent(&self) -> &Partition<'_> {
        &self.partitions[1]
    }

    /// The length of each fixed buffer.
    #[inline]
    pub(super) fn segment(&self) -> usize {
        self.work.len()
    }

    #[inline]
    pub(super) fn at(&self, piece: Piece) -> Exposed<'_> {
        let buffer = match piece.buffer {
            Buffer::Input => self.input.as_ref().map_or(Exposed::EMPTY, Pinned::memory),
            Buffer::Output => self.output.as_ref().map_or(Exposed::EMPTY, Pinned::memory),
            Buffer::Work => self.work,
            Buffer::Stage => self.stage,
        };
        buffer.part(piece.start, piece.len)
    }

    #[inline]
    pub(super) fn copy(&self, from: Piece, to: Piece) {
        if from != to && from.len > 0 {
            self.at(to).copy_from(self.at(from));
        }
    }

    /// Merges the start of the stage into `to`. The stage is spoilt if it is the right operand.
    #[inline]
    pub(super) fn merge_stage(&self, to: Piece, merge: Merge, reduction: &Reduction) {
        merge.apply(self.at(to), self.stage.part(0, to.len), reduction);
    }

    /// Merges `bytes` into `to`. Unless they replace it, they are whole elements that fit the stage.
    #[inline]
    pub(super) fn merge(&self, bytes: &[u8], to: Piece, merge: Merge, reduction: &Reduction) {
        let target = self.at(to);
        match merge {
            Merge::Replace => target.write(bytes),
            Merge::After if !reduction.is_commutative() => {
                self.stage.write(bytes);
                self.merge_stage(to.part(0, bytes.len()), merge, reduction);
            }
            _ => {
                let count = reduction.elements_in(target.len().min(bytes.len()));
                // SAFETY: both have `count` elements, and a kernel only reads its source.
                unsafe { reduction.apply_raw(target.as_ptr(), bytes.as_ptr(), count) };
            }
        }
    }
}
