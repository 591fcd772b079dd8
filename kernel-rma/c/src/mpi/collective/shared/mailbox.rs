//! The memory that one member of a communicator writes and all its members read.
//!
//! ```text
//! words     how far the member has come, and whom it waits for
//! slots     a ring with a descriptor for each call, and room for short data
//! buffers   a ring for longer data, which goes through it in rounds
//! spare     a buffer that only its owner uses
//! ```
//!
//! Invariant: a mailbox stays allocated until every member has let go of it. Its owner writes a slot's
//! data or a buffer only before it publishes that, and after the last reader has finished with what
//! was there before.
#![expect(unsafe_code, reason = "lays out shared memory")]

use core::cell::UnsafeCell;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

use super::call::Bytes;

pub(super) const SLOTS: usize = 64;
pub(super) const BUFFERS: usize = 8;
/// The most data that goes with a descriptor. The first 40 bytes share its cache line.
pub(super) const SHORT: usize = 104;
/// The most bytes of one block that travel in a round.
pub(super) const PIECE: usize = 32 << 10;
/// The parts of a buffer start at multiples of this.
pub(super) const LINE: usize = 64;

/// The bytes of a buffer, which may have a part for each of so many members.
pub(super) fn buffer_bytes(members: usize) -> usize {
    PIECE.max(members << 11) + LINE
}

/// What a member says about one call.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    /// The call and its size, which all members must share.
    pub(super) signature: [u64; 2],
    /// The bytes from one reader's part of the data to the next: zero if all read the same.
    pub(super) stride: u16,
    /// The number of the call's first buffer, or `None` if its data is in the slot.
    pub(super) buffer: Option<u8>,
}

#[repr(C, align(128))]
pub(super) struct Slot {
    /// One more than the call's number in the low half, then the stride and the buffer.
    stamp: AtomicU64,
    signature: [AtomicU64; 2],
    data: UnsafeCell<[u8; SHORT]>,
}

impl Slot {
    /// Publishes the descriptor of call `number`, with all that the caller has written before.
    #[inline(always)]
    pub(super) fn post(&self, number: u64, descriptor: Descriptor) {
        // Release: an audit that reads these late also sees why the slot could be reused.
        self.signature[0].store(descriptor.signature[0], Release);
        self.signature[1].store(descriptor.signature[1], Release);
        let buffer = descriptor.buffer.map_or(0, |buffer| 0x100 | u64::from(buffer));
        let stamp = u64::from((number + 1) as u32) | u64::from(descriptor.stride) << 32;
        // Release: pairs with `read`.
        self.stamp.store(stamp | buffer << 48, Release);
    }

    /// The descriptor of call `number`, if it is here.
    #[inline(always)]
    pub(super) fn read(&self, number: u64) -> Option<Descriptor> {
        // Acquire, all three: pairs with `post`.
        let stamp = self.stamp.load(Acquire);
        (stamp as u32 == (number + 1) as u32).then(|| Descriptor {
            signature: [self.signature[0].load(Acquire), self.signature[1].load(Acquire)],
            stride: (stamp >> 32) as u16,
            buffer: (stamp >> 56 != 0).then_some((stamp >> 48) as u8),
        })
    }

    #[inline(always)]
    pub(super) fn data(&self) -> Bytes {
        Bytes { start: self.data.get().cast(), len: SHORT }
    }
}

/// How far a member has read, which frees the others' buffers.
#[repr(C, align(128))]
pub(super) struct Progress {
    /// The calls that it has finished, and the rounds that it has read of the next.
    pub(super) calls: AtomicU64,
    pub(super) rounds: AtomicU64,
}

#[repr(C, align(128))]
pub(super) struct Padded<T>(pub(super) T);

/// The start of a mailbox. All zero is one that has not been used.
#[repr(C)]
pub(super) struct Words {
    pub(super) progress: Progress,
    /// How many buffers the member has filled.
    pub(super) filled: Padded<AtomicU64>,
    /// One more than the member for which it may be asleep, or zero.
    pub(super) awaits: Padded<AtomicU32>,
    /// How many collective calls it has made through the core.
    pub(super) core_calls: Padded<AtomicU64>,
    /// How many members have let go of the mailbox. This is the one word that others write.
    pub(super) released: Padded<AtomicU32>,
    slots: [Slot; SLOTS],
}

#[derive(Clone, Copy)]
pub(super) struct Mailbox(NonNull<Words>);

// SAFETY: the words are atomics, and the protocol gives each other byte to one writer at a time.
unsafe impl Send for Mailbox {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    /// The size of one, among so many members.
    pub(super) fn bytes(members: usize) -> usize {
        size_of::<Words>() + (BUFFERS + 1) * buffer_bytes(members)
    }

    /// # Safety
    ///
    /// A mailbox with cleared words lies at `start`, for as long as the result or a copy is used.
    pub(super) unsafe fn at(start: NonNull<u8>) -> Self {
        Self(start.cast())
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &Words {
        // SAFETY: the mailbox is alive, and every field of the words may change under a reference.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(super) fn slot(&self, number: u64) -> &Slot {
        &self.words().slots[number as usize % SLOTS]
    }

    /// The buffer at `index`, where each has `len` bytes. The spare one is at [`BUFFERS`].
    #[inline(always)]
    pub(super) fn buffer(&self, index: usize, len: usize) -> Bytes {
        Bytes { start: self.start().wrapping_add(size_of::<Words>() + index * len), len }
    }
}
