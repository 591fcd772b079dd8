//! Barriers and short broadcasts of all nodes, on a device that can carry them out by itself.
//!
//! There, every collective of the group of all nodes is first offered to the device, so members that
//! disagree still meet. If the device has not carried it out, all go on to recursive doubling.

use super::memory::SHORT;
use super::plan::{Kind, root_of};
use crate::group::WORLD;
use crate::hal::{Device, Offload, Queue, Topology};
use crate::region::Exposed;
use crate::{Port, Rank};

/// Stands for the offload where a round of recursive doubling is named. Round 0 follows it.
pub(super) const ROUND: u8 = u8::MAX;

/// What a waiting offload is queued under. Under a node's rank it would hold up the collectives that
/// wait for room in that node's ring.
pub(super) const NO_RING: Rank = Rank(Topology::MAX_NODES);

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
#[inline(always)]
pub(super) fn advance<D: Device>(
    port: &mut Port<D>,
    signature: [u64; 2],
    value: Option<Exposed<'_>>,
    started: &mut bool,
) -> Progress {
    let offload = match value {
        Some(value) if let Some(root) = root_of(Kind::Broadcast, signature) => {
            return broadcast(port, root, value, started);
        }
        Some(_) if root_of(Kind::Barrier, signature).is_some() => Offload::Barrier,
        _ => Offload::Other,
    };
    *started = *started || port.queue.start_offload(offload).is_ok();
    poll(port, *started, &mut [])
}

fn broadcast<D: Device>(
    port: &mut Port<D>,
    root: Rank,
    value: Exposed<'_>,
    started: &mut bool,
) -> Progress {
    let data = &mut [0; SHORT][..value.len()];
    if !*started {
        value.read(data);
        *started = port.queue.start_offload(Offload::Broadcast { root, data }).is_ok();
    }
    let progress = poll(port, *started, data);
    if let Progress::Done = progress {
        value.write(data);
    }
    progress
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
