//! The keys by which messages and requests are found.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The bit of `rest` that tells a raw channel from a group's.
const RAW: u64 = 1 << 63;
/// The kind lies below that bit, and the sequence number below the kind.
const KIND_SHIFT: u32 = 60;
const SEQUENCE: u64 = (1 << KIND_SHIFT) - 1;

/// What a key holds. The first four kinds are the combinations of wildcards in a pattern.
pub(super) mod kind {
    pub(in crate::tagged) const ANY_SOURCE: usize = 1;
    pub(in crate::tagged) const ANY_TAG: usize = 2;
    /// A node and a serial number.
    pub(in crate::tagged) const TRANSFER: usize = 4;
    pub(in crate::tagged) const COUNT: usize = 5;
}

/// A class of items, and a sequence number that sorts the items of one class oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Key {
    channel: u64,
    source_and_tag: u64,
    rest: u64,
}

impl Key {
    pub(super) const MIN: Self = Self::envelope(0, false, 0, 0);

    /// The class of the messages with one envelope.
    #[inline]
    pub(super) const fn envelope(channel: u64, raw: bool, source: u32, tag: u32) -> Self {
        let source_and_tag = (source as u64) << 32 | tag as u64;
        Self { channel, source_and_tag, rest: if raw { RAW } else { 0 } }
    }

    /// The arguments of [`envelope`](Self::envelope).
    #[inline]
    pub(super) const fn parts(self) -> (u64, bool, u32, u32) {
        let (source, tag) = ((self.source_and_tag >> 32) as u32, self.source_and_tag as u32);
        (self.channel, self.rest & RAW != 0, source, tag)
    }

    /// The class of a message that travels to or from `node`. These sort by node.
    #[inline]
    pub(super) const fn transfer(node: u32, serial: u32) -> Self {
        Self::envelope(node as u64, false, 0, serial).widened(kind::TRANSFER)
    }

    /// The least key of a transfer with a later node.
    pub(super) const fn next_node(self) -> Self {
        Self { channel: self.channel + 1, ..Self::MIN }
    }

    /// The class that this key falls in when the wildcards of `kind` apply.
    #[inline]
    pub(super) const fn widened(self, kind: usize) -> Self {
        let source = if kind & kind::ANY_SOURCE == 0 { u64::MAX << 32 } else { 0 };
        let tag = if kind & kind::ANY_TAG == 0 { u64::MAX >> 32 } else { 0 };
        Self {
            channel: self.channel,
            source_and_tag: self.source_and_tag & (source | tag),
            rest: self.rest & RAW | (kind as u64) << KIND_SHIFT,
        }
    }

    /// Whether `other` falls in this key's class.
    #[inline]
    pub(super) fn covers(self, other: Self) -> bool {
        other.widened(self.kind()) == self.numbered(0)
    }

    #[inline]
    pub(super) const fn kind(self) -> usize {
        ((self.rest & !RAW) >> KIND_SHIFT) as usize
    }

    #[inline]
    pub(super) const fn sequence(self) -> u64 {
        self.rest & SEQUENCE
    }

    /// The key of this class with a sequence number.
    #[inline]
    pub(super) const fn numbered(self, sequence: u64) -> Self {
        Self { rest: self.rest & !SEQUENCE | sequence, ..self }
    }
}
