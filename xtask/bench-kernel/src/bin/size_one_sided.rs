//! A kernel that uses the layers up to `one_sided`.
#![cfg_attr(target_os = "none", no_std, no_main)]

kernel_rma_bench_kernel::kernel!(|node| {
    use kernel_rma_bench_kernel::layers;
    layers::run(node, layers::one_sided)
});
