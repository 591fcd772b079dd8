/* From reset to C, in machine mode. Interrupts stay masked for good, and only hart 0 runs. */

    .section .text.start, "ax"
    .global _start
_start:
    csrr t0, mhartid
    bnez t0, park
    la t0, trap
    csrw mtvec, t0
    li t0, 1 << 13              /* the library uses floating point */
    csrs mstatus, t0
    la sp, stack_top

    la t0, bss_start
    la t1, bss_end
1:  bgeu t0, t1, 2f
    sw zero, (t0)
    addi t0, t0, 4
    j 1b

2:  call board_init
    call main
    tail board_power_off

    .balign 4
trap:
    la sp, stack_top
    csrr a0, mcause
    csrr a1, mepc
    tail board_report_trap

park:
    wfi
    j park
