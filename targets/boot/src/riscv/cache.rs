//! Cache maintenance, by Zicbom's instructions or by SiFive's composable cache.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;

use super::cpu::full_barrier;
use crate::hardware::HARDWARE;
use crate::register::Register;

/// Calls `each` with the address of every line that covers the range, between two fences.
fn each_line(address: usize, len: usize, each: impl Fn(usize)) {
    full_barrier();
    crate::lines(address, len, HARDWARE.cache_line).for_each(each);
    full_barrier();
}

/// It writes a line back and drops it, in the cores' own caches too.
fn flush(ccache: usize, line: usize) {
    const FLUSH_64: usize = 0x200;
    /// It takes the address without its low four bits.
    const FLUSH_32: usize = 0x240;
    match usize::BITS {
        64 => Register::at(ccache + FLUSH_64).write(line),
        _ => Register::at(ccache + FLUSH_32).write(line >> 4),
    }
    full_barrier();
}

pub(crate) fn clean(address: usize, len: usize) {
    each_line(address, len, |line| match HARDWARE.ccache {
        Some(ccache) => flush(ccache, line),
        // SAFETY: `cbo.clean` changes no value.
        None => unsafe { asm!(".insn i 0x0f, 2, zero, {}, 1", in(reg) line, options(nostack)) },
    });
}

/// # Safety
///
/// The lines hold no write that is still needed.
pub(crate) unsafe fn invalidate(address: usize, len: usize) {
    each_line(address, len, |line| match HARDWARE.ccache {
        Some(ccache) => flush(ccache, line),
        // SAFETY: the caller gives up what `cbo.inval` drops.
        None => unsafe { asm!(".insn i 0x0f, 2, zero, {}, 0", in(reg) line, options(nostack)) },
    });
}
