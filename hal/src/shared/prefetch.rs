//! Prefetches cache lines that another core has written, or has read.
#![expect(unsafe_code, reason = "the hints are assembly")]

use core::ptr::NonNull;

/// Whether the hints are instructions on this processor.
const AVAILABLE: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

const LINE: usize = 64;
/// The processor's own prefetcher serves payloads of this length and more.
const LONG: usize = 4096;
/// So many polls take about as long as a packet's own stores, which must not be held up.
const IDLE_POLLS: u8 = 6;

macro_rules! hint {
    ($place:ident, $x86_64:literal, $aarch64:literal) => {
        core::cfg_select! {
            target_arch = "x86_64" => { hint!($place, $x86_64) }
            target_arch = "aarch64" => { hint!($place, $aarch64) }
            _ => { hint!($place, "/* {} */") }
        }
    };
    ($place:ident, $text:literal) => {
        // SAFETY: a prefetch never faults, and has no effect that a program can see.
        unsafe { core::arch::asm!($text, in(reg) $place, options(readonly, nostack, preserves_flags)) }
    };
}

/// Asks for the line of `place`, which may be any address, as its only holder.
#[inline]
pub fn for_writing<T>(place: *const T) {
    let address = place.addr();
    hint!(address, "prefetchw [{}]", "prfm pstl1keep, [{}]");
}

/// Asks for a copy of the line of `place`, which may be any address.
#[inline]
pub fn for_reading<T>(place: *const T) {
    let address = place.addr();
    hint!(address, "prefetcht0 [{}]", "prfm pldl1keep, [{}]");
}

/// Lines that a sender takes from their last reader while it waits for an answer, so that its next
/// packet does not wait for them.
pub(super) struct WhenIdle {
    start: *const u8,
    len: usize,
    /// The polls that are still to pass, or zero.
    polls: u8,
}

impl WhenIdle {
    pub(super) const NOTHING: Self = Self { start: core::ptr::null(), len: 0, polls: 0 };

    /// Chooses the lines, in place of any earlier ones.
    #[inline]
    pub(super) fn plan(&mut self, start: NonNull<u8>, len: usize) {
        if AVAILABLE && len < LONG {
            *self = Self { start: start.as_ptr(), len, polls: IDLE_POLLS };
        }
    }

    #[inline(always)]
    pub(super) fn note_idle_poll(&mut self) {
        if AVAILABLE && self.polls != 0 {
            self.count_down();
        }
    }

    #[cold]
    #[inline(never)]
    fn count_down(&mut self) {
        self.polls -= 1;
        if self.polls == 0 {
            (0..self.len).step_by(LINE).for_each(|at| for_writing(self.start.wrapping_add(at)));
        }
    }
}
