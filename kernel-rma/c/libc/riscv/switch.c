/* Leaves one thread's stack for another's, on riscv64 and riscv32.

   A thread's frame has what a call must keep, and its thread pointer. It also has `mepc` and
   `mstatus`, since a thread that is left inside the timer's interrupt returns from that later. */
#include "../switch.h"

enum { MIE = 8 };

/* A register's slot has eight bytes on both. */
#if __riscv_xlen == 64
#define STORE "sd"
#define LOAD "ld"
#else
#define STORE "sw"
#define LOAD "lw"
#endif

int __rma_mask(void)
{
    unsigned long status;
    __asm__ volatile("csrrci %0, mstatus, %1" : "=r"(status) : "i"(MIE) : "memory");
    return (status & MIE) != 0;
}

void __rma_unmask(int taken)
{
    if (taken)
        __asm__ volatile("csrsi mstatus, %0" : : "i"(MIE) : "memory");
}

__asm__(
    ".macro kept integer, float\n"
    "    .set slot, 0\n"
    "    .irp register, ra, tp, t0, t1, t2\n"
    "        \\integer \\register, slot(sp)\n"
    "        .set slot, slot + 8\n"
    "    .endr\n"
    "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n"
    "        \\integer s\\number, slot(sp)\n"
    "        \\float fs\\number, slot + 8(sp)\n"
    "        .set slot, slot + 16\n"
    "    .endr\n"
    ".endm\n"
    ".set frame, (5 + 2 * 12 + 1) * 8\n"

    ".macro leave\n"
    "    addi sp, sp, -frame\n"
    "    csrr t0, mepc\n"
    "    csrr t1, mstatus\n"
    "    frcsr t2\n"
    "    kept " STORE ", fsd\n"
    "    " STORE " sp, (a0)\n"
    "    mv sp, a1\n"
    ".endm\n"

    ".pushsection .text.__rma_switch, \"ax\"\n"
    ".balign 4\n"
    ".global __rma_launch, __rma_switch\n"
    "__rma_launch:\n"
    "    leave\n"
    "    jr a2\n"
    "__rma_switch:\n"
    "    leave\n"
    "    kept " LOAD ", fld\n"
    "    csrw mepc, t0\n"
    "    csrw mstatus, t1\n"
    "    fscsr t2\n"
    "    addi sp, sp, frame\n"
    "    ret\n"
    ".popsection\n");
