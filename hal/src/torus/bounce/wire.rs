//! The packets between two drivers. `docs/non-coherent.md` has their format.

use core::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::torus::format::{LINE, Le64, STAGES};
use crate::{Channel, Header, Key, Packet, Rank, Refusal, Stage};

/// The most bytes of a transfer that one packet carries.
const MOST_BOUNCED: usize = 448;

/// An answer needs nothing to be taken, and a WRITE only room for its answer.
pub(super) const ANSWERS: Channel = Channel::Reply;
pub(super) const WRITES: Channel = Channel::User;
/// OPENs and READs.
pub(super) const ASKS: Channel = Channel::Request;

pub(super) const OPEN: u32 = 1;
pub(super) const WRITE: u32 = 2;
pub(super) const READ: u32 = 3;

/// Which bytes of a transfer the unit moves. The others, its *ends*, are bounced.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub(super) len: usize,
    first: usize,
    end: usize,
}

impl Split {
    pub(super) const EMPTY: Self = Self { len: 0, first: 0, end: 0 };

    /// For `len` bytes whose destination is at `address`.
    pub(super) fn new(address: usize, len: usize) -> Self {
        if len <= MOST_BOUNCED {
            return Self { len, ..Self::EMPTY };
        }
        Self { len, first: address.wrapping_neg() % LINE, end: len - (address + len) % LINE }
    }

    /// The offsets of the bytes that the unit moves.
    pub(super) fn lines(self) -> Range<usize> {
        self.first..self.end
    }

    /// The offsets of the bytes that are bounced.
    pub(super) fn ends(self) -> [Range<usize>; 2] {
        [0..self.first, self.end..self.len]
    }

    pub(super) fn bounced(self) -> usize {
        self.len - self.lines().len()
    }
}

/// What starts every payload. The bounced bytes follow, if the packet has them.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Prefix {
    key: Le64,
    offset: Le64,
    len: Le64,
    first: Le64,
    end: Le64,
}

/// A request or an answer.
#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    /// The node at the other end.
    pub(super) peer: Rank,
    /// The origin's name for the transfer.
    pub(super) id: u32,
    /// In a request its kind, and in an answer the code of an event.
    pub(super) code: u32,
    pub(super) key: Key,
    pub(super) offset: u64,
    pub(super) split: Split,
    pub(super) data: &'a [u8],
}

impl<'a> Message<'a> {
    /// The room that the longest takes.
    pub(super) const ROOM: usize = size_of::<Prefix>() + MOST_BOUNCED;

    /// `None` if no driver has sent this.
    pub(super) fn read(packet: &Packet, payload: &'a [u8]) -> Option<Self> {
        let (Prefix { key, offset, len, first, end }, data) =
            Prefix::read_from_prefix(payload).ok()?;
        // No region of a 32-bit node holds a transfer that is cut short here.
        let [len, first, end] =
            [len, first, end].map(|word| usize::try_from(word.get()).unwrap_or(usize::MAX));
        let split = Split { len, first, end };
        (first <= end && end <= len && split.bounced() <= MOST_BOUNCED).then_some(Self {
            peer: packet.from.rank,
            id: packet.header[0] as u32,
            code: packet.header[1] as u32,
            key: Key::from_bits(key.get()),
            offset: offset.get(),
            split,
            data,
        })
    }

    /// Fills a packet of [`ROOM`](Self::ROOM) bytes. `data` adds the bounced ones, and counts them.
    pub(super) fn write(
        &self,
        payload: &mut [u8],
        data: impl FnOnce(&mut [u8]) -> usize,
    ) -> (Header, usize) {
        let Split { len, first, end } = self.split;
        let [key, offset, len, first, end] =
            [self.key.to_bits(), self.offset, len as u64, first as u64, end as u64].map(Le64::new);
        let (prefix, rest) = payload.split_at_mut(size_of::<Prefix>());
        prefix.copy_from_slice(Prefix { key, offset, len, first, end }.as_bytes());
        ([self.id.into(), self.code.into()], size_of::<Prefix>() + data(rest))
    }

    /// The answer to this request.
    pub(super) fn answer(&self, outcome: Result<Split, Refusal>) -> Self {
        let stage = outcome.err().map_or(Stage::Done, Stage::Refused);
        let code = STAGES.iter().take_while(|&&known| known != stage).count() as u32;
        Self { code, split: outcome.unwrap_or(Split::EMPTY), ..*self }
    }

    /// Why an answer says no.
    pub(super) fn refusal(&self) -> Option<Refusal> {
        match STAGES.get(self.code as usize) {
            Some(&Stage::Refused(refusal)) => Some(refusal),
            _ => None,
        }
    }
}
