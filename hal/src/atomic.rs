//! Atomics for every CPU, with or without compare-and-swap.
//!
//! Where the CPU has compare-and-swap, these are the types of `core::sync::atomic`. Elsewhere, as on
//! `riscv32imc` and on Blackhole's cores, they are those of `portable-atomic`. The kernel then says how
//! that crate is to make them, with its feature `critical-section` or `unsafe-assume-single-core`.
//! Those types have `fetch_update`, but not its newer forms `try_update` and `update`.

#[cfg(target_has_atomic = "ptr")]
pub use core::sync::atomic::*;

#[cfg(not(target_has_atomic = "ptr"))]
pub use portable_atomic::*;
