//! An image that was built from a board description. The launcher tells it nothing, and only stands
//! in for the hardware: the RAM, the unit at its address, and each board's straps.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernel_rma_board::{Bank, Coordinates, Description, Straps};
use kernel_rma_hal::torus::REGISTER_BYTES;
use kernel_rma_hal::{Rank, Topology};

use super::StandIn;
use crate::Launch;
use crate::program::{Kernel, Kind, Program, Setup};

/// The shape of the machine that `program` was built for, if it is an image from a board description.
pub fn described_topology(program: &Path) -> Option<Topology> {
    match Program::read(program).ok()?.kind {
        Kind::Kernel(Kernel { setup: Setup::Described(board, _), .. }) => Some(board.topology),
        _ => None,
    }
}

fn straps(described: &Description) -> Option<&Straps> {
    match &described.coordinates {
        Coordinates::Straps(straps) => Some(straps),
        _ => None,
    }
}

/// The size of QEMU's RAM that holds all that the description names, and has room for `copies`.
pub(super) fn memory(
    launch: &Launch,
    StandIn { board, machine, private_ram, .. }: &StandIn,
    described: &Description,
    copies: u64,
) -> Result<u64> {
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
    let limit = start + board.most_memory_of(copies);
    let is_private = |Bank { addresses, dma, .. }: &Bank| {
        !dma && private_ram
            .iter()
            .any(|ram| ram.start <= addresses.start && addresses.end <= ram.end)
    };
    let shared = described.banks.iter().filter(|bank| !is_private(bank));
    let banks = shared.map(|bank| ("RAM", bank.addresses.clone(), board.first_address()));
    let devices = [
        Some(("unit", described.registers..described.registers + REGISTER_BYTES as u64, free)),
        straps(described).map(|word| ("straps", word.address..word.address + 4, free)),
    ];
    let mut end = start;
    for (what, range, lowest) in banks.chain(devices.into_iter().flatten()) {
        (lowest <= range.start && range.end <= limit).then_some(()).with_context(|| {
            format!(
                "the description has its {what} at {:#x}..{:#x}, and QEMU's {machine} can \
                 stand in for that only within {lowest:#x}..{limit:#x}{}",
                range.start,
                range.end,
                if copies > 1 { " while it emulates a cache" } else { "" }
            )
        })?;
        end = end.max(range.end);
    }
    let blocks = (end - start).div_ceil(board.reserved_block) + 1;
    Ok(blocks * board.reserved_block)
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
