//! The layer's state, and its place in the context.
//!
//! ```text
//! EAGER(envelope, data)        ->   user channel: matched, kept, or left in the ring
//!
//! OFFER(envelope, serial, len) ->   likewise; once it is matched, the receiver asks:
//!                              <-   PULL(serial, bytes), or a get and then PULL(serial, 0)
//! DATA(serial, position) ...   ->   or GONE(serial), if the sender has given up
//! ```
//!
//! The second exchange is the rendezvous protocol. No step but the get takes a slot in flight.
//!
//! An offer may instead name a place in [`SharedMemory`]. The receiver copies from there and sends
//! `COPIED` in place of `PULL`. The sender answers `INTACT` if its buffer has held the message all the
//! while, and else as it does a `PULL`.
//!
//! Records and blocks are read and written only by whoever has the context's port.

use core::cell::Cell;

use super::buffer::SharedMemory;
use super::envelope::op;
use super::free_list::Supply;
use super::key::Key;
use super::pool::Pool;
use super::queue::Queue;
use super::receive::Stall;
use super::record::{Record, STAGES, Stage, State};
use super::unexpected::{Block, Unexpected};
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::runtime::{Slot, slot};
use crate::{Allocator, Arena, Capacity, Endpoint, ErrorKind, Port, Rank, Result, Step};

pub(super) struct Engine {
    /// The unfinished records of each stage.
    queues: [Queue<Record>; STAGES],
    /// Matched offers whose `PULL` has found no room, each with the length to ask for. They are
    /// apart from their receives, so that a sender is released also if its receiver gives up.
    pub(super) unsent_pulls: Queue<Block>,
    /// The sequence number of the latest item in any of those queues.
    sequence: Cell<u64>,
    pub(super) unexpected: Unexpected,
    pub(super) stall: Option<Stall>,
    /// Whether a probe has found the message at the head of the ring.
    pub(super) head_probed: bool,
    pub(super) pool: Pool,
    pub(super) shared: SharedMemory,
    /// The number of the latest send that has a record. It is never 0 again.
    pub(super) serial: u32,
}

/// The tagged-message layer of one context.
pub(crate) struct Tagged(pub(super) PortCell<Engine>);

impl<D: Device> Slot<D> for slot::Tagged {
    type State = Tagged;
}

impl Tagged {
    pub(crate) fn attach<D: Device>(
        port: &mut Port<D>,
        capacity: &Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let mut engine = Engine {
            queues: [const { Queue::new() }; STAGES],
            unsent_pulls: Queue::new(),
            sequence: Cell::new(0),
            unexpected: Unexpected::new(),
            stall: None,
            head_probed: false,
            pool: Pool::new(),
            shared: SharedMemory::NONE,
            // Just short of the wrap, so that every job soon crosses it.
            serial: u32::MAX - 2,
        };
        engine.unexpected.extend(arena, capacity.unexpected)?;
        engine.pool.extend(arena, capacity.messages)?;
        let tagged = arena.place(Self(PortCell::new(port, engine)))?;
        port.attach(ServiceId::Tagged, tagged);
        Ok(tagged)
    }
}

/// The layer's context on `node`.
#[inline]
pub(super) fn peer<D: Device>(port: &Port<D>, node: Rank) -> Endpoint {
    node.context(port.endpoint().context)
}

/// Has the layer polled, which also makes other threads that wait on the context look again.
pub(super) fn mark_ready<D: Device>(port: &mut Port<D>) {
    port.mark_ready(ServiceId::Tagged);
}

/// A node's allocator as a supply.
#[inline]
pub(super) fn as_supply(allocator: &Option<Allocator>) -> Option<&Supply> {
    allocator.as_ref().map(|allocator| allocator as &Supply)
}

impl Engine {
    #[inline]
    pub(super) fn queue(&self, stage: Stage) -> &Queue<Record> {
        &self.queues[stage as usize]
    }

    /// The key of the next item of a class.
    #[inline]
    pub(super) fn next_key(&self, class: Key) -> Key {
        self.sequence.set(self.sequence.get() + 1);
        class.numbered(self.sequence.get())
    }

