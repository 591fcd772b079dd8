/* From reset to C, in thread mode. Interrupts stay masked for good. */

    .syntax unified
    .thumb

    .section .reset, "a"
    .word stack_top, _start
    .rept 14
        .word trap
    .endr

    .section .text.start, "ax"
    .global _start
    .thumb_func
_start:
    cpsid i
    ldr r0, =0xe000ed88         /* CPACR: the library uses floating point */
    mov r1, #0xf << 20
    str r1, [r0]
    dsb
    isb

    ldr r0, =bss_start
    ldr r1, =bss_end
    movs r2, #0
1:  cmp r0, r1
    bhs 2f
    str r2, [r0], #4
    b 1b

2:  bl board_init
    bl main
    b board_power_off

    .thumb_func
trap:
    mrs r0, ipsr
    ldr r1, [sp, #24]
    b board_report_trap
