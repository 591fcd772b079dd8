//! The layer's state, and how it attaches to a context.
//!
//! Invariant: `address_space` has a right only once the caller of `expose_address_space` has vouched
//! for every address that an operation names.
#![expect(unsafe_code, reason = "opens the whole address space on the caller's word")]

use core::ptr;
use kernel_rma_hal::atomic::{AtomicU8, Ordering};

use heapless::Vec;

use super::place::ADDRESS_SPACE;
use super::queue::Queue;
use super::row::ROW;
use crate::context::Counter;
use crate::context::service::{PortCell, Service, ServiceId};
use crate::context::wire::Incoming;
use crate::hal::{Channel, Device};
use crate::reduce::CustomType;
use crate::region::{Exposed, Target};
use crate::runtime::{Slot, slot};
use crate::{Arena, Capacity, ErrorKind, Key, Node, Port, Result, Rights, Runtime, Step};

/// How many types a caller can add.
const TYPES: usize = 16;

pub(crate) struct Rma {
    pub(super) queue: PortCell<Queue>,
    pub(super) types: PortCell<Vec<CustomType, TYPES>>,
    /// The bits of the rights to [`ADDRESS_SPACE`].
    address_space: AtomicU8,
}

impl<D: Device> Slot<D> for slot::OneSided {
    type State = Rma;
}

impl Rma {
    pub(crate) fn attach<D: Device>(
        port: &mut Port<D>,
        capacity: &Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let queue = PortCell::new(port, Queue::new(capacity.queued, arena)?);
        let types = PortCell::new(port, Vec::new());
        let layer = &*arena.place(Self { queue, types, address_space: AtomicU8::new(0) })?;
        port.attach(ServiceId::Rma, layer);
        Ok(layer)
    }

    /// As [`Node::target`], and the key may be that of the address space.
    #[inline]
    pub(super) fn target<D: Device, R>(
        &self,
        node: &Node<D>,
        key: Key,
        access: impl FnOnce(Target<'_>) -> Result<R, ErrorKind>,
    ) -> Result<R, ErrorKind> {
        if key != ADDRESS_SPACE {
            return node.target(key, access);
        }
        // Relaxed: the rights publish no memory.
        let rights = Rights::from_bits_truncate(self.address_space.load(Ordering::Relaxed));
        if rights.is_empty() {
            return Err(ErrorKind::StaleKey);
        }
        // SAFETY: the module's invariant.
        let memory = unsafe { Exposed::new(ptr::with_exposed_provenance_mut(0), usize::MAX) };
        access(Target { memory, rights, lock: node.device().lock() })
    }
}

impl<D: Device> Service<D> for Rma {
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step {
        match channel {
            Channel::Request if packet.head.small & ROW != 0 => {
                return self.serve_row(port, packet);
            }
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

    /// Opens all of this node's memory to its job, at [`Remote::absolute`](crate::Remote::absolute)
    /// addresses, with `rights`. No rights close it again. This node's CPU serves every access.
    ///
    /// # Safety
    /// Every byte that any node names in this way is valid for that access, is covered by no
    /// reference meanwhile, and if accumulated, is in no region with `WORD_ATOMICS`.
    pub unsafe fn expose_address_space(&self, rights: Rights) {
        // Relaxed: see `Rma::target`.
        self.one_sided().address_space.store(rights.bits(), Ordering::Relaxed);
    }
}
