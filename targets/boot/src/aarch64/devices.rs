//! The unit's interrupt, and the node's end.

use super::cpu::{self, Masked};
use super::gic;
use crate::hardware::HARDWARE;
use crate::uart;

/// Says whether the unit's interrupt has come. It is a level, which the driver lowers. A byte that
/// stands in for it is dropped here.
pub(crate) fn take_unit_interrupt() -> bool {
    if HARDWARE.stand_in { uart::discard_input() } else { gic::unit_interrupts() }
}

pub(crate) fn power_off(status: u8) -> ! {
    uart::flush();
    let masked = Masked::new();
    crate::ending::once(|| cpu::report_exit(status));
    loop {
        cpu::wait_for_interrupt(&masked);
    }
}
