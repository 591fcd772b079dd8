//! The clock and the alarm: an MPS2's counters with a CMSDK timer, or else SysTick.
//!
//! SysTick has only 24 bits, so it interrupts every millisecond, and [`now`] counts its periods. An
//! alarm comes at the next of those. The clock loses time while interrupts stay masked for more
//! than a period with no call of [`now`].

use core::sync::atomic::{AtomicU32, Ordering};

use kernel_rma_hal::Instant;

use super::cpu::Masked;
use super::devices::{SYSTEM_INTERRUPTS, Source};
use crate::clock;
use crate::hardware::HARDWARE;
use crate::register::Register;

pub(super) const IS_SYSTICK: bool = HARDWARE.timer == 0;
/// Its place in the vector table.
pub(super) const EXCEPTION: usize = if IS_SYSTICK { 15 } else { 16 + HARDWARE.timer_source };
/// Below that of `svc`, which is 0.
pub(super) const PRIORITY: u8 = 0x80;
const TICKS_PER_SECOND: u32 = clock::rate_or(25_000_000);

pub(super) const SYSTICK_CONTROL: Register<u32> = Register::at(0xe000_e010);
const SYSTICK_RELOAD: Register<u32> = Register::at(0xe000_e014);
const SYSTICK_VALUE: Register<u32> = Register::at(0xe000_e018);
const SYSTICK_PRIORITY: Register<u8> = Register::at(0xe000_ed23);
/// A slow processor gets a longer one, and so some time between interrupts.
const PERIOD: u32 = if TICKS_PER_SECOND < 10_000_000 { 10_000 } else { TICKS_PER_SECOND / 1000 };

const SOURCE: Source = Source(HARDWARE.timer_source);
const CONTROL: Register<u32> = Register::at(HARDWARE.timer);
const VALUE: Register<u32> = Register::at(HARDWARE.timer + 4);
const RELOAD: Register<u32> = Register::at(HARDWARE.timer + 8);
const CLEAR: Register<u32> = Register::at(HARDWARE.timer + 0xc);
const SECONDS: Register<u32> = Register::at(HARDWARE.counters + 0x10);
const TICKS: Register<u32> = Register::at(HARDWARE.counters + 0x18);

pub(super) fn init() {
    if IS_SYSTICK {
        const ON_WITH_INTERRUPT_AT_THE_CORES_CLOCK: u32 = 0b111;
        SYSTICK_PRIORITY.write(PRIORITY);
        SYSTICK_RELOAD.write(PERIOD - 1);
        SYSTICK_VALUE.write(0);
        SYSTICK_CONTROL.write(ON_WITH_INTERRUPT_AT_THE_CORES_CLOCK);
    } else {
        RELOAD.write(u32::MAX);
        set(Instant::NEVER);
        SOURCE.set_priority(PRIORITY);
        SOURCE.enable();
    }
}

pub(crate) fn now() -> Instant {
    clock::instant(if IS_SYSTICK { systick_count() } else { fpga_count() }, TICKS_PER_SECOND)
}

/// The count of ticks wraps in 172 s, and the count of seconds says how often it has.
fn fpga_count() -> u64 {
    let roughly = u64::from(SECONDS.read()) * u64::from(TICKS_PER_SECOND);
    let since = TICKS.read().wrapping_sub(roughly as u32).cast_signed();
    roughly.wrapping_add_signed(since.into())
}

fn systick_count() -> u64 {
    /// Set when the counter reaches zero, and cleared by a read.
    const HAS_WRAPPED: u32 = 1 << 16;
    /// The halves of the count at the start of this period, and the latest count within it.
    static STATE: [AtomicU32; 3] = [const { AtomicU32::new(0) }; 3];
    let _masked = Masked::new();
    // Relaxed, all: there is one processor, and interrupts are masked.
    let [low, high, mut latest] = STATE.each_ref().map(|word| word.load(Ordering::Relaxed));
    let (mut start, mut left) = (u64::from(high) << 32 | u64::from(low), SYSTICK_VALUE.read());
    if SYSTICK_CONTROL.read() & HAS_WRAPPED != 0 {
        (start, left, latest) = (start + u64::from(PERIOD), SYSTICK_VALUE.read(), 0);
    }
    // The clock must not go back, and an emulator's flag can be later than its counter.
    latest = latest.max((PERIOD - left) % PERIOD);
    for (word, value) in STATE.iter().zip([start as u32, (start >> 32) as u32, latest]) {
        word.store(value, Ordering::Relaxed);
    }
    start + u64::from(latest)
}

/// Makes the timer's interrupt pending from `time` on. It may also come sooner.
pub(super) fn set(time: Instant) {
    const CLEAR_SYSTICK: u32 = 1 << 25;
    const PEND_SYSTICK: u32 = 1 << 26;
    const ON_WITH_INTERRUPT: u32 = 0b1001;
    if IS_SYSTICK {
        SYSTEM_INTERRUPTS.write(CLEAR_SYSTICK);
        if time <= now() {
            SYSTEM_INTERRUPTS.write(PEND_SYSTICK);
        }
        return;
    }
    CONTROL.write(0);
    CLEAR.write(1);
    SOURCE.clear();
    if time == Instant::NEVER {
        return;
    }
    match u32::try_from(time.0.saturating_sub(now().0)).unwrap_or(u32::MAX) {
        0 => SOURCE.pend(),
        span => {
            let ticks = clock::ticks(Instant(span.into()), TICKS_PER_SECOND);
            VALUE.write(u32::try_from(ticks + 1).unwrap_or(u32::MAX));
            CONTROL.write(ON_WITH_INTERRUPT);
        }
    }
}
