//! The record of one collective on one member, from its call to its end.
//!
//! It waits behind its group's earlier ones, begins with recursive doubling, and if its data is long
//! goes on to a data phase. It has scratch memory only while it runs.

use super::data_phase::Terms;
use super::doubling::Doubling;
use super::early::EarlyArrivals;
use super::fast_path::Handover;
use super::memory::{Buffer, Memory, SHORT, UserBuffers};
use super::offload;
use super::packet::{Header, Opcode};
use super::plan::{Kind, Plan};
use super::schedule::TRANSFERS;
use super::scratch::{Contents, Scratch};
use crate::context::Counter;
use crate::context::wire::Incoming;
use crate::group::Members;
use crate::hal::Device;
use crate::{ErrorKind, Port, Rank, Result};

/// The bytes of each scratch buffer when memory is short, unless an element is longer.
const LEAST_BUFFER: usize = 64;

/// Who takes part in a collective.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    /// Names the collective in packets. Those of one channel run one after another.
    pub(super) channel: u64,
    pub(super) members: Members<'a>,
    pub(super) rank: u32,
}

/// Who hears of the end.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    /// A blocking call, which frees the record.
    Caller,
    Handle(Counter),
    /// The blocking call has returned.
    Nobody,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Queued,
    Doubling,
    Data,
    Finished,
}

/// How an attempt to send ended, from least to most in need of another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Over,
    /// For a packet.
    Waiting,
    /// For room in a ring, or for budget.
    Stalled,
    Sent,
}

/// What both phases work with while a collective advances.
pub(super) struct Scope<'a, D: Device> {
    pub(super) port: &'a mut Port<D>,
    pub(super) early: &'a mut EarlyArrivals,
    pub(super) team: &'a Team<'static>,
    pub(super) plan: &'a Plan,
    pub(super) memory: Memory<'a>,
    mark: u64,
    pub(super) work: usize,
    /// A node whose ring was full.
    full: Option<Rank>,
}

impl<D: Device> Scope<'_, D> {
    /// Whether a handshake for this collective may have been dropped.
    #[inline]
    pub(super) fn may_have_dropped(&self) -> bool {
        self.early.drops() != self.mark
    }

    /// Notes that there was no room for a packet to `peer`.
    pub(super) fn stall(&mut self, peer: Rank) -> Status {
        self.full = Some(peer);
        Status::Stalled
    }
}

pub(super) struct Operation {
    pub(super) team: Team<'static>,
    /// The slot in the group table that keeps the members' list. With none, the caller keeps it.
    pub(super) group: Option<u32>,
    pub(super) owner: Owner,
    pub(super) phase: Phase,
    pub(super) plan: Plan,
    pub(super) user: UserBuffers,
    pub(super) scratch: Scratch,
    /// Once the collective has finished, its failure is the outcome.
    pub(super) doubling: Doubling,
    /// How many handshakes the node had dropped when the group's previous collective began. No
    /// member can have sent one for this collective before then.
    pub(super) mark: u64,
}

impl Operation {
    pub(super) fn outcome(&self) -> Option<Result> {
        (self.phase == Phase::Finished).then(|| self.doubling.failure.map_or(Ok(()), Err))
    }

    pub(super) fn awaited(&mut self) -> Option<Rank> {
        match (self.phase, self.scratch.parts().0) {
            (Phase::Data, Some((data, room))) => data.awaited(room),
            _ => self.doubling.awaited(),
        }
    }

    /// Has `take` give the best or the least scratch memory, with buffers of at most `limit` bytes,
    /// and puts this member's value or terms there. With none, the collective fails on all members.
    #[inline]
    pub(super) fn prepare(
        &mut self,
        limit: usize,
        take: impl FnOnce([Contents; 2]) -> Result<Scratch>,
    ) {
        if self.doubling.failure.is_none() {
            self.doubling.failure = match self.plan.short_len(self.team.members.size()) {
                Some(0) => None,
                Some(len) => self.prepare_short(len, take).err(),
                None => self.prepare_long(limit, take).err(),
            };
        }
    }

    #[inline]
    fn prepare_short(
        &mut self,
        len: usize,
        take: impl FnOnce([Contents; 2]) -> Result<Scratch>,
    ) -> Result {
        self.scratch = take([Contents { transfers: 0, two: true, buffer: len as u32 }; 2])?;
        let memory = Memory { user: &self.user, scratch: self.scratch.parts().1 };
        let (piece, offset) = self.plan.short_input(&self.user, self.team.rank);
        if piece.len < len {
            memory.scratch[0].write(&[0; SHORT]);
        }
        memory.copy(piece, Buffer::Work.piece(offset, piece.len));
        Ok(())
    }

