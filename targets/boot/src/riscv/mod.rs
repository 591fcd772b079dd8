//! RV32GC or RV64GC in machine mode, on a board like QEMU's `virt`.

mod cpu;
mod devices;
mod start;
mod trap;

pub(crate) use core::hint::spin_loop as relax;

pub use cpu::instructions_retired;
pub(crate) use cpu::{
    Masked, acquire_barrier, core_id, enable_interrupts, full_barrier, release_barrier, sleep,
};
pub(crate) use devices::{
    clear_signal, now, power_off, send, set_alarm, signal, take_unit_interrupt,
};

/// How many cores run the kernel. Any others stay parked.
pub(crate) const CORES: usize = 2;
