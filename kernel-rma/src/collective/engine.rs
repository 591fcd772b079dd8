//! The layer on its context: the table of collectives, their order, and where packets go.

use super::barrier::Barriers;
use super::early::EarlyArrivals;
use super::fast_path::Handover;
use super::operation::{Operation, Owner, Phase};
use super::packet::{Header, Opcode};
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::group::{Lease, Table};
use crate::hal::{Channel, Device};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, Error, ErrorKind, Port, Rank, Result, Runtime, Step};

/// How much a collective may send on being started or given a packet, before `advance` takes over.
const BURST: usize = 32;
const SMALLEST_BUFFER: usize = 512;

pub(crate) struct Collectives<D: Device> {
    pub(super) engine: PortCell<Engine>,
    pub(super) barriers: Barriers<D>,
}

pub(super) struct Engine {
    operations: &'static mut [Operation],
    /// Indices of operations: the first `used` in the order of their calls, and then the free ones.
    order: &'static mut [u16],
    used: usize,
    groups: Table,
    early: EarlyArrivals,
}

impl<D: Device> Slot<D> for slot::Collectives {
    type State = Collectives<D>;
}

impl<D: Device> Collectives<D> {
    pub(crate) fn attach(
        port: &mut Port<D>,
        capacity: &Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let Capacity { collectives, collective_buffer: segment, .. } = *capacity;
        if !(1..=usize::from(u16::MAX)).contains(&collectives) || segment < SMALLEST_BUFFER {
            return Err(ErrorKind::BadSize.into());
        }
        let mut groups = Table::new(capacity, arena)?;
        groups.reserve(0)?;
        let operations = Operation::table(collectives, segment, arena)?;
        let order = arena.slice(collectives, |index| index as u16)?;
        let early = EarlyArrivals::new(capacity.early_arrivals, arena)?;
        let engine = PortCell::new(port, Engine { operations, order, used: 0, groups, early });
        let layer = &*arena.place(Self { engine, barriers: Barriers::new() })?;
        port.attach(ServiceId::Collective, layer);
        Ok(layer)
    }
}

impl<D: Device> Runtime<D> {
    pub(crate) fn groups<R>(&self, access: impl FnOnce(&mut Table) -> R) -> R {
        self.engine(|engine, _| access(&mut engine.groups))
    }

    pub(super) fn engine<R>(&self, access: impl FnOnce(&mut Engine, &mut Port<D>) -> R) -> R {
        self.context().lock(|context| self.collectives().engine.with(context, access))
    }
}

impl Engine {
    /// The operation that the next [`enqueue`](Self::enqueue) takes, or whom the oldest waits for.
    #[inline]
    pub(super) fn vacant(&mut self) -> Result<&mut Operation> {
        match self.order.get(self.used) {
            Some(&index) => Ok(&mut self.operations[usize::from(index)]),
            None => Err(ErrorKind::Again.concerning(self.awaited(self.order[0].into()))),
        }
    }

    /// Puts the vacant operation, which has been filled in, behind all others.
    #[inline]
    pub(super) fn enqueue(&mut self) -> usize {
        let index = usize::from(self.order[self.used]);
        self.used += 1;
        let operation = &mut self.operations[index];
        operation.phase = Phase::Queued;
        if let Some((lease, _)) = operation.group {
            self.groups.hold(lease);
        }
        index
    }

    /// The parked handshakes, if a collective of this group could begin at once with none in doubt.
    #[inline]
    pub(super) fn if_idle(&mut self, group: Lease) -> Option<&mut EarlyArrivals> {
        let idle = self.used == 0 && self.groups.mark(group) == self.early.drops();
        idle.then_some(&mut self.early)
    }

    /// As [`launch`](Self::launch), for the only operation, whose opening is under way.
    pub(super) fn take_over<D: Device>(
        &mut self,
        port: &mut Port<D>,
        index: usize,
        handover: Handover<'_>,
    ) {
        self.operations[index].resume(port, &mut self.early, handover);
        self.drive_briefly(port, index);
    }

    /// Begins a new operation, unless its group is busy with an earlier one.
    #[inline]
    pub(super) fn launch<D: Device>(&mut self, port: &mut Port<D>, index: usize) {
        match self.running(self.operations[index].channel) {
            Some(first) if first != index => self.name_awaited(port, first),
            _ => self.drive_briefly(port, index),
        }
    }

    /// The outcome of a blocking call's operation once it has one, which frees its slot.
    #[inline]
    pub(super) fn collect<D: Device>(
        &mut self,
        port: &mut Port<D>,
        index: usize,
    ) -> Option<Result> {
        let Phase::Finished(outcome) = self.operations[index].phase else { return None };
        self.vacate(port, index);
        Some(outcome)
    }

    /// Gives up a blocking call's operation, and says whom it was waiting for.
    #[cold]
    pub(super) fn abandon<D: Device>(&mut self, port: &mut Port<D>, index: usize) -> Option<Rank> {
        let awaited = self.awaited(index);
        if self.collect(port, index).is_none() {
            self.operations[index].abandon(port.endpoint().rank);
            port.mark_ready(ServiceId::Collective);
        }
        awaited
    }

    /// Ends a blocking call's operation that has no group, and so does not know all its members.
    #[cold]
    pub(super) fn fail(&mut self, index: usize, error: Error) {
        let operation = &mut self.operations[index];
        if operation.group.is_none() && !operation.is_finished() {
            (operation.phase, operation.stalled) = (Phase::Finished(Err(error)), false);
            operation.clear();
        }
    }

