//! From reset to Rust, and the guards below the stacks.
//!
//! The compiler does not probe a large frame on this architecture, so one can reach past a guard.
//! The first core's stack is therefore the first thing in RAM, and what lies below is forbidden too.
//!
//! Invariant: `.bss` is cleared before any Rust code runs.
#![expect(unsafe_code, reason = "start-up code")]

use core::arch::global_asm;

use super::{cpu, devices};
use crate::node;
use crate::stacks::{self, GUARD_BYTES, REPORT_BYTES};

/// The most that is forbidden below the first guard.
const MOAT_BYTES: usize = 16 << 20;
/// The fewest bytes that the MPU can forbid.
const SMALLEST_REGION: usize = 32;

global_asm!(
    r#"
    .section .reset, "a"
    .word __stacks_end
    .word _start

    .section .text.start, "ax"
    .global _start
    .thumb_func
_start:
    cpsid i
    cpsie f
    movs r1, #0
    msr basepri, r1
    msr control, r1                 @ the main stack, whichever a loader used
    ldr r0, =0xe000ed94             @ MPU_CTRL: off
    str r1, [r0]
    ldr r0, =0xe000ed08             @ VTOR
    ldr r1, =__rma_vectors
    str r1, [r0]
    ldr r0, =0xe000ed88             @ CPACR: floating point on
    mov r1, #0xf << 20
    str r1, [r0]
    ldr r0, =0xe000ef34             @ FPCCR: an exception saves its registers, and at once
    mov r1, #1 << 31
    str r1, [r0]
    dsb
    isb

    ldr r0, =__stacks
    ldr r1, =__stacks_end
    subs r1, r1, r0
    add r0, r0, r1, lsr #1
    sub r0, r0, #{report_stack}
    mov sp, r0

    ldr r0, =__bss_start
    ldr r1, =__bss_end
    movs r2, #0
1:  cmp r0, r1
    bhs 2f
    strd r2, r2, [r0], #8
    b 1b
2:  b {enter}
    .ltorg
    "#,
    report_stack = const REPORT_BYTES,
    enter = sym enter,
);

extern "C" fn enter() -> ! {
    let [first, second] = stacks::guards().map(|guard| (guard, GUARD_BYTES));
    devices::reset();
    devices::forbid(&[first, second, moat(), (0, 4 << 10)]);
    devices::init();
    cpu::enable_interrupts();
    node::run_program()
}

/// The start and the size of what is forbidden below the first guard. It stops short of the board's
/// devices and other banks, and with no room for it this is the guard once more.
pub(super) fn moat() -> (usize, usize) {
    let [end, _] = stacks::guards();
    let below = node::DEVICES.iter().cloned().chain(node::other_banks());
    let below = below.filter(|device| device.end <= end);
    let room = below.map(|device| end - device.end).fold(MOAT_BYTES, usize::min);
    match room.checked_ilog2().map(|bits| 1 << bits.min(end.trailing_zeros())) {
        Some(size @ SMALLEST_REGION..) => (end - size, size),
        _ => (end, GUARD_BYTES),
    }
}

/// Where the second core's stack ends.
pub(super) fn second_stack() -> usize {
    let [first, second] = stacks::guards();
    second + (second - first) - REPORT_BYTES
}
