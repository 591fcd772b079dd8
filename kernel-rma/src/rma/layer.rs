//! The layer's state, and how it attaches to a context.

use kernel_rma_hal::atomic::AtomicU8;

use heapless::Vec;

use super::queue::Queue;
use crate::context::Counter;
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::reduce::{CustomType, Table};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, ErrorKind, Port, Result, Runtime, Step};

/// How many types a caller can add.
const TYPES: usize = 16;

pub(crate) struct Rma {
    pub(super) queue: PortCell<Queue>,
    pub(super) types: PortCell<Vec<CustomType, TYPES>>,
    pub(super) reductions: Table<'static>,
    /// The bits of the rights to this node's whole address space.
    pub(super) address_space: AtomicU8,
}

impl<D: Device> Slot<D> for slot::OneSided {
    type State = Rma;
}

impl Rma {
    pub(crate) fn attach<D: Device>(
        port: &mut Port<D>,
        capacity: &Capacity,
        reductions: Table<'_>,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let queue = PortCell::new(port, Queue::new(capacity.queued, arena)?);
        let types = PortCell::new(port, Vec::new());
        let reductions = match reductions {
            Table::Every(kernel) => Table::Every(kernel),
            Table::Named(list) => Table::Named(arena.slice(list.len(), |index| list[index])?),
        };
        let layer =
            &*arena.place(Self { queue, types, reductions, address_space: AtomicU8::new(0) })?;
        port.attach(ServiceId::Rma, layer);
        Ok(layer)
    }
}

impl<D: Device> Service<D> for Rma {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        match channel {
            Channel::Request => return self.serve(port, packet),
            Channel::Reply => self.queue.with(port, |queue, port| queue.take(port, packet)),
            Channel::User => port.answer(packet, Err(ErrorKind::Malformed)),
        }
        Step::Done
    }

    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        self.queue.with(port, |queue, port| queue.poll(port, budget))
    }

    fn abandon(&self, port: &mut Port<D>, counter: Counter) {
        self.queue.with(port, |queue, port| queue.abandon(port, counter));
    }

    fn end_lost(&self, port: &mut Port<D>) -> usize {
        self.queue.with(port, |queue, port| queue.end_lost(port))
    }

    fn shut_down(&self, port: &mut Port<D>) {
        self.queue.with(port, |queue, _| queue.shut_down());
    }
}

impl<D: Device> Runtime<D> {
    /// Lets peers accumulate elements of `ty` on this node. It replaces a type with the same number.
    /// Every node adds it before any uses it.
    ///
    /// # Errors
    /// `OutOfTypes` after 16.
    pub fn add_type(&self, ty: CustomType) -> Result {
        self.context().lock(|context| {
            self.one_sided().types.with(context, |types, _| {
                types.retain(|other| other.number() != ty.number());
                types.push(ty).or(Err(ErrorKind::OutOfTypes.into()))
            })
        })
    }
}
