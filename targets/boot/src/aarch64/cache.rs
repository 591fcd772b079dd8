//! Cache maintenance to the point of coherency.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;

use kernel_rma_hal::torus::format::LINE;

use super::cpu::{read_register, synchronise};

/// Calls `each` with the address of every line that covers the range, between two `dsb`s.
fn each_line(address: usize, len: usize, each: impl Fn(usize)) {
    let bytes = |field: u32| 4 << (read_register!("ctr_el0") >> field & 0xf);
    let (shortest, longest) = (bytes(16), bytes(16).max(bytes(24)));
    // The driver keeps what the CPU writes and what the unit writes only that far apart.
    assert!(longest <= LINE, "cache lines of {longest} bytes need a coherent unit");
    synchronise();
    crate::lines(address, len, shortest).for_each(each);
    synchronise();
}

pub(crate) fn clean(address: usize, len: usize) {
    // SAFETY: writing a line back changes no value.
    each_line(address, len, |line| unsafe { asm!("dc cvac, {}", in(reg) line, options(nostack)) });
}

/// # Safety
///
/// The lines hold no write that is still needed.
pub(crate) unsafe fn invalidate(address: usize, len: usize) {
    // SAFETY: the caller gives the lines up.
    each_line(address, len, |line| unsafe { asm!("dc ivac, {}", in(reg) line, options(nostack)) });
}