    pub(super) fn awaited(&self, index: usize) -> Option<Rank> {
        self.operations[self.running(self.operations[index].channel)?].awaited()
    }

    #[inline]
    fn in_order(&self) -> impl Iterator<Item = (usize, &Operation)> {
        let indices = self.order[..self.used].iter().map(|&index| usize::from(index));
        indices.map(|index| (index, &self.operations[index]))
    }

    /// A channel's oldest unfinished operation: the only one that runs.
    #[inline]
    fn running(&self, channel: u64) -> Option<usize> {
        let mut operations = self.in_order();
        operations.find(|(_, op)| op.channel == channel && !op.is_finished()).map(|found| found.0)
    }

    /// Drives an operation from outside `poll`.
    #[inline]
    fn drive_briefly<D: Device>(&mut self, port: &mut Port<D>, index: usize) {
        if self.drive(port, index, BURST).1 {
            port.mark_ready(ServiceId::Collective);
        }
    }

    /// Advances an operation, and as each ends the next of its group. Gives the work done, and
    /// whether the last has stalled.
    fn drive<D: Device>(
        &mut self,
        port: &mut Port<D>,
        mut index: usize,
        budget: usize,
    ) -> (usize, bool) {
        let mut work = 0;
        loop {
            let operation = &mut self.operations[index];
            let (channel, lease) = (operation.channel, operation.group.map(|group| group.0));
            let drops = self.early.drops();
            let mark = || lease.map_or(0, |lease| self.groups.replace_mark(lease, drops));
            work += operation.advance(port, &mut self.early, mark, budget);
            let Phase::Finished(outcome) = operation.phase else {
                let stalled = operation.stalled;
                self.name_awaited(port, index);
                return (work, stalled);
            };
            operation.clear();
            lease.into_iter().for_each(|lease| self.groups.let_go(lease));
            match operation.owner {
                Owner::Caller => {}
                Owner::Nobody => self.vacate(port, index),
                Owner::Handle(counter) => {
                    port.tell(counter, outcome);
                    self.vacate(port, index);
                }
            }
            work += 1;
            let Some(next) = self.running(channel) else { return (work, false) };
            index = next;
        }
    }

    /// Tells the handles of a running operation, and of those behind it, whom it waits for.
    #[inline]
    fn name_awaited<D: Device>(&self, port: &mut Port<D>, running: usize) {
        let running = &self.operations[running];
        for (_, operation) in self.in_order().filter(|(_, op)| op.channel == running.channel) {
            if let Owner::Handle(counter) = operation.owner
                && let Some(peer) = running.awaited()
            {
                port.set_awaited(counter, peer);
            }
        }
    }

    #[inline]
    fn vacate<D: Device>(&mut self, port: &mut Port<D>, index: usize) {
        if self.used == self.order.len() {
            // Another core may be asleep, waiting for the slot.
            port.mark_ready(ServiceId::Collective);
        }
        self.used -= 1;
        for place in 0..self.used {
            if usize::from(self.order[place]) == index {
                self.order.swap(place, place + 1);
            }
        }
    }

    #[inline]
    fn take<D: Device>(
        &mut self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
    ) -> Result<(), ErrorKind> {
        let header = Header::of(packet.head);
        match self.running(header.channel) {
            Some(index) if self.operations[index].take(header, packet) => {
                self.drive_briefly(port, index)
            }
            _ if header.opcode == Opcode::Data || header.flags.answers => {
                return Err(ErrorKind::Malformed);
            }
            _ => self.early.park(packet)?,
        }
        Ok(())
    }

    fn resume<D: Device>(&mut self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        let (mut work, mut left) = (0, false);
        // From the back, since an operation that ends takes only itself and later ones off the list.
        for place in (0..self.used).rev() {
            let index = usize::from(self.order[place]);
            if self.operations[index].stalled {
                let (done, stalled) = self.drive(port, index, budget.saturating_sub(work).max(1));
                (work, left) = (work + done, left || stalled);
            }
        }
        (work, left)
    }
}

impl<D: Device> Service<D> for Collectives<D> {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        let taken = match channel {
            Channel::Request => self.engine.with(port, |engine, port| engine.take(port, packet)),
            _ => Err(ErrorKind::Malformed),
        };
        if let Err(kind) = taken {
            port.note_refusal(packet.from, kind);
        }
        Step::Done
    }

    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        self.engine.with(port, |engine, port| engine.resume(port, budget))
    }

    fn end_lost(&self, port: &mut Port<D>) -> usize {
        self.engine.with(port, |engine, port| {
            for &index in &engine.order[..engine.used] {
                let operation = &mut engine.operations[usize::from(index)];
                let doomed = operation.group.is_some_and(|g| g.1.check_alive(port.node()).is_err());
                if doomed && matches!(operation.phase, Phase::Doubling | Phase::Data) {
                    // Its next turn ends it.
                    operation.stalled = true;
                    port.mark_ready(ServiceId::Collective);
                }
            }
            0
        })
    }

    fn shut_down(&self, port: &mut Port<D>) {
        self.engine.with(port, |engine, port| {
            for &index in &engine.order[..engine.used] {
                engine.operations[usize::from(index)].give_up_memory(port.endpoint().rank);
            }
        });
    }
}
