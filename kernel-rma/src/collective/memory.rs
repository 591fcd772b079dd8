//! The memory that a collective works on: the caller's two buffers, and two scratch buffers.

use super::Blocks;
use super::scratch::{combine, combine_bytes};
use crate::reduce::Reduction;
use crate::region::{Exposed, Pinned};

/// The most bytes of data that travel in the handshakes of recursive doubling.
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

/// What arriving bytes do to those that they land on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Merge {
    Replace,
    /// They are the left operand, from lower ranks.
    Before,
    /// They are the right operand.
    After,
}

impl Merge {
    /// Merges `stage` into `to`. If `stage` is the right operand, it is overwritten too.
    #[inline(always)]
    pub(super) fn apply(self, to: Exposed<'_>, stage: Exposed<'_>, reduction: &Reduction) {
        match self {
            Self::Replace => to.copy_from(stage),
            Self::Before => combine(reduction, to, stage),
            Self::After => {
                combine(reduction, stage, to);
                to.copy_from(stage);
            }
        }
    }
}

/// A buffer's block for each rank. With no ranges, the unit is the length of a block.
#[derive(Clone, Copy)]
pub(super) struct Partition<'a>(Buffer, Blocks<'a>);

impl Partition<'_> {
    #[inline]
    pub(super) fn block(&self, rank: u32) -> Piece {
        let (Self(buffer, Blocks { ranges, unit }), rank) = (*self, rank as usize);
        let range = ranges.map_or(rank..rank + 1, |ranges| ranges[rank].clone());
        buffer.piece(range.start * unit, range.len() * unit)
    }
}

/// The caller's buffers, until the collective ends or the caller takes them back.
pub(super) struct UserBuffers {
    /// `None` if the collective works in place.
    pub(super) input: Option<Pinned>,
    pub(super) output: Option<Pinned>,
    /// The blocks that are received, and those that are sent. They have been checked.
    pub(super) blocks: [Blocks<'static>; 2],
}

impl UserBuffers {
    pub(super) const NONE: Self = Self { input: None, output: None, blocks: [Blocks::EMPTY; 2] };

    #[inline]
    pub(super) fn is_released(&self) -> bool {
        self.output.is_none()
    }

    #[inline]
    pub(super) fn is_in_place(&self) -> bool {
        self.input.is_none()
    }

    #[inline]
    pub(super) fn whole_output(&self) -> Piece {
        Buffer::Output.piece(0, self.output.as_ref().map_or(0, |output| output.memory().len()))
    }

    /// In place, this is the output.
    #[inline]
    pub(super) fn whole_input(&self) -> Piece {
        match &self.input {
            Some(input) => Buffer::Input.piece(0, input.memory().len()),
            None => self.whole_output(),
        }
    }

    #[inline]
    pub(super) fn received(&self) -> Partition<'_> {
        Partition(Buffer::Output, self.blocks[0])
    }

    #[inline]
    pub(super) fn sent(&self) -> Partition<'_> {
        Partition(self.whole_input().buffer, self.blocks[1])
    }
}

/// All four buffers of a running collective.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    pub(super) user: &'a UserBuffers,
    /// The work buffer and the stage.
    pub(super) scratch: [Exposed<'a>; 2],
}

impl Memory<'_> {
    #[inline]
    pub(super) fn at(&self, piece: Piece) -> Exposed<'_> {
        let buffer = match piece.buffer {
            Buffer::Input => self.user.input.as_ref().map_or(Exposed::EMPTY, Pinned::memory),
            Buffer::Output => self.user.output.as_ref().map_or(Exposed::EMPTY, Pinned::memory),
            Buffer::Work => self.scratch[0],
            Buffer::Stage => self.scratch[1],
        };
        buffer.part(piece.start, piece.len)
    }

    #[inline]
    pub(super) fn copy(&self, from: Piece, to: Piece) {
        if from != to && from.len > 0 {
            self.at(to).copy_from(self.at(from));
        }
    }

    /// Merges the start of the stage into `to`, as [`Merge::apply`] does.
    #[inline]
    pub(super) fn merge_stage(&self, to: Piece, merge: Merge, reduction: &Reduction) {
        merge.apply(self.at(to), self.scratch[1].part(0, to.len), reduction);
    }

    /// Merges `bytes` into `to`. They are whole elements, and fit the stage unless they commute.
    #[inline]
    pub(super) fn merge(&self, bytes: &[u8], to: Piece, merge: Merge, reduction: &Reduction) {
        if merge == Merge::After && !reduction.is_commutative() {
            self.scratch[1].write(bytes);
            self.merge_stage(to.part(0, bytes.len()), merge, reduction);
        } else {
            combine_bytes(reduction, self.at(to), bytes);
        }
    }
}
