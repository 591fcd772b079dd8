//! Fences, which wait for earlier operations and report the errors that no handle has received.
//!
//! ```text
//! SHORT ... SHORT   ->   not acknowledged; the endpoint is noted as active
//! FLUSH             ->   behind them, at a fence or when the note is evicted
//!                   <-   ACK
//! ```
//!
//! Every other operation is acknowledged anyway, so a fence waits for those that came before it.
//! Stores to mapped memory and a device's implicit transfers have no slot, and are completed first.

use core::sync::atomic::{Ordering, fence};

use heapless::Vec;

use super::operations::{Operation, State};
use super::wire::{Head, kind};
use super::{Context, Counter, Counters, Handle, Pending, Port, again};
use crate::hal::{Channel, Device, Queue, Route};
use crate::{Endpoint, Error, ErrorKind, Rank, Result};

/// Slots in the table of active endpoints, whatever the number of nodes.
const ACTIVE: usize = 32;
/// No endpoint: ranks have 24 bits and contexts 5.
const IDLE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Fence {
    /// `None` is every endpoint.
    peer: Option<Endpoint>,
    counter: Counter,
    /// It waits for operations with a lower serial than this.
    before: u64,
    /// The next slot of the table to flush.
    cursor: usize,
    /// Once the cursor is at the end: it waits for flushes with a lower serial than this.
    flushes_before: u64,
}

impl Fence {
    fn covers(&self, endpoint: Endpoint) -> bool {
        self.peer.is_none_or(|peer| peer == endpoint)
    }
}

pub(super) struct Fences {
    active: [u32; ACTIVE],
    waiting: Vec<Fence, 4>,
    /// The first unreported error of each of a few peers.
    failures: Vec<Error, 4>,
    /// One that did not fit. Its peer is one of an unknown number, so every fence reports it until
    /// a fence of all endpoints has.
    overflow: Option<Error>,
}

impl Fences {
    pub(super) fn new() -> Self {
        Self { active: [IDLE; ACTIVE], waiting: Vec::new(), failures: Vec::new(), overflow: None }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn remember(&mut self, error: Error) {
        let known = self.failures.iter().any(|failure| failure.has_peer_of(error));
        if !known && self.failures.push(error).is_err() {
            self.overflow.get_or_insert(error);
        }
    }

    fn report(&mut self, peer: Option<Rank>) -> Result {
        let concerns =
            |failure: &Error| peer.is_none() || failure.peer().is_none() || failure.peer() == peer;
        let first = self.failures.iter().copied().find(concerns).or(self.overflow);
        self.failures.retain(|failure| !concerns(failure));
        self.overflow.take_if(|_| peer.is_none());
        first.map_or(Ok(()), Err)
    }
}

#[inline]
fn pack(endpoint: Endpoint) -> u32 {
    endpoint.rank.0 | u32::from(endpoint.context) << 24
}

/// Neighbours along any dimension, and a node's contexts, fall in different slots.
#[inline]
fn slot_of(endpoint: Endpoint) -> usize {
    (pack(endpoint).wrapping_mul(0x9e37_79b1) >> (32 - ACTIVE.ilog2())) as usize
}

fn unpack(packed: u32) -> Option<Endpoint> {
    (packed != IDLE).then(|| Rank(packed & 0xff_ffff).context((packed >> 24) as u8))
}

impl<D: Device> Port<D> {
    /// Has `handle` count until all that this context has started towards `to` is remotely complete.
    /// It gets the first error with that node that no other handle has had.
    pub fn start_fence(&mut self, to: impl Into<Endpoint>, handle: Handle) -> Result {
        let to = to.into();
        self.check(to)?;
        self.begin_fence(Some(to), handle)
    }

    /// As [`start_fence`](Self::start_fence), for every endpoint.
    pub fn start_fence_all(&mut self, handle: Handle) -> Result {
        self.begin_fence(None, handle)
    }

    /// The number of the next operation to start. It rises with each.
    #[inline]
    pub(crate) fn serial(&self) -> u64 {
        self.operations.serial
    }

    /// `Again` while a put or get with a serial below `before` has its buffer; after that, the first
    /// error that no handle has had. `None` is every endpoint.
    pub(crate) fn local_fence(&mut self, peer: Option<Endpoint>, before: u64) -> Result {
        self.queue.flush();
        let holding = self.operations.outgoing().take(self.in_flight()).find(|operation| {
            matches!(operation.state, State::Device | State::Data | State::Putting)
                && operation.memory.is_some()
                && operation.serial < before
                && peer.is_none_or(|peer| peer == operation.peer)
        });
        match holding {
            Some(operation) => Err(again(operation.peer)),
            None => self.fences.report(peer.map(|peer| peer.rank)),
        }
    }

