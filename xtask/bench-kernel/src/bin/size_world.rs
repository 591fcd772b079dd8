//! A kernel that calls `World::open`, and uses every layer.
#![cfg_attr(target_os = "none", no_std, no_main)]

kernel_rma_bench_kernel::kernel!(kernel_rma_bench_kernel::layers::everything);
