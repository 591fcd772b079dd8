//! x86-64 in ring 0, on a PC like QEMU's `pc`.

mod apic;
mod cpu;
mod devices;
mod paging;
mod segments;
mod start;
mod trap;

pub(crate) use core::hint::spin_loop as relax;

pub(crate) use apic::{clear_signal, set_alarm, signal, sleep};
pub(crate) use cpu::{Masked, acquire_barrier, enable_interrupts, full_barrier, release_barrier};
pub(crate) use devices::{now, power_off, send, take_unit_interrupt};
pub(crate) use segments::core_id;

/// How many cores run the kernel. Any others are halted.
pub(crate) const CORES: usize = 2;
