//! How fast the DMA engine and each link are, while the CPU only moves indices.

use core::fmt;

use kernel_rma_hal::Platform;
use kernel_rma_hal::torus::Port;
use kernel_rma_hal::torus::format::{Features, PAYLOAD, TRANSFERS, kind};

use super::Fixture;
use super::dma::Transfer;
use super::packets::PacketPath;
use crate::failure::{Cause, Fault, Rate};
use crate::unit::KEY;

const PUTS: u32 = 64;
const PACKETS: u32 = 256;
const RING: usize = 0;

pub(super) fn check<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let unit = fixture.unit;
    if unit.features.contains(Features::PUT) {
        let put = Transfer { kind: kind::PUT, len: unit.longest, from: 0, to: unit.pattern.len() };
        (0..unit.geometry.transfer_slots)
            .for_each(|ahead| unit.write_transfer(ahead, put, unit.rank, KEY));
        let landed = &unit.registers.landed;
        let expected = landed.get().wrapping_add(PUTS * unit.longest as u32);
        stream(fixture, format_args!("puts"), TRANSFERS, PUTS, unit.longest)?;
        unit.expect("LANDED", landed, expected)?;
    }
    let packets = |name: fmt::Arguments<'_>, path| {
        (0..unit.geometry.packet_slots)
            .for_each(|ahead| unit.write_packet(path, ahead, 0, PAYLOAD));
        stream(fixture, name, RING, PACKETS, PAYLOAD)
    };
    packets(format_args!("loop-back"), PacketPath::within(RING))?;
    if unit.features.contains(Features::ECHO) && !fixture.settings.alone {
        for link @ (port, _) in Port::cabled(&unit.topology, unit.rank) {
            let outcome = packets(format_args!("link {port}"), PacketPath::across(RING, link));
            outcome.map_err(|cause| Fault::from(cause).on(port))?;
        }
    }
    Ok(())
}

/// Keeps `ring`, whose slots each move `len` bytes, full until `count` have come back.
fn stream<P: Platform>(
    fixture: &Fixture<'_, P>,
    name: fmt::Arguments<'_>,
    ring: usize,
    count: u32,
    len: usize,
) -> Result<(), Cause> {
    let (unit, least) = (fixture.unit, fixture.settings.least_bandwidth);
    let (start, mut sent, mut done) = (unit.platform.now(), 0, 0);
    while done < count {
        let room = count.min(done + unit.geometry.slots(ring)) - sent;
        unit.inject(ring, room);
        sent += room;
        unit.await_arrivals(ring, 1)?;
        let arrived = unit.arrived(ring).min(sent - done);
        unit.release(ring, arrived);
        done += arrived;
    }
    let nanoseconds = unit.platform.now().0.saturating_sub(start.0).max(1);
    let found = Rate(u64::from(count) * len as u64 * 100_000 / nanoseconds);
    if found.0 < u64::from(least) * 100 {
        return Err(Cause::Slow { found, least });
    }
    fixture.say(format_args!("{name}: {found}"));
    Ok(())
}
