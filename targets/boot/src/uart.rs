//! The console's UART, of whichever kind the board has. Sending polls, and uses no interrupt.
//!
//! Input matters only on QEMU's usual boards, where a byte stands in for the unit's interrupt.

use crate::hardware::HARDWARE;
use crate::register::Register;

/// The same as `kernel_rma_board::Uart`, which the build script prints as Rust.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "an image has one kind")]
pub(crate) enum Uart {
    Absent,
    Ns16550 { stride: usize, width: usize },
    Ns16550Port,
    Pl011,
    Sifive,
    Cmsdk,
    Polled { status: usize, mask: u32, ready: u32, width: usize },
}

const UART: Uart = HARDWARE.uart;
/// Every kind sends what is written to its first register.
const DATA: usize = 0;

/// Numbers of registers.
pub(crate) mod ns16550 {
    pub(super) const INTERRUPTS: usize = 1;
    pub(super) const FIFO: usize = 2;
    pub(super) const LINE: usize = 3;
    pub(super) const MODEM: usize = 4;
    pub(crate) const STATUS: usize = 5;
    pub(super) const RECEIVED: u32 = 1;
    pub(crate) const ROOM_TO_SEND: u32 = 1 << 5;
    pub(super) const ALL_SENT: u32 = 1 << 6;
}

mod pl011 {
    pub(super) const FLAGS: usize = 0x18;
    pub(super) const WHOLE_DIVISOR: usize = 0x24;
    pub(super) const FRACTION: usize = 0x28;
    pub(super) const LINE: usize = 0x2c;
    pub(super) const CONTROL: usize = 0x30;
    pub(super) const INTERRUPTS: usize = 0x38;
    pub(super) const BUSY: u32 = 1 << 3;
    pub(super) const NOTHING_RECEIVED: u32 = 1 << 4;
    pub(super) const NO_ROOM_TO_SEND: u32 = 1 << 5;
}

mod sifive {
    pub(super) const SEND_CONTROL: usize = 0x08;
    pub(super) const INTERRUPTS: usize = 0x10;
    pub(super) const PENDING: usize = 0x14;
    pub(super) const DIVISOR: usize = 0x18;
    /// In the data register.
    pub(super) const NO_ROOM_TO_SEND: u32 = 1 << 31;
    pub(super) const BELOW_WATERMARK: u32 = 1;
}

mod cmsdk {
    pub(super) const STATE: usize = 0x04;
    pub(super) const CONTROL: usize = 0x08;
    pub(super) const DIVISOR: usize = 0x10;
    pub(super) const NO_ROOM_TO_SEND: u32 = 1;
}

/// The address and the width of a register: a 16550's by its number, and any other by its offset.
#[inline(always)]
const fn locate(register: usize) -> (usize, usize) {
    let (stride, width) = match UART {
        Uart::Ns16550 { stride, width } => (stride, width),
        Uart::Polled { width, .. } => (1, width),
        _ => (1, 4),
    };
    (HARDWARE.console + register * stride, width)
}

#[inline(always)]
fn read(register: usize) -> u32 {
    load(locate(register))
}

#[inline(always)]
fn load((address, width): (usize, usize)) -> u32 {
    match (UART, width) {
        #[cfg(target_arch = "x86_64")]
        (Uart::Ns16550Port, _) => crate::arch::Port(address as u16).read().into(),
        (_, 1) => Register::<u8>::at(address).read().into(),
        (_, 2) => Register::<u16>::at(address).read().into(),
        _ => Register::at(address).read(),
    }
}

#[inline(always)]
fn write(register: usize, value: u32) {
    match (UART, locate(register)) {
        #[cfg(target_arch = "x86_64")]
        (Uart::Ns16550Port, (port, _)) => crate::arch::Port(port as u16).write(value as u8),
        (_, (address, 1)) => Register::at(address).write(value as u8),
        (_, (address, 2)) => Register::at(address).write(value as u16),
        (_, (address, _)) => Register::at(address).write(value),
    }
}

