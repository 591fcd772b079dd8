//! How an x86_64 node gives its exit status.
//!
//! QEMU's `isa-debug-exit` keeps only seven bits of a status, and cannot give zero. So the node first
//! leaves a [`status_word`] at [`STATUS_ADDRESS`], where the launcher reads it, and then writes the
//! status to [`EXIT_PORT`].

/// In the RAM below 1 MiB, which is no part of the node's own.
pub const STATUS_ADDRESS: u64 = 0x1000;

/// A byte that is written there ends QEMU, with twice that status plus one.
pub const EXIT_PORT: u16 = 0xf4;

/// "RMA", above the status.
const MARK: u32 = 0x524d_4100;

/// The 32-bit word that stands for `status`.
pub const fn status_word(status: u8) -> u32 {
    MARK | status as u32
}

/// The status in `word`, if a node has left one.
pub const fn status(word: u32) -> Option<u8> {
    if word & !0xff == MARK { Some(word as u8) } else { None }
}
