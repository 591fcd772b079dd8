//! The collectives' packets, as `docs/collectives.md` specifies them.

use super::memory::SHORT;
use crate::context::service::ServiceId;
use crate::context::wire::{Head, Incoming, Token, put_words};
use crate::hal::{Channel, Device};
use crate::region::Exposed;
use crate::{Error, ErrorKind, Port, Rank, Result};

/// The bytes of a handshake's signature.
const SIGNATURE: usize = 16;
/// The longest payload of a handshake.
pub(super) const LONGEST_HANDSHAKE: usize = SIGNATURE + SHORT;

const OPCODE: u8 = 3;
const ASKS: u8 = 4;
const ANSWERS: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    /// The handshake of a round of recursive doubling.
    Open,
    /// The handshake of a transfer's sender.
    Offer,
    /// The handshake of a transfer's receiver.
    Ready,
    /// A transfer's next bytes, or the failure that ends it.
    Data,
}

/// A packet's part in a [`Handshake`](super::handshake::Handshake).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Flags {
    pub(super) asks: bool,
    pub(super) answers: bool,
}

/// What a packet's head says.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) channel: u64,
    pub(super) opcode: Opcode,
    pub(super) flags: Flags,
    pub(super) failure: Option<Error>,
}

impl Header {
    #[inline]
    pub(super) fn of(head: Head) -> Self {
        let failure = (head.id != 0).then(|| {
            let kind = u8::try_from(head.id).map_or(ErrorKind::Malformed, ErrorKind::from_code);
            kind.at(Rank(head.token.0))
        });
        Self {
            channel: head.word,
            opcode: [Opcode::Open, Opcode::Offer, Opcode::Ready, Opcode::Data]
                [usize::from(head.small & OPCODE)],
            flags: Flags { asks: head.small & ASKS != 0, answers: head.small & ANSWERS != 0 },
            failure,
        }
    }

    /// The channel of a packet that is some collective's OPEN, unless it is an answer.
    #[inline]
    pub(super) fn doubling(head: Head) -> Option<u64> {
        let ours = ServiceId::Collective.has(head);
        (ours && head.small & (OPCODE | ANSWERS) == Opcode::Open as u8).then_some(head.word)
    }

    #[inline]
    fn head(self) -> Head {
        let Flags { asks, answers } = self.flags;
        let small = self.opcode as u8 | (u8::from(asks) * ASKS) | (u8::from(answers) * ANSWERS);
        let code = self.failure.map_or(0, |error| error.kind() as u16);
        let culprit = self.failure.and_then(Error::peer).map_or(Token::NONE, |node| Token(node.0));
        ServiceId::Collective.head(small, code, culprit, self.channel)
    }

    /// Sends a handshake with `terms` or a `value`, and says whether there was room.
    #[inline(always)]
    pub(super) fn send_handshake<D: Device>(
        self,
        port: &mut Port<D>,
        peer: Rank,
        signature: [u64; 2],
        terms: &[u8],
        value: Exposed<'_>,
    ) -> bool {
        self.send(port, peer, SIGNATURE + terms.len() + value.len(), |payload| {
            let (first, rest) = put_words(payload, signature).split_at_mut(terms.len());
            first.copy_from_slice(terms);
            value.read(rest);
        })
    }

    /// Sends a packet of `len` bytes, and says whether there was room.
    #[inline(always)]
    pub(super) fn send<D: Device>(
        self,
        port: &mut Port<D>,
        peer: Rank,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let to = peer.context(port.endpoint().context);
        let sent = port.emit(to, Channel::Request, len, |payload| {
            fill(payload);
            (self.head(), len)
        });
        sent.is_ok()
    }
}

/// A handshake's signature and value, or the failure that it reports.
#[inline]
pub(super) fn content<'a>(header: Header, packet: &Incoming<'a>) -> Result<([u64; 2], &'a [u8])> {
    match header.failure {
        None => packet.words().map_err(|kind| kind.at(packet.from.rank)),
        Some(error) => Err(error.kind().at(error.peer().unwrap_or(packet.from.rank))),
    }
}
