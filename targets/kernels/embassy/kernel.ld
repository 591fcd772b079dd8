/* The whole kernel, in the RAM of QEMU's `mps2-an386`. */

ENTRY(_start)

PHDRS
{
    reset PT_LOAD;
    text PT_LOAD;
    data PT_LOAD;
}

SECTIONS
{
    .reset 0 : { KEEP(*(.reset)) } :reset

    /* The stack comes first, so that an overflow leaves RAM. */
    . = 0x21000000;
    .stack (NOLOAD) : { . += 1M; stack_top = .; } :NONE
    .text : { *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.*) }
    .data : ALIGN(4K) { *(.data .data.*) } :data
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss .bss.*) . = ALIGN(4); bss_end = .; }

    /* What rma-run looks for. The last says that the hooks can play a cache. */
    .rma.registers (NOLOAD) : ALIGN(4K) { unit_registers = .; . += 4K; } :NONE
    .rma.handoff (NOLOAD) : ALIGN(4K) { handoff = .; . += 64K; } :NONE
    .rma.cache 0 (INFO) : { BYTE(0) }

    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}
