//! The board: a PC's first serial port, its HPET, and QEMU's `isa-debug-exit`.

use core::sync::atomic::{AtomicU32, Ordering};

use kernel_rma_hal::Instant;

use super::cpu::{self, Port};
use crate::register::Register;
use crate::{clock, pc};

/// The I/O APIC's pin for the unit's interrupt, an edge. The UART's stands in for it.
pub(super) const UNIT_PIN: u32 = 4;

const UART_DATA: Port = Port(0x3f8);
const UART_INTERRUPTS: Port = Port(0x3f9);
const UART_FIFO: Port = Port(0x3fa);
const UART_LINE: Port = Port(0x3fb);
const UART_MODEM: Port = Port(0x3fc);
const UART_STATUS: Port = Port(0x3fd);
const RECEIVED: u8 = 1;
const ROOM_TO_SEND: u8 = 1 << 5;
const ALL_SENT: u8 = 1 << 6;

pub(super) const HPET: usize = 0xfed0_0000;
const HPET_ABILITIES: Register<u32> = Register::at(HPET);
const HPET_FEMTOSECONDS_PER_TICK: Register<u32> = Register::at(HPET + 4);
const HPET_CONTROL: Register<u32> = Register::at(HPET + 0x10);
/// An HPET need not take an access of 64 bits.
const HPET_COUNTER: [Register<u32>; 2] = [Register::at(HPET + 0xf0), Register::at(HPET + 0xf4)];

static TICKS_PER_SECOND: AtomicU32 = AtomicU32::new(0);

/// 115,200 baud, with an interrupt for each byte received.
pub(super) fn init_console() {
    const DIVISOR_FOLLOWS: u8 = 0x80;
    const EIGHT_BITS: u8 = 3;
    const READY_WITH_INTERRUPT_LINE: u8 = 0b1011;
    UART_LINE.write(DIVISOR_FOLLOWS);
    UART_DATA.write(1);
    UART_INTERRUPTS.write(0);
    UART_LINE.write(EIGHT_BITS);
    // With the FIFO on, cores that see room at the same moment all have it.
    UART_FIFO.write(1);
    UART_MODEM.write(READY_WITH_INTERRUPT_LINE);
    UART_INTERRUPTS.write(RECEIVED);
}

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

/// Sends a byte on the serial line. Any core may, at any time.
#[inline]
pub(crate) fn send(byte: u8) {
    while UART_STATUS.read() & ROOM_TO_SEND == 0 {}
    UART_DATA.write(byte);
}

pub(super) fn unit_interrupts() -> bool {
    UART_STATUS.read() & RECEIVED != 0
}

/// Clears the unit's interrupt, and says whether this core had a part in that. The line is then
/// low, so the next one is a new edge.
pub(crate) fn take_unit_interrupt() -> bool {
    let mut taken = false;
    while unit_interrupts() {
        UART_DATA.read();
        taken = true;
    }
    taken
}

pub(crate) fn power_off(status: u8) -> ! {
    while UART_STATUS.read() & ALL_SENT == 0 {}
    Register::at(pc::STATUS_ADDRESS as usize).write(pc::status_word(status));
    Port(pc::EXIT_PORT).write(status);
    cpu::halt()
}
