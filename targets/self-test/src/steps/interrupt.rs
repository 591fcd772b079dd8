//! Whether the unit's interrupt wakes the CPU.
//!
//! ```text
//! nothing armed:              a sleep must last until its deadline
//! armed, and a packet sent:   it must end sooner, several times in a row
//! ```
//!
//! The packet is sent with interrupts masked, just before the sleep, so no unit is too quick for it.

use core::cell::Cell;
use core::time::Duration;

use kernel_rma_hal::Platform;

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
    let deadline = unit.deadline();
    while wakes_early(unit.platform, &|| ()) {
        if unit.platform.now() >= deadline {
            return Err(Cause::Restless.into());
        }
    }
    let (deadline, mut streak) = (unit.deadline(), 0);
    while streak < IN_A_ROW {
        streak = if is_woken(unit)? { streak + 1 } else { 0 };
        if streak == 0 && unit.platform.now() >= deadline {
            return Err(Cause::NoInterrupt.into());
        }
    }
    fixture.say(format_args!("ok, it ended {IN_A_ROW} sleeps in a row"));
    Ok(())
}

fn wakes_early(platform: &impl Platform, last_act: &dyn Fn()) -> bool {
    let end = platform.now().after(SLEEP);
    platform.idle(end, &|| {
        last_act();
        true
    });
    platform.now() < end
}

fn is_woken<P: Platform>(unit: &Unit<'_, P>) -> Result<bool, Cause> {
    let (signals, sent) = (&unit.registers.signals, Cell::new(false));
    let before = signals.get();
    unit.write_packet(PacketPath::within(RING), 0, 0, 0);
    let early = wakes_early(unit.platform, &|| {
        if !sent.replace(true) {
            unit.arm();
            unit.inject(RING, 1);
        }
    });
    if sent.get() {
        unit.await_arrivals(RING, 1)?;
        unit.release(RING, 1);
        unit.expect("SIGNALS", signals, before.wrapping_add(1))?;
    }
    Ok(early && sent.get())
}