    /// Whether there are operations in flight, all writes, to `only` if that is given, and each takes effect before a
    /// request that is sent to its target now. Programs on such routes set no time-out.
    pub(crate) fn requests_follow_writes(&mut self, only: Option<Rank>) -> bool {
        let is_ordered = |Operation { state, peer, .. }: &Operation| {
            matches!(state, State::Unwatched | State::Device | State::Ack)
                && only.is_none_or(|only| only == peer.rank)
                && peer.context == self.endpoint.context
                && self.route(peer.rank).contains(Route::ANY_MEMORY)
        };
        self.in_flight() > 0
            && self.operations.outgoing().take(self.in_flight()).all(is_ordered)
            && self.queue.packets_follow_puts()
    }

    fn begin_fence(&mut self, peer: Option<Endpoint>, handle: Handle) -> Result {
        let (counter, before) = (self.counter(handle)?, self.operations.serial);
        if self.fences.waiting.is_full() {
            return Err(ErrorKind::Again.into());
        }
        note!(super::race::fence(self, peer, counter));
        self.complete_unrecorded();
        self.count(counter);
        self.optional.fences = Some(Self::run_fences);
        self.continue_fence(Fence { peer, counter, before, cursor: 0, flushes_before: before });
        Ok(())
    }

    /// Completes the operations that have no slot.
    #[inline(always)]
    fn complete_unrecorded(&mut self) {
        self.queue.flush();
        // SeqCst: direct stores are visible to all before any later load, whoever it pairs with.
        fence(Ordering::SeqCst);
    }

    /// Whether a message without acknowledgement has been noted for a checked endpoint.
    #[inline]
    pub(super) fn is_active(&self, to: Endpoint) -> bool {
        self.fences.active[slot_of(to)] == pack(to)
    }

    /// Notes that a message without acknowledgement is about to go to a checked endpoint.
    #[inline]
    pub(super) fn mark_active(&mut self, to: Endpoint) -> Result {
        if !self.is_active(to) {
            self.flush(slot_of(to))?;
            self.fences.active[slot_of(to)] = pack(to);
        }
        Ok(())
    }

    /// Empties a slot of the table of active endpoints.
    #[cold]
    fn flush(&mut self, slot: usize) -> Result {
        let Some(peer) = unpack(self.fences.active[slot]) else { return Ok(()) };
        let token = self.operations.next_message_token().ok_or(again(peer))?;
        self.signal(peer, Channel::User, Head::new(kind::FLUSH, token, 0))?;
        self.start(State::Flush, peer, Counters::NONE);
        self.fences.active[slot] = IDLE;
        Ok(())
    }

    fn run_fences(&mut self, _budget: usize) -> usize {
        let before = self.operations.serial;
        let waiting = core::mem::take(&mut self.fences.waiting);
        self.keep(Pending::FENCES, false);
        let ended = waiting.iter().filter(|&&fence| self.continue_fence(fence)).count();
        ended + (self.operations.serial - before) as usize
    }

    /// Ends a fence and says so, or puts it among the waiting ones, where there is room for it.
    #[inline(never)]
    fn continue_fence(&mut self, mut fence: Fence) -> bool {
        if self.is_released(fence.counter) {
            // No one waits for it any more, and it must not keep its place from fences of live peers.
            self.settle(fence.counter, Ok(()));
            return true;
        }
        match self.holds_up(&mut fence) {
            Some(peer) => {
                self.set_awaited(fence.counter, peer);
                let pushed = self.fences.waiting.push(fence);
                debug_assert!(pushed.is_ok());
                self.keep(Pending::FENCES, true);
                false
            }
            None => {
                let outcome = self.fences.report(fence.peer.map(|peer| peer.rank));
                self.tell(fence.counter, outcome);
                true
            }
        }
    }

    /// Sends the flushes that a fence needs, and finds a peer that it still waits for.
    fn holds_up(&mut self, fence: &mut Fence) -> Option<Rank> {
        self.hasten_earlier(fence.peer, fence.before);
        while let Some(&packed) = self.fences.active.get(fence.cursor) {
            if let Some(peer) = unpack(packed).filter(|&peer| fence.covers(peer))
                && self.flush(fence.cursor).is_err()
            {
                return Some(peer.rank);
            }
            (fence.cursor, fence.flushes_before) = (fence.cursor + 1, self.operations.serial);
        }
        let mut earlier = self.operations.outgoing().take(self.in_flight()).filter(|operation| {
            operation.serial
                < if operation.state == State::Flush { fence.flushes_before } else { fence.before }
        });
        earlier.find(|operation| fence.covers(operation.peer)).map(|operation| operation.peer.rank)
    }
}

impl<D: Device> Context<D> {
    /// The outcome of a fence, if it is over after a [short wait](Self::spin_until). It takes no handle.
    /// `None` is every endpoint.
    #[inline]
    pub(crate) fn fence_soon(&mut self, peer: Option<Endpoint>) -> Option<Result> {
        self.check(peer.unwrap_or(self.endpoint)).ok()?;
        self.complete_unrecorded();
        let (counter, before) = (Counter::NONE, self.operations.serial);
        let mut fence = Fence { peer, counter, before, cursor: 0, flushes_before: before };
        self.spin_until(|port, changed| {
            let over = changed && port.holds_up(&mut fence).is_none();
            over.then(|| port.fences.report(peer.map(|peer| peer.rank)))
        })
    }
}
