//! RV32GC or RV64GC in machine mode, with a CLINT and a PLIC.

#[cfg(feature = "board")]
pub(crate) mod cache;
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

/// How many cores can run the kernel. Any others stay parked.
pub(crate) const CORES: usize = 2;
/// Their hart ids.
const HARTS: [usize; CORES] = crate::hardware::HARDWARE.ids.unwrap();
