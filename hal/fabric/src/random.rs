//! Keys.
//!
//! Invariant: the kernel is given a whole buffer, with its size.
#![expect(unsafe_code, reason = "makes a system call")]

use std::io;

/// 64 bits that nobody can guess.
pub(crate) fn random() -> io::Result<u64> {
    let mut bits = 0u64;
    // SAFETY: the call writes at most as many bytes as the buffer has.
    match unsafe { libc::getrandom((&raw mut bits).cast(), size_of_val(&bits), 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(bits),
    }
}
