//! An image that was built from a board description. The launcher tells it nothing, and only stands
//! in for the hardware: the RAM, the unit at its address, and each board's straps.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernel_rma_board::{Coordinates, Description, Straps};
use kernel_rma_hal::torus::REGISTER_BYTES;
use kernel_rma_hal::{Rank, Topology};
use object::Architecture;

use super::Board;
use crate::Launch;
use crate::program::{Kernel, Kind, Program, Setup};

/// The shape of the machine that `program` was built for, if it is an image from a board description.
pub fn described_topology(program: &Path) -> Option<Topology> {
    match Program::read(program).ok()?.kind {
        Kind::Kernel(Kernel { setup: Setup::Described(board), .. }) => Some(board.topology),
        _ => None,
    }
}

fn straps(described: &Description) -> Option<&Straps> {
    match &described.coordinates {
        Coordinates::Straps(straps) => Some(straps),
        _ => None,
    }
}

/// The size of QEMU's RAM that holds all that the description names.
pub(super) fn memory(launch: &Launch, board: &Board, described: &Description) -> Result<u64> {
    let ignored = [
        ("arguments", !launch.arguments.is_empty()),
        ("--memory", launch.memory.is_some()),
        ("-x", !launch.environment.is_empty()),
        ("--symmetric", launch.symmetric),
    ];
    for (what, given) in ignored {
        ensure!(!given, "the image is built from a board description, and takes no {what}");
    }
    // QEMU may put a device tree into the first block, or into one past all the rest.
    let (start, free) = (board.ram_start, board.ram_start + board.reserved_block);
    let limit = start + board.most_memory;
    let parts = [
        Some(("RAM", described.ram.clone(), start)),
        Some(("unit", described.registers..described.registers + REGISTER_BYTES as u64, free)),
        straps(described).map(|word| ("straps", word.address..word.address + 4, free)),
    ];
    let mut end = start;
    for (what, range, lowest) in parts.into_iter().flatten() {
        (lowest <= range.start && range.end <= limit).then_some(()).with_context(|| {
            format!(
                "the description has its {what} at {:#x}..{:#x}, and QEMU's {} board can \
                 stand in for that only within {lowest:#x}..{limit:#x}",
                range.start, range.end, board.name
            )
        })?;
        end = end.max(range.end);
    }
    let blocks = (end - start).div_ceil(board.reserved_block) + 1;
    Ok(board.fixed_memory.unwrap_or(blocks * board.reserved_block))
}

/// Where node `rank` has its straps, and what they read. Bits that hold no coordinate are set.
pub(super) fn switches(
    described: &Description,
    machine: &Topology,
    rank: Rank,
) -> Option<(u64, Vec<u8>)> {
    let straps = straps(described)?;
    let unused = straps.fields.iter().fold(u32::MAX, |unused, field| unused & !field);
    let word = straps.word(&machine.coordinates(rank)) | unused;
    Some((straps.address, word.to_le_bytes().into()))
}

/// QEMU starts RISC-V harts at the start of its RAM, wherever the image's entry is.
pub(super) fn arguments(board: &Board, described: &Description) -> Vec<String> {
    let is_riscv = matches!(board.architecture, Architecture::Riscv32 | Architecture::Riscv64);
    let harts = if is_riscv { 0..2 } else { 0..0 };
    let start = |hart| format!("loader,addr={:#x},cpu-num={hart}", described.ram.start);
    harts.flat_map(|hart| ["-device".into(), start(hart)]).collect()
}
