//! The receiver's side: matching, and asking for the data of offers.

use core::time::Duration;

use super::buffer::Buffer;
use super::engine::{Engine, as_supply, mark_ready, peer};
use super::envelope::{self, Envelope, Header, Pattern, Status, op};
use super::fetch::{offered_place, plan_get};
use super::key::Key;
#[cfg(checked)]
use super::race::{self, Delivery};
use super::record::{Record, Stage};
use super::unexpected::Block;
use crate::context::Rest;
use crate::context::service::ServiceId;
use crate::context::wire::{Incoming, Token};
use crate::hal::{Channel, Device, Instant};
use crate::{Error, ErrorKind, Port, Rank, Result, Step};

/// How long one message may hold up the ring before those who wait behind it get an error. Another
/// thread that is receiving makes room far sooner.
const STALL_LIMIT: Duration = Duration::from_secs(1);

/// The message at the head of the ring, which fits no receive and for which there is no room.
#[derive(Clone, Copy)]
pub(super) struct Stall {
    header: Header,
    since: Instant,
}

/// Asks for the first bytes of an offer, which ends it, and says whether there was room.
pub(super) fn pull<D: Device>(port: &mut Port<D>, node: Rank, serial: u32, bytes: u64) -> bool {
    answer_offer(port, node, op::PULL, serial, bytes)
}

fn answer_offer<D: Device>(port: &mut Port<D>, node: Rank, op: u8, serial: u32, len: u64) -> bool {
    let head = ServiceId::Tagged.head(op, 0, Token(serial), len);
    port.signal(peer(port, node), Channel::Request, head).is_ok()
}

/// Where an offer's data lies in the memory that this node shares with its sender, if it does.
#[inline]
fn shared_offset<D: Device>(port: &Port<D>, header: &Header, offer: &[u8]) -> Option<usize> {
    let (key, offset) = offered_place(offer)?;
    let is_shared = port.is_direct(Rank(header.node)) && key == crate::Key::NONE && offset != 0;
    is_shared.then(|| offset.try_into().ok())?
}

impl Record {
    #[inline]
    fn match_with(&self, header: &Header) {
        self.node.set(Rank(header.node));
        self.serial.set(header.serial);
        self.envelope.set(Envelope(header.key));
        self.len.set(header.len);
    }
}

impl Engine {
    /// Gives a receive the oldest message that fits it, or else leaves it for the next to come.
    #[inline]
    pub(super) fn post<D: Device>(
        &mut self,
        port: &mut Port<D>,
        record: &'static Record,
        pattern: Pattern,
    ) {
        note!(race::post(port, record));
        if let Some(message) = self.find_unexpected(port, &pattern) {
            return self.deliver(port, record, message);
        }
        record.node.set(pattern.awaited.unwrap_or(Rank::NULL));
        self.enqueue(record, Stage::Posted, pattern.class);
        self.stall.take_if(|stall| pattern.class.covers(stall.header.key));
    }

