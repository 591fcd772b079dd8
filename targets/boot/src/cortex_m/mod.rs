//! A Cortex-M4 in privileged thread mode.

#[cfg(feature = "board")]
pub(crate) mod cache;
mod cores;
mod cpu;
mod devices;
mod start;
mod timer;
mod trap;

pub(crate) use cores::{clear_signal, core_id, relax, set_alarm, signal, sleep};
pub(crate) use cpu::{Masked, acquire_barrier, enable_interrupts, release_barrier};
pub(crate) use devices::{full_barrier, power_off, send, take_unit_interrupt};
pub(crate) use timer::now;

/// How many cores the kernel sees. They take turns on the one processor.
pub(crate) const CORES: usize = 2;
