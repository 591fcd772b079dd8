//! A kernel that uses the core alone.
#![cfg_attr(target_os = "none", no_std, no_main)]

kernel_rma_bench_kernel::kernel!(kernel_rma_bench_kernel::bare::core);
