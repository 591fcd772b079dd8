//! The second core, which runs one task at a time.

use kernel_rma_hal::{Instant, Task, Unavailable};
use spin::mutex::SpinMutex;

use super::board;
use crate::arch;

/// The task, from `spawn` until it has returned. No interrupt handler takes the lock.
static TASK: SpinMutex<Option<Task>> = SpinMutex::new(None);

fn current() -> Option<Task> {
    *TASK.lock()
}

pub(super) fn spawn(task: Task) -> Result<(), Unavailable> {
    match &mut *TASK.lock() {
        Some(_) => return Err(Unavailable),
        free => *free = Some(task),
    }
    // Not `wake`: the first signal finds the core still in the start-up code.
    arch::release_barrier();
    arch::signal(1);
    Ok(())
}

pub(super) fn join() {
    while current().is_some() {
        board::idle(Instant::NEVER, &|| current().is_some());
    }
}

/// The life of the second core.
pub(crate) fn run_tasks() -> ! {
    loop {
        match current() {
            Some(task) => {
                task();
                *TASK.lock() = None;
                board::wake();
            }
            None => board::idle(Instant::NEVER, &|| current().is_none()),
        }
    }
}
