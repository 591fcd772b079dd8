//! Prefetches a cache line that is about to be written.
#![expect(unsafe_code, reason = "the hint is assembly")]

/// Asks for the line of `place`, which may be any address, as its only holder.
#[inline]
pub(super) fn for_writing<T>(place: *const T) {
    macro_rules! hint {
        ($text:literal) => {
            // SAFETY: a prefetch never faults, and has no effect that a program can see.
            unsafe { core::arch::asm!($text, in(reg) place, options(readonly, nostack, preserves_flags)) }
        };
    }
    core::cfg_select! {
        target_arch = "x86_64" => { hint!("prefetchw [{}]") }
        target_arch = "aarch64" => { hint!("prfm pstl1keep, [{}]") }
        _ => { hint!("/* {} */") }
    }
}
