/* A kernel-rma node on a tile of Tenstorrent's Blackhole, loaded into the tile's L1.
 *
 * The build script of kernel-rma-boot puts this file on the linker's search path as
 * kernel-rma.ld. Resize the stacks with --defsym. The loader refuses an image that does not fit. */

OUTPUT_ARCH(riscv)
ENTRY(_start)

/* A core starts at address 0, where the loader puts a jump to the entry point. Those bytes do not count
 * as RAM, so that no region starts at null. */
__ram_start = 16;
__handoff_size = 4K;
PROVIDE(__stack_size = 64K);
PROVIDE(__second_stack_size = 16K);

PHDRS
{
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS
{
    /* A core has no memory protection. The loader fills each guard with a pattern, and checks it. The
     * program's stack comes first, so that a frame which skips its guard finds no memory to corrupt. */
    .rma.guard.0 __ram_start (NOLOAD) : { . += 4K; } :NONE
    .stack.0 (NOLOAD) : { . += __stack_size; __first_stack_end = .; } :NONE
    INCLUDE kernel-rma-image.ld
    .rma.tile (NOLOAD) : ALIGN(16) { __rma_tile = .; . += 2K; } :NONE
    .rma.guard.1 (NOLOAD) : { . += 4K; } :NONE
    .stack.1 (NOLOAD) : { . += __second_stack_size; __second_stack_end = .; } :NONE
    __arena_start = .;
}

ASSERT((__stack_size | __second_stack_size) % 16 == 0, "a stack's size must be a multiple of 16")
