//! A context's queue: its packets on each channel, and its puts and gets.
#![expect(unsafe_code, reason = "implements `Queue`")]

use kernel_rma_hal::{
    Channel, Endpoint, Event, Full, Header, Key, Offload, Packet, Queue, Rank, Route, Transfer,
};

use crate::layout::INLINE;
use crate::niu::Direction;
use crate::offload::{FEWEST_TILES, Offloads};
use crate::packets::Packets;
use crate::transfers::Transfers;
use crate::{Blackhole, Tile};

/// The [`Queue`] of a [`Blackhole`].
pub struct BlackholeQueue<T: 'static> {
    transfers: Transfers<T>,
    channels: [Packets<T>; Channel::ALL.len()],
    offloads: Option<Offloads<T>>,
}

impl<T: Tile> BlackholeQueue<T> {
    /// # Safety
    ///
    /// It is called once for each context of a device.
    pub(crate) unsafe fn new(device: &'static Blackhole<T>, context: u8) -> Self {
        // SAFETY: the caller comes once for this context, and this once for each channel.
        let channels =
            Channel::ALL.map(|channel| unsafe { Packets::new(device, context, channel) });
        let offloads = context == 0 && device.block.layout.geometry.nodes >= FEWEST_TILES;
        let offloads = offloads.then(|| Offloads::new(device));
        Self { transfers: Transfers::new(device, context), channels, offloads }
    }
}

// SAFETY: an inbox is written only when it holds no packet. A transfer is admitted at both ends,
// whole, before its first request, and a revocation waits for those that have been admitted.
unsafe impl<T: Tile> Queue for BlackholeQueue<T> {
    const INLINE_PUT: usize = INLINE as usize;
    const IMPLICIT: bool = true;

    #[inline(always)]
    fn send(
        &mut self,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Header, usize),
    ) -> Result<(), Full> {
        self.channels[channel as usize].send(to, room, fill)
    }

    #[inline]
    fn pending(&mut self) -> bool {
        self.transfers.block().fence();
        self.channels.iter().any(Packets::is_announced) || self.transfers.has_event()
    }

    #[inline(always)]
    fn has_packet(&mut self, channel: Channel) -> bool {
        self.transfers.block().fence();
        self.channels[channel as usize].is_announced()
    }

    #[inline]
    fn peek(&mut self, channel: Channel) -> Option<Packet> {
        self.channels[channel as usize].peek()
    }

    #[inline(always)]
    fn release(&mut self, channel: Channel) {
        self.channels[channel as usize].release();
    }

    /// The NIU serves a slot to its receiver even after the device has stopped.
    fn drained(&mut self) -> bool {
        true
    }

    #[inline(always)]
    fn is_ready_to_put(&mut self, _peer: Rank) -> bool {
        self.transfers.make_room()
    }

    #[inline(always)]
    fn put_inline(&mut self, to: Transfer, data: &[u8]) -> Result<(), Full> {
        self.transfers.put_inline(to, data)
    }

    #[inline]
    fn put(
        &mut self,
        to: Transfer,
        local: Key,
        offset: usize,
        len: usize,
        _early: bool,
    ) -> Result<(), Full> {
        self.transfers.start(Direction::Put, to, local, offset, len)
    }

    #[inline]
    fn get(&mut self, from: Transfer, local: Key, offset: usize, len: usize) -> Result<(), Full> {
        self.transfers.start(Direction::Get, from, local, offset, len)
    }

    #[inline(always)]
    fn try_put_inline(&mut self, to: Transfer, data: &[u8]) -> bool {
        self.transfers.try_put_inline(to, data)
    }

    #[inline(always)]
    fn try_transfer(
        &mut self,
        way: Route,
        remote: Transfer,
        local: Key,
        offset: usize,
        len: usize,
    ) -> bool {
        let direction = if way == Route::PUT { Direction::Put } else { Direction::Get };
        self.transfers.try_start(direction, remote, local, offset, len)
    }

    #[inline]
    fn flush(&mut self) {
        self.transfers.flush();
    }

    #[inline(always)]
    fn offloads(&self) -> bool {
        self.offloads.is_some()
    }

    fn start_offload(&mut self, offload: Offload<'_>) -> Result<(), Full> {
        self.offloads.as_mut().ok_or(Full)?.start(offload)
    }

    #[inline]
    fn poll_offload(&mut self, data: &mut [u8]) -> Result<bool, Rank> {
        self.offloads.as_mut().map_or(Ok(false), |offloads| offloads.poll(data))
    }

    #[inline(always)]
    fn has_event(&mut self) -> bool {
        self.transfers.has_event()
    }

    #[inline(always)]
    fn event(&mut self) -> Option<Event> {
        self.transfers.event()
    }
}
