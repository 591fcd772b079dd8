//! Each link. Every one is tried and reported, so that both cables of a swap are named.

use core::cell::Cell;
use core::time::Duration;

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::torus::format::{Features, PAYLOAD, STAGES, TRANSFERS, kind};
use kernel_rma_hal::{Key, Platform, Rank, Refusal, Stage, Topology};

use super::Fixture;
use super::dma::Transfer;
use super::packets::{PacketPath, every_length};
use crate::failure::{Cause, Fault};
use crate::unit::Unit;

/// The ring of the first echoes, which may come back late, so that no other step uses it.
const CALLS: usize = 1;
/// How often a port that has not answered is called again.
const RETRY: Duration = Duration::from_millis(100);
const PORTS: usize = 2 * Topology::MAX_DIMENSIONS;

pub(super) fn check<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let unit = fixture.unit;
    if fixture.settings.alone {
        fixture.say(format_args!("SKIPPED, as asked"));
    } else if Port::cabled(&unit.topology, unit.rank).next().is_none() {
        fixture.say(format_args!("none to test in a torus of {}", unit.topology));
    } else if unit.features.contains(Features::ECHO) {
        return echo(fixture);
    } else if unit.features.intersects(Features::PUT | Features::GET) {
        return knock(fixture);
    } else {
        fixture.say(format_args!("SKIPPED, since the unit has no echo, put or get"));
    }
    Ok(())
}

fn echo<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let (unit, mut first) = (fixture.unit, Ok(()));
    let ends = find_ends(unit)?;
    for link @ (port, expected @ (peer, _)) in Port::cabled(&unit.topology, unit.rank) {
        let outcome = match ends[port.number() as usize] {
            None => Err(Cause::Silent(peer, unit.patience).into()),
            Some(found) if found != expected => Err(Cause::Miswired { found, expected }.into()),
            Some(_) => unit.circulate(PacketPath::across(0, link), every_length()),
        };
        let outcome = outcome.map_err(|fault| fault.on(port));
        match outcome {
            Ok(()) => fixture
                .say(format_args!("link {port}: ok, 0 to {PAYLOAD} bytes to node {peer} and back")),
            Err(fault) => fixture.say(format_args!("{fault}")),
        }
        first = first.and(outcome);
    }
    first
}

/// Where each port's cable really ends. Boards that get their power later have until the deadline.
fn find_ends<P: Platform>(unit: &Unit<'_, P>) -> Result<[Option<(Rank, Port)>; PORTS], Cause> {
    let (mut ends, deadline) = ([None; PORTS], unit.deadline());
    loop {
        let late = unit.platform.now() >= deadline;
        for link @ (port, _) in Port::cabled(&unit.topology, unit.rank) {
            let number = port.number() as usize;
            if ends[number].is_none() && !late {
                unit.write_packet(PacketPath::across(CALLS, link), 0, number, 0);
                unit.inject(CALLS, 1);
                unit.await_fetch(CALLS)?;
                unit.wait(unit.platform.now().after(RETRY), &|| unit.arrived(CALLS) > 0)?;
            }
            for _ in 0..unit.arrived(CALLS) {
                // Pairs with the unit's barrier between a slot and `DELIVERED`.
                unit.platform.acquire_barrier();
                let head = unit.read_head(CALLS, 0);
                let end = (Rank(head.peer.get()), Port::from_number(head.token.get()));
                if let Some(called) = ends.get_mut(head.words[0].get() as usize) {
                    *called = Some(end);
                }
                unit.release(CALLS, 1);
            }
        }
        let mut ports = Port::cabled(&unit.topology, unit.rank);
        if late || ports.all(|(port, _)| ends[port.number() as usize].is_some()) {
            return Ok(ends);
        }
    }
}

/// Without echoes: has each neighbour's unit refuse a transfer, which may take any way there.
fn knock<P: Platform>(fixture: &Fixture<'_, P>) -> Result<(), Fault> {
    let unit = fixture.unit;
    let kind = if unit.features.contains(Features::GET) { kind::GET } else { kind::PUT };
    for (port, (peer, _)) in Port::cabled(&unit.topology, unit.rank) {
        unit.write_transfer(0, Transfer { kind, len: 1, from: 0, to: 0 }, peer, Key::NONE);
        unit.inject(TRANSFERS, 1);
        let outcome = match unit.event() {
            Ok((token, code)) => match STAGES.get(code as usize) {
                Some(Stage::Refused(Refusal::Unreachable)) if has_lost(unit, peer)? => {
                    Err(Cause::Lost(peer))
                }
                // A neighbour that has finished its own test has left the job.
                Some(Stage::Refused(Refusal::Key | Refusal::Unreachable)) => Ok(()),
                _ => Err(Cause::Event { token, code }),
            },
            Err(Cause::Stuck { register: "DELIVERED", .. }) => {
                Err(Cause::Silent(peer, unit.patience))
            }
            Err(cause) => Err(cause),
        };
        outcome.map_err(|cause| Fault::from(cause).on(port))?;
        fixture.say(format_args!(
            "link {port}: node {peer} answers; the cable is UNTESTED, since the unit has no echo"
        ));
    }
    Ok(())
}

fn has_lost<P: Platform>(unit: &Unit<'_, P>, peer: Rank) -> Result<bool, Cause> {
    let (registers, index, found) = (unit.registers, Cell::new(0), Cell::new(false));
    // One deadline for all runs, since a broken unit may claim billions.
    unit.wait(unit.deadline(), &|| {
        let is_listed = index.get() < registers.losses.get() as usize;
        match registers.lost_run(unit.platform, index.get()) {
            _ if !is_listed => {}
            Ok((first, last)) => {
                found.set(found.get() || (first..=last).contains(&peer.0));
                index.update(|index| index + 1);
            }
            Err(page) => unit.publish(|| registers.lost_page.set(page)),
        }
        found.get() || !is_listed
    })?;
    Ok(found.get())
}
