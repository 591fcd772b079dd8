//! The layer on its context: it admits collectives, runs each group's in order, and routes packets.

use super::barrier::Barriers;
use super::doubling::Doubling;
use super::early::EarlyArrivals;
use super::fast_path::Handover;
use super::memory::{SHORT, UserBuffers};
use super::operation::{Operation, Owner, Phase};
use super::packet::{Header, Opcode};
use super::plan::Plan;
use super::run::Request;
use super::schedule::TRANSFERS;
use super::scratch::{Contents, LONGEST_BUFFER, Pool, Scratch};
use super::table::Table;
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::group::{self, Lease};
use crate::hal::{Channel, Device};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, Error, ErrorKind, Port, Rank, Result, Runtime, Step};

/// How much a collective may send on being started or given a packet, before `advance` takes over.
const BURST: usize = 32;
/// The most groups, and the most collectives, that a [`Capacity`] can ask for.
const MOST: usize = 1 << 24;
/// The most scratch memory that a [`Capacity`] can ask for each group.
const MOST_GROUP_SCRATCH: usize = 1 << 16;

pub(crate) struct Collectives<D: Device> {
    pub(super) engine: PortCell<Engine>,
    pub(super) barriers: Barriers<D>,
}

pub(super) struct Engine {
    table: Table,
    pub(super) groups: group::Table,
    pool: Pool,
    /// The longest scratch buffer.
    buffer: usize,
    early: EarlyArrivals,
    /// How many nodes had been lost at the last look.
    lost: usize,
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
        let Capacity { groups, collectives, collective_buffer: buffer, group_scratch, .. } =
            *capacity;
        if ![groups, collectives].iter().all(|len| (1..=MOST).contains(len))
            || !(SHORT..=LONGEST_BUFFER).contains(&buffer)
            || group_scratch > MOST_GROUP_SCRATCH
        {
            return Err(ErrorKind::BadSize.into());
        }
        let largest = Contents { transfers: TRANSFERS as u8, two: true, buffer: buffer as u32 };
        let engine = Engine {
            table: Table::new(collectives + groups - 1, arena)?,
            groups: group::Table::new(capacity, arena)?,
            pool: Pool::new(largest, groups - 1, group_scratch, arena)?,
            buffer,
            early: EarlyArrivals::new(capacity.early_arrivals, arena)?,
            lost: 0,
        };
        let engine = PortCell::new(port, engine);
        let layer = &*arena.place(Self { engine, barriers: Barriers::new() })?;
        port.attach(ServiceId::Collective, layer);
        Ok(layer)
    }
}

impl<D: Device> Runtime<D> {
    pub(super) fn engine<R>(&self, access: impl FnOnce(&mut Engine, &mut Port<D>) -> R) -> R {
        let engine = &self.collectives().engine;
        self.context().lock(|context| engine.with(context, access))
    }
}

impl Engine {
    /// Checks a call and gives it a record, or does nothing. It is then to be
    /// [launched](Self::launch) with what this gives: its index, and that of its channel's first.
    ///
    /// # Errors
    /// `Again` if the table is full and one of the same group's collectives can make room.
    pub(super) fn submit<D: Device>(
        &mut self,
        port: &mut Port<D>,
        request: &Request<'_>,
        owner: Owner,
    ) -> Result<(u32, u32)> {
        let Request { team, lease, call, input, output, failure } = *request;
        port.check(port.endpoint())?;
        lease.map_or(Ok(()), Lease::check)?;
        let regions = &port.node().regions;
        let input = input.filter(|&input| input != output || input.is_empty());
        let (input, output) =
            (input.map(|span| span.pin(regions)).transpose()?, output.pin(regions)?);
        let mut plan = Plan::new(call, team.members.size(), input.is_none())?;
        if plan.reduction.element_size() > self.buffer {
            return Err(ErrorKind::TooLong.into());
        }
        if self.table.free() <= self.groups.idle() {
            self.make_room(port, team.channel)?;
        }
        let overlap = input.as_ref().is_some_and(|input| input.memory().overlaps(output.memory()));
        let mut user = UserBuffers { input, output: Some(output), ..UserBuffers::NONE };
        let failure = failure
            .or(overlap.then_some(ErrorKind::BadArgument))
            .or_else(|| plan.check(call, &mut user, &team).err());
        let place = self.table.insert(Operation {
            team,
            group: lease.map(|lease| self.groups.hold(lease)),
            owner,
            phase: Phase::Queued,
            plan,
            user,
            scratch: Scratch::NONE,
            doubling: Doubling::new(failure.map(|kind| kind.at(port.endpoint().rank))),
            mark: 0,
        });
        note!(super::race::enter(port, request, owner, place.0));
        Ok(place)
    }

