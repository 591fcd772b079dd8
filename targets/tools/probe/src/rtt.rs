//! Reads the up channels of an RTT control block.
//!
//! probe-rs's own reader needs a `Core`, which only a probe gives. This one needs only memory.
//!
//! | Part | Fields |
//! |---|---|
//! | block | a 16-byte id; the 32-bit counts of up and down channels; the up channels |
//! | channel | pointers to its name and its buffer; 32 bits each of `size`, `write`, `read` and `flags` |

use anyhow::{Result, ensure};
use probe_rs::MemoryInterface;
use probe_rs::rtt::{ChannelMode, Rtt};

use crate::memory::{number, read};

pub(crate) const SYMBOL: &str = "_SEGGER_RTT";

const HEADER_BYTES: usize = 24;
const MOST_CHANNELS: u64 = 255;
const LARGEST_BUFFER: u64 = 1 << 24;
/// The longest channel name that is read.
const NAME_BYTES: u64 = 16;
/// The bits of `flags` that are a [`ChannelMode`].
const MODE: u32 = 3;

pub(crate) struct Channel {
    pub(crate) name: Vec<u8>,
    buffer: u64,
    size: u32,
    /// The address of `write`, which `read` and `flags` follow.
    cursors: u64,
}

/// The up channels of the block at `address`. There are none until the node has set it up.
pub(crate) fn channels(
    memory: &mut dyn MemoryInterface,
    address: u64,
    pointer_bytes: usize,
) -> Result<Vec<Channel>> {
    let header = read(memory, address, HEADER_BYTES)?;
    if !header.starts_with(&Rtt::RTT_ID) {
        return Ok(Vec::new());
    }
    let count = number(&header[16..20]);
    ensure!(count <= MOST_CHANNELS, "the RTT block is damaged: it has {count} channels");
    let (mut channels, channel_bytes) = (Vec::new(), 2 * pointer_bytes + 16);
    for index in 0..count {
        let at = address + HEADER_BYTES as u64 + index * channel_bytes as u64;
        let fields = read(memory, at, channel_bytes)?;
        let [name, buffer] = [0, 1].map(|n| number(&fields[n * pointer_bytes..][..pointer_bytes]));
        let size = number(&fields[2 * pointer_bytes..][..4]);
        let fits = size <= LARGEST_BUFFER && buffer.checked_add(size).is_some();
        ensure!(fits, "the RTT block is damaged: channel {index} has {size} bytes at {buffer:#x}");
        if buffer != 0 {
            let (name, cursors) = (text(memory, name)?, at + 2 * pointer_bytes as u64 + 4);
            channels.push(Channel { name, buffer, size: size as u32, cursors });
        }
    }
    Ok(channels)
}

/// The start of a C string, which may be null, and may end where memory does.
fn text(memory: &mut dyn MemoryInterface, address: u64) -> Result<Vec<u8>> {
    let addresses = (address..address.saturating_add(NAME_BYTES)).filter(|_| address != 0);
    let bytes = addresses.map(|at| Ok(read(memory, at, 1)?[0]));
    bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
}

impl Channel {
    /// Sets what the node does when the channel is full.
    pub(crate) fn set_mode(&self, memory: &mut dyn MemoryInterface, mode: u32) -> Result<()> {
        let flags = memory.read_word_32(self.cursors + 8)?;
        memory.write_word_32(self.cursors + 8, flags & !MODE | mode)?;
        Ok(memory.flush()?)
    }

    /// Takes all that the node has written.
    pub(crate) fn take(&self, memory: &mut dyn MemoryInterface) -> Result<Vec<u8>> {
        let mut cursors = [0; 2];
        memory.read_32(self.cursors, &mut cursors)?;
        let ([written, taken], size) = (cursors, self.size);
        ensure!(
            written < size && taken < size,
            "the RTT block is damaged: a channel of {size} bytes is at {taken} and {written}"
        );
        let pieces =
            if taken <= written { [taken..written, 0..0] } else { [taken..size, 0..written] };
        let mut bytes = Vec::new();
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
            bytes.extend(read(memory, self.buffer + u64::from(piece.start), piece.len())?);
        }
        if !bytes.is_empty() {
            memory.write_word_32(self.cursors + 4, written)?;
            memory.flush()?;
        }
        Ok(bytes)
    }
}

/// The mode in which a node waits for room.
pub(crate) const BLOCK: u32 = ChannelMode::BlockIfFull as u32;
/// The mode in which it drops what does not fit.
pub(crate) const TRIM: u32 = ChannelMode::NoBlockTrim as u32;
