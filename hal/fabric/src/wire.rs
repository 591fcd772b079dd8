//! What travels in a message: a head, then records, each padded to 16 bytes. All is little-endian.

use kernel_rma_hal::Refusal;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::ofi::Block;

/// Changes with any of the formats here.
pub(crate) const VERSION: u32 = 3;

/// The start of a message.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Head {
    /// The receiver's random key, which only the job knows.
    pub(crate) key: U64,
    pub(crate) sender: U32,
    /// Counts the messages from this sender to this receiver.
    pub(crate) serial: U32,
}

impl Head {
    pub(crate) const BLOCKS: usize = Block::holding(size_of::<Self>());
}

/// The kinds of record. The module that sends each has its exchange.
pub(crate) mod kind {
    pub(crate) const PACKET: u8 = 1;
    pub(crate) const CREDIT: u8 = 2;
    pub(crate) const LEFT: u8 = 3;
    pub(crate) const WRITE: u8 = 4;
    pub(crate) const LEASE: u8 = 5;
    pub(crate) const ASK: u8 = 6;
    pub(crate) const DATA: u8 = 7;
    pub(crate) const GRANT: u8 = 8;
    pub(crate) const END: u8 = 9;
    pub(crate) const PING: u8 = 10;
    pub(crate) const PONG: u8 = 11;
    pub(crate) const QUERY: u8 = 12;
    pub(crate) const STATE: u8 = 13;
    pub(crate) const RECALL: u8 = 14;
    pub(crate) const RETURN: u8 = 15;
    pub(crate) const BUSY: u8 = 16;
}

/// A record with an outcome has zero as its `detail`, or one more than its place here.
const REFUSALS: [Refusal; 4] =
    [Refusal::Key, Refusal::Rights, Refusal::Bounds, Refusal::Unreachable];

/// The start of a record, which `len` bytes follow.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Record {
    pub(crate) kind: u8,
    /// A packet's contexts.
    pub(crate) from: u8,
    pub(crate) to: u8,
    /// A packet's channel, an outcome, or whether a transfer has a lease.
    pub(crate) detail: u8,
    pub(crate) job: U32,
    pub(crate) len: U32,
    /// A transfer's number, the credit that a packet asks for, or the microseconds of a `BUSY`.
    pub(crate) id: U32,
    /// A packet's header, or a transfer's key and offset.
    pub(crate) words: [U64; 2],
}

impl Record {
    pub(crate) const BLOCKS: usize = Block::holding(size_of::<Self>());

    #[inline]
    pub(crate) fn new(kind: u8, job: u32, id: u32) -> Self {
        Self { kind, job: job.into(), id: id.into(), ..Self::default() }
    }

    pub(crate) fn with_outcome(self, outcome: Result<(), Refusal>) -> Self {
        let place = |refusal| REFUSALS.iter().take_while(|&&it| it != refusal).count() as u8;
        Self { detail: outcome.map_or_else(|refusal| 1 + place(refusal), |()| 0), ..self }
    }

    /// `None` if the `detail` is no outcome.
    pub(crate) fn outcome(self) -> Option<Result<(), Refusal>> {
        let Some(place) = self.detail.checked_sub(1) else { return Some(Ok(())) };
        REFUSALS.get(usize::from(place)).copied().map(Err)
    }

    /// Takes the first record and its body off `blocks`, unless it is cut short.
    #[inline]
    pub(crate) fn take<'a>(blocks: &mut &'a [Block]) -> Option<(Self, &'a [Block])> {
        let record = Self::read_from_bytes(blocks.split_off(..Self::BLOCKS)?.as_bytes()).ok()?;
        Some((record, blocks.split_off(..Block::holding(record.len.get() as usize))?))
    }
}

/// The body of a `GRANT`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Grant {
    pub(crate) len: U64,
    /// How the provider names the region, if it has registered it.
    pub(crate) address: U64,
    pub(crate) key: U64,
    pub(crate) rights: u8,
    pub(crate) is_registered: u8,
}
