//! Copies long payloads into a ring, with non-temporal stores where those are faster.
//!
//! A ring's lines were last read by their owner. If that core shares no cache with this one, taking
//! each line back is twice as slow as writing with non-temporal stores, which bypass the caches; if it does, it is the
//! faster way. Cores move, so a writer times a payload now and then, and treats the next ones alike.
#![expect(unsafe_code, reason = "copies between shared buffers, past the caches")]

use core::ptr::NonNull;
use core::sync::atomic::{Ordering, fence};

use crate::Instant;

/// Only there are stores past the caches known to be a gain.
const STREAMS: bool = cfg!(all(target_arch = "x86_64", target_feature = "sse2"));
/// The shortest payload that is worth the choice.
const LONG: usize = 4096;
/// One long payload in so many is timed.
const PERIOD: u8 = 128;
/// Ordinary stores that move fewer bytes than this in a nanosecond are slower than memory.
const SLOW: u64 = 8;

/// One writer's choice of stores, for memory that another core reads.
#[derive(Debug)]
pub struct PayloadCopy {
    /// Counts long payloads.
    count: u8,
    /// Whether the last one that was timed was slow.
    slow: bool,
}

impl PayloadCopy {
    /// The first to be timed comes early, but when the ring's pages have been touched.
    pub const NEW: Self = Self { count: PERIOD - 40, slow: false };

    /// Whether a payload of `room` bytes is to go through [`copy`](Self::copy), and not be written in place.
    #[inline(always)]
    pub fn stages(&mut self, room: usize) -> bool {
        STREAMS && room >= LONG && {
            self.count = self.count.wrapping_add(1);
            self.slow || self.count.is_multiple_of(PERIOD)
        }
    }

    /// Copies `len` bytes of a staging buffer to their slot. They are visible before any later store.
    ///
    /// # Safety
    ///
    /// Both have `len` bytes rounded up to 64, do not overlap, and are the caller's alone. The slot
    /// starts a cache line.
    #[inline(never)]
    pub unsafe fn copy(
        &mut self,
        now: impl Fn() -> Instant,
        staging: NonNull<u8>,
        slot: NonNull<u8>,
        len: usize,
    ) {
        if !self.count.is_multiple_of(PERIOD) {
            // SAFETY: both buffers have room for whole lines and are the caller's alone.
            return unsafe { copy_lines::<true>(staging, slot, len) };
        }
        let start = now();
        // SAFETY: both buffers have room for whole lines and are the caller's alone.
        unsafe { copy_lines::<false>(staging, slot, len) };
        // SeqCst: it orders nothing, but ends only when the stores have.
        fence(Ordering::SeqCst);
        if len >= LONG {
            self.slow = now().0.saturating_sub(start.0) > len as u64 / SLOW;
        }
    }
}

/// Copies the lines that hold `len` bytes. With `STREAM` it writes past the caches, and then fences.
///
/// # Safety
///
/// As for [`PayloadCopy::copy`].
#[inline(always)]
unsafe fn copy_lines<const STREAM: bool>(from: NonNull<u8>, to: NonNull<u8>, len: usize) {
    core::cfg_select! {
        all(target_arch = "x86_64", target_feature = "sse2") => {
            use core::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

            #[repr(C, packed)]
            struct Unaligned(__m128i);

            let (from, to) = (from.cast::<Unaligned>(), to.cast::<__m128i>());
            // SAFETY: both buffers have room for whole lines and are the caller's alone. The fence
            // comes before any other access to the slot.
            unsafe {
                for lane in 0..len.next_multiple_of(64) / size_of::<__m128i>() {
                    // Volatile, or it would become the C library's copy, whose speed depends on
                    // more than the distance.
                    let (bits, to) = (from.add(lane).read_volatile().0, to.add(lane));
                    if STREAM { _mm_stream_si128(to.as_ptr(), bits) } else { to.write(bits) }
                }
                _mm_sfence();
            }
        }
        _ => {
            // SAFETY: both buffers have `len` bytes, and do not overlap.
            unsafe { to.copy_from_nonoverlapping(from, len) }
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use core::cell::Cell;

    use super::*;

    #[repr(align(64))]
    struct Lines([u8; 2 * LONG]);

    #[test]
    fn payloads_arrive_whole_and_are_staged_only_while_stores_are_slow() {
        let mut payload_copy = PayloadCopy::NEW;
        for (nanoseconds, expected) in [(100, 1), (5000, PERIOD), (100, 1)] {
            let (clock, mut staged) = (Cell::new(0), 0);
            let now = || Instant(clock.replace(clock.get() + nanoseconds));
            for round in 0..2 * usize::from(PERIOD) {
                assert!(!payload_copy.stages(LONG - 1));
                if !payload_copy.stages(2 * LONG) {
                    continue;
                }
                let mut staging = Lines(core::array::from_fn(|i| (i / 7 + round) as u8 | 1));
                let (mut slot, len) = (Lines([0; _]), LONG + round);
                let [from, to] = [&mut staging, &mut slot].map(|it| NonNull::from(it).cast());
                // SAFETY: both are whole lines of this test's.
                unsafe { payload_copy.copy(now, from, to, len) };
                assert!(slot.0[..len] == staging.0[..len]);
                assert!(slot.0[len.next_multiple_of(64)..].iter().all(|&byte| byte == 0));
                staged += u8::from(round >= PERIOD.into());
            }
            assert_eq!(staged, expected);
        }
    }
}
