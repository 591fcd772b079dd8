//! A kernel that uses the layers up to `one_sided`.
#![cfg_attr(target_os = "none", no_std, no_main)]

kernel_rma_bench_kernel::kernel!(|node| {
    use kernel_rma::reduce::{Op, Reduction};
    use kernel_rma_bench_kernel::layers;

    let sum = [Reduction::of::<u64>(Op::Sum)?];
    layers::run(node, kernel_rma::World::builder().accumulates(&sum), layers::one_sided)
});
