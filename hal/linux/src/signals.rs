//! Keeps the runtime's own threads from taking the program's signals.
#![expect(unsafe_code, reason = "calls the C library")]

use std::{mem, ptr};

/// Runs `spawn` with all signals blocked, so that its thread takes none that are meant for the program.
/// The kernel still delivers that of a fault, and ends the process.
pub fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    // SAFETY: all zero is a set of signals, and each call touches only the sets that it is given.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
        spawned
    }
}
