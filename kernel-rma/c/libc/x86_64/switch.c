/* Leaves one thread's stack for another's, on x86_64.

   A thread's frame has what a call must keep, its thread pointer, which is the base of `fs`, and its
   floating-point modes. */
#include "../switch.h"

int __rma_mask(void)
{
    enum { TAKEN = 1 << 9 };
    /* It stays clear of the red zone, as `pushfq` in assembly of our own would not. */
    unsigned long flags = __builtin_ia32_readeflags_u64();
    __asm__ volatile("cli" : : : "memory");
    return (flags & TAKEN) != 0;
}

void __rma_unmask(int taken)
{
    if (taken)
        __asm__ volatile("sti" : : : "memory");
}

__asm__(
    ".macro leave_thread\n"
    "    mov $0xc0000100, %ecx\n" /* FS_BASE */
    "    rdmsr\n"
    "    .irp register, rbx, rbp, r12, r13, r14, r15, rax, rdx\n"
    "        push %\\register\n"
    "    .endr\n"
    "    sub $8, %rsp\n"
    "    stmxcsr (%rsp)\n"
    "    fnstcw 4(%rsp)\n"
    "    mov %rsp, (%rdi)\n"
    "    mov %rsi, %rsp\n"
    ".endm\n"

    ".pushsection .text.__rma_switch, \"ax\"\n"
    ".global __rma_launch, __rma_switch\n"
    "__rma_launch:\n"
    "    mov %rdx, %r8\n"
    "    leave_thread\n"
    "    xor %ebp, %ebp\n"
    "    call *%r8\n"
    "__rma_switch:\n"
    "    leave_thread\n"
    "    ldmxcsr (%rsp)\n"
    "    fldcw 4(%rsp)\n"
    "    add $8, %rsp\n"
    "    .irp register, rdx, rax, r15, r14, r13, r12, rbp, rbx\n"
    "        pop %\\register\n"
    "    .endr\n"
    "    wrmsr\n"
    "    ret\n"
    ".popsection\n");
