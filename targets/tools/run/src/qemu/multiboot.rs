//! An x86_64 kernel with a Multiboot header that gives its physical addresses.
//!
//! Such a kernel may be linked anywhere. QEMU loads it by that header, and all its addresses move
//! by the same distance.

use object::{Object, ObjectSection};

use super::board::pc_arguments;
use super::{BOARDS, Board};
use crate::program::{Kernel, Setup};

/// A whole PC, since such kernels power off by ACPI.
const BOARD: Board = Board { arguments: &pc_arguments("acpi=on"), ..BOARDS[4] };

/// If the file has such a header, gives `kernel` its physical addresses.
pub(crate) fn relocate(bytes: &[u8], elf: &object::File<'_>, kernel: &mut Kernel) {
    if let (Some(distance), &Setup::Handoff(block)) = (distance(bytes, elf), &kernel.setup) {
        let physical = |address: u64| address.wrapping_sub(distance);
        kernel.image = BOARD.ram_start..physical(kernel.image.end).max(BOARD.ram_start);
        (kernel.board, kernel.registers) = (&BOARD, physical(kernel.registers));
        kernel.setup = Setup::Handoff(physical(block));
    }
}

/// How far above its physical address the header is linked.
fn distance(bytes: &[u8], elf: &object::File<'_>) -> Option<u64> {
    const SEARCHED: usize = 8192;
    const MAGIC: u32 = 0x1bad_b002;
    const HAS_ADDRESSES: u32 = 1 << 16;
    let words = bytes.as_chunks().0.iter().take(SEARCHED / 4).copied().map(u32::from_le_bytes);
    let words: Vec<_> = words.collect();
    let is_header = |&[magic, flags, checksum, _]: &[u32; 4]| {
        let sum = magic.wrapping_add(flags).wrapping_add(checksum);
        magic == MAGIC && flags & HAS_ADDRESSES != 0 && sum == 0
    };
    let index = words.array_windows().position(is_header)?;
    let linked = elf.sections().find_map(|section| {
        let (start, size) = section.file_range()?;
        let within = (4 * index as u64).checked_sub(start).filter(|&within| within < size)?;
        Some(section.address().wrapping_add(within))
    })?;
    Some(linked.wrapping_sub(words[index + 3].into()))
}
