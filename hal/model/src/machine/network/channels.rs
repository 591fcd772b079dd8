//! Virtual channels, and their credits.
//!
//! ```text
//! sender:    has a credit for each free buffer at the far end  -- packet -->  takes a buffer
//!                                                              <-- credit --  its tail has moved on
//! ```
//!
//! A packet with no credit stays where it is: in the buffer of the link before, or in its unit.

use kernel_rma_hal::Rank;
use kernel_rma_hal::torus::Port;

use super::packet::{Body, CLASSES};
use super::routing::LANES;
use super::{BYTES_PER_NANOSECOND, HOP, Network, Packet, Step};

/// The packets that one channel can buffer at its far end: the fewest that a unit may have.
const BUFFERS: usize = 2;
const CHANNELS: usize = CLASSES * LANES;
/// In place of the time at which a credit comes back: its buffer still holds a packet.
const SPENT: u64 = u64::MAX;

/// One way along one of a node's links, or the way back to the node itself.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Wire {
    /// When it is free again.
    pub(super) free: u64,
    /// Known once it has been used.
    cable: Option<Cable>,
    /// A bit for each channel that packets wait for.
    wanted: u16,
    /// How many packets each channel's far end holds. Only the statistics read it.
    held: [u8; CHANNELS],
    /// When each buffer's credit is back.
    credits: [[u64; BUFFERS]; CHANNELS],
}

#[derive(Clone, Copy)]
pub(super) struct Cable {
    end: Rank,
    /// Whether it joins the last node of its dimension to the first.
    pub(super) wraps: bool,
}

/// A virtual channel of the wire that leaves a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ChannelId {
    at: Rank,
    /// A port's number, or one past the last for the way back to the node.
    way: u8,
    number: u8,
}

/// A channel, and which of its buffers.
pub(super) type Buffer = (ChannelId, u8);

impl Network {
    pub(super) fn ways(&self) -> u8 {
        2 * self.topology.lengths().len() as u8 + 1
    }

    pub(super) fn wire(&mut self, at: Rank, way: u8) -> &mut Wire {
        let index = at.0 as usize * usize::from(self.ways()) + usize::from(way);
        &mut self.wires[index]
    }

    /// Where a port that has a cable should lead.
    pub(super) fn cable(&mut self, at: Rank, port: Port) -> Cable {
        self.wire(at, port.number() as u8).cable.unwrap_or_else(|| {
            let (end, _) = port.far_end(&self.topology, at).expect("routes follow cables");
            let wraps = (end < at) == port.number().is_multiple_of(2);
            *self.wire(at, port.number() as u8).cable.insert(Cable { end, wraps })
        })
    }

    /// Sends a packet out of `port`, or back to the node, behind those that wait for its channel.
    pub(super) fn forward(&mut self, at: Rank, port: Option<Port>, packet: Box<Packet>) {
        let way = port.map_or(self.ways() - 1, |port| port.number() as u8);
        let number = (packet.body.class() * LANES) as u8 + packet.route.lane;
        let channel = ChannelId { at, way, number };
        if self.wire(at, way).wanted >> number & 1 == 0
            && let Some(buffer) = self.credit(channel)
        {
            return self.cross(buffer, packet);
        }
        self.wire(at, way).wanted |= 1 << number;
        self.waiting.entry(channel).or_default().push_back(packet);
    }

    /// A buffer whose credit is back by the time that the wire is free. If one comes later, the
    /// channel is served then.
    fn credit(&mut self, channel: ChannelId) -> Option<Buffer> {
        let (now, wire) = (self.now, self.wire(channel.at, channel.way));
        let credits = wire.credits[usize::from(channel.number)];
        let (time, buffer) = credits.into_iter().zip(0..).min()?;
        if time <= now.max(wire.free) {
            return Some((channel, buffer));
        } else if time != SPENT {
            self.events.add(time, Step::Credit(channel));
        }
        None
    }

    /// Sends those that wait for a channel, as far as it has credits.
    pub(super) fn serve(&mut self, channel: ChannelId) {
        let Some(mut queue) = self.waiting.remove(&channel) else { return };
        while !queue.is_empty() {
            let Some(buffer) = self.credit(channel) else {
                return drop(self.waiting.insert(channel, queue));
            };
            queue.pop_front().into_iter().for_each(|packet| self.cross(buffer, packet));
        }
        self.wire(channel.at, channel.way).wanted &= !(1 << channel.number);
    }

    /// Drops the packets that wait at `at`.
    pub(super) fn flush(&mut self, at: Rank) {
        for way in 0..self.ways() {
            let wanted = std::mem::take(&mut self.wire(at, way).wanted);
            for number in (0..CHANNELS as u8).filter(|number| wanted >> number & 1 == 1) {
                let queue = self.waiting.remove(&ChannelId { at, way, number });
                queue.into_iter().flatten().for_each(|mut packet| self.take_out(&mut packet));
            }
        }
    }

    /// Frees the buffer that holds a packet, now.
    pub(in crate::machine) fn take_out(&mut self, packet: &mut Packet) {
        self.free(packet.route.buffer.take(), self.now);
    }

    /// Sends the credit for a buffer that is empty from `time` on.
    fn free(&mut self, buffer: Option<Buffer>, time: u64) {
        let Some((channel, buffer)) = buffer else { return };
        let (wire, number) = (self.wire(channel.at, channel.way), usize::from(channel.number));
        wire.credits[number][usize::from(buffer)] = time + HOP;
        wire.held[number] -= 1;
        if wire.wanted >> number & 1 == 1 {
            self.events.add(time + HOP, Step::Credit(channel));
        }
    }

    /// Spends a credit, and carries a packet to that buffer.
    fn cross(&mut self, buffer @ (channel, index): Buffer, mut packet: Box<Packet>) {
        let ChannelId { at, way, number } = channel;
        let (mut next, mut start) = (at, self.now.max(self.wire(at, way).free));
        let mut duration = u64::from(packet.route.bytes).div_ceil(BYTES_PER_NANOSECOND);
        if way < self.ways() - 1 {
            let port = Port::from_number(way.into());
            let end = self.cable(at, port).end;
            let Some(reached) = self.follow_cable(at, port, end, &mut packet) else {
                return self.take_out(&mut packet);
            };
            // Each damaged copy holds the link until the far end has asked for another.
            (next, start) = (reached, start + self.damage(&mut packet) * (duration + 2 * HOP));
            if let Some(kind) = packet.kind {
                self.statistics.count(kind, |traffic| traffic.hops += 1);
                self.tap.crossed(&self.topology, at, port, packet.route.bytes);
            }
        } else if packet.kind.is_none() && !matches!(packet.body, Body::Request { .. }) {
            // Within a unit, only data takes time.
            duration = 0;
        }
        let (wire, number) = (self.wire(at, way), usize::from(number));
        (wire.free, wire.credits[number][usize::from(index)]) = (start + duration, SPENT);
        wire.held[number] += 1;
        let held = wire.held[number].into();
        self.statistics.fullest_channel = self.statistics.fullest_channel.max(held);
        self.free(packet.route.buffer.replace(buffer), start + duration);
        if next == packet.to {
            self.events.add(start + duration + HOP, Step::Arrive(packet));
        } else {
            // Its head moves on before its tail has arrived.
            self.events.add(start + HOP, Step::Route(next, packet));
        }
    }
}
