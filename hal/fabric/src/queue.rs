//! The half of the back end that one context owns. For each peer it picks the shared-memory queue or
//! the network queue.
//!
//! Invariant: a packet is released to the side that gave it.
#![expect(unsafe_code, reason = "implements the queue's duties")]

use std::hint::cold_path;

use kernel_rma_hal::{
    Channel, Endpoint, Event, Full, Header, Key, Mapping, Packet, Queue, Rank, Refusal, Transfer,
};

use crate::engine::{INLINE, Local};
use crate::net_queue::NetQueue;

/// One context's queue: `Q` for the ranks on this machine, and the fabric for the rest.
pub struct FabricQueue<Q> {
    pub(crate) shm: Q,
    pub(crate) net: Option<Box<NetQueue>>,
}

impl<Q> FabricQueue<Q> {
    /// The network queue. It is marked as the rare case, since a jump costs nothing beside a network's
    /// latency, and shared memory then needs none.
    #[inline(always)]
    fn net(&mut self) -> Option<&mut NetQueue> {
        let net = self.net.as_deref_mut()?;
        cold_path();
        Some(net)
    }

    #[inline]
    fn start(&mut self, remote: Transfer, local: Local<'_>) -> Result<(), Full> {
        self.net().ok_or(Full)?.start(remote, local)
    }
}

// SAFETY: a packet is released to the side that gave it, and each side keeps a payload in place until
// then. The engine checks every put and get.
unsafe impl<Q: Queue> Queue for FabricQueue<Q> {
    const INLINE_PUT: usize = INLINE;

    #[inline(always)]
    fn send(
        &mut self,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Header, usize),
    ) -> Result<(), Full> {
        match self.net().filter(|net| net.reaches(to.rank)) {
            Some(net) => net.send(to, channel, room, fill),
            None => self.shm.send(to, channel, room, fill),
        }
    }

    #[inline(always)]
    fn pending(&mut self) -> bool {
        let shm = self.shm.pending();
        self.net().map_or(shm, |net| net.pending(shm))
    }

    #[inline(always)]
    fn has_packet(&mut self, channel: Channel) -> bool {
        self.shm.has_packet(channel) || self.net().is_some_and(|net| net.has_packet(channel))
    }

    #[inline(always)]
    fn peek(&mut self, channel: Channel) -> Option<Packet> {
        let shm = self.shm.peek(channel);
        let Some(net) = self.net() else { return shm };
        net.peek(channel, shm.is_some()).or(shm)
    }

    #[inline(always)]
    fn release(&mut self, channel: Channel) {
        if !self.net().is_some_and(|net| net.release(channel)) {
            self.shm.release(channel);
        }
    }

    #[inline]
    fn has_turn(&mut self) -> bool {
        self.shm.has_turn()
    }

    /// What the engine has taken it sends, whether or not the device stops.
    #[inline]
    fn drained(&mut self) -> bool {
        self.net().map(NetQueue::flush);
        self.shm.drained()
    }

    #[inline]
    fn put_inline(&mut self, to: Transfer, data: &[u8]) -> Result<(), Full> {
        assert!(data.len() <= INLINE);
        self.start(to, Local::Inline(data))
    }

    #[inline]
    fn put(
        &mut self,
        to: Transfer,
        local: Key,
        at: usize,
        len: usize,
        _: bool,
    ) -> Result<(), Full> {
        self.start(to, Local::Source(local, at, len))
    }

    #[inline]
    fn get(&mut self, from: Transfer, local: Key, at: usize, len: usize) -> Result<(), Full> {
        self.start(from, Local::Sink(local, at, len))
    }

    #[inline(always)]
    fn has_event(&mut self) -> bool {
        self.net().is_some_and(NetQueue::has_event)
    }

    #[inline]
    fn event(&mut self) -> Option<Event> {
        self.net()?.event()
    }

    #[inline(always)]
    fn direct<R>(
        &mut self,
        peer: Rank,
        key: Key,
        access: impl FnOnce(Mapping) -> R,
    ) -> Result<Option<R>, Refusal> {
        self.shm.direct(peer, key, access)
    }
}
