//! Who sends what to whom in each step of a long collective.
//!
//! A schedule is a function of the step's number, and keeps no state. Its peers and its number of
//! steps depend only on what the opening has agreed, never on a member's blocks, so that a member
//! whose memory is gone still meets every peer. Each buffer has one writer in a step, so the order in
//! which packets arrive cannot change a result.

mod moves;
mod reductions;
mod shape;
mod tree;

pub(super) use shape::{Cube, Position};

use super::data_phase::Transfers;
use super::memory::{Memory, Merge, Piece};
use super::plan::{Kind, Plan};
use super::transfer::{Role, Stream, Transfer};
use crate::hal::Topology;

/// The most transfers of a step: one for each link of a node.
pub(super) const TRANSFERS: usize = 2 * Topology::MAX_DIMENSIONS;

/// A step that is being opened. Its local work is done at once, before any transfer moves.
pub(super) struct Step<'a> {
    pub(super) plan: &'a Plan,
    pub(super) memory: &'a Memory,
    pub(super) place: Position<'a>,
    pub(super) longest: usize,
    /// Whether all data so far has arrived.
    pub(super) sound: bool,
    pub(super) transfers: &'a mut Transfers,
}

impl Step<'_> {
    /// Opens step `index`, which may have no transfers, or gives `None` past the last.
    pub(super) fn open(&mut self, index: usize) -> Option<()> {
        match self.plan.kind {
            Kind::Barrier => None,
            Kind::Broadcast => self.broadcast(index),
            Kind::Reduce => self.reduce(index),
            Kind::Allreduce => self.allreduce(index),
            Kind::Scan | Kind::ExclusiveScan => self.scan(index),
            Kind::Gather => self.gather(index),
            Kind::Scatter => self.scatter(index),
            Kind::Allgather => self.allgather(index),
            Kind::Alltoall => self.alltoall(index),
            Kind::AlltoallInPlace => self.alltoall_in_place(index),
            Kind::ReduceScatter => self.reduce_scatter(index),
        }
    }

    fn transfer(&mut self, rank: u32, role: Role, stream: Stream) {
        let transfer = Transfer::new(self.place.members.at(rank), role, stream, self.memory);
        assert!(
            self.transfers.push(transfer).is_ok(),
            "no step has more transfers than a node has links"
        );
    }

    fn send(&mut self, to: u32, stream: impl Into<Stream>) {
        self.transfer(to, Role::Send, stream.into());
    }

    fn receive(&mut self, from: u32, stream: impl Into<Stream>) {
        self.transfer(from, Role::Receive(Merge::Replace), stream.into());
    }

    /// Combines a peer's data into `piece`, on the side where its rank lies. Once a step at most.
    fn combine(&mut self, from: u32, piece: Piece) {
        let merge = if from < self.place.rank { Merge::Before } else { Merge::After };
        self.transfer(from, Role::Receive(merge), piece.into());
    }

    fn copy(&self, from: Piece, to: Piece) {
        if self.sound {
            self.memory.copy(from, to);
        }
    }

    fn merge_stage(&self, to: Piece, merge: Merge) {
        if self.sound {
            self.memory.merge_stage(to, merge, &self.plan.reduction);
        }
    }

    /// The offset and length of segment `index` of `len` bytes: as many whole elements as fit a
    /// fixed buffer.
    fn segment(&self, index: usize, len: usize) -> Option<(usize, usize)> {
        let reduction = &self.plan.reduction;
        let full = reduction.elements_in(self.memory.segment()) * reduction.element_size();
        let offset = index.checked_mul(full).filter(|&offset| offset < len)?;
        Some((offset, full.min(len - offset)))
    }
}
