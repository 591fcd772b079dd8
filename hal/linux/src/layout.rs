//! Address spaces that are not randomised.
#![expect(unsafe_code, reason = "makes a system call, also between fork and exec")]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::{checked, context};

const QUERY: libc::c_ulong = 0xffff_ffff;

/// Gives the calling thread's personality from before.
fn stop_randomising() -> io::Result<libc::c_ulong> {
    // SAFETY: `personality` touches no memory, and its flag matters only at the next `exec`.
    unsafe {
        let before = checked(libc::personality(QUERY))?;
        checked(libc::personality((before | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong))?;
        Ok(before as libc::c_ulong)
    }
}

/// Finds out whether [`fix`] will work. A container's system call filter can forbid it.
pub(crate) fn check() -> io::Result<()> {
    let refused = "a symmetric job needs personality(ADDR_NO_RANDOMIZE), which the system refuses";
    let before = stop_randomising().map_err(context(refused))?;
    // SAFETY: `personality` touches no memory, and this restores the earlier flags.
    checked(unsafe { libc::personality(before) }).map(drop)
}

/// Makes `command` start with the same layout every time.
pub(crate) fn fix(command: &mut Command) {
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(|| stop_randomising().map(drop)) };
}

/// Makes `command` start with the same layout every time, unless the system forbids that.
pub fn fix_if_allowed(command: &mut Command) {
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(|| stop_randomising().map(drop).or(Ok(()))) };
}
