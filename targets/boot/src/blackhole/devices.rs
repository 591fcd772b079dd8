//! The console, the clock, the second core's reset, and sleep.
//!
//! Invariant: the words of the loader's [`Block`] are reached only as registers, and its setup only by
//! a shared reference.
#![expect(unsafe_code, reason = "a symbol of the linker script")]

use core::mem::offset_of;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use kernel_rma_hal::Instant;

use super::cpu::{Masked, core_id, fence};
use super::{CORES, lock, start};
use crate::register::Register;
use crate::tile::{Block, CONSOLE_BYTES, EXITED, Setup, WALL_CLOCK, reset};

const CLOCK_LOW: Register<u32> = Register::at(WALL_CLOCK as usize);
const CLOCK_HIGH: Register<u32> = CLOCK_LOW.nth(1, 4);
const SOFT_RESET: Register<u32> = Register::at(reset::REGISTER as usize);
const NCRISC_RESET_PC: Register<u32> = Register::at(0xffb1_2238);
const NCRISC_RESET_PC_OVERRIDE: Register<u32> = Register::at(0xffb1_223c);

/// For each core, whether its sleep has a deadline. Relaxed: each core uses only its own.
static HAS_ALARM: [AtomicBool; CORES] = [const { AtomicBool::new(false) }; CORES];

unsafe extern "C" {
    static mut __rma_tile: Block;
}

fn field<T>(offset: usize) -> Register<T> {
    Register::at((&raw mut __rma_tile).expose_provenance() + offset)
}

pub(super) fn directory() -> u32 {
    field::<u32>(offset_of!(Block, directory)).0 as u32
}

pub(super) fn setup() -> &'static Setup {
    let setup = &raw const __rma_tile;
    // SAFETY: the loader wrote these bytes before reset, and nothing writes them afterwards.
    unsafe { &(*setup).setup }
}

/// Waits for room in the console's ring. The caller holds the console.
pub(crate) fn send(byte: u8) {
    let (printed, taken) =
        (field::<u32>(offset_of!(Block, printed)), field(offset_of!(Block, taken)));
    let count = printed.read();
    while count.wrapping_sub(taken.read()) >= CONSOLE_BYTES as u32 {
        fence();
    }
    field(offset_of!(Block, console)).nth(count as usize % CONSOLE_BYTES, 1).write(byte);
    // One core's stores reach L1 in order (`MemoryOrdering.md`, "Cross-core signalling through L1").
    printed.write(count.wrapping_add(1));
}

pub(crate) fn now() -> Instant {
    // Both cores read the clock, so its latch is of no use (`DebugTimestamper.md`).
    loop {
        let (high, low) = (CLOCK_HIGH.read(), CLOCK_LOW.read());
        if CLOCK_HIGH.read() == high {
            let scaled = |ticks: u32| u64::from(ticks) * u64::from(setup().tick);
            return Instant((scaled(high) << 16).wrapping_add(scaled(low) >> 16));
        }
    }
}

fn signal_of(core: usize) -> Register<u32> {
    field(offset_of!(Block, signals)).nth(core % CORES, 4)
}

/// Ends the present or the next sleep of `core`. The first signal for the second core starts it.
pub(crate) fn signal(core: usize) {
    if core == 1 && !lock::admit_second_core() {
        // The new core must find this one's stores in L1, and only reading one back waits for that
        // (`MemoryOrdering.md`, "Enforcing stronger ordering").
        signal_of(core).write(0);
        signal_of(core).read();
        fence();
        NCRISC_RESET_PC.write(start::second_entry());
        NCRISC_RESET_PC_OVERRIDE.write(1);
        SOFT_RESET.write(reset::RUN_BOTH);
    }
    signal_of(core).write(1);
}

pub(crate) fn clear_signal() {
    signal_of(core_id()).write(0);
}

pub(crate) fn set_alarm(time: Instant) {
    HAS_ALARM[core_id() % CORES].store(time != Instant::NEVER, Relaxed);
}

/// Polls for a signal. With an alarm set it returns at once, and the caller polls the clock.
pub(crate) fn sleep(_: &Masked) {
    while !HAS_ALARM[core_id() % CORES].load(Relaxed) && signal_of(core_id()).read() == 0 {
        fence();
    }
}

/// The NIU's interrupt is not used.
pub(crate) fn take_unit_interrupt() -> bool {
    false
}

/// The loader then holds the cores in reset. The NIU goes on serving the tile's peers.
pub(crate) fn power_off(status: u8) -> ! {
    field(offset_of!(Block, status)).write(EXITED | u32::from(status));
    loop {
        fence();
    }
}
