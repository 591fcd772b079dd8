//! Packets whose every byte the receiver can work out for itself.
//!
//! Invariant: a payload is read only between the `peek` that gave it and its release.
#![expect(unsafe_code, reason = "reads payloads in place")]

use super::Outcome;
use crate::{Channel, Endpoint, Header, Packet, Queue};

/// Byte `index` of the pattern named `seed`. No shift of a pattern looks like the pattern.
pub(super) fn pattern(seed: u32, index: usize) -> u8 {
    let mixed = (index as u32 ^ seed.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    ((mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> 24) as u8
}

/// Packet number `serial` of a stream.
#[derive(Clone, Copy)]
pub(super) struct Message {
    pub(super) from: Endpoint,
    pub(super) to: Endpoint,
    pub(super) channel: Channel,
    pub(super) serial: u32,
    pub(super) len: usize,
    /// What the sender asks for beyond `len`.
    pub(super) spare: usize,
}

impl Message {
    /// A short message on the user's channel.
    pub(super) fn new(from: impl Into<Endpoint>, to: impl Into<Endpoint>, serial: u32) -> Self {
        let len = serial as usize * 13 % 80;
        Self { from: from.into(), to: to.into(), channel: Channel::User, serial, len, spare: 0 }
    }

    pub(super) fn on(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    fn seed(&self) -> u32 {
        let name = |end: Endpoint| end.rank.0.wrapping_mul(32).wrapping_add(end.context.into());
        let parts = [name(self.from), name(self.to), self.channel as u32];
        parts.iter().fold(self.serial, |seed, &part| seed.wrapping_mul(65_599).wrapping_add(part))
    }

    fn header(&self) -> Header {
        let word = u64::from(self.seed()) << 32 | u64::from(self.serial);
        [word, !word.rotate_left(8)]
    }

    /// Sends it, and says whether there was room.
    pub(super) fn offer(&self, queue: &mut impl Queue) -> Outcome<bool> {
        let (room, seed, mut given) = (self.len + self.spare, self.seed(), None);
        let sent = queue.send(self.to, self.channel, room, |bytes| {
            given = Some((bytes.len(), bytes.as_ptr().addr() % Packet::ALIGN));
            bytes.iter_mut().enumerate().for_each(|(i, byte)| *byte = pattern(seed, i));
            (self.header(), self.len)
        });
        require!(sent.is_ok() == given.is_some(), "`fill` runs if and only if the packet is sent");
        require!(given.is_none_or(|given| given == (room, 0)), "`fill` gets its room, aligned");
        Ok(sent.is_ok())
    }

    /// Says whether a packet waits on the channel. If so it must be this one, and it stays there.
    ///
    /// It counts only once `pending` says so too, as for the runtime. A back end whose `pending`
    /// never catches up, or does so without waking the node, makes the caller's wait time out.
    pub(super) fn waits(&self, queue: &mut impl Queue) -> Outcome<bool> {
        let Some(packet) = queue.peek(self.channel) else { return Ok(false) };
        self.compare(&packet).map(|()| queue.pending())
    }

    /// Like [`waits`](Self::waits), and releases the packet.
    pub(super) fn take(&self, queue: &mut impl Queue) -> Outcome<bool> {
        let arrived = self.waits(queue)?;
        if arrived {
            queue.release(self.channel);
        }
        Ok(arrived)
    }

    /// Releases the packet that `peek` has shown, which must be this one, whatever `pending` says.
    pub(super) fn take_seen(&self, queue: &mut impl Queue) -> Outcome<()> {
        self.hold(queue, |_| Ok(())).map(|()| queue.release(self.channel))
    }

    /// Runs `meanwhile` while holding the packet that waits, which must be this one throughout.
    pub(super) fn hold<Q: Queue>(
        &self,
        queue: &mut Q,
        meanwhile: impl FnOnce(&mut Q) -> Outcome<()>,
    ) -> Outcome<()> {
        let packet = queue
            .peek(self.channel)
            .ok_or(super::Failure::new("a packet stays until it is released"))?;
        meanwhile(queue)?;
        self.compare(&packet)
    }

    fn compare(&self, packet: &Packet) -> Outcome<()> {
        require!(packet.from == self.from, "a packet names its sender");
        require!(packet.header == self.header(), "packets come once, in order, with their header");
        require!(packet.payload.len() == self.len, "a payload keeps its length");
        require!(packet.payload.addr().get().is_multiple_of(Packet::ALIGN), "a payload is aligned");
        // SAFETY: the packet has not been released.
        let (bytes, seed) = (unsafe { packet.payload.as_ref() }, self.seed());
        let intact = bytes.iter().enumerate().all(|(i, &byte)| byte == pattern(seed, i));
        require!(intact, "a payload keeps its bytes");
        Ok(())
    }
}

/// Counts up while `step` succeeds, and says whether `count` has reached `total`.
pub(super) fn pump(
    count: &mut u32,
    total: u32,
    mut step: impl FnMut(u32) -> Outcome<bool>,
) -> Outcome<bool> {
    while *count < total && step(*count)? {
        *count += 1;
    }
    Ok(*count == total)
}
