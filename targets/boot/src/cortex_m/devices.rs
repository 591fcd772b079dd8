//! The NVIC, the MPU and the console.
//!
//! Only the timer ever traps as an interrupt. The unit's is enabled only within [`wait`], where
//! interrupts are masked, so it ends `wfi` and no more.

use super::cpu::{self, Masked};
use super::timer::{self, SYSTICK_CONTROL};
use crate::hardware::HARDWARE;
use crate::register::Register;
use crate::uart;

/// `ICTR`: one less than the number of words in each of the NVIC's arrays of bits.
const NVIC_LAST_WORD: Register<u32> = Register::at(0xe000_e004);
const NVIC_ENABLE: Register<u32> = Register::at(0xe000_e100);
const NVIC_DISABLE: Register<u32> = Register::at(0xe000_e180);
const NVIC_PENDING: Register<u32> = Register::at(0xe000_e200);
const NVIC_CLEAR: Register<u32> = Register::at(0xe000_e280);
const NVIC_PRIORITY: Register<u8> = Register::at(0xe000_e400);
const CPU_ID: Register<u32> = Register::at(0xe000_ed00);
/// `ICSR`
pub(super) const SYSTEM_INTERRUPTS: Register<u32> = Register::at(0xe000_ed04);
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

const UNIT: Source = Source(HARDWARE.unit_source);

/// An interrupt of the NVIC.
#[derive(Clone, Copy)]
pub(super) struct Source(pub(super) usize);

impl Source {
    fn write_bit(self, bits: Register<u32>) {
        bits.nth(self.0 / 32, 4).write(1 << (self.0 % 32));
    }

    pub(super) fn enable(self) {
        self.write_bit(NVIC_ENABLE);
    }

    pub(super) fn pend(self) {
        self.write_bit(NVIC_PENDING);
    }

    /// A line that is high stays pending.
    pub(super) fn clear(self) {
        self.write_bit(NVIC_CLEAR);
    }

    pub(super) fn set_priority(self, priority: u8) {
        NVIC_PRIORITY.nth(self.0, 1).write(priority);
    }
}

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
    uart::init();
    timer::init();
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

/// Waits until the timer's or the unit's interrupt is pending.
pub(super) fn wait(masked: &Masked) {
    UNIT.enable();
    cpu::wait_for_interrupt(masked);
    UNIT.write_bit(NVIC_DISABLE);
    cpu::synchronise();
}

/// Sends a byte on the serial line. Any core may, at any time.
pub(crate) fn send(byte: u8) {
    let _masked = Masked::new();
    if timer::IS_SYSTICK {
        // A line takes many of its periods, with interrupts masked.
        timer::now();
    }
    uart::send(byte);
}

/// The NVIC keeps a source pending whether or not it is enabled, and is all that remembers a pulse.
pub(super) fn unit_interrupts() -> bool {
    NVIC_PENDING.nth(UNIT.0 / 32, 4).read() & 1 << (UNIT.0 % 32) != 0
}

/// Clears the unit's interrupt, and says whether there was one. Nothing else may clear it in the
/// NVIC: only here does a look for work follow.
pub(crate) fn take_unit_interrupt() -> bool {
    let pending = unit_interrupts();
    if pending && HARDWARE.stand_in {
        uart::discard_input(|| {
            cpu::synchronise();
            UNIT.clear();
        });
    } else if pending {
        UNIT.clear();
    }
    pending
}

pub(crate) fn power_off(status: u8) -> ! {
    let masked = Masked::new();
    uart::flush();
    crate::ending::once(|| cpu::report_exit(status));
    loop {
        cpu::wait_for_interrupt(&masked);
    }
}
