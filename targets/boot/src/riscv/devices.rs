//! The board: a 16550 UART, a CLINT, a PLIC and SiFive's test finisher, where QEMU's `virt` has them.
//!
//! Invariant: the assembly touches only the UART.
#![expect(unsafe_code, reason = "inline assembly")]

use core::arch::asm;

use kernel_rma_hal::Instant;

use super::{CORES, cpu};
use crate::clock;
use crate::register::Register;

impl<T> Register<T> {
    /// The copy of this register for `hart`, where copies are `stride` bytes apart.
    fn of(self, hart: usize, stride: usize) -> Self {
        self.nth(hart % CORES, stride)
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

const FINISHER: Register<u32> = Register::at(0x10_0000);

const SOFTWARE_INTERRUPT: Register<u32> = Register::at(0x200_0000);
const TIME_COMPARE: Register<u64> = Register::at(0x200_4000);
const TIME: Register<u64> = Register::at(0x200_bff8);
const TICKS_PER_SECOND: u32 = clock::rate_or(10_000_000);

const UART_SOURCE: usize = 10;
const PLIC_PRIORITY: Register<u32> = Register::at(0xc00_0000 + 4 * UART_SOURCE);
const PLIC_ENABLE: Register<u32> = Register::at(0xc00_2000);
const PLIC_THRESHOLD: Register<u32> = Register::at(0xc20_0000);
const PLIC_CLAIM: Register<u32> = Register::at(0xc20_0004);
// Each hart has two contexts, of which machine mode's is the first.
const PLIC_ENABLE_STRIDE: usize = 2 * 0x80;
const PLIC_CONTEXT_STRIDE: usize = 2 * 0x1000;

const UART_DATA: Register<u8> = Register::at(0x1000_0000);
const UART_INTERRUPTS: Register<u8> = Register::at(0x1000_0001);
const UART_FIFO: Register<u8> = Register::at(0x1000_0002);
const UART_STATUS: Register<u8> = Register::at(0x1000_0005);
const RECEIVED: u8 = 1;
const ROOM_TO_SEND: u8 = 1 << 5;
const ALL_SENT: u8 = 1 << 6;

/// Routes a received byte to every hart, and turns their alarms off.
pub(super) fn init() {
    PLIC_PRIORITY.write(1);
    for hart in 0..CORES {
        TIME_COMPARE.of(hart, 8).write_deadline(u64::MAX);
        PLIC_ENABLE.of(hart, PLIC_ENABLE_STRIDE).write(1 << UART_SOURCE);
        PLIC_THRESHOLD.of(hart, PLIC_CONTEXT_STRIDE).write(0);
    }
    // With the FIFO on, harts that see room at the same moment all have it.
    UART_FIFO.write(1);
    UART_INTERRUPTS.write(RECEIVED);
}

/// Sends a byte on the serial line. Any hart may, at any time.
#[inline(always)]
pub(crate) fn send(byte: u8) {
    // Every doorbell has this on its cold path, where a loop that the compiler could see would make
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
            DATA = const UART_DATA.0,
            STATUS = const UART_STATUS.0 - UART_DATA.0,
            ROOM = const ROOM_TO_SEND,
            options(nostack),
        );
    }
}

/// Clears the unit's interrupt, and says whether this hart was the one to do so.
pub(crate) fn take_unit_interrupt() -> bool {
    let claim = PLIC_CLAIM.of(cpu::core_id(), PLIC_CONTEXT_STRIDE);
    let source = if cpu::external_pending() { claim.read() } else { 0 };
    if source != 0 {
        while UART_STATUS.read() & RECEIVED != 0 {
            UART_DATA.read();
        }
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
    TIME_COMPARE.of(cpu::core_id(), 8).write_deadline(clock::ticks(time, TICKS_PER_SECOND));
}

/// Ends the present or the next sleep of `hart`.
pub(crate) fn signal(hart: usize) {
    SOFTWARE_INTERRUPT.of(hart, 4).write(1);
}

pub(crate) fn clear_signal() {
    SOFTWARE_INTERRUPT.of(cpu::core_id(), 4).write(0);
}

pub(crate) fn power_off(status: u8) -> ! {
    while UART_STATUS.read() & ALL_SENT == 0 {}
    FINISHER.write(if status == 0 { 0x5555 } else { 0x3333 | u32::from(status) << 16 });
    let masked = cpu::Masked::new();
    loop {
        cpu::sleep(&masked);
    }
}
