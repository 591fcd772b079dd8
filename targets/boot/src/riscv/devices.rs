//! The CLINT, the PLIC, and the node's end.
//!
//! Invariant: the assembly touches only the UART.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;

use kernel_rma_hal::Instant;

use super::{CORES, HARTS, cpu, start};
use crate::hardware::HARDWARE;
use crate::register::Register;
use crate::uart::{self, ns16550};
use crate::{clock, ending};

impl<T> Register<T> {
    /// The copy of this register for `core`, of copies that are `stride` bytes apart. The device
    /// knows the two cores by these `numbers`.
    #[inline(always)]
    fn of(self, core: usize, numbers: [usize; CORES], stride: usize) -> Self {
        // With constant numbers, this takes no table.
        let step = numbers[1].wrapping_sub(numbers[0]);
        self.nth(numbers[0].wrapping_add(step.wrapping_mul(core % CORES)), stride)
    }
}

/// RV32 has no access of 64 bits, and the compiler would split one in any order.
impl Register<u64> {
    #[cfg(target_arch = "riscv32")]
    fn halves(self) -> [Register<u32>; 2] {
        [Register::at(self.0), Register::at(self.0 + 4)]
    }

    #[inline(always)]
    fn read_counter(self) -> u64 {
        core::cfg_select! {
            target_arch = "riscv32" => {{
                let [low, high] = self.halves();
                clock::read_halves(|| low.read(), || high.read())
            }}
            _ => self.read(),
        }
    }

    /// It never holds a value that is below both the old and the new one.
    #[inline(always)]
    fn write_deadline(self, ticks: u64) {
        core::cfg_select! {
            target_arch = "riscv32" => {
                let [low, high] = self.halves();
                low.write(u32::MAX);
                high.write((ticks >> 32) as u32);
                low.write(ticks as u32);
            }
            _ => self.write(ticks),
        }
    }
}

const SOFTWARE_INTERRUPT: Register<u32> = Register::at(HARDWARE.timer);
const TIME_COMPARE: Register<u64> = Register::at(HARDWARE.timer + 0x4000);
const TIME: Register<u64> = Register::at(HARDWARE.timer + 0xbff8);
const TICKS_PER_SECOND: u32 = clock::rate_or(10_000_000);

const UNIT_SOURCE: usize = HARDWARE.unit_source;
const CONTEXTS: [usize; CORES] = HARDWARE.contexts;
const PLIC_PRIORITY: Register<u32> = Register::at(HARDWARE.controller + 4 * UNIT_SOURCE);
const PLIC_ENABLE: Register<u32> = Register::at(HARDWARE.controller + 0x2000);
const PLIC_THRESHOLD: Register<u32> = Register::at(HARDWARE.controller + 0x20_0000);
const PLIC_CLAIM: Register<u32> = Register::at(HARDWARE.controller + 0x20_0004);
const PLIC_ENABLE_STRIDE: usize = 0x80;
const PLIC_CONTEXT_STRIDE: usize = 0x1000;

/// Routes the unit's interrupt to every core, and turns their alarms and signals off.
pub(super) fn init() {
    PLIC_PRIORITY.write(1);
    for core in 0..HARDWARE.cores {
        TIME_COMPARE.of(core, HARTS, 8).write_deadline(u64::MAX);
        SOFTWARE_INTERRUPT.of(core, HARTS, 4).write(0);
        let enable = PLIC_ENABLE.of(core, CONTEXTS, PLIC_ENABLE_STRIDE);
        // A board's loader may have left sources on, and the unit's claimed.
        if cfg!(feature = "board") {
            (0..PLIC_ENABLE_STRIDE / 4).for_each(|word| enable.nth(word, 4).write(0));
        }
        enable.nth(UNIT_SOURCE / 32, 4).write(1 << (UNIT_SOURCE % 32));
        if cfg!(feature = "board") {
            PLIC_CLAIM.of(core, CONTEXTS, PLIC_CONTEXT_STRIDE).write(UNIT_SOURCE as u32);
        }
        PLIC_THRESHOLD.of(core, CONTEXTS, PLIC_CONTEXT_STRIDE).write(0);
    }
    uart::init();
}

/// Sends a byte on the serial line. Any hart may, at any time.
#[inline(always)]
pub(crate) fn send(byte: u8) {
    if cfg!(feature = "board") {
        return uart::send(byte);
    }
    // Under a launcher, every doorbell has this on its cold path, where a loop that the compiler could see would make
    // the hot path keep a stack frame and the loop's constants.
    // SAFETY: it reads the UART's status until there is room, and writes its data register.
    unsafe {
        asm!(
            "li {uart}, {DATA}",
            "2: lbu {room}, {STATUS}({uart})",
            "andi {room}, {room}, {ROOM}",
            "beqz {room}, 2b",
            "sb {byte}, 0({uart})",
            uart = out(reg) _,
            room = out(reg) _,
            byte = in(reg) byte,
            DATA = const HARDWARE.console,
            STATUS = const ns16550::STATUS,
            ROOM = const ns16550::ROOM_TO_SEND,
            options(nostack),
        );
    }
}

/// Takes the unit's interrupt from the PLIC, and says whether this hart was the one to do so.
pub(crate) fn take_unit_interrupt() -> bool {
    let claim = PLIC_CLAIM.of(cpu::core_id(), CONTEXTS, PLIC_CONTEXT_STRIDE);
    let source = if cpu::external_pending() { claim.read() } else { 0 };
    if source != 0 {
        uart::discard_input();
        claim.write(source);
    }
    source != 0
}

#[inline]
pub(crate) fn now() -> Instant {
    clock::instant(TIME.read_counter(), TICKS_PER_SECOND)
}

/// Makes this hart's timer interrupt pending from `time` on.
pub(crate) fn set_alarm(time: Instant) {
    TIME_COMPARE.of(cpu::core_id(), HARTS, 8).write_deadline(clock::ticks(time, TICKS_PER_SECOND));
}

/// Ends the present or the next sleep of `core`. The first signal to the second core starts it.
pub(crate) fn signal(core: usize) {
    start::release_second();
    SOFTWARE_INTERRUPT.of(core, HARTS, 4).write(1);
}

pub(crate) fn clear_signal() {
    SOFTWARE_INTERRUPT.of(cpu::core_id(), HARTS, 4).write(0);
}

pub(crate) fn power_off(status: u8) -> ! {
    uart::flush();
    let masked = cpu::Masked::new();
    match HARDWARE.finisher.map(Register::<u32>::at) {
        Some(finisher) if status == 0 => finisher.write(0x5555),
        Some(finisher) => finisher.write(0x3333 | u32::from(status) << 16),
        None => ending::once(|| cpu::report_exit(status)),
    }
    loop {
        cpu::sleep(&masked);
    }
}
