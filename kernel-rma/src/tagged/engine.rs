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
//! No step but the get takes a slot in flight.
//!
//! Invariant: records and cells are read and written only by whoever has the context's port.
#![expect(unsafe_code, reason = "lets the context's exclusion guard linked records")]

use core::iter;

use super::envelope::op;
use super::list::List;
use super::pool::Pool;
use super::receive::Stall;
use super::record::{Record, Stage};
use super::unexpected::{Held, Unexpected};
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, Endpoint, ErrorKind, Port, Rank, Result, Step};

pub(super) struct Engine {
    /// The first waiting send to each node.
    pub(super) queued: List<Record>,
    pub(super) offered: List<Record>,
    pub(super) posted: List<Record>,
    pub(super) landing: List<Record>,
    pub(super) fetching: List<Record>,
    /// Matched offers whose `PULL` has found no room, each with the length to ask for. They are
    /// apart from their receives, so that a sender is released also if its receiver gives up.
    pub(super) unasked: List<Held>,
    pub(super) unexpected: Unexpected,
    pub(super) stall: Option<Stall>,
    pub(super) pool: Pool,
    /// The number of the latest send that has a record. It is never 0 again.
    pub(super) serial: u32,
    /// Whether an offered record may have a `RECALL` to send.
    pub(super) recalls_due: bool,
}

// SAFETY: the module's invariant.
unsafe impl Send for Engine {}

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
            queued: List::new(),
            offered: List::new(),
            posted: List::new(),
            landing: List::new(),
            fetching: List::new(),
            unasked: List::new(),
            unexpected: Unexpected::new(),
            stall: None,
            pool: Pool::new(),
            // Just short of the wrap, so that every job soon crosses it.
            serial: u32::MAX - 2,
            recalls_due: false,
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

/// Has the other threads that wait on the context look again, after a change outside `advance`.
pub(super) fn rouse<D: Device>(port: &mut Port<D>) {
    port.mark_ready(ServiceId::Tagged);
}

impl Engine {
    /// Ends a record that is on no list. Its owner may free it as soon as the port is let go.
    #[inline]
    pub(super) fn end<D: Device>(
        &self,
        port: &mut Port<D>,
        record: &Record,
        outcome: Result<(), ErrorKind>,
    ) {
        record.stage.set(Stage::Done(outcome));
        if let Some(slot) = record.slot.get() {
            self.pool.end(port, slot, record.outcome().unwrap_or(Ok(())));
        }
    }

    /// The result of a record that has ended, or else why a wait for it goes on or ends.
    #[inline]
    pub(super) fn outcome<D: Device>(&self, port: &mut Port<D>, record: &Record) -> Result<Result> {
        record.outcome().ok_or_else(|| match record.stage.get() {
            Stage::Posted => self.not_yet(port, record.pattern.get().awaited),
            _ => ErrorKind::Again.at(record.node.get()),
        })
    }

    /// Withdraws a record that no peer knows of, and says whether it was one.
    pub(super) fn cancel<D: Device>(&self, port: &mut Port<D>, record: &Record) -> bool {
        let unmatched = matches!(record.stage.get(), Stage::Posted | Stage::Queued);
        if unmatched {
            self.withdraw(port, record, ErrorKind::Cancelled);
            rouse(port);
        }
        unmatched
    }

    /// Takes a record off its list, whatever it has done so far, and ends it with `cause`.
    #[cold]
    pub(super) fn withdraw<D: Device>(
        &self,
        port: &mut Port<D>,
        record: &Record,
        cause: ErrorKind,
    ) {
        let found = match record.stage.get() {
            Stage::Queued => self.unqueue(record),
            Stage::Offered => self.offered.remove(record),
            Stage::Posted => self.posted.remove(record),
            Stage::Landing => self.landing.remove(record),
            Stage::Fetching => self.fetching.remove(record),
            Stage::Done(_) => false,
        };
        if found {
            self.end(port, record, Err(cause));
        }
    }
}

impl<D: Device> Service<D> for Tagged {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        let step = self.0.with(port, |engine, port| match (channel, packet.head.small) {
            (Channel::User, op::EAGER | op::OFFER) => engine.take_notice(port, packet),
            (Channel::Request, op::PULL) => Ok(engine.serve_pull(port, packet)),
            (Channel::Reply, op::DATA | op::GONE) => engine.take_data(port, packet),
            (Channel::User, op::RECALL) => Ok(engine.take_recall(port, packet)),
            (Channel::Reply, op::RECALLED) => Ok(engine.take_recalled(port, packet)),
            _ => Err(ErrorKind::Malformed),
        });
        step.unwrap_or_else(|kind| {
            port.note_refusal(packet.from, kind);
            Step::Done
        })
    }

    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        self.0.with(port, |engine, port| {
            let recalls = if engine.recalls_due { engine.run_recalls(port) } else { 0 };
            let work =
                engine.ask_again(port) + engine.run_fetches(port) + engine.run_queue(port, budget);
            let idle =
                engine.unasked.is_empty() && engine.fetching.is_empty() && engine.queued.is_empty();
            (work + recalls, !idle || engine.recalls_due)
        })
    }

    /// A get ends by itself, and a receive from any source goes on.
    fn end_lost(&self, port: &mut Port<D>) -> usize {
        self.0.with(port, |engine, port| {
            let (node, mut work) = (port.node(), 0);
            let lost = |record: &'static Record| {
                record.awaited().filter(|&peer| node.is_lost(peer)).map(|peer| (record, peer))
            };
            for list in [&engine.queued, &engine.offered, &engine.posted, &engine.landing] {
                while let Some((record, peer)) = list.iter().find_map(lost) {
                    record.node.set(peer);
                    engine.withdraw(port, record, ErrorKind::Unreachable);
                    work += 1;
                }
            }
            work
        })
    }

    fn shut_down(&self, port: &mut Port<D>) {
        self.0.with(port, |engine, port| {
            let Engine { queued, offered, posted, landing, fetching, .. } = &*engine;
            for list in [queued, offered, posted, landing, fetching] {
                for record in iter::from_fn(|| list.iter().next()) {
                    engine.withdraw(port, record, ErrorKind::ShutDown);
                }
            }
        });
    }
}
