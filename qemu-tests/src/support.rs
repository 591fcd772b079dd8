//! What more than one test program needs.

use core::hint::black_box;

use kernel_rma_hal::{ContextSet, Device, Instant};

/// Sleeps, with no deadline, until `attempt` on the queue of `context` gives something.
pub fn until<T>(device: &impl Device, context: u8, mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        let watch = device.watch(ContextSet::only(context));
        match attempt() {
            Some(value) => return value,
            None => device.idle(ContextSet::only(context), watch, Instant::NEVER),
        }
    }
}

/// Recurses until something stops it.
pub fn overflow_the_stack() {
    let frame = black_box([1u8; 100]);
    if frame[0] == 1 {
        overflow_the_stack();
    }
    black_box(&frame);
}
