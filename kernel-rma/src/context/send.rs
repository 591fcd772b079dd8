//! The origin's side of active messages.
//!
//! ```text
//! SHORT(id, header, payload)  ->
//!                             <-  ACK, if a handle asks for it or the message is refused
//! LONG(id, header, len, key)  ->  the handler says where the payload goes
//!                             <-  a get by the device or by loads, or else PULL
//! DATA ... DATA               ->
//!                             <-  ACK
//! ```

use zerocopy::IntoBytes;

use super::operations::{State, Stream};
use super::port::Data;
use super::wire::{Head, Incoming, Token, kind, padded};
use super::{Counter, Counters, Notify, Port, Step, again};
use crate::hal::{Channel, Device};
use crate::{Endpoint, ErrorKind, FAST_PATHS, Key, Plain, Result, Rights, Span};

impl<D: Device> Port<D> {
    /// Sends a message whose header and payload together have at most
    /// [`immediate_limit`](Self::immediate_limit) bytes. It is locally complete on return.
    #[inline]
    pub fn send_immediate<T: Plain>(
        &mut self,
        to: impl Into<Endpoint>,
        id: u16,
        header: &[u8],
        payload: &[T],
        notify: impl Into<Notify>,
    ) -> Result {
        let (to, payload) = (to.into(), payload.as_bytes());
        self.check(to)?;
        self.check_message(to, id, header.len() + payload.len())?;
        let notify = notify.into();
        let remote = self.counters(notify)?.remote;
        note!(super::race::message(self, to.rank, Span::EMPTY, notify));
        if FAST_PATHS && remote == Counter::NONE && self.is_active(to) {
            // By value, so that only a back end's slow path has to put the closure in memory.
            return self.emit(
                to,
                Channel::User,
                padded(header.len()) + payload.len(),
                move |out| {
                    let (start, len) = (padded(header.len()), payload.len());
                    out[..header.len()].copy_from_slice(header);
                    out[start..].copy_from_slice(payload);
                    (short_head(id, Token::NONE, header, len), start + len)
                },
            );
        }
        if FAST_PATHS && let Ok(word) = payload.try_into().map(u64::from_ne_bytes) {
            return self.send_word(to, id, header, word, remote);
        }
        self.send_short(to, id, header, Data::Bytes(payload), remote)
    }

    /// Takes one word by value, so that the caller need not keep it in memory for this slow path.
    #[inline(never)]
    fn send_word(
        &mut self,
        to: Endpoint,
        id: u16,
        header: &[u8],
        word: u64,
        remote: Counter,
    ) -> Result {
        self.send_short(to, id, header, Data::Bytes(word.as_bytes()), remote)
    }

    /// Starts a message with a payload of any length. Remote completion means that the handler has
    /// run and the payload has gone where it said.
    ///
    /// Messages to one endpoint keep their order: each has landed before the next one's handler runs.
    pub fn send<T: Plain>(
        &mut self,
        to: impl Into<Endpoint>,
        id: u16,
        header: &[u8],
        payload: Span<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        let (to, payload, notify) = (to.into(), payload.as_bytes(), notify.into());
        noted!(
            super::race::message(self, to.rank, payload, notify),
            self.send_bytes(to, id, header, payload, notify)
        )
    }

    fn send_bytes(
        &mut self,
        to: Endpoint,
        id: u16,
        header: &[u8],
        payload: Span,
        notify: Notify,
    ) -> Result {
        let (counters, memory) = self.prepare(payload, to, notify)?;
        self.check_message(to, id, header.len())?;
        let len = payload.len();
        if len <= self.packet_limit() - padded(header.len()) {
            return self.send_short(to, id, header, Data::Memory(memory.memory()), counters.remote);
        }
        let token = self.operations.next_message_token().ok_or(again(to))?;
        let (key, offset) =
            if memory.rights().contains(Rights::READ) { payload.place() } else { (Key::NONE, 0) };
        let head = Head { id, ..Head::new(kind::LONG, token, len as u64) };
        let prefix = [key.to_bits().to_le(), (offset as u64).to_le()];
        self.send_packet(to, Channel::User, head, prefix.as_bytes(), Data::Bytes(header))?;
        let operation = self.start(State::Offered, to, counters);
        (operation.memory, operation.stream) = (Some(memory), Stream::default());
        Ok(())
    }

    #[inline]
    fn check_message(&self, to: Endpoint, id: u16, bytes: usize) -> Result {
        if usize::from(id) >= self.dispatch_ids {
            return Err(ErrorKind::NoSuchDispatch.at(to.rank));
        }
        if self.is_too_long(bytes) { Err(ErrorKind::TooLong.into()) } else { Ok(()) }
    }

    #[inline(never)]
    fn send_short(
        &mut self,
        to: Endpoint,
        id: u16,
        header: &[u8],
        payload: Data<'_>,
        remote: Counter,
    ) -> Result {
        let token = if remote == Counter::NONE {
            self.mark_active(to).map(|()| Token::NONE)?
        } else {
            self.operations.next_message_token().ok_or(again(to))?
        };
        let head = short_head(id, token, header, payload.len());
        self.send_packet(to, Channel::User, head, header, payload)?;
        if remote != Counter::NONE {
            self.start(State::Ack, to, Counters { local: Counter::NONE, remote });
        }
        Ok(())
    }

    /// Sends the next packet of a payload that its target pulls, in pieces of the size that it asks.
    pub(super) fn serve_pull(&mut self, packet: &Incoming<'_>) -> Step {
        let (offer, piece) = (Token(packet.head.word as u32), usize::from(packet.head.id));
        let fits = (1..=self.packet_limit()).contains(&piece);
        let found = self.operations.find_for(offer, packet.from);
        let Some((slot, operation)) = found.filter(|(_, it)| it.state == State::Offered && fits)
        else {
            return self.conclude(packet, Err(ErrorKind::Malformed));
        };
        let (done, Some(memory)) = (operation.stream.done, operation.memory.take()) else {
            return self.conclude(packet, Err(ErrorKind::Abandoned));
        };
        let step = self.send_data(packet, memory.memory(), done, piece);
        let operation = self.operations.slot(slot);
        operation.memory = Some(memory);
        match step {
            Step::More => operation.stream.done += piece,
            Step::Done => {
                operation.state = State::Ack;
                self.complete_locally(slot);
            }
            Step::Again => {}
        }
        step
    }
}

#[inline(always)]
fn short_head(id: u16, token: Token, header: &[u8], len: usize) -> Head {
    Head { id, ..Head::new(kind::SHORT, token, (len as u64) << 16 | header.len() as u64) }
}
