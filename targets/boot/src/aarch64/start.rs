//! From a loader or a reset, at any exception level, to Rust at EL1 with the caches on.
//!
//! ```text
//! write the image back, if the loader left the data cache on        first core only
//! translation off; set up each level from the present one down to EL1
//! drop what the caches hold of the image                            first core only
//! at EL3, give the interrupts to the non-secure side; go to EL1
//! clear `.bss`, write the translation tables, and drop again        first core only
//! translation and caches on
//! ```
//!
//! With translation off, a store goes past the caches. An old dirty line could later be written over
//! it, and a line that was fetched meanwhile would hide it. Hence the two invalidations.
//!
//! Invariant: core 0 clears `.bss` before any code uses it. Core 1 waits until core 0 starts it, and
//! writes only its own stack until its caches are on.
#![expect(unsafe_code, reason = "start-up code")]

use core::arch::global_asm;

use kernel_rma_hal::Instant;

use super::{cores, cpu, gic, paging};
use crate::hardware::HARDWARE;
use crate::{node, stacks, uart};

/// `SCTLR_EL1` with only the bits that must be set.
const EL1_RESET: usize = 0x30d0_0800;
/// The same for `SCTLR_EL2` and `SCTLR_EL3`.
const HIGHER_RESET: usize = 0x30c5_0830;
/// `SCTLR_EL1` with translation, both caches, and a check of `sp`'s alignment.
const EL1_RUNNING: usize = EL1_RESET | 1 | 1 << 2 | 1 << 12 | 1 << 3;
/// `SCR_EL3`: the levels below are non-secure and 64-bit, and `smc` is undefined there.
const SECURE_CONFIGURATION: usize = 1 | 0b11 << 4 | 1 << 7 | 1 << 10;
/// `SPSR_ELx`: EL1 on its own stack, with all exceptions masked.
const TO_EL1: usize = 0x3c5;

/// The affinities of the two cores. Unless they are named, the first is zero.
const IDS: [usize; 2] = if let Some(named) = HARDWARE.ids { named } else { [0; 2] };

unsafe extern "C" {
    /// Where the second core starts.
    pub(super) fn __rma_second_start() -> !;
}

