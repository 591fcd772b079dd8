//! Armv8.2-A at EL1, with a GIC.

#[cfg(feature = "board")]
pub(crate) mod cache;
mod cores;
mod cpu;
mod devices;
mod gic;
mod paging;
mod start;
mod trap;

pub(crate) use core::hint::spin_loop as relax;

pub(crate) use crate::uart::send;
pub(crate) use cores::signal;
pub(crate) use cpu::{
    Masked, acquire_barrier, core_id, enable_interrupts, full_barrier, now, release_barrier,
    set_alarm,
};
pub(crate) use devices::{power_off, take_unit_interrupt};
pub(crate) use gic::{clear_signal, sleep};

/// How many cores can run the kernel. Any others stay off, or parked.
pub(crate) const CORES: usize = 2;
