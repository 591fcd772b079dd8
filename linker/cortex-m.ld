/* A kernel-rma node on cortex-m, loaded into RAM and run in thread mode.
 *
 * The build script of kernel-rma-boot puts this file on the linker's search path as
 * kernel-rma.ld. Move or resize things with --defsym, or pass a changed copy in its place. */

OUTPUT_ARCH(arm)
ENTRY(_start)

PROVIDE(__ram_start = 0x21000000);
PROVIDE(__stack_size = 512K);
__handoff_size = 64K;

/* Each of the two cores has, from low to high: a guard, its stack, and a stack for reporting a
 * trap. The boot crate has the same figures. */
__stacks_size = 2 * (64K + __stack_size + 64K);

PHDRS
{
    reset PT_LOAD FLAGS(4);
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS
{
    /* The two words that the processor reads at reset. */
    .reset 0 : { KEEP(*(.reset)) } :reset

    /* The stacks come first, so that no frame of the first core's can reach past its guard. */
    . = __ram_start;
    .stacks (NOLOAD) : ALIGN(64K) { __stacks = .; . += __stacks_size; __stacks_end = .; } :NONE
    INCLUDE kernel-rma-image.ld
    __arena_start = .;
}

ASSERT(__ram_start % 64K == 0, "RAM must start at a multiple of 64 KiB")
ASSERT(__stack_size % 64K == 0, "__stack_size must be a multiple of 64 KiB")

/* Objects name libgcc's unwinder, though nothing unwinds. Its index is empty. */
PROVIDE(__exidx_start = 0);
PROVIDE(__exidx_end = 0);
