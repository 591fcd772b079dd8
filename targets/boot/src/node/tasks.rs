//! The second core, which runs one task at a time.

use kernel_rma_hal::{Instant, Task, Unavailable};
use spin::mutex::SpinMutex;

use super::{board, setup};
use crate::arch;

/// The task, from `spawn` until it has returned.
static TASK: SpinMutex<Option<Task>> = SpinMutex::new(None);

/// Where the cores share a processor, one that lost its turn with the lock would stop the other,
/// which takes it with interrupts masked before it sleeps.
fn with_task<T>(action: impl FnOnce(&mut Option<Task>) -> T) -> T {
    let _masked = arch::Masked::new();
    action(&mut TASK.lock())
}

fn current() -> Option<Task> {
    with_task(|task| *task)
}

pub(super) fn spawn(task: Task) -> Result<(), Unavailable> {
    with_task(|place| match place {
        None if setup::HAS_SECOND_CORE => {
            *place = Some(task);
            Ok(())
        }
        _ => Err(Unavailable),
    })?;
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
                with_task(|task| *task = None);
                board::wake();
            }
            None => board::idle(Instant::NEVER, &|| current().is_none()),
        }
    }
}
