//! Handshakes that have come before their step.
//!
//! This only saves time. When the table is full one is dropped, and the step's
//! [handshake](super::handshake) asks for it again.

use super::packet::{Header, LONGEST_HANDSHAKE, Opcode};
use crate::context::wire::{Head, Incoming, Token};
use crate::{Arena, Endpoint, ErrorKind, Rank, Result};

#[repr(C, align(16))]
struct Parked {
    payload: [u8; LONGEST_HANDSHAKE],
    len: usize,
    from: Endpoint,
    head: Head,
}

pub(super) struct EarlyArrivals {
    places: &'static mut [Parked],
    /// The first so many places are in use.
    len: usize,
    drops: u64,
}

impl EarlyArrivals {
    pub(super) fn new(places: usize, arena: &mut Arena) -> Result<Self> {
        let (from, head) = (Endpoint::default(), Head::new(0, Token::NONE, 0));
        let places = arena.slice(places, |_| Parked { payload: [0; _], len: 0, from, head })?;
        Ok(Self { places, len: 0, drops: 0 })
    }

    /// How many handshakes have been dropped.
    #[inline]
    pub(super) fn drops(&self) -> u64 {
        self.drops
    }

    pub(super) fn park(&mut self, packet: &Incoming<'_>) -> Result<(), ErrorKind> {
        let len = packet.payload.len();
        if len > LONGEST_HANDSHAKE {
            return Err(ErrorKind::Malformed);
        }
        let index = if self.len < self.places.len() {
            self.len += 1;
            self.len - 1
        } else {
            // Each place is overwritten in turn, so what nobody will ask for cannot stay for good.
            self.drops += 1;
            let Some(index) = (self.drops as usize).checked_rem(self.len) else { return Ok(()) };
            index
        };
        let place = &mut self.places[index];
        place.payload[..len].copy_from_slice(packet.payload);
        (place.len, place.from, place.head) = (len, packet.from, packet.head);
        Ok(())
    }

    /// Whether one more can be parked with none dropped.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.len < self.places.len()
    }

    /// Hands over such a handshake from `peer`, if there is one.
    #[inline]
    pub(super) fn take(
        &mut self,
        channel: u64,
        opcode: Opcode,
        peer: Rank,
        hear: impl FnOnce(Header, &Incoming<'_>),
    ) {
        self.offer(channel, opcode, peer, |header, packet| {
            hear(header, packet);
            true
        });
    }

    /// Shows such a handshake if there is one, and gives the answer. After a no it stays.
    #[inline]
    pub(super) fn offer(
        &mut self,
        channel: u64,
        opcode: Opcode,
        peer: Rank,
        takes: impl FnOnce(Header, &Incoming<'_>) -> bool,
    ) -> Option<bool> {
        let headers = self.places[..self.len].iter().map(|place| (place, Header::of(place.head)));
        let (index, (place, header)) = headers.enumerate().find(|(_, (place, header))| {
            (place.from.rank, header.channel, header.opcode) == (peer, channel, opcode)
        })?;
        let payload = &place.payload[..place.len];
        let taken = takes(header, &Incoming { from: place.from, head: place.head, payload });
        if taken {
            self.len -= 1;
            if index != self.len {
                self.places.swap(index, self.len);
            }
        }
        Some(taken)
    }
}
