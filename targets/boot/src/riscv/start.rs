//! From reset to Rust, and the guards below the stacks.
//!
//! Invariant: the first hart clears `.bss` before it runs Rust code. The second only reads [`HELD`]
//! until the first has cleared that.
#![expect(unsafe_code, reason = "start-up code")]

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicU32, Ordering};

use super::{HARTS, cpu, devices};
use crate::node;
use crate::stacks::{guard_bytes, guards};

/// The second hart waits until this is zero. A signal alone would not do: one may be pending at
/// reset, or left by a loader. It is in `.data`, and so is set before either hart starts.
static HELD: AtomicU32 = AtomicU32::new(1);

global_asm!(
    r#"
    .section .text.start, "ax"
    .global _start
_start:
    csrw mie, zero
    li t0, 1 << 3 | 1 << 17         # MIE, and MPRV, which a loader or a debugger may leave on
    csrc mstatus, t0
    fence.i                         # the image came as data
    csrr t1, mhartid
    addi a0, t1, -{first}           # zero on the first hart
    addi t1, t1, -{second}
    beqz a0, 1f
    bnez t1, 4f

1:  la t0, __rma_vectors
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
    lw t0, {held}
    bnez t0, 3b
    fence iorw, iorw
5:  tail {enter}

4:  wfi
    j 4b
    "#,
    first = const HARTS[0],
    second = const HARTS[1],
    held = sym HELD,
    software = const cpu::SOFTWARE,
    enter = sym enter,
);

/// Lets the second hart leave the start-up code at its next signal.
#[inline]
pub(super) fn release_second() {
    // Relaxed: the caller's barrier pairs with the fence after the second hart's load.
    HELD.store(0, Ordering::Relaxed);
}

extern "C" fn enter(past_the_first: usize) -> ! {
    lock_guards();
    if past_the_first == 0 {
        devices::init();
    }
    // SAFETY: interrupts are masked, and the alarms are off.
    unsafe { asm!("csrw mie, {}", in(reg) cpu::TIMER, options(nostack)) };
    if past_the_first == 0 { node::run_program() } else { node::run_tasks() }
}

/// Forbids this hart every access to the guards. Only a locked PMP entry binds machine mode.
///
/// A hart with no PMP may trap at its registers, and then goes on with no guards.
fn lock_guards() {
    const LOCKED_POWER_OF_TWO: usize = 0x80 | 0x18;
    let [first, second] = guards().map(|guard| (guard + guard_bytes() / 2 - 1) >> 2);
    // SAFETY: nothing lives in the guards. A trap changes no register that Rust code uses.
    unsafe {
        asm!(
            "la {vector}, 2f",
            "csrrw {vector}, mtvec, {vector}",
            "csrw pmpaddr0, {first}",
            "csrw pmpaddr1, {second}",
            "csrw pmpcfg0, {settings}",
            ".balign 4",
            "2: csrw mtvec, {vector}",
            vector = out(reg) _,
            first = in(reg) first,
            second = in(reg) second,
            settings = in(reg) LOCKED_POWER_OF_TWO << 8 | LOCKED_POWER_OF_TWO,
            options(nostack),
        );
    }
}
