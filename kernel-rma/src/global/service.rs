//! Attaches the layer's protocols to a context.

use super::call::{CALL, Calls};
use super::lock::Locks;
use crate::context::Counter;
use crate::context::service::{Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, Port, Result, Step};

/// The layer's state on one node.
pub(crate) struct Global<D: Device> {
    pub(super) calls: Calls<D>,
    pub(crate) locks: Locks,
}

impl<D: Device> Slot<D> for slot::Global {
    type State = Global<D>;
}

impl<D: Device> Global<D> {
    pub(crate) fn attach(
        port: &mut Port<D>,
        capacity: &Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let locks = Locks::new(port, capacity.lock_waits, arena)?;
        let calls = Calls::new(port, capacity, arena)?;
        let global = &*arena.place(Self { calls, locks })?;
        port.attach(ServiceId::Global, global);
        Ok(global)
    }
}

impl<D: Device> Service<D> for Global<D> {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        if packet.head.small < CALL {
            self.locks.packet(port, channel, packet)
        } else {
            self.calls.packet(port, channel, packet)
        }
    }

    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool) {
        let (locks, calls) = (self.locks.poll(port), self.calls.poll(port, budget));
        (locks.0 + calls.0, locks.1 || calls.1)
    }

    fn abandon(&self, port: &mut Port<D>, counter: Counter) {
        self.calls.abandon(port, Some(counter));
    }

    fn describe_wait(&self, port: &mut Port<D>, counter: Counter) {
        port.noted_lock = self.locks.describe_wait(port, counter);
    }

    fn end_lost(&self, port: &mut Port<D>) -> usize {
        self.locks.end_lost(port) + self.calls.end_lost(port)
    }

    fn shut_down(&self, port: &mut Port<D>) {
        self.calls.abandon(port, None);
    }
}
