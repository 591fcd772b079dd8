//! Checks the four fields at the start of a received [`Head`](super::format::Head) in one step.
//!
//! They fill one little-endian word: the kind, the sender's context, the length and the sender's rank.
//! The last three have a greatest value, which leaves their top bit clear. Adding what that value lacks
//! to fill the lower bits sets the top bit of a field that is too great, unless it was set already.
//! Likewise, the kind is 1 if neither it nor the number before it has any of the upper seven bits.

use super::format::{PAYLOAD, kind};
use crate::{Endpoint, Rank};

const fn word(kind: u8, context: u8, len: u16, rank: u32) -> u64 {
    kind as u64 | (context as u64) << 8 | (len as u64) << 16 | (rank as u64) << 32
}

const _: () = assert!(kind::PACKET == 1 && PAYLOAD < 1 << 10);

pub(super) struct HeadCheck {
    addend: u64,
    /// The bits that tell of a bad field. As a constant it would take a saved register in the caller's loop.
    bad_bits: u64,
}

impl HeadCheck {
    /// For a job of so many nodes and contexts: at least one of each, and fewer than 2³¹ and 128.
    pub(super) fn new(nodes: u32, contexts: u8) -> Self {
        let lower_bits = word(0, i8::MAX as u8, i16::MAX as u16, i32::MAX as u32);
        let addend = lower_bits - word(kind::PACKET, contexts - 1, PAYLOAD as u16, nodes - 1);
        Self { addend, bad_bits: !(lower_bits | 1) }
    }

    /// The sender and the payload's length, if the word is that of a packet of this job.
    #[inline(always)]
    pub(super) fn check(&self, first: u64) -> Option<(Endpoint, usize)> {
        let is_sound = (first | first.wrapping_add(self.addend)) & self.bad_bits == 0;
        let from = Rank((first >> 32) as u32).context((first >> 8) as u8);
        is_sound.then_some((from, (first >> 16) as usize % (1 << 10)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_passes_exactly_if_each_field_does() {
        for (nodes, contexts) in [(1, 1), (5, 33), (0xff_ffff, 2)] {
            let check = HeadCheck::new(nodes, contexts);
            for [kind, context] in (0..=u16::MAX).map(u16::to_le_bytes) {
                for len in [0, 512, 513, 0x7fff, 0x8000, 0x8201, u16::MAX] {
                    for rank in [0, nodes - 1, nodes, (1 << 31) - 1, 1 << 31, u32::MAX] {
                        let is_sound =
                            kind == 1 && context < contexts && len <= 512 && rank < nodes;
                        let expected = is_sound.then(|| (Rank(rank).context(context), len.into()));
                        assert_eq!(check.check(word(kind, context, len, rank)), expected);
                    }
                }
            }
        }
    }
}
