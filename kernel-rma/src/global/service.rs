//! Attaches the layer's protocols to a context.

use super::lock::Locks;
use crate::context::service::{Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::{Arena, Capacity, Port, Result, Step};

/// The layer's state on one node.
pub(crate) struct Global {
    pub(crate) locks: Locks,
}

impl Global {
    pub(crate) fn attach<D: Device>(
        port: &mut Port<D>,
        capacity: &Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let locks = Locks::new(port, capacity.lock_waits, arena)?;
        let global = &*arena.place(Self { locks })?;
        port.attach(ServiceId::Global, global);
        Ok(global)
    }
}

impl<D: Device> Service<D> for Global {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        self.locks.packet(port, channel, packet)
    }

    fn poll(&self, port: &mut Port<D>, _budget: usize) -> (usize, bool) {
        self.locks.poll(port)
    }
}
