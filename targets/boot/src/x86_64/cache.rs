//! Cache maintenance, for a unit that does not snoop. One instruction writes a line back and drops it.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;

use super::cpu::full_barrier;

const LINE: usize = 64;

pub(crate) fn clean(address: usize, len: usize) {
    full_barrier();
    for line in crate::lines(address, len, LINE) {
        // SAFETY: it changes no value.
        unsafe { asm!("clflush [{}]", in(reg) line, options(nostack, preserves_flags)) };
    }
    full_barrier();
}

/// # Safety
///
/// The lines hold no write at all, since that would land on what the unit has written.
pub(crate) unsafe fn invalidate(address: usize, len: usize) {
    clean(address, len);
}