    fn prepare_long(
        &mut self,
        limit: usize,
        take: impl FnOnce([Contents; 2]) -> Result<Scratch>,
    ) -> Result {
        let (wanted, longest) = self.plan.buffered(&self.user, &self.team);
        let transfers = match self.plan.kind {
            Kind::Broadcast | Kind::Gather | Kind::Scatter | Kind::Alltoall => {
                (2 * (self.team.members.size() as usize - 1)).clamp(2, TRANSFERS)
            }
            _ => 2,
        };
        let least = LEAST_BUFFER.max(self.plan.reduction.element_size());
        let choices = [(transfers, limit), (2, least)].map(|(transfers, limit)| Contents {
            transfers: transfers as u8,
            two: self.plan.needs_both_buffers(&self.user),
            buffer: wanted.min(limit) as u32,
        });
        self.scratch = take(choices)?;
        if let (Some((data, _)), [work, _]) = self.scratch.parts() {
            data.terms = Terms::new(longest, (work.len() < wanted).then_some(work.len() as u32));
        }
        Ok(())
    }

    /// Takes a packet if it is for the present step, and says so.
    #[inline]
    pub(super) fn take(&mut self, header: Header, packet: &Incoming<'_>) -> bool {
        let (state, scratch) = self.scratch.parts();
        let memory = Memory { user: &self.user, scratch };
        match (self.phase, state) {
            (Phase::Doubling, state) if header.opcode == Opcode::Open => {
                let terms = state.map(|(data, _)| &mut data.terms);
                self.doubling.hear(header, packet, &self.plan, &memory, terms)
            }
            (Phase::Data, Some((data, room))) => {
                data.take(room, (header, packet), &self.plan, &memory)
            }
            _ => false,
        }
    }

    /// Does what it can now. A queued collective has been [prepared](Self::prepare), and begins: at
    /// its first round, or where the fast path has stopped.
    ///
    /// Gives the work done. If it has stalled, also gives the node whose ring is full, or this node
    /// if only the budget has run out.
    #[inline]
    pub(super) fn advance<D: Device>(
        &mut self,
        port: &mut Port<D>,
        early: &mut EarlyArrivals,
        handover: Option<&Handover<'_>>,
        budget: usize,
    ) -> (usize, Option<Rank>) {
        if let Err(lost) = self.team.members.check_alive(port.node()) {
            // Each member finds this for itself, and sends nothing on the group's channel again.
            (self.phase, self.doubling.failure) = (Phase::Finished, Some(lost));
            return (0, None);
        }
        let Self { ref team, ref plan, ref user, mark, .. } = *self;
        let (mut state, scratch) = self.scratch.parts();
        let memory = Memory { user, scratch };
        let mut scope = Scope { port, early, team, plan, memory, mark, work: 0, full: None };
        let mut terms = state.as_mut().map(|(data, _)| &mut data.terms);
        if self.phase == Phase::Queued {
            self.phase = Phase::Doubling;
            let first = if offload::applies(scope.port, team.channel) { offload::ROUND } else { 0 };
            let start = handover.map_or((first, false), |handover| {
                scratch[0].copy_from(handover.value);
                (handover.round, handover.sent)
            });
            self.doubling.enter(start, &mut scope, terms.as_deref_mut());
        }
        let mut status = Status::Over;
        if self.phase == Phase::Doubling {
            status = self.doubling.advance(&mut scope, terms);
        }
        if status == Status::Over && self.doubling.failure.is_none() {
            if let Some((data, room)) = state {
                self.phase = Phase::Data;
                status = data.advance(room, &mut scope, budget);
                self.doubling.failure = data.failures.error.filter(|_| status == Status::Over);
            } else {
                let (piece, offset) = plan.short_output(user, team.rank);
                memory.copy(Buffer::Work.piece(offset, piece.len), piece);
            }
        }
        if status == Status::Over {
            self.phase = Phase::Finished;
        }
        let node = scope.full.unwrap_or(scope.port.endpoint().rank);
        (scope.work, (status == Status::Stalled).then_some(node))
    }

    /// Lets go of all that is the caller's, which includes its own reduction function. The
    /// collective goes on, so that the members stay in step, and fails where it needed any of that.
    pub(super) fn release_early(&mut self, node: Rank) {
        let error = ErrorKind::Abandoned.at(node);
        self.user = UserBuffers::NONE;
        if let Some((data, _)) = self.scratch.parts().0 {
            data.failures.lose_data(error);
        } else if self.plan.kind != Kind::Barrier
            && (self.phase == Phase::Queued || !self.plan.reduction.is_named())
        {
            self.doubling.failure.get_or_insert(error);
        }
        if self.group.is_none() && self.team.members.entries() > 0 {
            // Without the caller's list it cannot find its peers. With none, it ends at once.
            (self.team.members, self.team.rank) = (Members::only(node), 0);
            self.doubling = Doubling::new(Some(error));
        }
    }
}
