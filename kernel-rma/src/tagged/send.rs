//! The sender's side: announcing messages in order, and serving pulls.

use super::buffer::Buffer;
use super::engine::{Engine, mark_ready, peer};
use super::envelope::{EAGER_PREFIX, Envelope, op};
use super::key::Key;
use super::record::{Record, Stage};
use crate::context::again;
use crate::context::service::ServiceId;
use crate::context::wire::{Incoming, put_words};
use crate::hal::{Channel, Device};
use crate::{ErrorKind, Port, Rank, Result, Step};

/// When a send ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// When its buffer is free again. For a long message that is once a receive has matched it.
    Standard,
    /// When its buffer is free again and a receive has matched it.
    Synchronous,
}

/// The longest message that travels with its envelope.
#[inline]
pub(super) fn eager_limit<D: Device>(port: &Port<D>) -> usize {
    port.packet_limit() - EAGER_PREFIX
}

/// Whether a send's data travels in its first packet.
#[inline]
pub(super) fn is_eager<D: Device>(port: &Port<D>, record: &Record) -> bool {
    record.buffer.get().len() <= eager_limit(port) && !record.synchronous.get()
}

#[inline(always)]
fn emit_eager<D: Device>(
    port: &mut Port<D>,
    node: Rank,
    envelope: Envelope,
    serial: u32,
    buffer: Buffer,
) -> Result {
    let len = EAGER_PREFIX + buffer.len();
    port.emit(peer(port, node), Channel::User, len, |payload| {
        let (head, first) = envelope.encode(op::EAGER, serial);
        buffer.read(0, put_words(payload, [first]));
        (head, len)
    })
}

impl Engine {
    /// Sends a short message to a checked node at once, with no record.
    #[inline(always)]
    pub(super) fn send_eager<D: Device>(
        &self,
        port: &mut Port<D>,
        node: Rank,
        envelope: Envelope,
        buffer: Buffer,
    ) -> Result {
        if port.node().is_lost(node) {
            Err(ErrorKind::Unreachable.at(node))
        } else if self.has_queued(node) {
            Err(again(peer(port, node)))
        } else {
            emit_eager(port, node, envelope, 0, buffer)
        }
    }

    /// Starts a send of the record's buffer to a checked node, or queues it behind the earlier ones.
    pub(super) fn start_send<D: Device>(
        &mut self,
        port: &mut Port<D>,
        record: &'static Record,
        (node, envelope, mode): (Rank, Envelope, Mode),
    ) {
        record.node.set(node);
        record.envelope.set(envelope);
        record.synchronous.set(mode == Mode::Synchronous);
        record.probed.set(false);
        record.done.set(0);
        self.serial = self.serial.checked_add(1).unwrap_or(1);
        record.serial.set(self.serial);
        note!(super::race::send(port, record));
        if port.node().is_lost(node) {
            self.end(port, record, Err(ErrorKind::Unreachable));
        } else if self.has_queued(node) || !self.announce(port, record) {
            self.enqueue(record, Stage::Queued, Key::transfer(node.0, 0));
            mark_ready(port);
        }
    }

    #[inline]
    fn has_queued(&self, node: Rank) -> bool {
        let queue = self.queue(Stage::Queued);
        !queue.is_empty() && queue.find(Key::transfer(node.0, 0)).is_some()
    }

    /// Sends the first packet of a record, and says whether there was room.
    fn announce<D: Device>(&self, port: &mut Port<D>, record: &'static Record) -> bool {
        let (node, envelope, buffer) =
            (record.node.get(), record.envelope.get(), record.buffer.get());
        if is_eager(port, record) {
            let sent = emit_eager(port, node, envelope, record.serial.get(), buffer);
            return sent.map(|()| self.end(port, record, Ok(()))).is_ok();
        }
        // With no key, an offset other than zero is one in shared memory.
        let shared = || self.shared.offset_of(buffer).filter(|_| port.is_direct(node));
        let place = record.slot.get().and_then(|slot| slot.place());
        let (key, offset) = place.unwrap_or_else(|| (crate::Key::NONE, shared().unwrap_or(0)));
        let (head, first) = envelope.encode(op::OFFER, record.serial.get());
        let words = [first, buffer.len() as u64, key.to_bits(), offset as u64];
        let sent = port.emit(peer(port, node), Channel::User, size_of_val(&words), |payload| {
            put_words(payload, words);
            (head, size_of_val(&words))
        });
        sent.map(|()| self.enqueue(record, Stage::Offered, record.transfer())).is_ok()
    }

    /// Announces up to `budget` queued sends, and counts them.
    pub(super) fn send_queued<D: Device>(&self, port: &mut Port<D>, budget: usize) -> usize {
        self.queue(Stage::Queued).send_by_node(budget, |record| self.announce(port, record))
    }

    /// The send that a packet from its receiver names.
    #[inline]
    pub(super) fn find_send(&self, packet: &Incoming<'_>) -> Option<&'static Record> {
        let key = Key::transfer(packet.from.rank.0, packet.head.token.0);
        self.queue(Stage::Offered).find(key).or_else(|| self.queue(Stage::Cancelling).find(key))
    }

    /// Sends the next packet of a message, whose `PULL` stays at the head of its ring until the last.
    pub(super) fn serve_pull<D: Device>(&self, port: &mut Port<D>, packet: &Incoming<'_>) -> Step {
        let head = |op, word| ServiceId::Tagged.head(op, 0, packet.head.token, word);
        let Some(record) = self.find_send(packet) else {
            port.reply(packet.from, head(op::GONE, 0));
            return Step::Done;
        };
        let (buffer, done) = (record.buffer.get(), record.done.get());
        if !(done as u64..=buffer.len() as u64).contains(&packet.head.word) {
            port.reply(packet.from, head(op::GONE, 0));
            self.end(port, record, Err(ErrorKind::Malformed));
            return Step::Done;
        }
        // Only a send that is known to be probed may have let go of its buffer.
        if packet.head.small == op::COPIED && !record.probed.get() {
            port.reply(packet.from, head(op::INTACT, 0));
            self.end(port, record, Ok(()));
            return Step::Done;
        }
        let left = packet.head.word as usize - done;
        let len = left.min(port.packet_limit());
        let fill = |payload: &mut [u8]| {
            buffer.read(done, payload);
            (head(op::DATA, done as u64), len)
        };
        if len > 0 && port.emit(packet.from, Channel::Reply, len, fill).is_err() {
            return Step::Again;
        }
        if len == left {
            self.end(port, record, Ok(()));
            return Step::Done;
        }
        record.done.set(done + len);
        Step::More
    }
}
