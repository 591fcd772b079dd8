//! Reads a kernel-rma program's log and last words with the help of its ELF file.
//!
//! It is what `rma-run` and `rma-probe` have in common.

mod crash;
mod frames;
mod lines;
mod strings;
mod symbols;

pub use crash::Crash;
pub use frames::Frames;
pub use lines::Lines;
pub use strings::Strings;
pub use symbols::{Location, Symbols};
