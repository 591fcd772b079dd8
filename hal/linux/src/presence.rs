//! Tells a launcher whether a rank's program is still there, also behind a wrapper or after `exec`.
//!
//! A rank locks the byte of the job's file that has its number. The lock belongs to an open file
//! that only one mapping holds, so the kernel releases it exactly when the program's address space
//! goes. Closing descriptors does not release it, and a forked child does not keep it.
#![expect(unsafe_code, reason = "makes system calls")]

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::{io, mem, ptr};

use kernel_rma_hal::Rank;

use crate::checked;

/// Opens a file anew, so that its locks are apart from those of `descriptor`.
pub(crate) fn reopen(descriptor: RawFd) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{descriptor}"))
}

/// Says that `rank` is present, until this process ends or calls `exec`.
pub(crate) fn announce(descriptor: RawFd, rank: Rank) -> io::Result<()> {
    // Without `/proc`, the lock goes on the launcher's own open file, and stays for good.
    let own = reopen(descriptor);
    let descriptor = own.as_ref().map_or(descriptor, File::as_raw_fd);
    lock(descriptor, libc::F_OFD_SETLK, libc::F_RDLCK, rank)?;
    // SAFETY: the kernel picks a free address for the page, which nothing ever touches.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), 1, libc::PROT_NONE, libc::MAP_SHARED, descriptor, 0);
        if page == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        checked(libc::madvise(page, 1, libc::MADV_DONTFORK)).map(drop)
    }
}

/// Whether `rank`, which has announced itself, is known to be gone. `file` is from [`reopen`].
pub(crate) fn is_gone(file: &File, rank: Rank) -> bool {
    let found = lock(file.as_raw_fd(), libc::F_OFD_GETLK, libc::F_WRLCK, rank);
    found.is_ok_and(|kind| kind == libc::F_UNLCK)
}

/// Gives the kind of lock that the command leaves in its argument.
fn lock(descriptor: RawFd, command: i32, kind: i32, rank: Rank) -> io::Result<i32> {
    // SAFETY: all zero is a `flock`, and the call touches no other memory.
    unsafe {
        let mut lock =
            libc::flock { l_type: kind as _, l_start: rank.0 as _, l_len: 1, ..mem::zeroed() };
        checked(libc::fcntl(descriptor, command, &raw mut lock)).map(|_| lock.l_type.into())
    }
}
