/* A kernel-rma node on riscv64, loaded into RAM and run in machine mode.
 *
 * The build script of kernel-rma-boot puts this file on the linker's search path as
 * kernel-rma.ld. Move or resize things with --defsym, or pass a changed copy in its place. */

OUTPUT_ARCH(riscv)
ENTRY(_start)

PROVIDE(__ram_start = 0x80000000);
PROVIDE(__stack_size = 512K);

/* The boot crate has the same three figures. A guard is one naturally aligned PMP region. */
__harts = 2;
__guard_size = 64K;
__report_stack_size = 64K;

/* Each hart has, from low to high: a guard, its stack, and a stack for reporting a trap. */
__hart_size = __guard_size + __stack_size + __report_stack_size;

PHDRS
{
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS
{
    . = __ram_start;

    .text : {
        KEEP(*(.text.start))
        *(.text .text.*)
    } :text

    .rodata : ALIGN(4K) { *(.srodata .srodata.* .rodata .rodata.*) } :rodata

    /* For C programs: constructors, destructors, and the image of the thread-local variables. */
    .constructors : ALIGN(8) {
        __preinit_array_start = .;
        KEEP(*(.preinit_array))
        __preinit_array_end = .;
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*(.init_array))
        __init_array_end = .;
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
        KEEP(*(.fini_array))
        __fini_array_end = .;
    } :rodata
    .tdata : ALIGN(64) { *(.tdata .tdata.*) } :rodata
    .tbss : { *(.tbss .tbss.* .tcommon) } :rodata

    /* On a page of their own: QEMU is slow to store into a page that holds code. */
    .data : ALIGN(4K) { *(.data .data.* .sdata .sdata.*) } :data

    .bss (NOLOAD) : ALIGN(8) {
        __bss_start = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        . = ALIGN(8);
        __bss_end = .;
    } :data

    /* No segment covers the rest, so a loader leaves it as the launcher wrote it. The launcher
     * finds the first two sections by name. */
    .rma.registers (NOLOAD) : ALIGN(4K) { __rma_registers = .; . += 4K; } :NONE
    .rma.handoff (NOLOAD) : ALIGN(4K) { __rma_handoff = .; . += 64K; } :NONE
    .stacks (NOLOAD) : ALIGN(64K) { __stacks = .; . += __harts * __hart_size; } :NONE

    __arena_start = .;

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}

/* The sizes by which picolibc makes each core's copy of those variables. */
PROVIDE(__tdata_source = ADDR(.tdata));
PROVIDE(__tdata_size = SIZEOF(.tdata));
PROVIDE(__tbss_offset = ADDR(.tbss) - ADDR(.tdata));
PROVIDE(__tbss_size = SIZEOF(.tbss));
PROVIDE(__tls_size = MAX(SIZEOF(.tdata), ADDR(.tbss) + SIZEOF(.tbss) - ADDR(.tdata)));
PROVIDE(__tls_align = MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)));

ASSERT(_start == __ram_start, "the start-up code must come first in RAM")
ASSERT(__stack_size % __guard_size == 0, "__stack_size must be a multiple of 64 KiB")
