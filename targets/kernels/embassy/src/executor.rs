//! Embassy's executor, with the runtime's own wait where it would sleep.
//!
//! ```text
//! poll the tasks that are ready
//! until one is ready again: advance the context, arm the unit, and sleep until an interrupt
//! ```
//!
//! So the unit's interrupt leads to an advance, in which the `Reactor` wakes the task whose operation
//! is complete. Any other interrupt that wakes a task ends the wait too.
#![expect(unsafe_code, reason = "drives Embassy's raw executor")]

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use embassy_executor::{Spawner, raw};
use kernel_rma::hal::Device;
use kernel_rma::{Arena, Progress, Result, SharedContext};

/// A task is ready. All accesses are relaxed, since there is one core.
static READY: AtomicBool = AtomicBool::new(false);
/// The core is in the executor's own wait, and not in a task's blocking call.
static WAITING: AtomicBool = AtomicBool::new(false);

/// Embassy calls it by name, from any context, when it has queued a task.
#[unsafe(export_name = "__pender")]
fn pender(_: *mut ()) {
    READY.store(true, Relaxed);
}

/// Whether the core may sleep. Ask with interrupts masked.
pub fn may_sleep() -> bool {
    !(WAITING.load(Relaxed) && READY.load(Relaxed))
}

/// Runs the tasks that `start` spawns, until `outcome` gives something.
pub fn run<T>(
    mut context: &'static SharedContext<impl Device>,
    arena: &mut Arena,
    start: impl FnOnce(Spawner),
    outcome: impl Fn() -> Option<T>,
) -> Result<T> {
    let executor = &*arena.place(raw::Executor::new(core::ptr::null_mut()))?;
    start(executor.spawner());
    loop {
        READY.store(false, Relaxed);
        // SAFETY: only this loop polls this executor, and the pender does not.
        unsafe { executor.poll() };
        if let Some(outcome) = outcome() {
            return Ok(outcome);
        }
        WAITING.store(true, Relaxed);
        let waited = context.wait_until(|_| READY.load(Relaxed));
        WAITING.store(false, Relaxed);
        waited?;
    }
}
