//! A periodic task in the first core's timer interrupt.

use core::time::Duration;

use kernel_rma_hal::{Instant, Task};
use spin::mutex::SpinMutex;

use crate::arch::{self, Masked};

/// With less between two ticks, an emulated core would get nothing else done.
const SHORTEST_PERIOD: Duration = Duration::from_micros(50);

#[derive(Clone, Copy)]
struct Timer {
    period: Duration,
    task: Task,
    next: Instant,
}

/// Only the first core takes the lock, with interrupts masked, so it never waits.
static TIMER: SpinMutex<Option<Timer>> = SpinMutex::new(None);

#[cfg(not(target_vendor = "tenstorrent"))]
pub(super) fn start(period: Duration, task: Task) {
    schedule(period.max(SHORTEST_PERIOD), task);
    arch::enable_interrupts();
}

pub(super) fn stop() {
    let _masked = Masked::new();
    *TIMER.lock() = None;
    arch::set_alarm(Instant::NEVER);
}

fn schedule(period: Duration, task: Task) {
    let _masked = Masked::new();
    let next = arch::now().after(period);
    *TIMER.lock() = Some(Timer { period, task, next });
    arch::set_alarm(next);
}

/// When this core's next interrupt is due.
pub(super) fn next_tick(_: &Masked) -> Instant {
    let timer = if arch::core_id() == 0 { *TIMER.lock() } else { None };
    timer.map_or(Instant::NEVER, |timer| timer.next)
}

/// The interrupt handler. A period counts from the task's end, so a slow task starves nobody.
pub(crate) fn tick() {
    let timer = *TIMER.lock();
    if let Some(Timer { period, task, .. }) = timer {
        task();
        schedule(period, task);
    }
}
