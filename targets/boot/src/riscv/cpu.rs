//! The hart's own registers and instructions.
//!
//! Invariant: only the timer ever traps as an interrupt. The other sources are enabled only within
//! [`sleep`], where interrupts are masked, so they end `wfi` and no more.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;
use core::marker::PhantomData;

use super::HARTS;

/// In `mstatus`: interrupts are taken.
const MIE: usize = 1 << 3;
/// In `mie` and `mip`: a signal from another hart.
pub(super) const SOFTWARE: usize = 1 << 3;
/// In `mie` and `mip`: the timer.
pub(super) const TIMER: usize = 1 << 7;
/// In `mie` and `mip`: a device.
const EXTERNAL: usize = 1 << 11;

macro_rules! read_csr {
    ($name:literal) => {{
        let value: usize;
        // SAFETY: reading a register of machine mode has no effect.
        unsafe { core::arch::asm!(concat!("csrr {}, ", $name), out(reg) value, options(nostack)) };
        value
    }};
}
pub(super) use read_csr;

/// How many instructions have retired (`minstret`). On RV64, two readings in a row differ by one.
///
/// Under QEMU the count is true only with `rma-run --icount`, while the other hart sleeps.
#[inline(always)]
pub fn instructions_retired() -> u64 {
    core::cfg_select! {
        target_arch = "riscv32" => {
            crate::clock::read_halves(|| read_csr!("minstret") as u32, || read_csr!("minstreth") as u32)
        }
        _ => read_csr!("minstret") as u64,
    }
}

#[inline]
pub(crate) fn core_id() -> usize {
    match HARTS {
        [0, 1] => read_csr!("mhartid"),
        [first, _] => (read_csr!("mhartid") != first).into(),
    }
}

#[inline(always)]
pub(crate) fn release_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence iorw, ow", options(nostack)) }
}

#[inline(always)]
pub(crate) fn acquire_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence ir, iorw", options(nostack)) }
}

#[inline(always)]
pub(crate) fn full_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence iorw, iorw", options(nostack)) }
}

/// Lets this hart take timer interrupts.
pub(crate) fn enable_interrupts() {
    // SAFETY: the start-up code has set the vector, whose entry keeps all state.
    unsafe { asm!("csrs mstatus, {}", in(reg) MIE, options(nostack)) }
}

/// While it lives, this hart takes no interrupt.
pub(crate) struct Masked {
    restore: usize,
    on_this_hart: PhantomData<*const ()>,
}

impl Masked {
    pub(crate) fn new() -> Self {
        let status: usize;
        // SAFETY: masking only delays interrupts.
        unsafe { asm!("csrrc {}, mstatus, {}", out(reg) status, in(reg) MIE, options(nostack)) };
        Self { restore: status & MIE, on_this_hart: PhantomData }
    }
}

impl Drop for Masked {
    fn drop(&mut self) {
        // SAFETY: this unmasks only what `new` masked.
        unsafe { asm!("csrs mstatus, {}", in(reg) self.restore, options(nostack)) }
    }
}

/// Waits until the alarm, a signal or the unit's interrupt is pending.
pub(crate) fn sleep(_: &Masked) {
    let sources = SOFTWARE | EXTERNAL;
    // SAFETY: interrupts are masked, and the sources are off again before that ends.
    unsafe { asm!("csrs mie, {0}", "wfi", "csrc mie, {0}", in(reg) sources, options(nostack)) }
}

/// Whether a device asks for attention.
pub(super) fn external_pending() -> bool {
    read_csr!("mip") & EXTERNAL != 0
}

/// Tells the emulator or the debugger that the program has ended, by semihosting's
/// `SYS_EXIT_EXTENDED`. With neither, it is a breakpoint.
pub(super) fn report_exit(status: u8) {
    const SYS_EXIT_EXTENDED: usize = 0x20;
    const APPLICATION_EXIT: usize = 0x2_0026;
    let block = [APPLICATION_EXIT, status.into()];
    // SAFETY: the call only reads the block.
    unsafe {
        asm!(
            ".balign 16", // the three instructions must share a page
            ".option push",
            ".option norvc",
            "slli zero, zero, 0x1f",
            "ebreak",
            "srai zero, zero, 7",
            ".option pop",
            inout("a0") SYS_EXIT_EXTENDED => _,
            in("a1") &block,
            options(nostack),
        );
    }
}
