//! Holds a process before its `main` until a debugger has attached.
//!
//! The process waits by itself, in place of being stopped with a signal, so the debugger sees no
//! signal, and a script that starts the program is not held in its place.
//!
//! Invariant: the constructor uses only the environment, `/proc` and standard error, which the C
//! library has set up by then.
#![expect(unsafe_code, reason = "a constructor, and a system call")]

use std::io::{self, Write};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, hint, thread};

use kernel_rma_hal::Rank;

use crate::process::{Process, Ticket};

const VARIABLE: &str = "KERNEL_RMA_HOLD";

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = hold;

/// Makes the program of `command` wait for a debugger if it is node `rank`, or has all the nodes.
pub fn hold_for_debugger(rank: Rank, command: &mut Command) {
    command.env(VARIABLE, rank.to_string());
}

/// In a simulated rank that is a process of its own, before the constructor: lets it go on unless it
/// is the node that is held.
///
/// # Safety
///
/// No other thread uses the environment.
#[doc(hidden)]
pub unsafe fn hold_only_if_chosen(rank: Rank) {
    link();
    if env::var(VARIABLE).is_ok_and(|held| held != rank.to_string()) {
        // SAFETY: no other thread uses the environment, as the caller promises.
        unsafe { env::remove_var(VARIABLE) };
    }
}

/// Makes a C program's linker take the constructor from the archive.
pub(crate) fn link() {
    hint::black_box(&CONSTRUCTOR);
}

extern "C" fn hold() {
    let Some(held) = env::var(VARIABLE).ok().and_then(|text| text.parse().ok()) else { return };
    // A simulator has no ticket.
    if env::var_os(Ticket::VARIABLE).is_some() && Process::assigned_rank() != Some(Rank(held)) {
        return;
    }
    // Yama would let only an ancestor attach. Without Yama the call fails, and is not needed.
    // SAFETY: it touches no memory.
    let allow =
        |tracer: libc::c_ulong| unsafe { libc::prctl(libc::PR_SET_PTRACER, tracer, 0, 0, 0) };
    allow(libc::PR_SET_PTRACER_ANY);
    let _ = writeln!(io::stderr(), "waiting for a debugger: gdb -p {}", process::id());
    while !is_traced() {
        thread::sleep(Duration::from_millis(20));
    }
    allow(0);
}

fn is_traced() -> bool {
    let status = fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:"));
    tracer.is_some_and(|id| id.trim() != "0")
}
