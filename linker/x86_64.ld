/* A kernel-rma node on x86_64, loaded into RAM by the PVH protocol and run in ring 0.
 *
 * The build script of kernel-rma-boot puts this file on the linker's search path as
 * kernel-rma.ld. Move or resize things with --defsym, or pass a changed copy in its place. */

OUTPUT_ARCH(i386:x86-64)
ENTRY(_start)

PROVIDE(__ram_start = 0x200000);
PROVIDE(__stack_size = 512K);
__handoff_size = 64K;

/* Each of the two cores has, from low to high: a guard, its stack, and a stack for reporting a
 * trap. The boot crate has the same figures. */
__stacks_size = 2 * (64K + __stack_size + 64K);

PHDRS
{
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
    note PT_NOTE FLAGS(4);
}

SECTIONS
{
    . = __ram_start;
    INCLUDE kernel-rma-image.ld
    /* It tells a loader where to enter. */
    .note.pvh : ALIGN(4) { KEEP(*(.note.pvh)) } :note
    /DISCARD/ : { *(.note.gnu.* .note.GNU-stack) }
    .stacks (NOLOAD) : ALIGN(64K) { __stacks = .; . += __stacks_size; __stacks_end = .; } :NONE
    __arena_start = .;
}

ASSERT(_start == __ram_start, "the start-up code must come first in RAM")
ASSERT(__stack_size % 64K == 0, "__stack_size must be a multiple of 64 KiB")
ASSERT(__ram_start >= 1M, "RAM must start at 1 MiB or above: the start-up code uses what is below")
ASSERT(__arena_start <= 2048M, "the image and its stacks must lie below 2 GiB")
