/* What rma-run looks for. At the end of the image, ArceOS neither clears nor allocates it. */
SECTIONS
{
    /* QEMU's Multiboot loader puts its command line just past .bss. */
    .gap (NOLOAD) : { . += 64K; }
    .rma.registers (NOLOAD) : ALIGN(4K) { rma_registers = .; . += 4K; }
    .rma.handoff (NOLOAD) : { rma_model_asleep = .; . += 64K; }
}
INSERT AFTER .bss;
