//! Progress across the interfaces, and in the background.
//!
//! MPI, ARMCI and A1 share the world's context, so each advances the others. An interface with
//! contexts of its own gives the world a [`Companion`](kernel_rma::Companion), with
//! `world.context().accompany(..)`: every blocking or testing call on the world then advances it, and
//! so does the background task. In return its own advance calls [`advance_world`].

use core::ffi::c_int;

use kernel_rma::{ErrorKind, Progress, Result};

use super::{Lock, World, abort, life, platform, running};

const BUDGET: usize = 64;

/// Whether the background task has been spawned and not yet joined.
static SPAWNED: Lock<bool> = Lock::new(false);

/// Advances the world's context once, unless someone has it locked, and says whether it did work.
/// It does not advance the companion.
#[inline]
pub fn advance_world(world: &World) -> bool {
    world.context().try_advance(BUDGET).is_some_and(|work| work > 0)
}

/// Advances every interface once: for calls that only test or probe.
#[inline]
pub fn advance_all(world: &World) {
    // A condition that holds at once can give no error.
    let _ = world.context().wait_until(|_| true);
}

/// The program's `sleep` on a node of a torus. The core has nothing else to do, so it serves the
/// world's peers meanwhile. Before there is a world, it calls `idle` with the deadline.
#[cfg(any(
    all(target_os = "none", not(feature = "hooks")),
    all(not(target_os = "none"), feature = "sim")
))]
pub(super) fn sleep_until(
    deadline: kernel_rma::hal::Instant,
    idle: impl Fn(kernel_rma::hal::Instant),
) {
    use kernel_rma::hal::{ContextSet, Device};

    /// Not all that the world waits for wakes it.
    const LONGEST_SLEEP: core::time::Duration = core::time::Duration::from_millis(10);

    while platform::now() < deadline {
        let Some(world) = running() else {
            idle(deadline);
            continue;
        };
        let (device, own) = (world.node().device(), ContextSet::only(0));
        let watch = device.watch(own);
        if !advance_world(world) {
            device.idle(own, watch, deadline.min(platform::now().after(LONGEST_SLEEP)));
        }
    }
}

/// Starts serving the world and its companion on a thread or a second core, unless that has been
/// done. It goes on, whatever the program does, until the last interface is closed.
pub fn start_background() -> Result {
    if !life::any_open() {
        return Err(ErrorKind::ShutDown.into());
    }
    let mut spawned = SPAWNED.lock();
    if !*spawned {
        platform::spawn(&serve)?;
        *spawned = true;
    }
    Ok(())
}

/// As [`start_background`], unless `RMA_ASYNC_PROGRESS` is 0 or the node has nothing to run it on.
pub fn prefer_background() -> Result {
    if platform::is_zero("RMA_ASYNC_PROGRESS") {
        return Ok(());
    }
    start_background().or_else(|error| match error.kind() {
        ErrorKind::Unavailable => Ok(()),
        _ => Err(error),
    })
}

/// See `kernel_rma.h`.
#[expect(unsafe_code, reason = "exports a name")]
#[unsafe(no_mangle)]
extern "C" fn rma_start_progress() -> c_int {
    start_background().map_or(-1, |()| 0)
}

fn serve() {
    platform::enter_task();
    if let Some(Err(error)) = running().map(|world| world.context().serve()) {
        abort("asynchronous progress", error);
    }
}

pub(super) fn stop_background() {
    let mut spawned = SPAWNED.lock();
    if let Some(world) = running().filter(|_| *spawned && !platform::in_task()) {
        world.context().stop();
        platform::join();
        *spawned = false;
    }
}
