//! A tile of Tenstorrent's Blackhole: two of its five RV32IM cores, with no traps and no interrupts.
//!
//! Comments cite the vendor's manuals in `tt-isa-documentation`, under `BlackholeA0/TensixTile`.

mod cpu;
mod devices;
mod driver;
mod lock;
mod start;

pub(crate) use cpu::{
    Masked, core_id, fence as acquire_barrier, fence as full_barrier, fence as relax,
    fence as release_barrier,
};
pub(crate) use devices::{
    clear_signal, now, power_off, send, set_alarm, signal, sleep, take_unit_interrupt,
};
pub(crate) use driver::open;

/// How many cores run the kernel. The others stay in reset.
pub(crate) const CORES: usize = 2;
