//! The schedules of the collectives that only move data. It goes straight from one member's buffer to
//! its place in another's.

use core::ops::Range;

use super::tree::Tree;
use super::{Step, TRANSFERS};
use crate::collective::memory::Buffer;
use crate::collective::transfer::{Role, Stream};

/// The `index`th run of `width` numbers below `end`.
fn window(index: usize, width: usize, end: u32) -> Option<Range<u32>> {
    let start = u32::try_from(index * width).ok().filter(|&start| start < end)?;
    Some(start..end.min(start + width as u32))
}

impl Step<'_> {
    /// One step, down a tree. Each packet is passed on as it arrives.
    pub(super) fn broadcast(&mut self, index: usize) -> Option<()> {
        (index == 0).then(|| {
            let (tree, data) = (Tree::new(&self.place, self.plan.root), self.result);
            tree.parent.into_iter().for_each(|parent| self.receive(parent, data));
            let role = if tree.parent.is_some() { Role::Relay } else { Role::Send };
            tree.children.iter().rev().for_each(|&child| self.transfer(child, role, data.into()));
        })
    }

    /// The root hears from several members at a time.
    pub(super) fn gather(&mut self, index: usize) -> Option<()> {
        let (root, source, blocks) = (self.plan.root, self.source, self.memory.user.received());
        if self.place.rank != root {
            return (index == 0).then(|| self.send(root, source));
        }
        for rank in window(index, TRANSFERS, self.place.size())? {
            match blocks.block(rank) {
                block if rank == root => self.copy(source, block),
                block => self.receive(rank, block),
            }
        }
        Some(())
    }

    /// The root sends to several members at a time.
    pub(super) fn scatter(&mut self, index: usize) -> Option<()> {
        let (root, result, blocks) = (self.plan.root, self.result, self.memory.user.sent());
        if self.place.rank != root {
            return (index == 0).then(|| self.receive(root, result));
        }
        for rank in window(index, TRANSFERS, self.place.size())? {
            match blocks.block(rank) {
                block if rank == root => self.copy(block, result),
                block => self.send(rank, block),
            }
        }
        Some(())
    }

    /// On a grid, round the ring of each axis in status, with all that the axes before have gathered.
    /// Elsewhere each member doubles the run of blocks that it has, from its own upwards.
    pub(super) fn allgather(&mut self, index: usize) -> Option<()> {
        let (place, blocks) = (self.place, self.memory.user.received());
        let run = |first, count| Stream::blocks(&blocks, first, count, place.size());
        if index == 0 {
            self.copy(self.source, blocks.block(place.rank));
        }
        let mut step = u32::try_from(index).ok()?;
        let Some(grid) = place.grid() else {
            let have = 1u32.checked_shl(step).filter(|&have| have < place.size())?;
            let count = have.min(place.size() - have);
            self.send(place.below(have), run(place.rank, count));
            self.receive(place.above(have), run(place.above(have), count));
            return Some(());
        };
        for axis in grid {
            if let Some(later) = step.checked_sub(axis.len - 1) {
                step = later;
                continue;
            }
            let (ring, corner) = (axis.ring(place.rank), place.rank - place.rank % axis.stride);
            self.send(ring.up, run(axis.shift(corner, axis.len - step), axis.stride));
            self.receive(ring.down, run(axis.shift(corner, axis.len - step - 1), axis.stride));
            return Some(());
        }
        None
    }

    /// Each member sends to the one `n` ranks up, for several `n` at a time.
    pub(super) fn alltoall(&mut self, index: usize) -> Option<()> {
        let (place, sent, received) =
            (self.place, self.memory.user.sent(), self.memory.user.received());
        for distance in window(index, TRANSFERS / 2, place.size())? {
            let (to, from) = (place.above(distance), place.below(distance));
            if distance == 0 {
                self.copy(sent.block(to), received.block(from));
            } else {
                self.send(to, sent.block(to));
                self.receive(from, received.block(from));
            }
        }
        Some(())
    }

    /// In round `n`, the members whose ranks add up to `n` swap their blocks, a segment at a time.
    pub(super) fn alltoall_in_place(&mut self, index: usize) -> Option<()> {
        let (place, full) = (self.place, self.segment);
        let segments = self.longest.div_ceil(full);
        let round =
            u32::try_from(index.checked_div(segments)?).ok().filter(|&n| n < place.size())?;
        let peer = (round + place.size() - place.rank) % place.size();
        if peer != place.rank {
            let piece = self.memory.user.received().block(peer).part(index % segments * full, full);
            let saved = Buffer::Work.piece(0, piece.len);
            self.copy(piece, saved);
            self.send(peer, saved);
            self.receive(peer, piece);
        }
        Some(())
    }
}
