/* What rma-run looks for, just past the RAM that riscv64.toml gives to ArceOS. */
SECTIONS
{
    .rma.registers 0xffffffc084000000 (NOLOAD) : { rma_registers = .; . += 4K; }
    .rma.handoff (NOLOAD) : { rma_model_asleep = .; . += 64K; }
}
