//! Prefetches cache lines that another core has written, or has read.
#![expect(unsafe_code, reason = "the hints are assembly")]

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
