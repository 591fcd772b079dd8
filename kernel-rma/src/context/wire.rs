//! The packet header, as `docs/wire-format.md` specifies it.

use crate::hal::{Header, Packet};
use crate::{Endpoint, ErrorKind};

const VERSION: u8 = 1;

/// A packet's first byte: the wire version in the top three bits, and its meaning in the rest.
pub(crate) mod kind {
    const BASE: u8 = super::VERSION << 5;

    pub(crate) const SHORT: u8 = BASE;
    pub(crate) const LONG: u8 = BASE + 1;
    pub(crate) const FLUSH: u8 = BASE + 2;
    pub(crate) const PUT: u8 = BASE + 3;
    pub(crate) const GET: u8 = BASE + 4;
    pub(crate) const ATOMIC: u8 = BASE + 5;
    pub(crate) const PULL: u8 = BASE + 6;
    pub(crate) const BARRIER: u8 = BASE + 7;
    pub(crate) const ACK: u8 = BASE + 8;
    pub(crate) const DATA: u8 = BASE + 9;
    /// The first of the kinds that belong to upper layers, one each.
    pub(crate) const SERVICE: u8 = BASE + 16;
}

/// Bytes of a packet's payload that the core keeps for a key and a length or offset.
pub(crate) const PREFIX: usize = 16;

/// Names an operation in flight to its target, which sends it back in replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token(pub(crate) u32);

impl Token {
    /// The origin keeps no record, and wants to hear only of a refusal.
    pub(crate) const NONE: Self = Self(u32::MAX);
}

/// The two words beside a packet's payload. The kind decides what `small`, `id` and `word` mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Head {
    pub(crate) kind: u8,
    pub(crate) small: u8,
    pub(crate) id: u16,
    pub(crate) token: Token,
    pub(crate) word: u64,
}

impl Head {
    #[inline]
    pub(crate) const fn new(kind: u8, token: Token, word: u64) -> Self {
        Self { kind, small: 0, id: 0, token, word }
    }

    /// Ends an operation, with its fetched value or its error.
    #[inline]
    pub(crate) fn ack(token: Token, outcome: Result<u64, ErrorKind>) -> Self {
        let small = outcome.err().map_or(0, |error| error as u8);
        Self { small, id: 1, ..Self::new(kind::ACK, token, outcome.unwrap_or(0)) }
    }

    /// Tells an origin that one packet was refused, of an operation that has more to come.
    pub(crate) fn nack(token: Token, error: ErrorKind) -> Self {
        Self { id: 0, ..Self::ack(token, Err(error)) }
    }

    /// What an acknowledgement says.
    #[inline]
    pub(crate) fn outcome(self) -> Result<u64, ErrorKind> {
        if self.small == 0 { Ok(self.word) } else { Err(ErrorKind::from_code(self.small)) }
    }

    #[inline]
    pub(crate) fn encode(self) -> Header {
        let low = u32::from(self.kind) | u32::from(self.small) << 8 | u32::from(self.id) << 16;
        [u64::from(low) | u64::from(self.token.0) << 32, self.word]
    }

    #[inline]
    pub(crate) fn decode([first, word]: Header) -> Self {
        let token = Token((first >> 32) as u32);
        Self { kind: first as u8, small: (first >> 8) as u8, id: (first >> 16) as u16, token, word }
    }
}

/// The first word of a short message for dispatch id 0 that wants no acknowledgement. A context keeps
/// it, since as a constant it would take a saved register in the loop over messages.
#[derive(Clone, Copy)]
pub(super) struct PlainHead(u64);

impl PlainHead {
    pub(super) fn new() -> Self {
        Self(Head::new(kind::SHORT, Token::NONE, 0).encode()[0])
    }

    /// The dispatch id of such a message. Any other packet gives a number past every id, so the check
    /// against the table of handlers is the only one.
    #[inline(always)]
    pub(super) fn dispatch(self, [first, _]: Header) -> usize {
        (first ^ self.0).rotate_right(16).try_into().unwrap_or(usize::MAX)
    }
}

/// A packet that has arrived. All of it is a claim.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Incoming<'a> {
    pub(crate) from: Endpoint,
    pub(crate) head: Head,
    /// Aligned to [`Packet::ALIGN`].
    pub(crate) payload: &'a [u8],
}

impl<'a> Incoming<'a> {
    /// The payload's first `N` words, and what follows them.
    #[inline]
    pub(crate) fn words<const N: usize>(&self) -> Result<([u64; N], &'a [u8]), ErrorKind> {
        let (words, rest) = self.payload.split_at_checked(N * 8).ok_or(ErrorKind::Malformed)?;
        let words = words.as_chunks().0;
        Ok((core::array::from_fn(|i| u64::from_le_bytes(words[i])), rest))
    }
}

/// Writes `words` at the start of a payload, and gives what follows them.
#[inline]
pub(crate) fn put_words<const N: usize>(payload: &mut [u8], words: [u64; N]) -> &mut [u8] {
    let (first, rest) = payload.split_at_mut(N * 8);
    first.as_chunks_mut().0.iter_mut().zip(words).for_each(|(out, word)| *out = word.to_le_bytes());
    rest
}

/// Where a message's payload starts, behind a header of this length.
#[inline]
pub(crate) const fn padded(header: usize) -> usize {
    (header + (Packet::ALIGN - 1)) & !(Packet::ALIGN - 1)
}
