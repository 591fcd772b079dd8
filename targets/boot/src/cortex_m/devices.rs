//! The board: the NVIC, a CMSDK UART and timer, and the FPGA's counters, where the AN386 has them.
//!
//! Only the timer ever traps as an interrupt. The UART's is enabled only within [`wait`], where
//! interrupts are masked, so it ends `wfi` and no more.

use kernel_rma_hal::Instant;

use super::cpu::{self, Masked};
use crate::clock;
use crate::register::Register;

const SYSTICK_CONTROL: Register<u32> = Register::at(0xe000_e010);
/// `ICTR`: one less than the number of words in each of the NVIC's arrays of bits.
const NVIC_LAST_WORD: Register<u32> = Register::at(0xe000_e004);
const NVIC_ENABLE: Register<u32> = Register::at(0xe000_e100);
const NVIC_DISABLE: Register<u32> = Register::at(0xe000_e180);
const NVIC_PENDING: Register<u32> = Register::at(0xe000_e200);
const NVIC_CLEAR: Register<u32> = Register::at(0xe000_e280);
const NVIC_PRIORITY: Register<u8> = Register::at(0xe000_e400);
const CPU_ID: Register<u32> = Register::at(0xe000_ed00);
/// `ICSR`
const SYSTEM_INTERRUPTS: Register<u32> = Register::at(0xe000_ed04);
const SVC_PRIORITY: Register<u8> = Register::at(0xe000_ed1f);
/// `CFSR`: what caused a fault.
pub(super) const FAULT_STATUS: Register<u32> = Register::at(0xe000_ed28);
/// `MMFAR`: the address that the MPU refused.
pub(super) const REFUSED_ADDRESS: Register<usize> = Register::at(0xe000_ed34);
/// `BFAR`: the address at which the bus failed.
pub(super) const FAILED_ADDRESS: Register<usize> = Register::at(0xe000_ed38);
const MPU_TYPE: Register<u32> = Register::at(0xe000_ed90);
const MPU_CONTROL: Register<u32> = Register::at(0xe000_ed94);
const MPU_REGION: Register<u32> = Register::at(0xe000_ed98);
const MPU_BASE: Register<usize> = Register::at(0xe000_ed9c);
const MPU_ATTRIBUTES: Register<u32> = Register::at(0xe000_eda0);

const UART_SOURCE: usize = 0;
pub(super) const TIMER_SOURCE: usize = 8;
/// Below that of `svc`, which is 0.
pub(super) const TIMER_PRIORITY: u8 = 0x80;

const TIMER_CONTROL: Register<u32> = Register::at(0x4000_0000);
const TIMER_VALUE: Register<u32> = Register::at(0x4000_0004);
const TIMER_RELOAD: Register<u32> = Register::at(0x4000_0008);
const TIMER_CLEAR: Register<u32> = Register::at(0x4000_000c);
const SECONDS: Register<u32> = Register::at(0x4002_8010);
const TICKS: Register<u32> = Register::at(0x4002_8018);
const TICKS_PER_SECOND: u32 = clock::rate_or(25_000_000);

const UART_DATA: Register<u32> = Register::at(0x4000_4000);
const UART_STATE: Register<u32> = Register::at(0x4000_4004);
const UART_CONTROL: Register<u32> = Register::at(0x4000_4008);
/// Writing a bit clears it.
const UART_INTERRUPTS: Register<u32> = Register::at(0x4000_400c);
const UART_DIVIDER: Register<u32> = Register::at(0x4000_4010);
const NO_ROOM_TO_SEND: u32 = 1;
const RECEIVED: u32 = 1 << 1;

/// Turns off the interrupts and the MPU's regions that a loader may have left on.
pub(super) fn reset() {
    const CLEAR_SYSTICK_AND_PENDSV: u32 = 1 << 25 | 1 << 27;
    SYSTICK_CONTROL.write(0);
    SYSTEM_INTERRUPTS.write(CLEAR_SYSTICK_AND_PENDSV);
    SVC_PRIORITY.write(0);
    for word in 0..=NVIC_LAST_WORD.read() as usize & 0xf {
        NVIC_DISABLE.nth(word, 4).write(u32::MAX);
        NVIC_CLEAR.nth(word, 4).write(u32::MAX);
    }
    for region in 0..MPU_TYPE.read() >> 8 & 0xff {
        MPU_REGION.write(region);
        MPU_ATTRIBUTES.write(0);
    }
}

