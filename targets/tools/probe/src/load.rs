//! Puts an image into a node's RAM, and sees whether a node holds one.

use anyhow::{Context, Result, bail};
use probe_rs::MemoryInterface;

use crate::image::{Image, Segment};
use crate::memory::read;

/// Writes an image, and reads all of it back.
pub(crate) fn load(memory: &mut dyn MemoryInterface, segments: &[Segment<'_>]) -> Result<()> {
    for Segment { address, bytes, .. } in segments {
        let written = memory.write(*address, bytes).and_then(|()| memory.flush());
        written.with_context(|| format!("cannot write {} bytes at {address:#x}", bytes.len()))?;
    }
    // Only now, so that two addresses of the same cell show.
    segments.iter().try_for_each(|segment| {
        compare(memory, segment.address, segment.bytes)
            .context("the image did not stay in memory, which must be working RAM")
    })
}

/// Compares samples of the image's code with the node's.
pub(crate) fn check(memory: &mut dyn MemoryInterface, image: &Image) -> Result<()> {
    const SAMPLES: usize = 16;
    const SAMPLE_BYTES: usize = 64;
    for Segment { address, bytes, .. } in image.segments()?.into_iter().filter(|s| s.is_code) {
        let step = bytes.len().div_ceil(SAMPLES);
        for (index, piece) in bytes.chunks(step).enumerate() {
            let sample = &piece[..piece.len().min(SAMPLE_BYTES)];
            compare(memory, address + (index * step) as u64, sample)
                .with_context(|| format!("the node does not hold {}", image.path.display()))?;
        }
    }
    Ok(())
}

fn compare(memory: &mut dyn MemoryInterface, address: u64, expected: &[u8]) -> Result<()> {
    let found = read(memory, address, expected.len())?;
    match (address..).zip(found.iter().zip(expected)).find(|(_, (a, b))| a != b) {
        Some((at, (found, expected))) => {
            bail!("the byte at {at:#x} is {found:#04x}, not {expected:#04x}")
        }
        None => Ok(()),
    }
}
