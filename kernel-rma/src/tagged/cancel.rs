//! Cancelling a request, also a send whose message has left.
//!
//! ```text
//! CANCEL(serial)  ->   user channel, so it arrives behind its message
//!                 <-   CANCEL_REPLY(serial, whether the message was dropped, matched or probed)
//! ```
//!
//! The receiver keeps a message that a probe has found, since its program may count on receiving it.
//! The send waits for the reply as an offer does. An offer that was not dropped ends by its `PULL`.

use super::buffer::Buffer;
use super::engine::{Engine, as_supply, mark_ready, peer};
use super::envelope::op;
use super::key::Key;
use super::record::{Record, Stage, State};
use super::send::is_eager;
use crate::context::service::ServiceId;
use crate::context::wire::{Incoming, Token};
use crate::hal::{Channel, Device};
use crate::{ErrorKind, Port, Step};

const MATCHED: u64 = 0;
const DROPPED: u64 = 1;
const PROBED: u64 = 2;

impl Engine {
    /// Cancels a record that no peer knows of, and says whether it was one.
    pub(super) fn cancel<D: Device>(&self, port: &mut Port<D>, record: &Record) -> bool {
        let local = matches!(record.state.get(), State::Waiting(Stage::Posted | Stage::Queued));
        note!(
            (record.state.get() == State::Waiting(Stage::Queued))
                .then(|| super::race::cancel(port, record))
        );
        if local {
            self.withdraw(port, record, ErrorKind::Cancelled);
            mark_ready(port);
        }
        local
    }

    /// Cancels a send, or asks its receiver to, unless it has failed or is known to be matched.
    pub(super) fn cancel_send<D: Device>(&self, port: &mut Port<D>, record: &'static Record) {
        match record.state.get() {
            State::Waiting(Stage::Offered) => {}
            State::Done(Ok(())) if is_eager(port, record) => {
                // The owner may have freed the data since.
                record.buffer.set(Buffer::EMPTY);
            }
            _ => {
                self.cancel(port, record);
                return;
            }
        }
        self.enqueue(record, Stage::Cancelling, record.transfer());
        mark_ready(port);
    }

    /// Whether a send to this very node awaits the answer to its `CANCEL`, and advancing will bring that.
    pub(super) fn awaits_own_answer<D: Device>(&self, port: &Port<D>, record: &Record) -> bool {
        matches!(record.state.get(), State::Waiting(Stage::Cancelling | Stage::Offered))
            && record.node.get() == port.endpoint().rank
            && !record.probed.get()
            && self.stall.is_none()
    }

    /// Sends the `CANCEL`s that there is room for, and counts them.
    pub(super) fn send_cancels<D: Device>(&self, port: &mut Port<D>, budget: usize) -> usize {
        self.queue(Stage::Cancelling).send_by_node(budget, |record| {
            let head = ServiceId::Tagged.head(op::CANCEL, 0, Token(record.serial.get()), 0);
            let sent = port.signal(peer(port, record.node.get()), Channel::User, head);
            sent.map(|()| self.enqueue(record, Stage::Offered, record.transfer())).is_ok()
        })
    }

    #[cold]
    pub(super) fn serve_cancel<D: Device>(
        &mut self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
    ) -> Step {
        let (serial, allocator) = (packet.head.token, port.node().allocator());
        let class = Key::transfer(packet.from.rank.0, serial.0);
        let fate = match self.unexpected.find(class, as_supply(&allocator)) {
            Some(message) if message.header().probed != 0 => PROBED,
            Some(message) if serial.0 != 0 => {
                self.unexpected.remove(message);
                self.unexpected.release(message);
                DROPPED
            }
            _ => MATCHED,
        };
        port.reply(packet.from, ServiceId::Tagged.head(op::CANCEL_REPLY, 0, serial, fate));
        Step::Done
    }

    #[cold]
    pub(super) fn take_cancel_reply<D: Device>(
        &self,
        port: &mut Port<D>,
        packet: &Incoming<'_>,
    ) -> Step {
        match (self.find_send(packet), packet.head.word) {
            (Some(record), DROPPED) => {
                note!(super::race::cancel(port, record));
                self.end(port, record, Err(ErrorKind::Cancelled));
            }
            (Some(record), _) if is_eager(port, record) => self.end(port, record, Ok(())),
            (Some(record), PROBED) => record.probed.set(true),
            _ => {}
        }
        Step::Done
    }
}
