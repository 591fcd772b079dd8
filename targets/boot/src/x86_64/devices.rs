//! The HPET, and QEMU's `isa-debug-exit`.

use core::sync::atomic::{AtomicU32, Ordering};

use kernel_rma_hal::Instant;

use super::cpu::{self, Port};
use crate::hardware::HARDWARE;
use crate::register::Register;
use crate::{clock, pc, uart};

pub(super) const HPET: usize = HARDWARE.timer;
const HPET_ABILITIES: Register<u32> = Register::at(HPET);
const HPET_FEMTOSECONDS_PER_TICK: Register<u32> = Register::at(HPET + 4);
const HPET_CONTROL: Register<u32> = Register::at(HPET + 0x10);
/// An HPET need not take an access of 64 bits.
const HPET_COUNTER: [Register<u32>; 2] = [Register::at(HPET + 0xf0), Register::at(HPET + 0xf4)];

static TICKS_PER_SECOND: AtomicU32 = AtomicU32::new(0);

pub(super) fn init_clock() {
    const COUNTS_IN_64_BITS: u32 = 1 << 13;
    const SECOND: u64 = 1_000_000_000_000_000;
    let period = HPET_FEMTOSECONDS_PER_TICK.read();
    // From 1 GHz down to the 10 MHz that its specification asks for.
    let present = (1_000_000..=100_000_000).contains(&period);
    assert!(present && HPET_ABILITIES.read() & COUNTS_IN_64_BITS != 0, "there is no 64-bit HPET");
    // Relaxed: the second core starts later.
    TICKS_PER_SECOND.store((SECOND / u64::from(period)) as u32, Ordering::Relaxed);
    HPET_CONTROL.write(1);
}

pub(crate) fn now() -> Instant {
    let [low, high] = HPET_COUNTER;
    // Relaxed: see the store.
    let rate = clock::rate_or(TICKS_PER_SECOND.load(Ordering::Relaxed));
    clock::instant(clock::read_halves(|| low.read(), || high.read()), rate)
}

pub(crate) fn power_off(status: u8) -> ! {
    uart::flush();
    Register::at(pc::STATUS_ADDRESS as usize).write(pc::status_word(status));
    Port(pc::EXIT_PORT).write(status);
    cpu::halt()
}
