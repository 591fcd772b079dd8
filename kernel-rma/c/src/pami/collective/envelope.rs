//! What the messages of an [active](super::active) collective say beside the program's header.

use super::algorithm::Xfer;
use crate::pami::buffer::Buffer;
use crate::pami::status::Result;

/// Six little-endian words of 64 bits, ahead of the program's header.
#[derive(Clone, Copy)]
pub(super) struct Envelope {
    pub(super) xfer: Xfer,
    pub(super) dispatch: usize,
    pub(super) geometry: u32,
    /// The member's, and the root's name for the collective.
    pub(super) rank: usize,
    pub(super) token: usize,
    /// Of the member's data.
    pub(super) len: usize,
}

impl Envelope {
    pub(super) fn before(self, header: &[u8]) -> Result<Buffer> {
        let words = [
            self.xfer as usize,
            self.dispatch,
            self.geometry as usize,
            self.rank,
            self.token,
            self.len,
        ];
        Buffer::joined(&[words.map(|word| (word as u64).to_le_bytes()).as_flattened(), header])
    }

    pub(super) fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (words, header) = bytes.split_first_chunk::<48>()?;
        let [xfer, dispatch, geometry, rank, token, len] =
            core::array::from_fn(|i| u64::from_le_bytes(words.as_chunks().0[i]) as usize);
        Some((
            Self {
                xfer: Xfer::from_code(xfer).ok()?,
                dispatch,
                geometry: geometry as u32,
                rank,
                token,
                len,
            },
            header,
        ))
    }
}
