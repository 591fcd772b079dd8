//! Whether the CPU and the unit see each other's writes.
//!
//! The steps before clean and invalidate everything, whatever the platform says. This one leaves
//! out first the one and then the other, unless the platform has asked for them.

use core::iter::repeat_n;

use kernel_rma_hal::Platform;
use kernel_rma_hal::torus::format::PAYLOAD;

use super::Fixture;
use super::packets::PacketPath;
use crate::failure::{Cause, Fault};

/// Times round the ring, so that the cache holds each slot's last contents.
const LAPS: usize = 4;

pub(super) fn check<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let (unit, usual) = (fixture.unit, PacketPath::within(2));
    let lengths = repeat_n(PAYLOAD, LAPS * unit.geometry.packet_slots as usize);
    if !unit.platform.coherent() {
        unit.circulate(usual, lengths)?;
        fixture.say(format_args!("ok, with the platform's cleaning and invalidating"));
        return Ok(());
    }
    let stale = |name: fn(_) -> Cause| {
        move |fault: Fault| match fault.cause {
            Cause::Data(wrong) => name(wrong).into(),
            _ => fault,
        }
    };
    let uncleaned = unit.circulate(PacketPath { cleans: false, ..usual }, lengths.clone());
    uncleaned.map_err(stale(Cause::UnitReadsStale))?;
    let kept = unit.circulate(PacketPath { invalidates: false, ..usual }, lengths);
    kept.map_err(stale(Cause::CpuReadsStale))?;
    fixture.say(format_args!("ok, with no cleaning and no invalidating"));
    Ok(())
}
