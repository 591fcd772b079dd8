//! The region table that the unit reads.

use std::fmt::Write;

use anyhow::{Result, ensure};
use kernel_rma::hal::torus::format::{Access, RegionEntry};
use probe_rs::MemoryInterface;
use zerocopy::FromBytes;

use super::flags;
use super::unit::{REGIONS, TABLE, Unit};
use crate::memory::read;

const ENTRY_BYTES: usize = size_of::<RegionEntry>();

pub(super) fn write(unit: &Unit, memory: &mut dyn MemoryInterface, out: &mut String) -> Result<()> {
    let count = unit.word(REGIONS) as usize;
    ensure!(count <= 1 << 16, "REGIONS is out of range");
    let table = read(memory, unit.address(TABLE), count * ENTRY_BYTES)?;
    let entries = table.chunks(ENTRY_BYTES).flat_map(RegionEntry::read_from_bytes).enumerate();
    for (slot, entry) in entries.filter(|(_, entry)| entry.access.get() & Access::OPEN.bits() != 0)
    {
        let [key, len, address] = [entry.key, entry.len, entry.address].map(|word| word.get());
        let place = match entry.extents.get() {
            0 => format!("at {address:#x}"),
            extents => format!("in {extents} extents that are listed at {address:#x}"),
        };
        let rights = flags((entry.access.get() >> 1).into(), &["get", "put", "cached"]);
        writeln!(out, "slot {slot}: key {key:#x}, {len} bytes {place}; rights: {rights}")?;
    }
    Ok(())
}
