//! One collective on one member, from its call to its end: it is queued behind its group's earlier
//! ones, opens, and if its data is long has a body.

use super::Call;
use super::data_phase::DataPhase;
use super::doubling::Doubling;
use super::early::EarlyArrivals;
use super::fast_path::Handover;
use super::memory::Memory;
use super::packet::{Header, Opcode};
use super::plan::{Facts, Kind, Plan};
use super::schedule::Position;
use super::transfer::Failures;
use crate::context::Counter;
use crate::context::wire::Incoming;
use crate::group::{Lease, Members};
use crate::hal::Device;
use crate::{Arena, ErrorKind, Port, Rank, Result};

/// Who takes part in a collective.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    pub(crate) channel: u64,
    pub(crate) members: Members<'a>,
    pub(crate) rank: u32,
    /// The group, and its own copy of the members. Without one, only short data can travel.
    pub(crate) group: Option<(Lease, Members<'static>)>,
    /// Why this member cannot do its part. It ends the collective on all.
    pub(crate) failure: Option<ErrorKind>,
}

/// Who hears of the end.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    /// A blocking call, which frees the slot.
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
    Finished(Result),
}

/// How a turn ended, from least to most in need of another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Over,
    /// For a packet.
    Waiting,
    /// For room in a ring, or for budget.
    Stalled,
    Sent,
}

/// What the opening and the body work with during a turn.
pub(super) struct Scope<'a, D: Device> {
    pub(super) port: &'a mut Port<D>,
    pub(super) early: &'a mut EarlyArrivals,
    pub(super) channel: u64,
    pub(super) plan: &'a Plan,
    pub(super) memory: &'a Memory,
    mark: u64,
    pub(super) work: usize,
}

impl<D: Device> Scope<'_, D> {
    /// Whether a handshake for this collective may have been dropped.
    #[inline]
    pub(super) fn may_have_dropped(&self) -> bool {
        self.early.drops() != self.mark
    }
}

pub(super) struct Operation {
    pub(super) channel: u64,
    pub(super) group: Option<(Lease, Members<'static>)>,
    pub(super) rank: u32,
    pub(super) owner: Owner,
    pub(super) phase: Phase,
    pub(super) stalled: bool,
    /// How many handshakes the node had dropped when the group's previous collective began. No member
    /// can have sent one for this collective before then.
    mark: u64,
    pub(super) plan: Plan,
    pub(super) memory: Memory,
    pub(super) doubling: Doubling,
    data_phase: DataPhase,
}

impl Operation {
    /// `len` free operations, each with two buffers of `segment` bytes.
    pub(super) fn table(
        len: usize,
        segment: usize,
        arena: &mut Arena,
    ) -> Result<&'static mut [Self]> {
        let plan = Plan::new(&Call::Barrier, &Facts { size: 1, rank: 0, input: None, output: 0 })?;
        let table = arena.slice(len, |_| Self {
            channel: 0,
            group: None,
            rank: 0,
            owner: Owner::Nobody,
            phase: Phase::Finished(Ok(())),
            stalled: false,
            mark: 0,
            plan,
            memory: Memory::NONE,
            doubling: Doubling::new(),
            data_phase: DataPhase::default(),
        })?;
        for operation in &mut *table {
            operation.memory = Memory::new(segment, arena)?;
        }
        Ok(table)
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Finished(_))
    }

    pub(super) fn awaited(&self) -> Option<Rank> {
        if self.phase == Phase::Data { self.data_phase.awaited() } else { self.doubling.awaited() }
    }

    /// Takes a packet if it is for the present step, and says so.
    #[inline]
    pub(super) fn take(&mut self, header: Header, packet: &Incoming<'_>) -> bool {
        match (self.phase, header.opcode) {
            (Phase::Doubling, Opcode::Open) => {
                self.doubling.hear(header, packet, &self.plan, &self.memory)
            }
            (Phase::Data, _) => self.data_phase.take(header, packet, &self.plan, &self.memory),
            _ => false,
        }
    }

    /// Does what it can now, and says how much. `mark` lets a queued collective begin.
    #[inline]
    pub(super) fn advance<D: Device>(
        &mut self,
        port: &mut Port<D>,
        early: &mut EarlyArrivals,
        mark: impl FnOnce() -> u64,
        budget: usize,
    ) -> usize {
        if let Some(Err(lost)) = self.group.map(|group| group.1.check_alive(port.node())) {
            // Each member finds this for itself, and sends nothing on the group's channel again.
            (self.phase, self.stalled) = (Phase::Finished(Err(lost)), false);
            return 0;
        }
        let begins = self.phase == Phase::Queued;
        if begins {
            (self.phase, self.mark) = (Phase::Doubling, mark());
        }
        let Self { channel, mark, ref plan, ref memory, .. } = *self;
        let mut scope = Scope { port, early, channel, plan, memory, mark, work: 0 };
        if begins {
            self.doubling.begin(&mut scope);
        }
        let mut status = Status::Over;
        if self.phase == Phase::Doubling {
            status = self.doubling.advance(&mut scope);
            if status == Status::Over {
                self.phase = match self.doubling.conclude(plan, memory) {
                    Ok(Some(longest)) => {
                        self.data_phase.begin(longest);
                        Phase::Data
                    }
                    outcome => Phase::Finished(outcome.map(drop)),
                };
            }
        }
        if self.phase == Phase::Data {
            let members = self.group.map_or(Members::EMPTY, |group| group.1);
            let place =
                Position { members, rank: self.rank, topology: scope.port.node().topology() };
            status = self.data_phase.advance(&mut scope, place, budget);
            if status == Status::Over {
                self.phase = Phase::Finished(self.data_phase.failures.error.map_or(Ok(()), Err));
            }
        }
        self.stalled = status == Status::Stalled;
        scope.work
    }

    /// Begins a queued collective whose opening is under way, with no handshake in doubt.
    pub(super) fn resume<D: Device>(
        &mut self,
        port: &mut Port<D>,
        early: &mut EarlyArrivals,
        handover: Handover<'_>,
    ) {
        (self.phase, self.mark) = (Phase::Doubling, early.drops());
        let Self { channel, mark, ref plan, ref memory, .. } = *self;
        self.doubling
            .resume(&mut Scope { port, early, channel, plan, memory, mark, work: 0 }, handover);
    }

    /// Makes a finished operation ready for its next use.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.memory.release();
        self.data_phase.failures = Failures::default();
    }

    /// Lets go of the caller's memory early. What was to come from it fails at the other members.
    pub(super) fn give_up_memory(&mut self, node: Rank) {
        let error = ErrorKind::Abandoned.at(node);
        self.memory.release();
        self.data_phase.failures.lose_data(error);
        if self.phase == Phase::Queued && self.plan.kind != Kind::Barrier {
            self.doubling.fail(error);
        }
    }

    /// Goes on without the caller, so that the members stay in step.
    pub(super) fn abandon(&mut self, node: Rank) {
        self.give_up_memory(node);
        (self.owner, self.stalled) = (Owner::Nobody, self.phase != Phase::Queued);
    }
}
