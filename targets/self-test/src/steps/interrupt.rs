//! Whether the unit's interrupt wakes the CPU.
//!
//! ```text
//! nothing armed:              a sleep must last until its deadline
//! armed, and a packet sent:   it must end sooner, several times in a row
//! cleared:                    a sleep must last again
//! ```
//!
//! The packet is sent with interrupts masked, just before the sleep, so no unit is too quick for it.

use core::cell::Cell;
use core::time::Duration;

use kernel_rma_hal::Platform;
use kernel_rma_hal::torus::registers::Registers;

use super::Fixture;
use super::packets::PacketPath;
use crate::failure::{Cause, Fault};
use crate::unit::Unit;

const SLEEP: Duration = Duration::from_millis(100);
/// One early end could be another interrupt's.
const IN_A_ROW: u32 = 4;
const RING: usize = 0;

pub(super) fn check<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let unit = fixture.unit;
    fixture.say(format_args!("sleeping; if no line follows, the timer does not wake the CPU"));
    rest(unit)?;
    let (deadline, mut streak) = (unit.deadline(), 0);
    while streak < IN_A_ROW {
        streak = if is_woken(unit)? { streak + 1 } else { 0 };
        if streak == 0 && unit.platform.now() >= deadline {
            return Err(Cause::NoInterrupt.into());
        }
    }
    rest(unit)?;
    fixture.say(format_args!("ok, it ended {IN_A_ROW} sleeps in a row"));
    Ok(())
}

/// Checks that the CPU can sleep while the interrupt is clear.
fn rest<P: Platform>(unit: &Unit<'_, P>) -> Result<(), Cause> {
    let deadline = unit.deadline();
    while wakes_early(unit, &|| ()) {
        if unit.platform.now() >= deadline {
            return Err(Cause::Restless);
        }
    }
    Ok(())
}

fn wakes_early<P: Platform>(unit: &Unit<'_, P>, last_act: &dyn Fn()) -> bool {
    let (platform, end) = (unit.platform, unit.platform.now().after(SLEEP));
    unit.registers.clear_interrupt();
    platform.idle(end, &|| {
        last_act();
        true
    });
    platform.now() < end
}

fn is_woken<P: Platform>(unit: &Unit<'_, P>) -> Result<bool, Cause> {
    let (Registers { signals, raised, .. }, sent) = (unit.registers, Cell::new(false));
    let before = [signals.get(), raised.get()];
    unit.write_packet(PacketPath::within(RING), 0, 0, 0);
    let early = wakes_early(unit, &|| {
        if !sent.replace(true) {
            unit.arm();
            unit.inject(RING, 1);
        }
    });
    if sent.get() {
        unit.await_arrivals(RING, 1)?;
        unit.release(RING, 1);
        unit.expect("SIGNALS", signals, before[0].wrapping_add(1))?;
        unit.expect("RAISED", raised, before[1].wrapping_add(1))?;
    }
    Ok(early && sent.get())
}
