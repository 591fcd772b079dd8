//! The vectors: the timer's interrupt returns, and everything else is reported.
//!
//! The interrupt's work may switch to another core or thread, which handler mode forbids. So it is
//! done in thread mode:
//!
//! ```text
//! handler   mask interrupts; push a second frame, and return through that
//! thread    do the work; svc
//! handler   drop the frame of svc; unmask; return through the first frame
//! ```
//!
//! Invariant: the processor has saved every register that the calling convention lets the work
//! change, and gives it the default rounding mode. A report runs on its own stack, since the trap
//! may be an overflow of the usual one.
#![expect(unsafe_code, reason = "trap entry")]

use core::arch::global_asm;
use core::ptr::with_exposed_provenance;

use super::devices::{FAILED_ADDRESS, FAULT_STATUS, REFUSED_ADDRESS};
use super::{cores, start, timer};
use crate::stacks::in_guard;
use crate::{TRAP_STATUS, ending, node};

global_asm!(
    r#"
    .section .text.vectors, "ax"
    .balign 1024                    @ what VTOR needs on a chip with all 240 sources
    .global __rma_vectors
__rma_vectors:
    .word __stacks_end, _start
    .set .Lexception, 2
    .rept {exceptions} - 2
        .if .Lexception == 11       @ svc
            .word __rma_resume
        .elseif .Lexception == {timer}
            .word __rma_interrupt
        .else
            .word __rma_fault
        .endif
        .set .Lexception, .Lexception + 1
    .endr

    .thumb_func
__rma_fault:
    mov r0, sp
    mrs r1, ipsr
    ldr r2, =__stacks_end
    mov sp, r2
    b {report}

    .thumb_func
__rma_interrupt:
    cpsid i
    push {{r4, lr}}
    adr r0, 1f
    mov r1, #1 << 24                @ xPSR: Thumb state
    push {{r0, r1}}
    sub sp, #6 * 4
    mvn lr, #6                      @ to thread mode, with no floating-point state
    bx lr

    .balign 4
1:  bl {interrupt}
    movs r0, #{priority}            @ holds the timer off, and lets svc through
    msr basepri, r0
    cpsie i
    mov r0, sp
    svc #0

    .thumb_func
__rma_resume:
    mrs r0, basepri                 @ any other svc is a fault
    cmp r0, #{priority}
    bne __rma_fault
    ldr r0, [sp]
    mov sp, r0
    movs r0, #0
    msr basepri, r0
    pop {{r4, pc}}
    .ltorg
    "#,
    exceptions = const if timer::EXCEPTION < 48 { 48 } else { timer::EXCEPTION + 1 },
    timer = const timer::EXCEPTION,
    priority = const timer::PRIORITY,
    interrupt = sym cores::interrupt,
    report = sym report,
);

// In `CFSR`.
const REFUSED_FETCH: u32 = 1;
const REFUSED_ADDRESS_IS_VALID: u32 = 1 << 7;
const FAILED_FETCH: u32 = 1 << 8;
const FAILED_ADDRESS_IS_VALID: u32 = 1 << 15;
/// The MPU or the bus did not let the processor push its frame.
const NO_FRAME: u32 = 1 << 4 | 1 << 12;
/// An undefined instruction, or one for a coprocessor that is absent.
const UNDEFINED: u32 = 1 << 16 | 1 << 19;
const NOT_THUMB: u32 = 1 << 17;
const MISALIGNED: u32 = 1 << 24;

extern "C" fn report(stack: usize, exception: usize) -> ! {
    ending::halt_if_begun();
    let status = FAULT_STATUS.read();
    let has = |bits: u32| status & bits != 0;
    let frame = with_exposed_provenance::<[usize; 8]>(stack);
    // SAFETY: the processor has pushed the frame, unless it says otherwise.
    let [.., return_address, pc, _] = if has(NO_FRAME) { [0; 8] } else { unsafe { frame.read() } };
    let accessed = has(REFUSED_ADDRESS_IS_VALID).then(|| REFUSED_ADDRESS.read());
    let accessed = accessed.or_else(|| has(FAILED_ADDRESS_IS_VALID).then(|| FAILED_ADDRESS.read()));
    let (moat, moat_bytes) = start::moat();
    let overflows = |address: usize| in_guard(address) || address.wrapping_sub(moat) < moat_bytes;
    let (name, address) = match accessed {
        _ if has(NO_FRAME) => ("stack overflow", accessed.unwrap_or(stack)),
        Some(address) if overflows(address) => ("stack overflow", address),
        Some(address) => ("data access fault", address),
        None if has(REFUSED_FETCH | FAILED_FETCH) => ("instruction access fault", pc),
        None if has(UNDEFINED) => ("illegal instruction", pc),
        None if has(NOT_THUMB) => ("jump out of Thumb state", pc),
        None if has(MISALIGNED) => ("misaligned access", pc),
        None => ("unexpected cause", pc),
    };
    let core = cores::core_id();
    node::fail(
        TRAP_STATUS,
        format_args!(
            "trap on core {core}: {name}, address {address:#x} (exception {exception}, \
             cfsr {status:#x}, pc {pc:#x}, lr {return_address:#x}, sp {stack:#x})"
        ),
    )
}
