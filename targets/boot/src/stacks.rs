//! Where the linker script puts the stacks.
//!
//! Each of the two cores has, from low to high: a guard, its stack, and a stack for reporting a trap.
//!
//! Invariant: only the symbols' addresses are used.
#![expect(unsafe_code, reason = "symbols of the linker script")]

// The linker script has the same figures. That of RISC-V chooses its own.
#[cfg(not(any(target_arch = "riscv32", target_arch = "riscv64")))]
pub(crate) const GUARD_BYTES: usize = 64 << 10;
#[cfg(not(any(target_arch = "riscv32", target_arch = "riscv64")))]
pub(crate) const REPORT_BYTES: usize = 64 << 10;

unsafe extern "C" {
    static __stacks: u8;
    #[cfg(not(any(target_arch = "riscv32", target_arch = "riscv64")))]
    static __stacks_end: u8;
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    static __first_guard_end: u8;
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    static __second_guard: u8;
}

/// The size of each guard, a power of two to which it is aligned.
pub(crate) fn guard_bytes() -> usize {
    core::cfg_select! {
        any(target_arch = "riscv32", target_arch = "riscv64") => (&raw const __first_guard_end).addr() - guards()[0],
        _ => GUARD_BYTES,
    }
}

/// The first address of each core's guard.
pub(crate) fn guards() -> [usize; 2] {
    let start = (&raw const __stacks).addr();
    core::cfg_select! {
        any(target_arch = "riscv32", target_arch = "riscv64") => [start, (&raw const __second_guard).addr()],
        _ => [start, start.midpoint((&raw const __stacks_end).addr())],
    }
}

/// Whether an access to `address` has run off the end of a stack.
pub(crate) fn in_guard(address: usize) -> bool {
    guards().iter().any(|&guard| (guard..guard + guard_bytes()).contains(&address))
}
