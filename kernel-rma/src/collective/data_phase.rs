//! What follows the recursive doubling of a long collective: the steps of its schedule, one after
//! another, each with several transfers at once.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::memory::Memory;
use super::operation::{Scope, Status};
use super::packet::{Header, Opcode};
use super::plan::{Kind, Plan};
use super::schedule::{Position, Step};
use super::transfer::{Failures, Transfer};
use crate::Rank;
use crate::context::wire::Incoming;
use crate::hal::{Device, Queue, Route};

/// Up to so many bytes for each member, a network's collective costs its steps rather than its bytes.
const LATENCY_BOUND: u64 = 32 << 10;

/// What the members agree on before any long data moves. With these, a member that is short of
/// scratch memory makes the collective go in smaller segments, and nobody waits for memory.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Terms {
    /// The longest block that any member moves in place, or gives to an allgather.
    longest: U64,
    /// The shortest scratch buffer of any member whose data does not fit in its own.
    segment: U64,
}

impl Terms {
    pub(super) fn new(longest: usize, segment: Option<u32>) -> Self {
        let segment = segment.map_or(u64::MAX, u64::from);
        Self { longest: (longest as u64).into(), segment: segment.into() }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.longest = self.longest.get().max(other.longest.get()).into();
        self.segment = self.segment.get().min(other.segment.get()).into();
    }

    /// The most bytes that go through a scratch buffer at a time: some whole elements.
    #[inline]
    fn segment(&self, plan: &Plan) -> usize {
        let bytes = self.segment.get().try_into().unwrap_or(usize::MAX);
        plan.reduction.elements_in(bytes).max(1) * plan.reduction.element_size()
    }
}

/// Each call here is given the room for the transfers. If a step has more than fit, they run in
/// batches.
#[derive(Default)]
pub(super) struct DataPhase {
    pub(super) terms: Terms,
    pub(super) failures: Failures,
    /// The step of the next batch, and how many of its transfers have been in earlier ones.
    step: usize,
    skip: u8,
    /// How many transfers this batch has.
    len: u8,
    /// The transfer that sends next, so that all get their share of a full ring.
    next: u8,
    /// Whether the group spans machines, once a step has asked.
    on_network: Option<bool>,
}

impl DataPhase {
    pub(super) fn awaited(&self, room: &[Transfer]) -> Option<Rank> {
        let batch = &room[..self.len.into()];
        batch.iter().find(|transfer| !transfer.is_over()).map(|transfer| transfer.peer)
    }

    /// Takes a packet if one of the batch's transfers expects it, and says so.
    #[inline]
    pub(super) fn take(
        &mut self,
        room: &mut [Transfer],
        (header, packet): (Header, &Incoming<'_>),
        plan: &Plan,
        memory: &Memory<'_>,
    ) -> bool {
        let mut batch = room[..self.len.into()].iter_mut();
        match batch.find(|transfer| transfer.expects(header.opcode, packet.from.rank)) {
            Some(transfer) if header.opcode == Opcode::Data => {
                let into = (memory, &plan.reduction, self.terms.segment(plan));
                transfer.receive(header, packet.payload, into, &mut self.failures);
            }
            Some(transfer) => transfer.hear(header, packet, &mut self.failures),
            None => return false,
        }
        true
    }

    /// Sends and takes steps until it has to wait, or has done `budget` pieces of work.
    #[inline(always)]
    pub(super) fn advance<D: Device>(
        &mut self,
        room: &mut [Transfer],
        scope: &mut Scope<'_, D>,
        budget: usize,
    ) -> Status {
        let status = self.take_steps(room, scope, budget);
        scope.port.queue.send_held();
        status
    }

    fn take_steps<D: Device>(
        &mut self,
        room: &mut [Transfer],
        scope: &mut Scope<'_, D>,
        budget: usize,
    ) -> Status {
        let Scope { team, plan, memory, .. } = *scope;
        let (members, rank, segment) = (team.members, team.rank, self.terms.segment(plan));
        loop {
            match self.send(&mut room[..self.len.into()], scope, segment, budget) {
                Status::Over if scope.work >= budget => return Status::Stalled,
                Status::Over => scope.work += 1,
                status => return status,
            }
            // Every member of a group that spans machines has some peer on another.
            let is_remote = |node| scope.port.route(node).contains(Route::ANY_MEMORY);
            let on_network = D::Queue::HAS_NETWORK
                && *self.on_network.get_or_insert_with(|| members.nodes().any(is_remote));
            let each = match plan.kind {
                Kind::Allgather => self.terms.longest.get(),
                _ => (plan.len() / members.size() as usize) as u64,
            };
            let few_steps = on_network && each <= LATENCY_BOUND;
            let topology = (!few_steps).then(|| scope.port.node().topology());
            let mut step = Step {
                plan,
                memory: &memory,
                place: Position { members, rank, topology },
                on_network,
                source: plan.source(memory.user, rank),
                result: plan.result(memory.user, rank),
                longest: self.terms.longest.get().try_into().unwrap_or(usize::MAX),
                segment,
                has_data: self.failures.lost_data.is_none(),
                skip: self.skip.into(),
                count: 0,
                room,
            };
            if step.open(self.step).is_none() {
                return Status::Over;
            }
            let left = step.count - step.skip;
            (self.len, self.next) = (left.min(room.len()) as u8, 0);
            (self.step, self.skip) = match left > room.len() {
                true => (self.step, self.skip + self.len),
                false => (self.step + 1, 0),
            };
            for transfer in &mut room[..self.len.into()] {
                let (opcode, peer) = (transfer.opcodes().1, transfer.peer);
                scope.early.take(team.channel, opcode, peer, |header, packet| {
                    transfer.hear(header, packet, &mut self.failures);
                });
            }
        }
    }

    /// Lets the transfers send a packet each in turn, until none can.
    fn send<D: Device>(
        &mut self,
        batch: &mut [Transfer],
        scope: &mut Scope<'_, D>,
        segment: usize,
        budget: usize,
    ) -> Status {
        let relayed = batch.first().map_or(0, |transfer| transfer.moved);
        let (mut idle, mut worst, mut index) = (0, Status::Over, self.next);
        while idle < self.len {
            if scope.work >= budget {
                return Status::Stalled;
            }
            scope.port.queue.hold_next();
            let status = batch[usize::from(index)].send(scope, relayed, segment, &self.failures);
            index = if index + 1 < self.len { index + 1 } else { 0 };
            if status == Status::Sent {
                (idle, worst, self.next) = (0, Status::Over, index);
                scope.work += 1;
            } else {
                (idle, worst) = (idle + 1, worst.max(status));
            }
        }
        worst
    }
}
