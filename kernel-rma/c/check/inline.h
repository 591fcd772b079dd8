/* On x86-64, puts the fast path of instrument.c in place of the compiler's calls.
 * `rma-cc --check` includes this file before each source file.
 *
 * The compiler calls a function such as __tsan_read8 for each load and store. Even an empty one makes
 * a stencil nine times slower, for two reasons:
 *
 * - The call and the return take time. So an assembler macro with the name of the call instruction
 *   expands those calls, and keeps all others.
 * - The compiler saves its floating-point registers around each call, unless it has compiled the
 *   function itself and seen that they stay. So each file gets its own copy of the functions.
 *
 * Either works without the other. */
#if !defined RMA_CHECK_INLINE_H && !defined __ASSEMBLER__ && defined __x86_64__
#define RMA_CHECK_INLINE_H
#pragma GCC system_header

#include "slot.h"

#define RMA_CHECK_TEXT(value) #value
#define RMA_CHECK_VALUE(name) RMA_CHECK_TEXT(name)

/* RMA_CHECK_FIELD is a field of this access's slot, once RMA_CHECK_FIND has run. A shared object loads
 * the thread's offset of the table. In a program, the linker makes a constant of it. */
#if defined __PIC__ && !defined __PIE__
#define RMA_CHECK_FIND "  movq rma_check_slots@gottpoff(%rip), %rax\n"
#define RMA_CHECK_FIELD(name) "%fs:.Lrma_slot\\@ + " RMA_CHECK_VALUE(RMA_CHECK_##name) "(%rax)"
#else
#define RMA_CHECK_FIND ""
#define RMA_CHECK_FIELD(name) "%fs:rma_check_local_slots@tpoff + .Lrma_slot\\@ + " RMA_CHECK_VALUE(RMA_CHECK_##name)
#endif

/* The spelling that the compiler uses becomes the macro. The other is left for the instruction. */
#ifdef __clang__
#define RMA_CHECK_MACRO "callq"
#define RMA_CHECK_CALL "call"
#else
#define RMA_CHECK_MACRO "call"
#define RMA_CHECK_CALL "callq"
#endif

/* An access of `len` bytes at %rdi. `kind` is 0 for a load and 1 for a store, as in `enum kind`. */
__asm__(".set .Lrma_accesses, 0\n"
        ".macro rma_access len, kind\n"
        /* The accesses of a file take slots in turn, so those of one loop do not share one. The
         * size of the file's first code chooses where they start, so that two files seldom do. */
        "  .ifeq .Lrma_accesses\n"
        "    .set .Lrma_first, .Lrma_not_next\\@ - .Lrma_site\\@\n"
        "  .endif\n"
        "  .set .Lrma_accesses, .Lrma_accesses + 1\n"
        "  .set .Lrma_index\\@, (.Lrma_first * 37 + .Lrma_accesses) % " RMA_CHECK_VALUE(RMA_CHECK_SLOTS) "\n"
        "  .set .Lrma_slot\\@, .Lrma_index\\@ * " RMA_CHECK_VALUE(RMA_CHECK_SLOT_BYTES) "\n"

        /* It follows this instruction's last access. */
        RMA_CHECK_FIND
        "  leaq .Lrma_site\\@(%rip), %rsi\n"
        "  cmpq %rsi, " RMA_CHECK_FIELD(SITE) "\n"
        "  jne .Lrma_elsewhere\\@\n"
        "  cmpq %rdi, " RMA_CHECK_FIELD(END) "\n"
        "  jne .Lrma_not_next\\@\n"
        "  addq $\\len, %rdi\n"
        "  movq %rdi, " RMA_CHECK_FIELD(END) "\n"
        ".Lrma_site\\@:\n"

        /* The other cases go behind the section's own code. It lies inside the row. */
        "  .subsection 1\n"
        ".Lrma_not_next\\@:\n"
        "  cmpq " RMA_CHECK_FIELD(START) ", %rdi\n"
        "  jb .Lrma_elsewhere\\@\n"
        "  leaq \\len(%rdi), %rcx\n"
        "  cmpq " RMA_CHECK_FIELD(END) ", %rcx\n"
        "  jbe .Lrma_site\\@\n"
        /* It lies ahead, in memory that is not watched. */
        "  cmpq " RMA_CHECK_FIELD(LIMIT) ", %rcx\n"
        "  jbe .Lrma_extend\\@\n"
        /* It begins the next row, and the last is as long as the others. */
        "  movq " RMA_CHECK_FIELD(START) ", %rdx\n"
        "  movq " RMA_CHECK_FIELD(ROW) ", %r8\n"
        "  addq %rdx, %r8\n"
        "  cmpq " RMA_CHECK_FIELD(END) ", %r8\n"
        "  jne .Lrma_elsewhere\\@\n"
        "  addq " RMA_CHECK_FIELD(STRIDE) ", %rdx\n"
        "  cmpq %rdx, %rdi\n"
        "  jne .Lrma_elsewhere\\@\n"
        "  movq %rdi, " RMA_CHECK_FIELD(START) "\n"
        ".Lrma_extend\\@:\n"
        "  movq %rcx, " RMA_CHECK_FIELD(END) "\n"
        "  jmp .Lrma_site\\@\n"
        /* The PLT would not do: as it binds a name, it loses some vector registers. */
        ".Lrma_elsewhere\\@:\n"
        "  movl $.Lrma_index\\@, %edx\n"
        "  movl $\\len, %ecx\n"
        "  movl $\\kind, %r8d\n"
        "  " RMA_CHECK_CALL " *rma_check_jump@GOTPCREL(%rip)\n"
        "  jmp .Lrma_site\\@\n"
        "  .previous\n"
        ".endm\n");

