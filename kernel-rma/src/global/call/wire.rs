//! The packets of remote calls, as `docs/global-memory.md` specifies them.

use core::ops::Range;

use crate::context::service::ServiceId;
use crate::context::wire::{Head, Token};
use crate::{ErrorKind, Result};

/// The `small` of each packet. Lower numbers are the lock's.
pub(crate) const CALL: u8 = 16;
pub(super) const REQUEST: u8 = 17;
pub(super) const CANCEL: u8 = 18;
pub(super) const GO: u8 = 19;
pub(super) const REPLY: u8 = 20;
pub(super) const FAIL: u8 = 21;

pub(super) fn head(small: u8, token: Token, word: u64) -> Head {
    ServiceId::Global.head(small, 0, token, word)
}

/// How many bytes of header and of data a request or a reply has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths {
    /// Bytes of header.
    pub header: usize,
    /// Bytes of data.
    pub data: usize,
}

impl Lengths {
    /// Refuses lengths that do not fit the wire, so that all others add up on any target.
    pub(super) fn checked(header: usize, data: usize) -> Result<Self, ErrorKind> {
        let total = header.checked_add(data).and_then(|total| u32::try_from(total).ok());
        total.map(|_| Self { header, data }).ok_or(ErrorKind::TooLong)
    }

    pub(super) fn decode(word: u64) -> Result<Self, ErrorKind> {
        Self::checked(word as u32 as usize, (word >> 32) as usize)
    }

    pub(super) fn encode(self) -> u64 {
        self.header as u64 | (self.data as u64) << 32
    }

    pub(super) fn total(self) -> usize {
        self.header + self.data
    }

    pub(super) fn fits(self, room: Self) -> bool {
        self.header <= room.header && self.data <= room.data
    }
}

/// A header and its data on their way, as one run of bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stream {
    pub(super) lengths: Lengths,
    done: usize,
}

impl Stream {
    pub(super) fn new(lengths: Lengths) -> Self {
        Self { lengths, done: 0 }
    }

    pub(super) fn left(self) -> usize {
        self.lengths.total() - self.done
    }

    /// Moves on by a piece of `len` bytes, at most what is left. For the header and for the data it
    /// gives the bytes of that part which the piece holds, and where in the piece they are.
    pub(super) fn take(&mut self, len: usize) -> [(Range<usize>, Range<usize>); 2] {
        let (start, header) = (self.done, self.lengths.header);
        self.done += len;
        let split = header.saturating_sub(start).min(len);
        [
            (start.min(header)..self.done.min(header), 0..split),
            (start.saturating_sub(header)..self.done.saturating_sub(header), split..len),
        ]
    }
}
