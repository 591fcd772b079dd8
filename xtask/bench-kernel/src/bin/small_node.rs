//! The segment's program as a user would build it: with `main!`, and with reports of errors and traps.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
kernel_rma_start::main!(kernel_rma_bench_kernel::segment::run);

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), &'static str> {
    Err("this program is a bare-metal kernel: run `cargo xtask size`")
}
