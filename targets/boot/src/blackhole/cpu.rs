//! The core's own registers and instructions.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;

/// 0 or 1. `mhartid` is zero on every core (`CSRs.md`), so the start-up code keeps the number in `gp`,
/// which compiled code leaves alone unless a linker script defines `__global_pointer$`.
#[inline(always)]
pub(crate) fn core_id() -> usize {
    let core;
    // SAFETY: it only copies a register, which never changes.
    unsafe { asm!("mv {}, gp", out(reg) core, options(pure, nomem, nostack)) };
    core
}

/// Waits for earlier loads, sends earlier stores on their way, and empties the L0 cache. Every kind of
/// fence does just that (`MemoryOrdering.md`, "Fences").
#[inline(always)]
pub(crate) fn fence() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence", options(nostack)) }
}

/// A tile takes no interrupts, so there are none to mask.
pub(crate) struct Masked(());

impl Masked {
    pub(crate) fn new() -> Self {
        Self(())
    }
}
