//! The end of a job that cannot go on.

use core::fmt::Display;

use super::platform;

/// Prints `rank R: CALL: CAUSE` and ends the job with status 1.
#[cold]
pub fn abort(call: &str, cause: impl Display) -> ! {
    abort_with(1, call, cause)
}

/// As [`abort`], with the low eight bits of `code` as the status. If they are zero the status is 1,
/// since a rank that succeeds does not end its job.
#[cold]
pub fn abort_with(code: i32, call: &str, cause: impl Display) -> ! {
    warn(call, cause);
    platform::exit((code as u8).max(1))
}

/// Prints `rank R: CALL: TEXT` after what the program has printed so far, and goes on.
#[cold]
pub fn warn(call: &str, text: impl Display) {
    match platform::rank() {
        Some(rank) => platform::report(format_args!("rank {rank}: {call}: {text}")),
        None => platform::report(format_args!("{call}: {text}")),
    }
}
