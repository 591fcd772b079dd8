//! What a message is matched by, and how that travels.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::key::{Key, kind};
use crate::context::service::ServiceId;
use crate::context::wire::{Head, Incoming, Token};
use crate::{ErrorKind, Plain, Rank};

/// The layer's packets.
pub(super) mod op {
    pub(in crate::tagged) const EAGER: u8 = 0;
    pub(in crate::tagged) const OFFER: u8 = 1;
    pub(in crate::tagged) const PULL: u8 = 2;
    pub(in crate::tagged) const DATA: u8 = 3;
    pub(in crate::tagged) const GONE: u8 = 4;
    pub(in crate::tagged) const CANCEL: u8 = 5;
    pub(in crate::tagged) const CANCEL_REPLY: u8 = 6;
    pub(in crate::tagged) const COPIED: u8 = 7;
    pub(in crate::tagged) const INTACT: u8 = 8;
}

/// The bytes before an eager message's data.
pub(super) const EAGER_PREFIX: usize = 8;

/// A class of messages. A receive never matches a message of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    number: u64,
    raw: bool,
}

impl Channel {
    /// The channel with a number of the caller's own. No group uses it.
    #[inline]
    pub const fn new(number: u64) -> Self {
        Self { number, raw: true }
    }

    #[inline]
    pub(super) const fn of_group(id: u64) -> Self {
        Self { number: id, raw: false }
    }
}

/// What a sender says of its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope(pub(super) Key);

impl Envelope {
    /// `source` is the rank that the receiver knows the sender by.
    #[inline]
    pub const fn new(channel: Channel, source: Rank, tag: u32) -> Self {
        Self(Key::envelope(channel.number, channel.raw, source.0, tag))
    }

    /// The head and the first payload word of the packet that announces a message.
    #[inline]
    pub(super) fn encode(self, op: u8, serial: u32) -> (Head, u64) {
        let (channel, raw, source, tag) = self.0.parts();
        let head = ServiceId::Tagged.head(op, raw.into(), Token(tag), channel);
        (head, u64::from(source) | u64::from(serial) << 32)
    }

    #[inline]
    pub(super) fn status(self, bytes: u64) -> Status {
        let (_, _, source, tag) = self.0.parts();
        Status { source: Rank(source), tag, bytes }
    }
}

/// Which messages a receive or a probe is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub(super) class: Key,
    pub(super) awaited: Option<Rank>,
}

impl Pattern {
    /// `None` matches any source, or any tag.
    #[inline]
    pub const fn new(channel: Channel, source: Option<Rank>, tag: Option<u32>) -> Self {
        let (source, any_source) =
            if let Some(source) = source { (source, 0) } else { (Rank(0), kind::ANY_SOURCE) };
        let (tag, any_tag) = if let Some(tag) = tag { (tag, 0) } else { (0, kind::ANY_TAG) };
        let class = Envelope::new(channel, source, tag).0.widened(any_source | any_tag);
        Self { class, awaited: None }
    }

    /// Says which node the message has to come from, for errors and reports. It has no part in
    /// matching.
    #[inline]
    pub const fn awaiting(self, node: Rank) -> Self {
        Self { awaited: Some(node), ..self }
    }
}

/// Who sent a message, with which tag, and how long it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    source: Rank,
    tag: u32,
    bytes: u64,
}

impl Status {
    /// The sender's rank in the group.
    #[inline]
    pub const fn source(self) -> Rank {
        self.source
    }

    /// The sender's tag.
    #[inline]
    pub const fn tag(self) -> u32 {
        self.tag
    }

    /// The length as sent, also if the buffer was shorter.
    #[inline]
    pub const fn bytes(self) -> u64 {
        self.bytes
    }

    /// The length in elements, if it is a whole number of them.
    #[inline]
    pub fn count<T: Plain>(self) -> Option<usize> {
        let size = size_of::<T>() as u64;
        let whole = self.bytes.checked_div(size).filter(|count| count * size == self.bytes);
        whole.and_then(|count| count.try_into().ok())
    }
}

/// A message as its receiver first hears of it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    /// The envelope, and the message's place in the queue of unexpected ones.
    pub(super) key: Key,
    pub(super) len: u64,
    /// The sending node.
    pub(super) node: u32,
    /// The sender's number for it, or 0 if it cannot be cancelled.
    pub(super) serial: u32,
    /// `EAGER` or `OFFER`.
    pub(super) op: u16,
    /// Not zero once a probe has found it.
    pub(super) probed: u16,
    /// A bit for each index of unexpected messages that has it.
    pub(super) indices: u32,
}

impl Header {
    /// Reads an `EAGER` and gives its data, or an `OFFER` and gives the key and offset of its data.
    #[inline]
    pub(super) fn decode<'a>(packet: &Incoming<'a>) -> Result<(Self, &'a [u8]), ErrorKind> {
        let (Head { small: op, id, token, word, .. }, ([first], mut data)) =
            (packet.head, packet.words()?);
        let mut len = data.len() as u64;
        if op == op::OFFER {
            [_, len, _, _] = packet.words()?.0;
            data = &data[8..24];
        }
        let key = Key::envelope(word, id != 0, first as u32, token.0);
        let (node, serial) = (packet.from.rank.0, (first >> 32) as u32);
        Ok((Self { key, len, node, serial, op: op.into(), probed: 0, indices: 0 }, data))
    }

    #[inline]
    pub(super) fn is_offer(&self) -> bool {
        self.op == op::OFFER.into()
    }

    #[inline]
    pub(super) fn status(&self) -> Status {
        Envelope(self.key).status(self.len)
    }
}
