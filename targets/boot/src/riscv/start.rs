//! From reset to Rust, and the guards below the stacks.
//!
//! Invariant: hart 0 clears `.bss` before it runs Rust code. Hart 1 touches no memory until hart 0
//! has signalled it.
#![expect(unsafe_code, reason = "start-up code")]

use core::arch::{asm, global_asm};

use super::{CORES, cpu, devices};
use crate::node;
use crate::stacks::{guard_bytes, guards};

global_asm!(
    r#"
    .section .text.start, "ax"
    .global _start
_start:
    csrw mie, zero
    csrci mstatus, 8
    csrr a0, mhartid
    li t0, {cores}
    bgeu a0, t0, 4f

    la t0, __rma_vectors
    csrw mtvec, t0
    li t0, 1 << 13                  # floating point on
    csrs mstatus, t0
    csrw 0x003, zero                # fcsr

    la sp, __second_stack_end
    bnez a0, 3f

    la sp, __first_stack_end
    la t0, __bss_start
    la t1, __bss_end
2:  bgeu t0, t1, 5f
    sw zero, (t0)
    sw zero, 4(t0)
    addi t0, t0, 8
    j 2b

3:  csrwi mie, {software}
    wfi
    csrr t0, mip
    andi t0, t0, {software}
    beqz t0, 3b
    fence iorw, iorw
5:  tail {enter}

4:  wfi
    j 4b
    "#,
    cores = const CORES,
    software = const cpu::SOFTWARE,
    enter = sym enter,
);

extern "C" fn enter(hart: usize) -> ! {
    lock_guards();
    if hart == 0 {
        devices::init();
    }
    // SAFETY: interrupts are masked, and the alarms are off.
    unsafe { asm!("csrw mie, {}", in(reg) cpu::TIMER, options(nostack)) };
    if hart == 0 { node::run_program() } else { node::run_tasks() }
}

/// Forbids this hart every access to the guards. Only a locked PMP entry binds machine mode.
fn lock_guards() {
    const LOCKED_POWER_OF_TWO: usize = 0x80 | 0x18;
    let [first, second] = guards().map(|guard| (guard + guard_bytes() / 2 - 1) >> 2);
    // SAFETY: nothing lives in the guards.
    unsafe {
        asm!(
            "csrw pmpaddr0, {}",
            "csrw pmpaddr1, {}",
            "csrw pmpcfg0, {}",
            in(reg) first,
            in(reg) second,
            in(reg) LOCKED_POWER_OF_TWO << 8 | LOCKED_POWER_OF_TWO,
            options(nostack),
        );
    }
}
