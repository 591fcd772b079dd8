//! A kernel without the runtime, whose size is taken from the others'.
#![cfg_attr(target_os = "none", no_std, no_main)]

kernel_rma_bench_kernel::kernel!(kernel_rma_bench_kernel::bare::empty);