    /// A table that cannot grow keeps one free record for each idle group, which only a group's
    /// first collective may take. So no group has to wait for another's.
    #[cold]
    fn make_room<D: Device>(&mut self, port: &mut Port<D>, channel: u64) -> Result {
        let allocator = port.node().allocator();
        match self.table.running(channel) {
            Some(running) if allocator.is_none() => {
                Err(ErrorKind::Again.concerning(self.table[running].awaited()))
            }
            _ if self.table.free() > 0 => Ok(()),
            _ => self.table.grow(allocator),
        }
    }

    /// The error of a call that has waited for a record in vain.
    pub(super) fn full(&self) -> Error {
        Error::full(ErrorKind::OutOfCollectives, self.table.used() + 1)
    }

    /// The early handshakes, if nothing runs and none of this group's can have been dropped.
    #[inline]
    pub(super) fn if_idle(&mut self, group: Lease) -> Option<&mut EarlyArrivals> {
        let idle = self.table.used() == 0 && self.groups.mark(group) == self.early.drops();
        idle.then_some(&mut self.early)
    }

    /// Begins a new operation, unless its group is busy with an earlier one.
    #[inline]
    pub(super) fn launch<D: Device>(
        &mut self,
        port: &mut Port<D>,
        (index, running): (u32, u32),
        handover: Option<&Handover<'_>>,
    ) {
        match index == running {
            true => self.drive_briefly(port, index, handover),
            false => self.name_awaited(port, running),
        }
    }

    /// The outcome of a blocking call's operation once it has one, which frees its record.
    #[inline]
    pub(super) fn collect(&mut self, index: u32) -> Option<Result> {
        self.table[index].outcome().inspect(|_| self.remove(index))
    }

    /// Gives up a blocking call's operation, and says whom it was waiting for.
    #[cold]
    pub(super) fn abandon<D: Device>(&mut self, port: &mut Port<D>, index: u32) -> Option<Rank> {
        note!(super::race::leave(port, index));
        let awaited = self.awaited(index);
        if self.collect(index).is_none() {
            self.table[index].release_early(port.endpoint().rank);
            self.table[index].owner = Owner::Nobody;
            self.wake(port, index);
        }
        awaited
    }

    pub(super) fn awaited(&mut self, index: u32) -> Option<Rank> {
        let running = self.table.running(self.table[index].team.channel)?;
        self.table[running].awaited()
    }

    /// Has the next `poll` drive an operation, if it is running.
    fn wake<D: Device>(&mut self, port: &mut Port<D>, index: u32) {
        if matches!(self.table[index].phase, Phase::Doubling | Phase::Data) {
            self.table.stall(index, port.endpoint().rank);
            port.mark_ready(ServiceId::Collective);
        }
    }

    /// Drives an operation from outside `poll`.
    #[inline]
    fn drive_briefly<D: Device>(
        &mut self,
        port: &mut Port<D>,
        index: u32,
        handover: Option<&Handover<'_>>,
    ) {
        if self.drive(port, index, handover, BURST).1.is_some() {
            port.mark_ready(ServiceId::Collective);
        }
    }

