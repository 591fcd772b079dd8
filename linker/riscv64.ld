/* A kernel-rma node on riscv64 or riscv32, loaded into RAM and run in machine mode.
 *
 * The build script of kernel-rma-boot puts this file on the linker's search path as
 * kernel-rma.ld. Move or resize things with --defsym, or pass a changed copy in its place. */

OUTPUT_ARCH(riscv)
ENTRY(_start)

PROVIDE(__ram_start = 0x80000000);
PROVIDE(__stack_size = 512K);
PROVIDE(__second_stack_size = __stack_size);

/* A stack of less than 64 KiB selects the layout for small nodes: guards of one page, a handoff block
 * of one page, and no separate stack for reporting a trap, which then reuses the top of the core's. */
__guard_size = __stack_size < 64K ? 4K : 64K;
__report_size = __stack_size < 64K ? 0 : 64K;
__handoff_size = __stack_size < 64K ? 4K : 64K;

PHDRS
{
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS
{
    . = __ram_start;
    INCLUDE kernel-rma-image.ld
    /* Each of the two cores has, from low to high: a guard, its stack, and a stack for reporting a trap. */
    .stacks (NOLOAD) : ALIGN(__guard_size) {
        __stacks = .;
        . += __guard_size;
        __first_guard_end = .;
        . += __stack_size;
        __first_stack_end = .;
        . += __report_size;
        __second_guard = .;
        . += __guard_size + __second_stack_size;
        __second_stack_end = .;
        . += __report_size;
        __stacks_end = .;
    } :NONE
    __arena_start = .;
}

ASSERT(_start == __ram_start, "the start-up code must come first in RAM")
ASSERT(__rma_vectors % 256 == 0, "the trap vector must lie at a multiple of 256")
ASSERT(__stack_size > 0 && __stack_size % __guard_size == 0,
    "__stack_size must be a multiple of 64 KiB, or below that of 4 KiB")
ASSERT(__second_stack_size > 0 && __second_stack_size % 4K == 0,
    "__second_stack_size must be a multiple of 4 KiB")
