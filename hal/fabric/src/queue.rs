//! The half of the back end that one context owns. For each peer it picks the shared-memory queue or
//! the network queue.
//!
//! Invariant: a packet is released to the side that gave it.
#![expect(unsafe_code, reason = "implements the queue's duties")]

use std::hint::cold_path;

use kernel_rma_hal::{
    Channel, Endpoint, Event, Full, Header, Key, Mapping, Packet, Queue, Rank, Refusal, Transfer,
};

use crate::engine::INLINE;
use crate::net_queue::NetQueue;
use crate::ofi::Direction;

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
}

// SAFETY: a packet is released to the side that gave it, and each side keeps a payload in place until
// then. The engine checks every put and get.
unsafe impl<Q: Queue> Queue for FabricQueue<Q> {
    const INLINE_PUT: usize = INLINE;
    const HAS_NETWORK: bool = true;

    #[inline(always)]
    fn send(
        &mut self,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Header, usize),
    ) -> Result<(), Full> {
        match self.net().and_then(|net| net.takes_packet_for(to.rank).then_some(net)) {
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

    #[inline(always)]
    fn hold_next(&mut self) {
        self.net().map(NetQueue::hold_next);
    }

    #[inline(always)]
    fn send_held(&mut self) {
        self.net().map(NetQueue::flush);
    }

    #[inline]
    fn packets_follow_puts(&mut self) -> bool {
        self.net().is_some_and(|net| net.packets_follow_puts())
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
        self.net().ok_or(Full)?.put_inline(to, data)
    }

    #[inline]
    fn put(
        &mut self,
        to: Transfer,
        local: Key,
        at: usize,
        len: usize,
        early: bool,
    ) -> Result<(), Full> {
        self.net().ok_or(Full)?.transfer(Direction::Write, to, (local, at, len), early)
    }

    #[inline]
    fn get(&mut self, from: Transfer, local: Key, at: usize, len: usize) -> Result<(), Full> {
        self.net().ok_or(Full)?.transfer(Direction::Read, from, (local, at, len), false)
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
