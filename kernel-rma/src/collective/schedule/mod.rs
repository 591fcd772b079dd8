//! Who sends what to whom in each step of a long collective.
//!
//! A schedule is a function of the step's number, and keeps no state. Its peers and its number of
//! steps depend only on what all members have agreed, never on one's blocks, so that a member
//! whose memory is gone still meets every peer. Each buffer has one writer in a step, so the order in
//! which packets arrive cannot change a result.

mod moves;
mod reductions;
mod shape;
mod tree;

pub(super) use shape::{Cube, Position};

use super::memory::{Memory, Merge, Piece};
use super::plan::{Kind, Plan};
use super::transfer::{Role, Stream, Transfer};
use crate::hal::Topology;

/// The most transfers of a step: one for each link of a node.
pub(super) const TRANSFERS: usize = 2 * Topology::MAX_DIMENSIONS;

/// A step that is being opened. Its local work is done at once, before any transfer moves.
pub(super) struct Step<'a> {
    pub(super) plan: &'a Plan,
    pub(super) memory: &'a Memory<'a>,
    pub(super) place: Position<'a>,
    /// Whether the group spans machines, where no call is abandoned and a handshake costs a trip.
    pub(super) on_network: bool,
    /// What this member contributes, and what it gets, each as one piece.
    pub(super) source: Piece,
    pub(super) result: Piece,
    /// The longest block that any member moves in place.
    pub(super) longest: usize,
    /// The most bytes that every member's scratch buffer takes: some whole elements.
    pub(super) segment: usize,
    /// Whether all data so far has arrived.
    pub(super) has_data: bool,
    /// How many of the step's transfers have run in earlier batches.
    pub(super) skip: usize,
    /// How many transfers the step has so far.
    pub(super) count: usize,
    /// Room for this batch, whose length is even so that a send stays with its receive.
    pub(super) room: &'a mut [Transfer],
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
        // What an earlier batch has received is all there, and needs no relay.
        let role = if role == Role::Relay && self.skip > 0 { Role::Send } else { role };
        if let Some(place) = self.count.checked_sub(self.skip).and_then(|i| self.room.get_mut(i)) {
            let (peer, refuses) = (self.place.members.at(rank), self.memory.user.is_released());
            *place = Transfer::new(peer, role, stream, refuses);
        }
        self.count += 1;
    }

    /// Drops the handshakes of a step with one peer, whose data cannot come early: that peer begins the
    /// step only once it has all that this member had to send before it. Both call this alike.
    fn skip_handshakes(&mut self) {
        self.room.iter_mut().take(self.count).for_each(Transfer::skip_handshake);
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
        if self.has_data && self.skip == 0 {
            self.memory.copy(from, to);
        }
    }

    fn merge_stage(&self, to: Piece, merge: Merge) {
        if self.has_data && self.skip == 0 {
            self.memory.merge_stage(to, merge, &self.plan.reduction);
        }
    }

    /// The offset and length of segment `index` of `len` bytes.
    fn segment(&self, index: usize, len: usize) -> Option<(usize, usize)> {
        let offset = index.checked_mul(self.segment).filter(|&offset| offset < len)?;
        Some((offset, self.segment.min(len - offset)))
    }
}
