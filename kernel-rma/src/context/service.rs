//! How an upper layer attaches to a context. The context knows a layer only as a [`Service`].
//!
//! Invariant: a [`PortCell`]'s value is reached only through the one port that it was made for, and
//! a `&mut Port` is unique.
#![expect(unsafe_code, reason = "lets the context's own exclusion guard a layer's state")]

use core::cell::RefCell;

use super::operations::State;
use super::wire::{Head, Incoming, Token, kind};
use super::{Counter, Counters, Pending, Port, Step, again};
use crate::hal::{Channel, Device};
use crate::region::Pinned;
use crate::{Endpoint, ErrorKind, Result};

/// The reserved ids. Each is a packet kind on the wire, so none ever changes its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServiceId {
    Rma,
    Collective,
    Tagged,
    Global,
    Window,
}

const SERVICES: usize = ServiceId::Window as usize + 1;

impl ServiceId {
    /// Whether a packet is this layer's.
    #[inline]
    pub(crate) fn has(self, head: Head) -> bool {
        head.kind == kind::SERVICE + self as u8
    }

    /// The head of one of this layer's packets. `small`, `id` and `word` are the layer's own.
    #[inline]
    pub(crate) fn head(self, small: u8, id: u16, token: Token, word: u64) -> Head {
        Head { kind: kind::SERVICE + self as u8, small, id, token, word }
    }
}

