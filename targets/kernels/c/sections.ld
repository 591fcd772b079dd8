/* The whole kernel, from the start of RAM. Each board's script includes this. */

ram_start = .;
.text : { KEEP(*(.text.start)) *(.text .text.*) } :text
.rodata : { *(.srodata .srodata.* .rodata .rodata.*) }
.data : ALIGN(4K) { *(.data .data.* .sdata .sdata.* .got .got.plt) } :data
.bss (NOLOAD) : ALIGN(8) {
    bss_start = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
    bss_end = .;
}

/* No segment covers the rest, so QEMU leaves it as rma-run wrote it. */
.stack (NOLOAD) : ALIGN(16) { . += 512K; stack_top = .; } :NONE
.rma.registers (NOLOAD) : ALIGN(4K) { unit_registers = .; . += 4K; } :NONE
.rma.handoff (NOLOAD) : ALIGN(4K) { handoff = .; . += 64K; } :NONE
.arena (NOLOAD) : ALIGN(4K) { arena_start = .; . += arena_size; arena_end = .; } :NONE

/* It tells rma-run that the hooks can play a cache. */
.rma.cache 0 (INFO) : { BYTE(0) }

/DISCARD/ : { *(.eh_frame .eh_frame_hdr .ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.* .note.gnu.*) }
