/* The sections of a kernel-rma node. Each architecture's script includes this among its own. */

.text : {
    KEEP(*(.text.start))
    *(.text.vectors) /* here their alignment costs the least */
    *(.text .text.*)
} :text

.rodata : ALIGN(16) { *(.srodata .srodata.* .rodata .rodata.*) } :rodata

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
.data : ALIGN(4K) { *(.data .data.* .sdata .sdata.* .got .got.plt) } :data

.bss (NOLOAD) : ALIGN(8) {
    __bss_start = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
    __bss_end = .;
} :data

/* No segment covers the rest, so a loader leaves it as the launcher wrote it. The launcher
 * finds the first two sections by name. */
.rma.registers (NOLOAD) : ALIGN(4K) { __rma_registers = .; . += 4K; } :NONE
.rma.handoff (NOLOAD) : ALIGN(4K) { __rma_handoff = .; . += __handoff_size; __rma_handoff_end = .; } :NONE

/DISCARD/ : { *(.eh_frame .eh_frame_hdr .ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }

/* The sizes by which picolibc makes each core's copy of those variables. */
PROVIDE(__tdata_source = ADDR(.tdata));
PROVIDE(__tdata_size = SIZEOF(.tdata));
PROVIDE(__tbss_offset = ADDR(.tbss) - ADDR(.tdata));
PROVIDE(__tbss_size = SIZEOF(.tbss));
PROVIDE(__tls_size = MAX(SIZEOF(.tdata), ADDR(.tbss) + SIZEOF(.tbss) - ADDR(.tdata)));
PROVIDE(__tls_align = MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)));

/* On Arm they start this far past the thread pointer. */
PROVIDE(__arm32_tls_tcb_offset = MAX(8, MAX(ALIGNOF(.tdata), ALIGNOF(.tbss))));
PROVIDE(__arm64_tls_tcb_offset = MAX(16, MAX(ALIGNOF(.tdata), ALIGNOF(.tbss))));