    /// Advances an operation that is not stalled, and as each ends the next of its group. Gives the
    /// work done, and the node that the last has stalled on.
    fn drive<D: Device>(
        &mut self,
        port: &mut Port<D>,
        mut index: u32,
        mut handover: Option<&Handover<'_>>,
        budget: usize,
    ) -> (usize, Option<Rank>) {
        let mut work = 0;
        loop {
            let operation = &mut self.table[index];
            if operation.phase == Phase::Queued {
                let drops = self.early.drops();
                operation.mark =
                    operation.group.map_or(0, |slot| self.groups.swap_mark(slot, drops));
                let (idle, allocator) = (self.groups.idle(), port.node().allocator());
                operation.prepare(self.buffer, |choices| self.pool.take(choices, idle, allocator));
            }
            let (done, stalled) = operation.advance(port, &mut self.early, handover.take(), budget);
            work += done;
            let Some(outcome) = operation.outcome() else {
                stalled.inspect(|&node| self.table.stall(index, node));
                self.name_awaited(port, index);
                return (work, stalled);
            };
            self.pool.give_back(&mut operation.scratch);
            operation.user = UserBuffers::NONE;
            let (owner, next) = (operation.owner, self.table.dequeue(index));
            match owner {
                Owner::Caller => {}
                Owner::Nobody => self.remove(index),
                Owner::Handle(counter) => {
                    port.tell(counter, outcome);
                    self.remove(index);
                }
            }
            work += 1;
            let Some(next) = next else { return (work, None) };
            index = next;
        }
    }

    /// Tells the handles of a running operation and of its group's newest whom it waits for. Those
    /// between keep the node that they were told last.
    #[inline]
    fn name_awaited<D: Device>(&mut self, port: &mut Port<D>, running: u32) {
        for index in [running, self.table.newest(running)] {
            if let Owner::Handle(counter) = self.table[index].owner
                && let Some(peer) = self.table[running].awaited()
            {
                port.set_awaited(counter, peer);
            }
        }
    }

    #[inline]
    fn remove(&mut self, index: u32) {
        self.table[index].group.inspect(|&slot| self.groups.let_go(slot));
        self.table.remove(index);
    }

    #[inline]
    fn take<D: Device>(
        &mut self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
    ) -> Result<(), ErrorKind> {
        let header = Header::of(packet.head);
        match self.table.running(header.channel) {
            Some(index) if self.table[index].take(header, packet) => {
                // A stalled one keeps its place in the queue.
                if !self.table.is_stalled(index) {
                    self.drive_briefly(port, index, None);
                }
                Ok(())
            }
            // The data of a step without handshakes, which only the budget has kept from opening.
            #[cfg(not(target_os = "none"))]
            Some(index) if header.opcode == Opcode::Data && self.table.is_stalled(index) => {
                Err(ErrorKind::Again)
            }
            _ if header.opcode == Opcode::Data || header.flags.answers => Err(ErrorKind::Malformed),
            _ => self.early.park(packet),
        }
    }

    /// Drives each stalled queue's operations in order, until one finds the same ring full again.
    fn resume<D: Device>(&mut self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        let (mut work, mut queue) = (0, self.table.take_stalled());
        while let Some(mut first) = queue {
            queue = self.table.next_stalled_queue(first);
            loop {
                let (node, rest) = self.table.unstall(first);
                let (done, stalled) =
                    self.drive(port, first, None, budget.saturating_sub(work).max(1));
                work += done;
                match rest {
                    Some(next) if stalled != Some(node) && work < budget => first = next,
                    Some(next) => break self.table.restore_stalled(next),
                    None => break,
                }
            }
        }
        (work, self.table.any_stalled())
    }
}

impl<D: Device> Service<D> for Collectives<D> {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        let taken = match channel {
            Channel::Request => self.engine.with(port, |engine, port| engine.take(port, packet)),
            _ => Err(ErrorKind::Malformed),
        };
        match taken {
            #[cfg(not(target_os = "none"))]
            Err(ErrorKind::Again) => return Step::Again,
            Err(kind) => port.note_refusal(packet.from, kind),
            Ok(()) => {}
        }
        Step::Done
    }

    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        self.engine.with(port, |engine, port| engine.resume(port, budget))
    }

    fn end_lost(&self, port: &mut Port<D>) -> usize {
        let lost = port.node().lost_runs().map(|run| run.count()).sum();
        self.engine.with(port, |engine, port| {
            if core::mem::replace(&mut engine.lost, lost) != lost {
                // Each finds out for itself whether it has lost a member, when it is driven.
                for index in engine.table.indices() {
                    if engine.table.get(index).is_some() {
                        engine.wake(port, index);
                    }
                }
            }
            0
        })
    }

    fn shut_down(&self, port: &mut Port<D>) {
        self.engine.with(port, |engine, port| {
            for index in engine.table.indices() {
                if let Some(operation) = engine.table.get(index) {
                    operation.release_early(port.endpoint().rank);
                }
            }
        });
    }
}