/// An upper layer.
pub(crate) trait Service<D: Device>: Sync {
    /// Takes one of the layer's packets. Unless the answer is `Done` it stays at the head of its
    /// ring and is shown again. On the user's and the request channel there is room for one
    /// [`Port::reply`]. A request may wait only for room on the reply channel or for the accumulate
    /// lock, and a reply only for the lock: anything else can deadlock.
    fn packet(&self, port: &mut Port<D>, channel: Channel, packet: &Incoming<'_>) -> Step;

    /// Does up to about `budget` pieces of the layer's own work, after [`Port::mark_ready`]. It
    /// gives how many, and whether some is left. Work that is left and was not done must be waiting
    /// for something that wakes the context: a packet, an event, or room after `Again`.
    fn poll(&self, port: &mut Port<D>, budget: usize) -> (usize, bool);

    /// Never again touches the unregistered buffers, or anything else borrowed, of the operations
    /// that `counter` counts: the blocking call that lent them is about to return without them.
    fn abandon(&self, _port: &mut Port<D>, _counter: Counter) {}

    /// Ends what waits for a [lost](crate::Node::lost) node, and says how much. Once there is such a
    /// node, every advance calls it.
    fn end_lost(&self, _port: &mut Port<D>) -> usize {
        0
    }

    /// Sets [`Port::noted_lock`], if `counter` counts a request for one of the layer's locks.
    fn describe_wait(&self, _port: &mut Port<D>, _counter: Counter) {}

    /// Sets [`Port::noted_shares`], if the layer has locks that nodes can share.
    fn describe_shares(&self, _port: &mut Port<D>) {}

    /// Lets go of all pinned memory. The device has stopped.
    fn shut_down(&self, _port: &mut Port<D>) {}
}

/// Which of a [`Service`]'s calls every layer is to get.
#[derive(Clone, Copy)]
pub(super) enum Notice {
    Abandon(Counter),
    DescribeWait(Counter),
    DescribeShares,
    EndLost,
    ShutDown,
}

pub(super) struct Services<D: Device>([Option<&'static dyn Service<D>>; SERVICES]);

impl<D: Device> Services<D> {
    pub(super) fn new() -> Self {
        Self([None; SERVICES])
    }
}

impl<D: Device> Port<D> {
    /// Packets for a layer that is not attached are refused, so nodes attach, then meet in a barrier.
    pub(crate) fn attach(&mut self, id: ServiceId, service: &'static dyn Service<D>) {
        self.services.0[id as usize] = Some(service);
        self.optional.services = Some(Self::run_services);
        self.optional.notices = Some(Self::tell_each_service);
    }

    /// Puts a layer on the ready list.
    #[inline]
    pub(crate) fn mark_ready(&mut self, id: ServiceId) {
        self.schedule(Pending::service(id as usize));
    }

    /// Tells every attached layer, and says how much work that was.
    #[inline]
    pub(super) fn tell_services(&mut self, notice: Notice) -> usize {
        self.optional.notices.map_or(0, |tell| tell(self, notice))
    }

    fn tell_each_service(&mut self, notice: Notice) -> usize {
        let mut work = 0;
        for service in self.services.0.into_iter().flatten() {
            match notice {
                Notice::Abandon(counter) => service.abandon(self, counter),
                Notice::DescribeWait(counter) => service.describe_wait(self, counter),
                Notice::DescribeShares => service.describe_shares(self),
                Notice::EndLost => work += service.end_lost(self),
                Notice::ShutDown => service.shut_down(self),
            }
        }
        work
    }

    /// The token that [`begin`](Self::begin) gives next, if an operation may start.
    #[inline]
    pub(crate) fn next_token(&self, peer: Endpoint) -> Result<Token> {
        self.operations.next_token().ok_or(again(peer))
    }

    /// As [`next_token`](Self::next_token), for an operation that can wait on the user for ever.
    #[inline]
    pub(crate) fn next_message_token(&self, peer: Endpoint) -> Result<Token> {
        self.operations.next_message_token().ok_or(again(peer))
    }

    /// Takes a slot in flight, which fences wait for, for an operation that the layer ends.
    #[inline]
    pub(crate) fn begin(&mut self, peer: Endpoint, counters: Counters) -> Result<Token> {
        self.next_token(peer).inspect(|_| _ = self.start(State::Service, peer, counters))
    }

    /// Says that an operation is locally complete.
    #[inline]
    pub(crate) fn end_locally(&mut self, token: Token) {
        if let Some(slot) = self.service_slot(token) {
            self.complete_locally(slot);
        }
    }

    /// Ends an operation, with the first refusal that its target has sent or else with `outcome`.
    #[inline]
    pub(crate) fn end(&mut self, token: Token, outcome: Result<(), ErrorKind>) {
        if let Some(slot) = self.service_slot(token) {
            self.finish(slot, outcome);
        }
    }

    /// Leaves an operation to be ended by its target's [`answer`](Self::answer).
    #[inline]
    pub(crate) fn end_on_ack(&mut self, token: Token) {
        if let Some(slot) = self.service_slot(token) {
            self.operations.slot(slot).state = State::Ack;
        }
    }

    /// Leaves an operation to be ended by the data that fills `sink`, or by its target's refusal.
    #[inline]
    pub(crate) fn end_on_data(&mut self, token: Token, sink: Pinned) {
        if let Some(slot) = self.service_slot(token) {
            let operation = self.operations.slot(slot);
            (operation.stream.len, operation.stream.done) = (sink.memory().len(), 0);
            (operation.state, operation.memory) = (State::Data, Some(sink));
        }
    }

    #[inline]
    pub(super) fn service_slot(&mut self, token: Token) -> Option<u16> {
        self.operations
            .find(token)
            .filter(|(_, operation)| operation.state == State::Service)
            .map(|found| found.0)
    }

    pub(super) fn pass_to_service(&mut self, channel: Channel, packet: &Incoming<'_>) -> Step {
        match self.services.0.get(usize::from(packet.head.kind.wrapping_sub(kind::SERVICE))) {
            Some(&Some(service)) => return service.packet(self, channel, packet),
            _ if channel == Channel::Reply => self.note_refusal(packet.from, ErrorKind::Malformed),
            _ => self.answer(packet, Err(ErrorKind::Malformed)),
        }
        Step::Done
    }

    fn run_services(&mut self, budget: usize) -> usize {
        let mut work = 0;
        for id in 0..SERVICES {
            let item = Pending::service(id);
            if let Some(service) = self.services.0[id].filter(|_| self.pending_work.contains(item))
            {
                self.keep(item, false);
                let (done, left) = service.poll(self, budget.saturating_sub(work).max(1));
                self.keep(item, left || self.pending_work.contains(item));
                work += done;
            }
        }
        work.min(budget)
    }
}

/// A layer's state, which needs no lock of its own.
pub(crate) struct PortCell<T> {
    owner: usize,
    value: RefCell<T>,
}

// SAFETY: `with` lends the value only to the holder of a `&mut` to the one port that owns the cell.
unsafe impl<T: Send> Sync for PortCell<T> {}

impl<T> PortCell<T> {
    pub(crate) fn new<D: Device>(port: &Port<D>, value: T) -> Self {
        Self { owner: port.operations.identity(), value: RefCell::new(value) }
    }

    /// Lends the value. Calls on one cell do not nest. A port of another context aborts the program.
    #[inline(always)]
    pub(crate) fn with<D: Device, R>(
        &self,
        port: &mut Port<D>,
        access: impl FnOnce(&mut T, &mut Port<D>) -> R,
    ) -> R {
        if port.operations.identity() != self.owner {
            super::loan::abort_on_foreign_context();
        }
        let Ok(mut value) = self.value.try_borrow_mut() else {
            panic!("a layer does not re-enter itself")
        };
        access(&mut value, port)
    }
}