global_asm!(
    r#"
    .arch armv8.2-a
    .macro each_line_of_the_image operation
        mrs x2, ctr_el0
        ubfx x2, x2, #16, #4
        mov x3, #4
        lsl x2, x3, x2              // the smallest line of any data cache
        ldr x0, =__ram_start
        ldr x1, =__arena_start
        dsb sy
    9:  dc \operation, x0
        add x0, x0, x2
        cmp x0, x1
        b.lo 9b
        dsb sy
    .endm

    // x19 is the core's number, x20 the level at which it came, and x21 the end of its stacks.
    .section .text.start, "ax"
    .global _start, __rma_second_start
_start:
    msr daifset, #0xf
    mov x19, #0
    mrs x20, currentel
    lsr x20, x20, #2
    cmp x20, #2
    b.hi .Lreset
    mrs x0, sctlr_el1
    b.lo .Lfirst
    mrs x0, sctlr_el2
    b .Lfirst

.Lreset:                            // No firmware holds the other cores back.
    mrs x0, mpidr_el1
    ldr x1, ={affinity}
    and x1, x0, x1
    ldr x2, ={first}
    cmp x1, x2
    b.eq 3f
    .if {named}
        ldr x2, ={second}
    .else
        tst x0, #1 << 24            // MT: Aff0 counts threads, and Aff1 cores
        mov x2, #1
        mov x3, #0x100
        csel x2, x2, x3, eq
    .endif
    cmp x1, x2
    b.eq 2f
1:  wfi
    b 1b
2:  wfe
    ldr x0, ={held}
    ldr w0, [x0]
    cbnz w0, 2b
__rma_second_start:
    msr daifset, #0xf
    mov x19, #1
    mrs x20, currentel
    lsr x20, x20, #2
    ldr x21, =__stacks_end
    b .Llevels
3:  mrs x0, sctlr_el3

.Lfirst:
    tbz x0, #2, 1f
    each_line_of_the_image civac
1:  ldr x0, =__stacks
    ldr x1, =__stacks_end
    add x21, x0, x1
    lsr x21, x21, #1

.Llevels:
    mrs x4, id_aa64pfr0_el1
    ldr x5, ={gic_type}             // A core may have GICv3's registers beside a GICv2.
    ldr w5, [x5]
    ubfx x5, x5, #19, #5            // IDbits: not zero with a GICv3
    mov x6, #0xf                    // ICC_SRE_ELx: system registers, here and below
    ldr x7, ={higher_reset}
    cmp x20, #2
    b.lo .Lel1
    b.eq .Lel2
    msr sctlr_el3, x7
    mov x0, #{secure_configuration}
    msr scr_el3, x0
    msr cptr_el3, xzr
    msr mdcr_el3, xzr
    isb
    cbz x5, 1f
    msr icc_sre_el3, x6
    isb
1:  tst x4, #0xf << 8               // EL2 is optional
    b.eq .Lel1

.Lel2:                              // It traps nothing, and shows EL1 the core as it is.
    msr sctlr_el2, x7
    isb
    mov x0, #1 << 31                // EL1 is 64-bit
    msr hcr_el2, x0
    isb
    mov x0, #0x33ff                 // the bits that must be set
    msr cptr_el2, x0
    msr hstr_el2, xzr
    msr vttbr_el2, xzr
    mrs x0, mdcr_el2
    and x0, x0, #0x1f               // keeps the number of performance counters
    msr mdcr_el2, x0
    mov x0, #3
    msr cnthctl_el2, x0
    msr cntvoff_el2, xzr            // or each core would have a time of its own
    mrs x0, midr_el1
    msr vpidr_el2, x0
    mrs x0, mpidr_el1
    msr vmpidr_el2, x0
    cbz x5, .Lel1
    msr icc_sre_el2, x6
    isb
    msr ich_hcr_el2, xzr

.Lel1:
    ldr x0, ={el1_reset}
    msr sctlr_el1, x0
    ldr x0, =__rma_vectors
    msr vbar_el1, x0
    mov x0, #3 << 20                // floating point on, and SVE off
    msr cpacr_el1, x0
    msr mdscr_el1, xzr
    msr tpidr_el1, x21
    orr x0, x19, x5, lsl #8
    msr tpidrro_el0, x0
    isb
    msr fpcr, xzr
    cbnz x19, 1f
    each_line_of_the_image ivac
1:  ic iallu
    dsb sy
    isb

    cmp x20, #2
    b.lo .Lbelow
    b.hi 1f
    mov x0, #{to_el1}
    msr spsr_el2, x0
    adr x0, .Lbelow
    msr elr_el2, x0
    eret
1:  sub sp, x21, #{report_stack}
    bl {hand_over}
    mov x0, #{to_el1}
    msr spsr_el3, x0
    adr x0, .Lbelow
    msr elr_el3, x0
    eret

.Lbelow:
    msr spsel, #1
    sub sp, x21, #{report_stack}
    cbnz x19, 3f
    ldr x0, =__bss_start
    ldr x1, =__bss_end
1:  cmp x0, x1
    b.hs 2f
    str xzr, [x0], #8
    b 1b
2:  bl {prepare}
    each_line_of_the_image ivac

3:  ldr x0, ={attributes}
    msr mair_el1, x0
    ldr x0, ={control}
    msr tcr_el1, x0
    ldr x0, ={tables}
    msr ttbr0_el1, x0
    isb
    tlbi vmalle1
    dsb sy
    isb
    ldr x0, ={el1_running}
    msr sctlr_el1, x0
    isb
    mov x0, x20
    b {enter}
    .ltorg
    "#,
    affinity = const cpu::AFFINITY,
    attributes = const paging::ATTRIBUTES,
    control = const paging::CONTROL,
    el1_reset = const EL1_RESET,
    el1_running = const EL1_RUNNING,
    first = const IDS[0],
    second = const IDS[1],
    named = const HARDWARE.ids.is_some() as u8,
    gic_type = const gic::GICD_TYPER.0,
    higher_reset = const HIGHER_RESET,
    report_stack = const stacks::REPORT_BYTES,
    secure_configuration = const SECURE_CONFIGURATION,
    to_el1 = const TO_EL1,
    held = sym cores::HELD,
    tables = sym paging::TABLES,
    hand_over = sym gic::hand_over,
    prepare = sym paging::prepare,
    enter = sym enter,
);

extern "C" fn enter(entry_level: u8) -> ! {
    cpu::set_alarm(Instant::NEVER);
    if cpu::core_id() == 0 {
        cores::init(entry_level);
        uart::init();
        gic::init();
        gic::init_core();
        node::run_program()
    } else {
        gic::init_core();
        node::run_tasks()
    }
}
