//! The trap vector: the timer's interrupt returns, and everything else is reported.
//!
//! All traps come to one address, since a hart need not have `mtvec`'s vectored mode. That address
//! is a multiple of 256, to which some harts round `mtvec` down in silence.
//!
//! Invariant: the interrupt entry saves every register that the calling convention lets its handler
//! change, `fcsr` too, and gives the handler the default rounding mode. A report starts a fresh
//! stack, since the trap may be an overflow of the usual one.
#![expect(unsafe_code, reason = "trap entry")]

use core::arch::global_asm;

use super::HARTS;
use super::cpu::read_csr;
use crate::hardware::HARDWARE;
use crate::stacks::in_guard;
use crate::{TRAP_STATUS, ending, node};

global_asm!(
    r#"
    .option push
    .option arch, +a, +d
    .macro caller_saved integer, float
        .set slot, 0
        .irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
            \integer \register, slot(sp)
            .set slot, slot + 8
        .endr
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31
            \float f\number, slot(sp)
            .set slot, slot + 8
        .endr
    .endm

    .section .text.vectors, "ax"
    .balign 256
    .global __rma_vectors
__rma_vectors:
    csrw mscratch, t0
    csrr t0, mcause
    bltz t0, 2f                     # an interrupt, and so the timer's

    mv a0, ra
    mv a1, sp
    csrr t0, mhartid
    addi t0, t0, -{first}
    la sp, __second_guard
    beqz t0, 1f
    la sp, __stacks_end
1:  tail {report}

2:  csrr t0, mscratch
    addi sp, sp, -{frame}
    .if {bits} == 64
        caller_saved sd, fsd
    .else
        caller_saved sw, fsd
    .endif
    fscsr t0, zero
    sw t0, {fcsr}(sp)
    call {tick}
    lw t0, {fcsr}(sp)
    fscsr t0
    addi t1, sp, {fcsr}
    sc.w zero, t0, (t1)             # gives up a reservation, which `mret` need not do
    .if {bits} == 64
        caller_saved ld, fld
    .else
        caller_saved lw, fld
    .endif
    addi sp, sp, {frame}
    mret
    .option pop
    "#,
    bits = const usize::BITS,
    first = const HARTS[0],
    fcsr = const (16 + 20) * 8,
    frame = const (16 + 20 + 2) * 8,
    tick = sym tick,
    report = sym report,
);

extern "C" fn tick() {
    node::tick();
}

extern "C" fn report(return_address: usize, stack: usize) -> ! {
    if HARDWARE.finisher.is_none() {
        ending::halt_if_begun();
    }
    let (cause, value, pc) = (read_csr!("mcause"), read_csr!("mtval"), read_csr!("mepc"));
    let (name, meaning) = match cause {
        5 | 7 if in_guard(value) => ("stack overflow", "address"),
        0 => ("misaligned instruction", "address"),
        1 => ("instruction access fault", "address"),
        2 => ("illegal instruction", "bits"),
        3 => ("breakpoint", "mtval"),
        4 => ("misaligned load", "address"),
        5 => ("load access fault", "address"),
        6 => ("misaligned store", "address"),
        7 => ("store access fault", "address"),
        8 | 9 | 11 => ("environment call", "mtval"),
        12 => ("instruction page fault", "address"),
        13 => ("load page fault", "address"),
        15 => ("store page fault", "address"),
        _ => ("unexpected cause", "mtval"),
    };
    let hart = read_csr!("mhartid");
    node::fail(
        TRAP_STATUS,
        format_args!(
            "trap on hart {hart}: {name}, {meaning} {value:#x} \
             (mcause {cause:#x}, pc {pc:#x}, ra {return_address:#x}, sp {stack:#x})"
        ),
    )
}
