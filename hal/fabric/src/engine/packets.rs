//! Packets, and the credits that bound how many of them wait at their receiver.
//!
//! ```text
//! PACKET ... PACKET(credit)   ->   every half window, one asks for that much credit
//!                             <-   CREDIT, when the context has released that one
//!                             <-   LEFT, from a node that takes no more: its packets are dropped
//! ```
//!
//! A window is per sending node, receiving context and channel. The receiver keeps no count.

use kernel_rma_hal::{Channel, ContextSet, Endpoint, Full, Header, Packet, Rank};

use super::payloads::Payload;
use super::{Engine, Malformed, Origin};
use crate::ofi::Block;
use crate::wire::{Record, kind};

/// A packet that has arrived.
pub(crate) struct Received {
    sender: Rank,
    record: Record,
    payload: Payload,
}

impl Received {
    #[inline]
    pub(crate) fn packet(&self) -> Packet {
        Packet {
            from: self.sender.context(self.record.from),
            header: self.record.words.map(Into::into),
            payload: self.payload.bytes(self.record.len.get() as usize),
        }
    }

    /// Whether its sender waits to hear of its release.
    #[inline]
    pub(crate) fn asks_for_credit(&self) -> bool {
        self.record.id != 0
    }
}

/// Whether a packet counts among [`Engine::has_requests`].
fn is_first_contexts_request(record: Record) -> bool {
    record.to == 0 && record.detail == Channel::Request as u8
}

#[inline]
fn ring(context: u8, channel: u8) -> usize {
    usize::from(context) * Channel::ALL.len() + usize::from(channel)
}

impl Engine {
    /// Adds a packet for the next flush.
    #[inline]
    pub(crate) fn send(
        &mut self,
        Origin { job, context: from }: Origin,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Header, usize),
    ) -> Result<(), Full> {
        let credit = self.claim(job, from, to, channel)?;
        let (header, len) = fill(self.links.room(to.rank, room));
        assert!(len <= room, "a packet is longer than its room");
        if let Some(credit) = credit {
            let (detail, words) = (channel as u8, header.map(Into::into));
            let record = Record::new(kind::PACKET, job, credit);
            self.links.add(to.rank, Record { from, to: to.context, detail, words, ..record }, len);
        }
        Ok(())
    }

    /// Takes a place in the window. Gives the credit to ask for, unless the packet is to be dropped.
    fn claim(
        &mut self,
        job: u32,
        from: u8,
        to: Endpoint,
        on: Channel,
    ) -> Result<Option<u32>, Full> {
        let (open, ring) = (self.is_in(job), ring(to.context, on as u8));
        let peer = &mut self.peers[to.rank.0 as usize];
        if !open || peer.left >= job {
            return Ok(None);
        }
        if peer.unreleased.len() <= ring {
            peer.unreleased.resize(ring + 1, 0);
        }
        if peer.unreleased[ring] == self.window {
            self.blocked |= ContextSet::only(from).0;
            return Err(Full);
        }
        peer.unreleased[ring] += 1;
        let half = self.window / 2;
        Ok(Some(if peer.unreleased[ring].is_multiple_of(half) { half } else { 0 }))
    }

    /// Takes back a packet that its context is done with.
    pub(crate) fn release(&mut self, packet: Received) {
        if packet.record.job == self.job && is_first_contexts_request(packet.record) {
            self.requests -= 1;
        }
        if packet.asks_for_credit() {
            self.links.write(packet.sender, Record { kind: kind::CREDIT, ..packet.record }, &[]);
        }
        if let Some(frame) = self.payloads.release(packet.payload) {
            self.links.endpoint.recycle(frame);
        }
    }

    pub(super) fn take_packet(
        &mut self,
        sender: Rank,
        record: Record,
        body: &[Block],
        loans: Option<&mut u32>,
    ) -> Result<(), Malformed> {
        if !self.is_in(record.job.get()) {
            self.tell_left(sender, record.job.get());
            return Ok(());
        }
        let inbox = self.inboxes.get_mut(usize::from(record.to)).ok_or(Malformed)?;
        let packets = inbox.packets.get_mut(usize::from(record.detail)).ok_or(Malformed)?;
        // A user's packet may wait for long, and would keep a whole frame from use.
        let payload =
            self.payloads.of(body, loans.filter(|_| record.detail != Channel::User as u8));
        packets.push_back(Received { sender, record, payload });
        self.requests += u32::from(is_first_contexts_request(record));
        self.peers[sender.0 as usize].last_sent = self.job;
        self.to_wake |= ContextSet::only(record.to).0;
        Ok(())
    }

    /// Takes a `CREDIT` or a `LEFT`.
    pub(super) fn take_room(&mut self, sender: Rank, record: Record) -> Result<(), Malformed> {
        let peer = &mut self.peers[sender.0 as usize];
        if record.kind == kind::LEFT {
            peer.left = peer.left.max(record.job.get());
        } else if record.job == self.job {
            let count = peer.unreleased.get_mut(ring(record.to, record.detail)).ok_or(Malformed)?;
            *count = count.checked_sub(record.id.get()).ok_or(Malformed)?;
        }
        self.unblock();
        Ok(())
    }

    /// Tells those who may wait for credit that this node has left the job.
    pub(super) fn tell_senders(&mut self) {
        for rank in 0..self.peers.len() {
            if self.peers[rank].last_sent == self.job {
                self.tell_left(Rank(rank as u32), self.job);
            }
        }
    }

    fn tell_left(&mut self, peer: Rank, job: u32) {
        let told = &mut self.peers[peer.0 as usize].told;
        if *told < job {
            *told = job;
            self.links.write(peer, Record::new(kind::LEFT, job, 0), &[]);
        }
    }
}
