//! The loops that take events and packets from the device's rings.
//!
//! Invariant: a packet's payload is borrowed only between its `peek` and its `release`, and nothing
//! that is lent the port can release a packet: a port is in one `advance` at a time.
#![expect(unsafe_code, reason = "borrows payloads in place")]

use super::advance::source;
use super::receive::{Handlers, short_message};
use super::wire::{Head, Incoming, kind};
use super::{Action, Context, Port, Step};
use crate::hal::{Channel, Device, Packet, Queue};

/// What has come of [`Context::take_plain_message`].
pub(super) enum Plain {
    None,
    /// `more` says whether to look for the next message now.
    Taken {
        more: bool,
    },
    /// The message was not plain, and this is what the general path has answered.
    Other {
        work: usize,
    },
}

impl<D: Device> Context<D> {
    /// Takes the oldest message if it is plain: short, wanting no acknowledgement, and done with when
    /// its handler returns. Any other goes to `general`, with the handler's answer if there is one.
    /// That looks at the packet again, so none of it is kept across the handler's call.
    #[inline(always)]
    pub(super) fn take_plain_message(
        &mut self,
        general: impl FnOnce(&mut Self, Option<&Action>) -> usize,
    ) -> Plain {
        let Some(packet) = self.port.queue.peek(Channel::User) else { return Plain::None };
        // SAFETY: the message is gone before the release.
        let Ok(message) = short_message(&unsafe { incoming(packet) }) else {
            return Plain::Other { work: general(self, None) };
        };
        let Some(Some(handler)) = self.handlers.get_mut(self.plain.dispatch(packet.header)) else {
            return Plain::Other { work: general(self, None) };
        };
        let action = handler(&mut self.port, &message);
        self.port.check_unmoved();
        if !matches!(action, Action::Done) {
            return Plain::Other { work: general(self, Some(&action)) };
        }
        #[cfg(feature = "inspect")]
        self.port.recorder().handled(packet.from, Head::decode(packet.header));
        Plain::Taken { more: self.port.queue.release_and_continue(Channel::User) }
    }

    /// Takes the packets of `channel`, which is `source`, and gives what is left of the budget. If the
    /// first is a message, its handler may have given its `answer` already.
    #[inline(never)]
    pub(super) fn drain(
        &mut self,
        channel: Channel,
        source: u8,
        left: usize,
        mut answer: Option<&Action>,
    ) -> usize {
        let Self { port, handlers, .. } = self;
        port.spend(source, left, |port| port.take_packet(channel, handlers, answer.take()))
    }
}

impl<D: Device> Port<D> {
    /// Repeats `step` while it finds work and the budget lasts. If the budget is what ends it, the
    /// next advance starts behind `source`.
    #[inline(always)]
    fn spend(
        &mut self,
        source: u8,
        mut left: usize,
        mut step: impl FnMut(&mut Self) -> bool,
    ) -> usize {
        while left > 0 && step(self) {
            left -= 1;
            if left == 0 {
                self.first_source = source + 1;
            }
            if self.queue.has_turn() {
                break;
            }
        }
        left
    }

    #[inline(never)]
    pub(super) fn drain_events(&mut self, left: usize) -> usize {
        self.spend(source::EVENTS, left, |port| {
            port.queue.event().map(|event| port.take_event(event)).is_some()
        })
    }

    /// Takes the oldest packet of a channel, and says whether that was work. If it is a message, its
    /// handler may have given its `answer` already.
    #[inline(never)]
    fn take_packet(
        &mut self,
        channel: Channel,
        handlers: &mut Handlers<D>,
        answer: Option<&Action>,
    ) -> bool {
        let Some(arrived) = self.queue.peek(channel) else { return false };
        if channel != Channel::Reply && !self.can_reply() {
            return false;
        }
        // SAFETY: the release is below, and nothing that is shown the packet can keep it.
        let packet = &unsafe { incoming(arrived) };
        note!(super::race::arrived(self.endpoint, channel, packet));
        let step = match (channel, packet.head.kind) {
            (Channel::Reply, kind::ACK) => {
                self.acknowledged(packet.from, packet.head);
                Step::Done
            }
            (Channel::Reply, kind::DATA) => self.take_data(packet),
            (Channel::Request, kind::PUT | kind::GET) => self.serve_transfer(packet),
            (Channel::Request, kind::ATOMIC) => self.serve_atomic(packet),
            (Channel::Request, kind::PULL) => self.serve_pull(packet),
            (Channel::Request, kind::BARRIER) => {
                self.take_barrier(packet);
                Step::Done
            }
            (Channel::User, _) if self.is_receiving_from(packet.from) => Step::Again,
            (Channel::User, kind::SHORT | kind::LONG) => {
                self.take_message(handlers, packet, answer)
            }
            (Channel::User, kind::FLUSH) => self.conclude(packet, Ok(())),
            _ => self.pass_to_service(channel, packet),
        };
        if step == Step::Done {
            self.check_unmoved();
            #[cfg(feature = "inspect")]
            self.recorder().handled(packet.from, packet.head);
            note!(super::race::taken(self.endpoint, channel));
            self.queue.release(channel);
        }
        step != Step::Again
    }

    /// Waits a short while for a packet on `channel`, unless there is other work, and shows it to
    /// `take`. If that says yes the packet is released, with no answer. Says whether it was.
    #[inline(always)]
    pub(crate) fn intercept(
        &mut self,
        channel: Channel,
        take: impl FnOnce(&Incoming<'_>) -> bool,
    ) -> bool {
        assert!(!self.mode.is_advancing(), "only a blocking call takes a packet for itself");
        // Nothing of the user's passes a long message that is still landing.
        if channel == Channel::User && !self.is_ready_for_messages() {
            return false;
        }
        self.await_arrival(self.spin_budget());
        let Some(packet) = self.queue.peek(channel) else { return false };
        // SAFETY: no advance is under way that could release it, and `take` cannot keep it.
        let taken = take(&unsafe { incoming(packet) });
        if taken {
            self.queue.release(channel);
        }
        taken
    }
}

/// # Safety
///
/// The packet is not released while the result lives.
#[inline(always)]
unsafe fn incoming<'a>(packet: Packet) -> Incoming<'a> {
    // SAFETY: a queue keeps a payload valid until its release, which the caller puts off.
    let payload = unsafe { packet.payload.as_ref() };
    Incoming { from: packet.from, head: Head::decode(packet.header), payload }
}
