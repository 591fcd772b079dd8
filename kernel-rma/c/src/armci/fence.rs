//! Remote completion, and serving peers during operations that never take the context.
#![expect(unsafe_code, reason = "exports names")]

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use kernel_rma::hal::atomic::{AtomicU8, fence};

use kernel_rma::hal::Device as _;

use super::life::Session;
use super::prelude::*;
use super::request;
use super::team::{Team, TeamHandle};
use crate::runtime::{self, World, progress};

/// Counts operations on mapped memory. Relaxed, and threads may lose counts: it only paces.
static OPERATIONS: AtomicU8 = AtomicU8::new(0);

/// Advances once in 256 operations, since a loop of them may poll for a peer that needs this rank.
#[inline]
pub(super) fn poll_sometimes() {
    #[cold]
    fn serve() {
        if let Some(world) = runtime::running() {
            progress::advance_all(world);
            give_way(world);
        }
    }

    let count = OPERATIONS.load(Relaxed).wrapping_add(1);
    OPERATIONS.store(count, Relaxed);
    if count == 0 {
        serve();
    }
}

/// Lets a rank that shares this core run.
pub(super) fn give_way(world: &World) {
    world.node().device().relax();
}

#[inline]
pub(super) fn one(peer: &Peer) -> Result {
    // SeqCst: pairs with a peer's own fence, so one of two ranks that put, fence and get sees the other.
    fence(SeqCst);
    if peer.has_used_context() { peer.flush() } else { Ok(()) }
}

pub(super) fn all() -> Result {
    // SeqCst: as in `one`.
    fence(SeqCst);
    request::wait_all(None)?;
    Ok(world()?.flush_all()?)
}

calls!(
    fn ARMCI_Fence(proc: c_int) {
        one(Peer::get(proc)?)?
    }

    fn ARMCI_GroupFence(group: Pointer<TeamHandle>) {
        Team::get(group)?.procs.iter().try_for_each(|&proc| one(Peer::get(proc)?))?
    }

    fn ARMCI_AllFence() {
        all()?
    }

    fn ARMCI_Barrier() {
        all()?;
        Session::get()?.world.group()?.barrier()?
    }
);
