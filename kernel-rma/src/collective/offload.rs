//! Barriers and short broadcasts of all nodes, on a device that can carry them out by itself.
//!
//! There, every collective of the group of all nodes is first offered to the device, so members that
//! disagree still meet. If the device has not carried it out, all go on to recursive doubling.

use super::memory::SHORT;
use super::plan::{Kind, Plan};
use crate::group::WORLD;
use crate::hal::{Device, Offload, Queue};
use crate::region::Exposed;
use crate::{Port, Rank};

/// Stands for the offload where a round of recursive doubling is named. Round 0 follows it.
pub(super) const ROUND: u8 = u8::MAX;

const _: () = assert!(SHORT <= Offload::MOST);

/// Whether the collectives on `channel` begin with an offload.
#[inline(always)]
pub(super) fn applies<D: Device>(port: &Port<D>, channel: u64) -> bool {
    port.queue.offloads() && channel == WORLD
}

/// How far a member's offload has come.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    /// It waits for this node.
    Awaits(Rank),
    /// The collective is over, and a broadcast's data is in the value.
    Done,
    Declined,
}

/// Starts the offload unless it has been `started`, and polls it. `value` is the collective's short
/// value, if it has one and has not failed.
pub(super) fn advance<D: Device>(
    port: &mut Port<D>,
    plan: &Plan,
    value: Option<Exposed<'_>>,
    started: &mut bool,
) -> Progress {
    match (plan.kind, value) {
        (Kind::Broadcast, Some(value)) => {
            let data = &mut [0; SHORT][..value.len()];
            if !*started {
                value.read(data);
            }
            let offload = Offload::Broadcast { root: Rank(plan.root), data };
            *started = *started || port.queue.start_offload(offload).is_ok();
            let progress = poll(port, *started, data);
            if let Progress::Done = progress {
                value.write(data);
            }
            progress
        }
        (kind, value) => {
            advance_without_data(port, kind == Kind::Barrier && value.is_some(), started)
        }
    }
}

/// As [`advance`], for a barrier or for a collective that the device cannot carry out.
#[inline(always)]
pub(super) fn advance_without_data<D: Device>(
    port: &mut Port<D>,
    is_barrier: bool,
    started: &mut bool,
) -> Progress {
    let offload = if is_barrier { Offload::Barrier } else { Offload::Other };
    *started = *started || port.queue.start_offload(offload).is_ok();
    poll(port, *started, &mut [])
}

#[inline(always)]
fn poll<D: Device>(port: &mut Port<D>, started: bool, data: &mut [u8]) -> Progress {
    match started.then(|| port.queue.poll_offload(data)) {
        Some(Ok(true)) => Progress::Done,
        Some(Ok(false)) => Progress::Declined,
        Some(Err(node)) => Progress::Awaits(node),
        None => Progress::Awaits(Rank(0)),
    }
}
