//! The processor's own registers and instructions.
//!
//! Invariant: the start-up code has set the vectors, whose interrupt entry keeps all state.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::{asm, naked_asm};
use core::marker::PhantomData;

#[inline(always)]
pub(crate) fn release_barrier() {
    // SAFETY: a barrier only orders accesses.
    unsafe { asm!("dmb", options(nostack)) }
}

pub(crate) use release_barrier as acquire_barrier;

/// Waits until every access is complete, and has had its effect on the processor.
#[inline(always)]
pub(super) fn synchronise() {
    // SAFETY: a barrier only orders accesses.
    unsafe { asm!("dsb", "isb", options(nostack)) }
}

/// Lets the processor take timer interrupts.
pub(crate) fn enable_interrupts() {
    // SAFETY: the start-up code has set the vectors, whose interrupt entry saves all registers.
    unsafe { asm!("cpsie i", options(nostack)) }
}

/// While it lives, the processor takes no interrupt, and so the other core gets no turn.
pub(crate) struct Masked {
    restore: u32,
    on_this_core: PhantomData<*const ()>,
}

impl Masked {
    pub(crate) fn new() -> Self {
        let restore;
        // SAFETY: masking only delays interrupts.
        unsafe { asm!("mrs {}, primask", "cpsid i", out(reg) restore, options(nostack)) };
        Self { restore, on_this_core: PhantomData }
    }

    /// Whether interrupts were masked already.
    pub(super) fn is_nested(&self) -> bool {
        self.restore != 0
    }
}

impl Drop for Masked {
    fn drop(&mut self) {
        // SAFETY: this unmasks only what `new` masked.
        unsafe { asm!("msr primask, {}", in(reg) self.restore, options(nostack)) }
    }
}

/// Waits until an interrupt is pending, masked though it is.
pub(super) fn wait_for_interrupt(_: &Masked) {
    // SAFETY: it only waits.
    unsafe { asm!("dsb", "wfi", options(nostack)) }
}

/// Stores the caller's stack pointer in `from`, and goes on with what was left at `to`. With an
/// `entry`, calls that instead, on the stack that ends at `to`. Each side keeps its own `PSP`,
/// which C programs use as a thread pointer.
///
/// # Safety
///
/// Interrupts are masked. `to` was stored by this function and not used since, or ends a free stack.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn switch(
    from: *mut usize,
    to: usize,
    entry: Option<extern "C" fn() -> !>,
) {
    naked_asm!(
        ".fpu fpv4-sp-d16",
        "vmrs r3, fpscr",
        "mrs r12, psp",
        "push {{r3-r12, lr}}",
        "vpush {{d8-d15}}",
        "str sp, [r0]",
        "mov sp, r1",
        "cbz r2, 1f",
        "bx r2",
        "1: vpop {{d8-d15}}",
        "pop {{r3-r12, lr}}",
        "msr psp, r12",
        "vmsr fpscr, r3",
        "bx lr",
    )
}

/// Tells the emulator or the debugger that the program has ended, by semihosting's
/// `SYS_EXIT_EXTENDED`. With neither, the instruction faults.
pub(super) fn report_exit(status: u8) {
    const SYS_EXIT_EXTENDED: usize = 0x20;
    const APPLICATION_EXIT: u32 = 0x2_0026;
    let block = [APPLICATION_EXIT, status.into()];
    // SAFETY: the call only reads the block.
    unsafe {
        asm!("bkpt #0xab", inout("r0") SYS_EXIT_EXTENDED => _, in("r1") &block, options(nostack));
    }
}
