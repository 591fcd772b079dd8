//! A copy of the console in memory, in the form of SEGGER's RTT, for a debug probe to read.
//!
//! ```text
//! node:   store bytes from `write` on; barrier; advance `write`
//! probe:  read `write`; read the bytes from `read` to there; advance `read`
//! ```
//!
//! With no probe, what does not fit is lost. A probe sets a channel's mode to `BLOCK`. The node then
//! waits for room, and writes only while the other channels are empty, which keeps them in order.
//! The block is whole in the image, so a probe can do that before the first instruction.
//!
//! Invariant: no other item has the block's symbol, and only the holder of the console writes.
#![expect(unsafe_code, reason = "names the control block for a probe")]

use core::ffi::CStr;
use kernel_rma_hal::atomic::{AtomicU8, AtomicU32, Ordering};

use crate::arch;

/// A ring holds one byte less than this.
const BYTES: usize = 1024;
/// In `flags`: the bits of the mode, and two of their values.
const MODE: u32 = 3;
const TRIM: u32 = 1;
const BLOCK: u32 = 2;

/// The channels, by their numbers.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    #[cfg(feature = "defmt")]
    Frames = 0,
    Text = 1,
    /// One byte, the node's exit status.
    Exit = 2,
}

#[repr(C)]
struct ControlBlock {
    id: [u8; 16],
    up: u32,
    down: u32,
    channels: [Channel; 3],
}

#[repr(C)]
struct Channel {
    name: &'static u8,
    buffer: &'static [AtomicU8; BYTES],
    size: u32,
    write: AtomicU32,
    read: AtomicU32,
    flags: AtomicU32,
}

static BUFFERS: [[AtomicU8; BYTES]; 3] = [const { [const { AtomicU8::new(0) }; _] }; _];

#[unsafe(no_mangle)]
static _SEGGER_RTT: ControlBlock = ControlBlock {
    id: *b"SEGGER RTT\0\0\0\0\0\0",
    up: 3,
    down: 0,
    channels: [Channel::new(0, c"defmt"), Channel::new(1, c"Terminal"), Channel::new(2, c"exit")],
};

// Relaxed, throughout: the barriers pair with the order of the probe's accesses.
impl Channel {
    const fn new(number: usize, name: &'static CStr) -> Self {
        Self {
            name: &name.to_bytes_with_nul()[0],
            buffer: &BUFFERS[number],
            size: BYTES as u32,
            write: AtomicU32::new(0),
            read: AtomicU32::new(0),
            flags: AtomicU32::new(TRIM),
        }
    }

    /// Waits, for as long as a probe is there, until `read` is as `wanted`. Says whether it is.
    fn await_probe(&self, wanted: impl Fn(u32) -> bool) -> bool {
        loop {
            let reached = wanted(self.read.load(Ordering::Relaxed));
            if reached || self.flags.load(Ordering::Relaxed) & MODE != BLOCK {
                arch::acquire_barrier();
                return reached;
            }
            core::hint::spin_loop();
        }
    }

    fn drain(&self) {
        self.await_probe(|read| read == self.write.load(Ordering::Relaxed));
    }

    fn push(&self, byte: u8) -> bool {
        let at = self.write.load(Ordering::Relaxed) as usize % BYTES;
        let next = ((at + 1) % BYTES) as u32;
        let room = self.await_probe(|read| read != next);
        if room {
            self.buffer[at].store(byte, Ordering::Relaxed);
            arch::release_barrier();
            self.write.store(next, Ordering::Relaxed);
        }
        room
    }
}

pub(super) fn write(stream: Stream, bytes: &[u8]) {
    let channel = &_SEGGER_RTT.channels[stream as usize];
    let others = _SEGGER_RTT.channels.iter().filter(|&other| !core::ptr::eq(other, channel));
    others.for_each(Channel::drain);
    bytes.iter().all(|&byte| channel.push(byte));
}

/// Tells a probe the exit status, and waits until it has read everything.
pub(super) fn exit(status: u8) {
    write(Stream::Exit, &[status]);
    _SEGGER_RTT.channels[Stream::Exit as usize].drain();
}
