//! A kernel that uses a segment, and names nothing else.
#![cfg_attr(target_os = "none", no_std, no_main)]

kernel_rma_bench_kernel::kernel!(|node| {
    use kernel_rma::Environment;
    use kernel_rma_bench_kernel::{report, segment};

    let free = node.arena().remaining();
    segment::run(node)?;
    // Its matrix has gone back to the arena by now.
    let taken = free - node.arena().remaining();
    report(node, b"ram ", taken);
    Ok(())
});