    #[inline]
    fn find_unexpected<D: Device>(
        &mut self,
        port: &Port<D>,
        pattern: &Pattern,
    ) -> Option<&'static Block> {
        if self.unexpected.is_empty() {
            return None;
        }
        self.unexpected.find(pattern.class, as_supply(&port.node().allocator()))
    }

    /// Receives a short message with no record: one that is kept, or else one that soon comes to the head
    /// of the ring, if no posted receive could come first.
    #[inline(always)]
    pub(super) fn receive_at_once<D: Device>(
        &mut self,
        port: &mut Port<D>,
        pattern: &Pattern,
        buffer: Buffer,
    ) -> Option<Status> {
        if self.stall.is_some() || self.head_probed {
            return None;
        }
        if let Some(message) = self.find_unexpected(port, pattern) {
            return self.receive_kept(message, buffer);
        }
        if !self.queue(Stage::Posted).is_empty() {
            return None;
        }
        let mut status = None;
        port.intercept(
            Channel::User,
            #[inline(always)]
            |packet| {
                if ServiceId::Tagged.has(packet.head)
                    && packet.head.small == op::EAGER
                    && let Ok((header, data)) = Header::decode(packet)
                    && pattern.class.covers(header.key)
                    && data.len() <= buffer.len()
                {
                    buffer.write(0, data);
                    status = Some(header.status());
                }
                status.is_some()
            },
        );
        status
    }

    #[inline(never)]
    fn receive_kept(&mut self, message: &'static Block, buffer: Buffer) -> Option<Status> {
        let header = message.header();
        (!header.is_offer() && header.len <= buffer.len() as u64).then(|| {
            self.unexpected.remove(message);
            message.unpack(buffer);
            self.unexpected.release(message);
            header.status()
        })
    }

    /// Gives an unexpected message to a receive.
    fn deliver<D: Device>(
        &mut self,
        port: &mut Port<D>,
        record: &'static Record,
        message: &'static Block,
    ) {
        let header = message.header();
        self.unexpected.remove(message);
        record.match_with(&header);
        note!(race::matched(port, &header, record));
        self.stall = None;
        if header.is_offer() {
            let (offer, len) = (message.first_bytes(), record.wanted());
            let get = plan_get(port, record, &offer);
            let copied = shared_offset(port, &header, &offer)
                .is_some_and(|offset| self.shared.copy(offset, len, record.buffer.get()));
            let op = if copied { op::COPIED } else { op::PULL };
            self.await_data(port, record, get);
            if !get && !answer_offer(port, Rank(header.node), op, header.serial, len as u64) {
                let key = self.next_key(Key::transfer(header.node, 0));
                message.update(|header| (header.key, header.len) = (key, len as u64));
                self.unsent_pulls.push(message);
                return mark_ready(port);
            }
        } else {
            message.unpack(record.buffer.get());
            self.end_receive(port, record);
        }
        self.unexpected.release(message);
    }

    /// Sends the pulls that had found no room, and counts them.
    pub(super) fn send_pulls<D: Device>(&mut self, port: &mut Port<D>, budget: usize) -> usize {
        self.unsent_pulls.send_by_node(budget, |message| {
            let Header { node, serial, len, .. } = message.header();
            let sent = pull(port, Rank(node), serial, len);
            if sent {
                self.unsent_pulls.remove(message);
                self.unexpected.release(message);
                self.stall = None;
            }
            sent
        })
    }

    /// Takes an `EAGER` or an `OFFER`.
    #[inline]
    pub(super) fn take_message<D: Device>(
        &mut self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
    ) -> Result<Step, ErrorKind> {
        let (header, data) = Header::decode(packet)?;
        match self.queue(Stage::Posted).find(header.key) {
            // A copy cannot be undone, so its answer needs a block in which it can wait for room.
            Some(record)
                if header.is_offer()
                    && shared_offset(port, &header, data).is_some()
                    && let Some(message) =
                        self.unexpected.keep(header, data, as_supply(&port.node().allocator())) =>
            {
                self.deliver(port, record, message);
            }
            Some(record) if header.is_offer() => {
                let awaited = record.node.get();
                record.match_with(&header);
                let (get, len) = (plan_get(port, record, data), record.wanted() as u64);
                note!(race::find(port, &header, Delivery::Reserved));
                if !get && !pull(port, Rank(header.node), header.serial, len) {
                    record.node.set(awaited);
                    self.stall = None;
                    return Ok(Step::Again);
                }
                note!(race::matched(port, &header, record));
                self.await_data(port, record, get);
            }
            Some(record) => {
                record.match_with(&header);
                note!(race::matched(port, &header, record));
                record.buffer.get().write(0, data);
                self.end_receive(port, record);
            }
            None if self.keep(port, header, data) => {}
            None => return Ok(Step::Again),
        }
        (self.stall, self.head_probed) = (None, false);
        Ok(Step::Done)
    }

    /// Keeps a message that fits no receive, and says whether there was room.
    fn keep<D: Device>(&mut self, port: &Port<D>, header: Header, data: &[u8]) -> bool {
        let (node, header) = (port.node(), Header { probed: self.head_probed.into(), ..header });
        let kept = self.unexpected.keep(header, data, as_supply(&node.allocator())).is_some();
        if !kept {
            self.stall.get_or_insert_with(|| Stall { header, since: node.device().now() });
        }
        kept
    }

    fn await_data<D: Device>(&self, port: &mut Port<D>, record: &'static Record, get: bool) {
        record.done.set(0);
        if get {
            self.enqueue(record, Stage::Fetching, record.transfer());
            mark_ready(port);
        } else if record.wanted() > 0 {
            self.enqueue(record, Stage::Streaming, record.transfer());
        } else {
            self.end_receive(port, record);
        }
    }

    /// Takes a `DATA`, a `GONE` or an `INTACT`. Those of a receive that has been given up are dropped.
    pub(super) fn take_data<D: Device>(
        &self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
    ) -> Result<Step, ErrorKind> {
        let transfer = Key::transfer(packet.from.rank.0, packet.head.token.0);
        let Some(record) = self.queue(Stage::Streaming).find(transfer) else {
            return Ok(Step::Done);
        };
        let (done, data) = (record.done.get(), packet.payload);
        if packet.head.small == op::GONE {
            self.end(port, record, Err(ErrorKind::Abandoned));
        } else if packet.head.small == op::INTACT {
            self.end_receive(port, record);
        } else if packet.head.word != done as u64 || data.len() > record.wanted() - done {
            self.end(port, record, Err(ErrorKind::Malformed));
            return Err(ErrorKind::Malformed);
        } else {
            record.buffer.get().write(done, data);
            record.done.set(done + data.len());
            if record.done.get() == record.wanted() {
                self.end_receive(port, record);
            }
        }
        Ok(Step::Done)
    }

    /// Ends a receive that has all the data that it takes.
    #[inline]
    pub(super) fn end_receive<D: Device>(&self, port: &mut Port<D>, record: &Record) {
        let fits = record.len.get() <= record.buffer.get().len() as u64;
        self.end(port, record, if fits { Ok(()) } else { Err(ErrorKind::Truncated) });
    }

    /// The message that a receive with `pattern` would get now. Its sender can no longer cancel it.
    pub(super) fn probe<D: Device>(&mut self, port: &Port<D>, pattern: &Pattern) -> Option<Status> {
        if let Some(message) = self.find_unexpected(port, pattern) {
            message.update(|header| header.probed = 1);
            note!(race::find(port, &message.header(), Delivery::Probed));
            return Some(message.header().status());
        }
        let stall = self.stall.filter(|stall| pattern.class.covers(stall.header.key))?;
        note!(race::find(port, &stall.header, Delivery::Probed));
        self.head_probed = true;
        Some(stall.header.status())
    }

    /// As [`probe`](Self::probe), and moves the message to the channel `into`. It does not find one
    /// that is still in the ring for lack of room.
    pub(super) fn claim<D: Device>(
        &mut self,
        port: &Port<D>,
        pattern: &Pattern,
        into: envelope::Channel,
    ) -> Option<Status> {
        let message = self.find_unexpected(port, pattern)?;
        note!(race::find(port, &message.header(), Delivery::Now));
        let status = message.header().status();
        message.update(|header| header.probed = 1);
        self.unexpected.reclassify(message, Envelope::new(into, status.source(), status.tag()).0);
        Some(status)
    }

    /// The answer for one who waits for a message that has not come: `Again`, unless it cannot come.
    #[inline]
    pub(super) fn not_yet<D: Device>(&self, port: &mut Port<D>, awaited: Option<Rank>) -> Error {
        if let Some(stall) = &self.stall {
            if port.node().device().now().since(stall.since) >= STALL_LIMIT {
                return ErrorKind::TooManyUnexpected.at(Rank(stall.header.node));
            }
            port.rest_at_most(Rest::Nap);
        }
        ErrorKind::Again.concerning(awaited)
    }
}
