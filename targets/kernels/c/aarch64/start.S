/* From QEMU's loader to C, at EL1. Interrupts stay masked for good, and the other core stays off. */

    .section .text.start, "ax"
    .global _start
_start:
    ldr x0, =vectors
    msr vbar_el1, x0
    mov x0, #3 << 20            /* the library uses floating point */
    msr cpacr_el1, x0

    mov x0, #0xff04             /* atomics need normal memory, and so the MMU */
    msr mair_el1, x0
    ldr x0, =0x80803520         /* 4 GiB of addresses, in pages of 4 KiB */
    msr tcr_el1, x0
    ldr x0, =blocks
    msr ttbr0_el1, x0
    isb
    ldr x0, =0x30d01805         /* translation and both caches on */
    msr sctlr_el1, x0
    isb

    ldr x0, =stack_top
    mov sp, x0
    ldr x0, =bss_start
    ldr x1, =bss_end
1:  cmp x0, x1
    b.hs 2f
    str xzr, [x0], #8
    b 1b

2:  bl board_init
    bl main
    b board_power_off

trap:
    ldr x0, =stack_top
    mov sp, x0
    mrs x0, esr_el1
    mrs x1, elr_el1
    b board_report_trap
    .ltorg

    .balign 2048
vectors:
    .rept 16
        b trap
        .balign 128
    .endr

    .section .rodata
    .balign 4096
blocks:                         /* each GiB maps to itself: devices, then RAM */
    .quad 0x401 | 3 << 53, 0x40000705, 0x80000705, 0xc0000705