pub(super) fn init() {
    const BOTH_WAYS_WITH_INTERRUPT: u32 = 0b1011;
    UART_DIVIDER.write(TICKS_PER_SECOND / 115_200);
    UART_CONTROL.write(BOTH_WAYS_WITH_INTERRUPT);
    // QEMU offers a byte that came before the receiver was on only after a read.
    UART_DATA.read();
    TIMER_RELOAD.write(u32::MAX);
    set_timer(Instant::NEVER);
    NVIC_PRIORITY.nth(TIMER_SOURCE, 1).write(TIMER_PRIORITY);
    NVIC_ENABLE.write(1 << TIMER_SOURCE);
}

/// Forbids every access to `regions`: each an address, and a power of two that divides it.
pub(super) fn forbid(regions: &[(usize, usize)]) {
    const SELECT: usize = 1 << 4;
    const ON_AND_NEVER_EXECUTED: u32 = 1 | 1 << 28;
    const ON_OVER_THE_DEFAULT_MAP: u32 = 0b101;
    for (number, &(start, size)) in regions.iter().enumerate() {
        MPU_BASE.write(start | SELECT | number);
        MPU_ATTRIBUTES.write(ON_AND_NEVER_EXECUTED | (size.ilog2() - 1) << 1);
    }
    MPU_CONTROL.write(ON_OVER_THE_DEFAULT_MAP);
    cpu::synchronise();
}

#[inline(always)]
pub(crate) fn full_barrier() {
    cpu::release_barrier();
    // For a board with one processor, QEMU leaves barriers out, though the model runs beside it. It
    // takes a lock to read a device, which on x86 keeps a later load behind an earlier store.
    CPU_ID.read();
    cpu::acquire_barrier();
}

/// The count of ticks wraps in 172 s, and the count of seconds says how often it has.
pub(crate) fn now() -> Instant {
    let roughly = u64::from(SECONDS.read()) * u64::from(TICKS_PER_SECOND);
    let since = TICKS.read().wrapping_sub(roughly as u32).cast_signed();
    clock::instant(roughly.wrapping_add_signed(since.into()), TICKS_PER_SECOND)
}

/// Makes the timer's interrupt pending from `time` on, or after 4 s if that is sooner.
pub(super) fn set_timer(time: Instant) {
    const ON_WITH_INTERRUPT: u32 = 0b1001;
    TIMER_CONTROL.write(0);
    TIMER_CLEAR.write(1);
    NVIC_CLEAR.write(1 << TIMER_SOURCE);
    if time == Instant::NEVER {
        return;
    }
    match u32::try_from(time.0.saturating_sub(now().0)).unwrap_or(u32::MAX) {
        0 => NVIC_PENDING.write(1 << TIMER_SOURCE),
        span => {
            let ticks = clock::ticks(Instant(span.into()), TICKS_PER_SECOND);
            TIMER_VALUE.write(u32::try_from(ticks + 1).unwrap_or(u32::MAX));
            TIMER_CONTROL.write(ON_WITH_INTERRUPT);
        }
    }
}

/// Waits until the timer's or the unit's interrupt is pending.
pub(super) fn wait(masked: &Masked) {
    NVIC_ENABLE.write(1 << UART_SOURCE);
    cpu::wait_for_interrupt(masked);
    NVIC_DISABLE.write(1 << UART_SOURCE);
    cpu::synchronise();
}

/// Sends a byte on the serial line. Any core may, at any time.
pub(crate) fn send(byte: u8) {
    let _masked = Masked::new();
    while UART_STATE.read() & NO_ROOM_TO_SEND != 0 {}
    UART_DATA.write(byte.into());
}

/// The NVIC keeps a source pending whether or not it is enabled, and is all that remembers a pulse.
pub(super) fn unit_interrupts() -> bool {
    NVIC_PENDING.read() & 1 << UART_SOURCE != 0
}

/// Clears the unit's interrupt, and says whether there was one. Nothing else may clear it in the
/// NVIC: only here does a look for work follow.
pub(crate) fn take_unit_interrupt() -> bool {
    let pending = unit_interrupts();
    if pending {
        // In this order: a line that is high stays pending, and the next byte comes after the read.
        UART_INTERRUPTS.write(RECEIVED);
        cpu::synchronise();
        NVIC_CLEAR.write(1 << UART_SOURCE);
        UART_DATA.read();
    }
    pending
}

pub(crate) fn power_off(status: u8) -> ! {
    let masked = Masked::new();
    while UART_STATE.read() & NO_ROOM_TO_SEND != 0 {}
    crate::ending::once(|| cpu::report_exit(status));
    loop {
        cpu::wait_for_interrupt(&masked);
    }
}
