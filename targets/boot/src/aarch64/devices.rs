//! The board's console: a PL011 UART, where QEMU's `virt` has it.

use super::cpu::{self, Masked};
use crate::register::Register;

/// The GIC's source for the unit's interrupt, a level. The UART's stands in for it.
pub(super) const UNIT_SOURCE: usize = 33;

const UART_DATA: Register<u32> = Register::at(0x900_0000);
const UART_FLAGS: Register<u32> = Register::at(0x900_0018);
const UART_LINE: Register<u32> = Register::at(0x900_002c);
const UART_CONTROL: Register<u32> = Register::at(0x900_0030);
const UART_INTERRUPTS: Register<u32> = Register::at(0x900_0038);
const BUSY: u32 = 1 << 3;
const NOTHING_RECEIVED: u32 = 1 << 4;
const NO_ROOM_TO_SEND: u32 = 1 << 5;

pub(super) fn init() {
    const EIGHT_BITS_WITH_FIFOS: u32 = 0b111 << 4;
    const ON_BOTH_WAYS: u32 = 0b11 << 8 | 1;
    const RECEIVED_OR_LEFT_LYING: u32 = 1 << 4 | 1 << 6;
    UART_LINE.write(EIGHT_BITS_WITH_FIFOS);
    UART_CONTROL.write(ON_BOTH_WAYS);
    UART_INTERRUPTS.write(RECEIVED_OR_LEFT_LYING);
}

/// Sends a byte on the serial line. Any core may, at any time.
#[inline]
pub(crate) fn send(byte: u8) {
    while UART_FLAGS.read() & NO_ROOM_TO_SEND != 0 {}
    UART_DATA.write(byte.into());
}

/// Clears the unit's interrupt, and says whether this core had a part in that.
pub(crate) fn take_unit_interrupt() -> bool {
    let mut taken = false;
    while UART_FLAGS.read() & NOTHING_RECEIVED == 0 {
        UART_DATA.read();
        taken = true;
    }
    taken
}

pub(crate) fn power_off(status: u8) -> ! {
    while UART_FLAGS.read() & BUSY != 0 {}
    let masked = Masked::new();
    crate::ending::once(|| cpu::report_exit(status));
    loop {
        cpu::wait_for_interrupt(&masked);
    }
}
