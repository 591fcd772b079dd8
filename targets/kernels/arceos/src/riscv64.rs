//! What differs on riscv64: fences, the unit's interrupt, and the exit status.
#![expect(unsafe_code, reason = "fences and a register")]

use core::arch::asm;

use axstd::os::arceos::modules::{axconfig, axhal};

pub fn release_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence iorw, ow", options(nostack)) }
}

pub fn acquire_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence ir, iorw", options(nostack)) }
}

pub fn full_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence iorw, iorw", options(nostack)) }
}

/// Has `handler` take the UART's interrupt, unless one does. `riscv64.toml` has the unit mapped.
pub fn attach(handler: fn()) -> bool {
    axhal::irq::register(axconfig::devices::UART_IRQ, handler)
}

/// Has QEMU's test finisher stop it.
pub fn report_exit(status: u8) {
    const TEST_FINISHER: usize = 0x10_0000;
    let finisher = axhal::mem::phys_to_virt(TEST_FINISHER.into()).as_mut_ptr_of::<u32>();
    // SAFETY: `riscv64.toml` has that register mapped.
    unsafe { finisher.write_volatile(u32::from(status) << 16 | 0x3333) };
}
