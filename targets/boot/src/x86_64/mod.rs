//! x86-64 in ring 0, with an HPET and an I/O APIC.

mod apic;
#[cfg(feature = "board")]
pub(crate) mod cache;
mod cpu;
mod devices;
mod paging;
mod segments;
mod start;
mod trap;

pub(crate) use core::hint::spin_loop as relax;

pub(crate) use crate::uart::send;
pub(crate) use apic::{clear_signal, set_alarm, signal, sleep, take_unit_interrupt};
pub(crate) use cpu::{
    Masked, Port, acquire_barrier, enable_interrupts, full_barrier, release_barrier,
};
pub(crate) use devices::{now, power_off};
pub(crate) use segments::core_id;

/// How many cores can run the kernel. Any others are halted.
pub(crate) const CORES: usize = 2;
