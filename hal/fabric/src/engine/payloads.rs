//! Where the payloads of packets wait for their context: in a copy, or if long in their own frame.
//!
//! Invariant: a frame is kept, unchanged, until each payload that lies in it has been released.
#![expect(unsafe_code, reason = "lends parts of a frame to other threads")]

use std::collections::hash_map::Entry;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;
use zerocopy::IntoBytes;

use crate::ofi::{Block, Frame};

const SPARE_COPIES: usize = 512;
/// The shortest payload that stays in its frame.
const LONG: usize = 4 << 10;

pub(super) enum Payload {
    Copied(Vec<Block>),
    /// In the kept frame with this number.
    Lent(u64, NonNull<[u8]>),
}

// SAFETY: a kept frame is only read.
unsafe impl Send for Payload {}

impl Payload {
    /// Its first `len` bytes.
    #[inline]
    pub(super) fn bytes(&self, len: usize) -> NonNull<[u8]> {
        let all = match self {
            Self::Copied(blocks) => NonNull::from(blocks.as_bytes()),
            Self::Lent(_, bytes) => *bytes,
        };
        NonNull::slice_from_raw_parts(all.cast(), len.min(all.len()))
    }
}

#[derive(Default)]
pub(super) struct Payloads {
    spare: Vec<Vec<Block>>,
    /// Each kept frame, and how many of its payloads are still lent.
    kept: FxHashMap<u64, (Frame, u32)>,
    /// The number of the next frame to keep.
    next: u64,
}

impl Payloads {
    /// The payload `body`. It may be lent if it lies in the next frame to keep, whose `loans` count it.
    #[inline]
    pub(super) fn of(&mut self, body: &[Block], loans: Option<&mut u32>) -> Payload {
        if let Some(loans) = loans.filter(|_| size_of_val(body) >= LONG) {
            *loans += 1;
            return Payload::Lent(self.next, body.as_bytes().into());
        }
        let mut copy = self.spare.pop().unwrap_or_default();
        body.clone_into(&mut copy);
        Payload::Copied(copy)
    }

    /// Keeps a frame for its `loans`, or gives it back if there are none.
    #[inline]
    pub(super) fn keep(&mut self, frame: Frame, loans: u32) -> Option<Frame> {
        if loans == 0 {
            return Some(frame);
        }
        self.kept.insert(self.next, (frame, loans));
        self.next += 1;
        None
    }

    /// Takes a payload back, and gives its frame if no other lies there.
    #[inline]
    pub(super) fn release(&mut self, payload: Payload) -> Option<Frame> {
        match payload {
            Payload::Copied(copy) if self.spare.len() < SPARE_COPIES => self.spare.push(copy),
            Payload::Copied(_) => {}
            Payload::Lent(number, _) => {
                let Entry::Occupied(mut kept) = self.kept.entry(number) else { return None };
                kept.get_mut().1 -= 1;
                return (kept.get().1 == 0).then(|| kept.remove().0);
            }
        }
        None
    }
}