/// Turns the transmitter on, with eight bits and no parity if it sets the speed.
#[inline(always)]
pub(crate) fn init() {
    let if_stand_in = |bits: u32| if HARDWARE.stand_in { bits } else { 0 };
    match UART {
        Uart::Absent | Uart::Polled { .. } => {}
        Uart::Ns16550 { .. } | Uart::Ns16550Port => {
            const DIVISOR_FOLLOWS: u32 = 0x80;
            const EIGHT_BITS: u32 = 3;
            const READY_WITH_INTERRUPT_LINE: u32 = 0b1011;
            if let Some(divisor) = HARDWARE.divisor {
                // A loader's last line is still on its way, and some UARTs ignore `LINE` meanwhile.
                flush();
                write(ns16550::LINE, DIVISOR_FOLLOWS);
                write(DATA, divisor & 0xff);
                write(ns16550::INTERRUPTS, divisor >> 8);
                write(ns16550::LINE, EIGHT_BITS);
                write(ns16550::MODEM, READY_WITH_INTERRUPT_LINE);
            }
            // With the FIFO on, cores that see room at the same moment all have it.
            write(ns16550::FIFO, 1);
            write(ns16550::INTERRUPTS, if_stand_in(ns16550::RECEIVED));
        }
        Uart::Pl011 => {
            const EIGHT_BITS_WITH_FIFOS: u32 = 0b111 << 4;
            const ON_BOTH_WAYS: u32 = 0b11 << 8 | 1;
            const RECEIVED_OR_LEFT_LYING: u32 = 1 << 4 | 1 << 6;
            // Its settings may change only while it is off.
            write(pl011::CONTROL, 0);
            if let Some(divisor) = HARDWARE.divisor {
                write(pl011::WHOLE_DIVISOR, divisor >> 6);
                write(pl011::FRACTION, divisor & 0x3f);
            }
            write(pl011::LINE, EIGHT_BITS_WITH_FIFOS);
            write(pl011::CONTROL, ON_BOTH_WAYS);
            write(pl011::INTERRUPTS, if_stand_in(RECEIVED_OR_LEFT_LYING));
        }
        Uart::Sifive => {
            const ON_WITH_A_WATERMARK_OF_ONE: u32 = 1 | 1 << 16;
            HARDWARE.divisor.inspect(|&divisor| write(sifive::DIVISOR, divisor));
            write(sifive::INTERRUPTS, 0);
            write(sifive::SEND_CONTROL, ON_WITH_A_WATERMARK_OF_ONE);
        }
        Uart::Cmsdk => {
            const SENDS: u32 = 1;
            const RECEIVES_WITH_INTERRUPT: u32 = 0b1010;
            HARDWARE.divisor.inspect(|&divisor| write(cmsdk::DIVISOR, divisor));
            write(cmsdk::CONTROL, SENDS | if_stand_in(RECEIVES_WITH_INTERRUPT));
            // QEMU offers a byte that came before the receiver was on only after a read.
            read(DATA);
        }
    }
}

#[inline(always)]
fn has_room() -> bool {
    match UART {
        Uart::Absent => true,
        Uart::Ns16550 { .. } | Uart::Ns16550Port => {
            read(ns16550::STATUS) & ns16550::ROOM_TO_SEND != 0
        }
        Uart::Pl011 => read(pl011::FLAGS) & pl011::NO_ROOM_TO_SEND == 0,
        Uart::Sifive => read(DATA) & sifive::NO_ROOM_TO_SEND == 0,
        Uart::Cmsdk => read(cmsdk::STATE) & cmsdk::NO_ROOM_TO_SEND == 0,
        Uart::Polled { status, mask, ready, width } => load((status, width)) & mask == ready,
    }
}

/// Sends a byte on the serial line.
#[inline]
pub(crate) fn send(byte: u8) {
    if !matches!(UART, Uart::Absent) {
        while !has_room() {}
        write(DATA, byte.into());
    }
}

/// Waits until all is sent, as far as the UART says.
#[inline(always)]
pub(crate) fn flush() {
    let is_empty = || match UART {
        Uart::Ns16550 { .. } | Uart::Ns16550Port => read(ns16550::STATUS) & ns16550::ALL_SENT != 0,
        Uart::Pl011 => read(pl011::FLAGS) & pl011::BUSY == 0,
        Uart::Sifive => read(sifive::PENDING) & sifive::BELOW_WATERMARK != 0,
        _ => has_room(),
    };
    while !is_empty() {}
}

/// Whether a byte stands in for the unit's interrupt, and has come.
#[inline(always)]
#[cfg_attr(target_arch = "arm", expect(dead_code, reason = "the NVIC says so"))]
pub(crate) fn has_input() -> bool {
    HARDWARE.stand_in
        && match UART {
            Uart::Pl011 => read(pl011::FLAGS) & pl011::NOTHING_RECEIVED == 0,
            _ => read(ns16550::STATUS) & ns16550::RECEIVED != 0,
        }
}

/// Drops those bytes, which lowers the line, and says whether there were any.
#[inline(always)]
#[cfg(not(target_arch = "arm"))]
pub(crate) fn discard_input() -> bool {
    let mut taken = false;
    while has_input() {
        read(DATA);
        taken = true;
    }
    taken
}

/// Lowers a CMSDK UART's line, runs `meanwhile`, and only then makes room for the next byte.
#[cfg(target_arch = "arm")]
pub(crate) fn discard_input(meanwhile: impl FnOnce()) {
    /// Writing a bit clears it.
    const INTERRUPTS: usize = 0x0c;
    const RECEIVED: u32 = 1 << 1;
    write(INTERRUPTS, RECEIVED);
    meanwhile();
    read(DATA);
}
