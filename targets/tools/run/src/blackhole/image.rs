//! From an ELF file to the bytes of a tile's L1.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use kernel_rma_boot::handoff;
use kernel_rma_boot::tile::{self, GUARDS, L1_BYTES};
use object::{Object, ObjectSection, ObjectSegment};

/// What fills a stack's guard.
pub(super) const GUARD_BYTE: u8 = 0xa5;
/// With less memory than this beside the image, not even the driver's rings fit.
const LEAST_ARENA: u64 = 48 << 10;

const MISC_MEM: u32 = 0x0f;
const FENCE: u32 = 0x0ff0_000f;

pub(super) struct Image {
    /// From address 0 to the end of the tile's block, with `.bss` and both blocks zeroed.
    pub(super) bytes: Vec<u8>,
    pub(super) handoff: Range<u32>,
    pub(super) block: u32,
    pub(super) guards: [Range<u32>; 2],
    /// The end of the memory that the program may use.
    pub(super) memory_end: u32,
}

impl Image {
    /// `memory` is what the user has asked for.
    pub(super) fn new(elf: &[u8], memory: Option<u64>) -> Result<Self> {
        let elf = object::File::parse(elf)?;
        let section = |name| {
            let section =
                elf.section_by_name(name).with_context(|| format!("it has no {name} section"))?;
            anyhow::Ok(
                u32::try_from(section.address())?
                    ..u32::try_from(section.address() + section.size())?,
            )
        };
        let memory_end = memory.unwrap_or(L1_BYTES.into());
        let (size, kib) = (crate::program::extent(&elf).end, |bytes: u64| bytes.div_ceil(1024));
        ensure!(
            memory_end <= L1_BYTES.into(),
            "--memory asks for {} KiB, and a tile has {} KiB",
            kib(memory_end),
            L1_BYTES >> 10
        );
        ensure!(
            size + LEAST_ARENA <= memory_end,
            "it does not fit: its image and stacks take {} KiB, the runtime needs at least {} KiB \
             more, and a tile has {} KiB",
            kib(size),
            kib(LEAST_ARENA),
            memory_end >> 10
        );

        let (block, handoff) = (section(tile::SECTION)?, section(handoff::SECTION)?);
        let mut bytes = vec![0; block.end.max(handoff.end) as usize];
        for segment in elf.segments() {
            let (start, data) = (segment.address() as usize, segment.data()?);
            let place = bytes.get_mut(start..start + data.len());
            place.context("it has contents beyond its .rma.tile section")?.copy_from_slice(data);
        }
        let reset = jump_to(elf.entry().try_into()?).map(u32::to_le_bytes);
        bytes.splice(..size_of_val(&reset).min(bytes.len()), reset.into_iter().flatten());
        let text = section(".text")?;
        let text = bytes.get_mut(text.start as usize..text.end as usize);
        plain_fences(text.context("it has code beyond its .rma.tile section")?);
        let guards = [section(GUARDS[0])?, section(GUARDS[1])?];
        Ok(Self { bytes, handoff, block: block.start, guards, memory_end: memory_end as u32 })
    }
}

/// `lui t0` and `jr`, for address 0, where a core starts.
fn jump_to(entry: u32) -> [u32; 2] {
    [entry.wrapping_add(0x800) & !0xfff | 0x2b7, entry << 20 | 0x2_8067]
}

/// Makes every fence a plain `fence`. A core treats all kinds alike (`MemoryOrdering.md`, "Fences"), but
/// ttsim stops at `fence.tso`, and at the `pause` that Rust's `spin_loop` emits.
fn plain_fences(code: &mut [u8]) {
    for instruction in code.as_chunks_mut().0 {
        if u32::from_le_bytes(*instruction) & 0xf_ffff == MISC_MEM {
            *instruction = FENCE.to_le_bytes();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fences_change() {
        let (pause, fence_tso, fence_i, load) = (0x0100_000f, 0x8330_000f, 0x100f, 0x0005_2503);
        let mut code = [pause, fence_tso, fence_i, load].map(u32::to_le_bytes);
        plain_fences(code.as_flattened_mut());
        assert_eq!(code.map(u32::from_le_bytes), [FENCE, FENCE, fence_i, load]);
    }
}