/* A call is direct, through the PLT, or under -fno-plt through the GOT. */
__asm__(".macro rma_access_if target, name, len, kind\n"
        "  .irp known, \\name, \\name@PLT, *\\name@GOTPCREL(%rip)\n"
        "    .ifc \"\\target\", \"\\known\"\n"
        "      rma_access \\len, \\kind\n"
        "    .endif\n"
        "  .endr\n"
        ".endm\n"
        ".macro " RMA_CHECK_MACRO " target:vararg\n"
        "  .set .Lrma_before, .Lrma_accesses\n"
        "  .irp len, 1, 2, 4, 8, 16\n"
        "    rma_access_if \"\\target\", __tsan_read\\len, \\len, 0\n"
        "    rma_access_if \"\\target\", __tsan_write\\len, \\len, 1\n"
        "  .endr\n"
        "  .ifeq .Lrma_accesses - .Lrma_before\n"
        "    " RMA_CHECK_CALL " \\target\n"
        "  .endif\n"
        ".endm\n");

/* GCC must compile the functions first. It knows them by the names of its built-ins, which cannot be
 * static, so the assembler makes them local. */
#ifdef __clang__
#define RMA_CHECK_DEFINE(name) \
    __attribute__((__used__, __no_sanitize__("thread", "coverage"))) static void __tsan_##name
#define RMA_CHECK_LOCAL(name) ""
#else
#ifndef __cplusplus
#define RMA_CHECK_HIDDEN __visibility__("hidden")
#else
#define RMA_CHECK_HIDDEN
#endif
#define RMA_CHECK_DEFINE(name) \
    __attribute__((__used__, __no_reorder__, __no_sanitize_thread__, __no_sanitize_coverage__, RMA_CHECK_HIDDEN)) \
    void __builtin___tsan_##name
#define RMA_CHECK_LOCAL(name) ".local __tsan_" #name "\n"
#endif

/* It changes the registers that the macro does. It runs only if the macro has not known a call. */
#define RMA_CHECK_ACCESS(name, len, kind)                                                             \
    RMA_CHECK_DEFINE(name)(void *__at) {                                                              \
        unsigned long __site = (unsigned long)__builtin_return_address(0);                            \
        unsigned long __index = __site / 8 % RMA_CHECK_SLOTS;                                         \
        __asm__ __volatile__(RMA_CHECK_LOCAL(name) "movl $" #len ", %%ecx\n"                          \
                             "movl $" #kind ", %%r8d\n"                                               \
                             RMA_CHECK_CALL " *rma_check_jump@GOTPCREL(%%rip)"                        \
                             : "+D"(__at), "+S"(__site), "+d"(__index)                                \
                             :                                                                        \
                             : "rax", "rcx", "r8", "r9", "r10", "r11", "cc", "memory");               \
    }
#define RMA_CHECK_ACCESSES(len) RMA_CHECK_ACCESS(read##len, len, 0) RMA_CHECK_ACCESS(write##len, len, 1)

#ifdef __cplusplus
extern "C" {
#endif
RMA_CHECK_ACCESSES(1)
RMA_CHECK_ACCESSES(2)
RMA_CHECK_ACCESSES(4)
RMA_CHECK_ACCESSES(8)
RMA_CHECK_ACCESSES(16)
#ifdef __cplusplus
}
#endif

#endif
