//! The small kernels that `cargo xtask size` measures.
//!
//! A kernel prints `ram BYTES` once the runtime has taken its rings and tables, and `stack BYTES` at
//! its end. With the argument `vast` it opens the runtime as one of 98,304 nodes, and prints only
//! the first. Nothing here formats or panics, so whatever does in an image is the runtime's.

#![no_std]

#[cfg(target_os = "none")]
pub mod bare;
#[cfg(target_os = "none")]
pub mod layers;
#[cfg(target_os = "none")]
mod probe;
#[cfg(target_os = "none")]
pub mod segment;

#[cfg(target_os = "none")]
pub use {kernel_rma_boot::entry, probe::measure, probe::report};

/// Makes a `fn(&mut Node) -> Result` the whole of a measured kernel.
#[macro_export]
macro_rules! kernel {
    ($program:expr) => {
        #[cfg(target_os = "none")]
        $crate::entry!(|node| $crate::measure(node, $program));

        #[cfg(not(target_os = "none"))]
        fn main() -> Result<(), &'static str> {
            Err("this program is a bare-metal kernel: run `cargo xtask size`")
        }
    };
}