    /// Moves a record to the queue of `stage`, where `class` finds it.
    #[inline]
    pub(super) fn enqueue(&self, record: &'static Record, stage: Stage, class: Key) {
        self.set_state(record, State::Waiting(stage));
        record.key.set(self.next_key(class));
        self.queue(stage).push(record);
    }

    #[inline]
    fn set_state(&self, record: &Record, state: State) {
        if let State::Waiting(stage) = record.state.replace(state) {
            self.queue(stage).remove(record);
        }
    }

    /// Ends a record. Its owner may free it as soon as the port is let go.
    #[inline]
    pub(super) fn end<D: Device>(
        &self,
        port: &mut Port<D>,
        record: &Record,
        outcome: Result<(), ErrorKind>,
    ) {
        self.set_state(record, State::Done(outcome));
        if let Some(slot) = record.slot.get() {
            self.pool.end(port, slot, record.outcome().unwrap_or(Ok(())));
        }
    }

    /// The result of a record that has ended, or else why a wait for it goes on or ends.
    #[inline]
    pub(super) fn outcome<D: Device>(&self, port: &mut Port<D>, record: &Record) -> Result<Result> {
        poll(port, record).ok_or_else(|| match record.state.get() {
            State::Waiting(Stage::Posted) => self.not_yet(port, record.peer()),
            _ => ErrorKind::Again.at(record.node.get()),
        })
    }

    /// Ends a record with `cause`, whatever it has done so far, unless it has ended.
    #[cold]
    pub(super) fn withdraw<D: Device>(
        &self,
        port: &mut Port<D>,
        record: &Record,
        cause: ErrorKind,
    ) {
        if record.outcome().is_none() {
            self.end(port, record, Err(cause));
        }
    }
}

/// The result of a record that has ended. Otherwise it names the peer for the wait's note.
#[inline]
pub(super) fn poll<D: Device>(port: &mut Port<D>, record: &Record) -> Option<Result> {
    note!(super::race::test(port, record));
    match record.state.get() {
        State::Waiting(Stage::Posted | Stage::Offered) => port.waits_for_call_by(|_| record.peer()),
        State::Waiting(_) => port.waits_for(|_| record.peer()),
        State::Done(_) => {}
    }
    record.outcome()
}

impl<D: Device> Service<D> for Tagged {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        let step = self.0.with(port, |engine, port| match (channel, packet.head.small) {
            (Channel::User, op::EAGER | op::OFFER) => engine.take_message(port, packet),
            (Channel::Request, op::PULL | op::COPIED) => Ok(engine.serve_pull(port, packet)),
            (Channel::Reply, op::DATA | op::GONE | op::INTACT) => engine.take_data(port, packet),
            (Channel::User, op::CANCEL) => Ok(engine.serve_cancel(port, packet)),
            (Channel::Reply, op::CANCEL_REPLY) => Ok(engine.take_cancel_reply(port, packet)),
            _ => Err(ErrorKind::Malformed),
        });
        step.unwrap_or_else(|kind| {
            port.note_refusal(packet.from, kind);
            Step::Done
        })
    }

    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        self.0.with(port, |engine, port| {
            let work = engine.send_cancels(port, budget)
                + engine.send_pulls(port, budget)
                + engine.run_fetches(port)
                + engine.send_queued(port, budget);
            let stages = [Stage::Queued, Stage::Cancelling, Stage::Fetching];
            let idle = stages.into_iter().all(|stage| engine.queue(stage).is_empty());
            (work, !idle || !engine.unsent_pulls.is_empty())
        })
    }

    /// A get ends by itself, and a receive from any source goes on.
    fn end_lost(&self, port: &mut Port<D>) -> usize {
        self.0.with(port, |engine, port| {
            let (node, queues) = (port.node(), &engine.queues[..Stage::Fetching as usize]);
            let records = queues.iter().flat_map(Queue::iter);
            let lost = records.filter(|record| record.peer().is_some_and(|it| node.is_lost(it)));
            lost.map(|record| engine.withdraw(port, record, ErrorKind::Unreachable)).count()
        })
    }

    fn shut_down(&self, port: &mut Port<D>) {
        self.0.with(port, |engine, port| {
            let records = engine.queues.iter().flat_map(Queue::iter);
            records.for_each(|record| engine.withdraw(port, record, ErrorKind::ShutDown));
        });
    }
}
