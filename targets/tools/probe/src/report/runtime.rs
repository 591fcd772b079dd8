//! The runtime's own tables, which the directory of the feature `inspect` leads to.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use kernel_rma::Rank;
use kernel_rma::inspect::format::{
    CLAIMED, Directory, Field, MAGIC, OPEN, PIN, STATES, STREAMING, Table, VERSION,
};
use probe_rs::MemoryInterface;
use zerocopy::little_endian::U32;

use super::{flags, join, peer};
use crate::memory::{fetch, number, read};

/// No table of the runtime's has more entries, or longer ones.
const MOST_SLOTS: usize = 1 << 16;
const LONGEST_ENTRY: usize = 256;

pub(super) struct Runtime {
    pub(super) directory: Directory<U32>,
}

/// A copy of an entry of a table.
struct Entry(Vec<u8>);

impl Entry {
    fn get(&self, Field { offset, bytes }: Field) -> Result<u64> {
        let field = self.0.get(offset.into()..usize::from(offset) + usize::from(bytes));
        field.map(number).context("the directory is damaged: a field lies outside its entry")
    }
}

impl Runtime {
    /// Reads the directory, if the image has one, and says which job it describes.
    pub(super) fn read(
        memory: &mut dyn MemoryInterface,
        address: Option<u64>,
        out: &mut String,
    ) -> Result<Option<Self>> {
        let Some(address) = address else {
            writeln!(out, "operations and events need the feature `inspect` of kernel-rma")?;
            return Ok(None);
        };
        // Another version may have another length.
        let [magic, version]: [U32; 2] = fetch(memory, address)?;
        ensure!(magic.to_bytes() == MAGIC, "the directory at {address:#x} has been overwritten");
        ensure!(version == VERSION, "its version is {version}, and this tool knows {VERSION}");
        let directory: Directory<U32> = fetch(memory, address)?;
        match directory.regions.slots.get() {
            0 => writeln!(out, "no node has been opened")?,
            _ => writeln!(out, "job {}", directory.regions.job)?,
        }
        Ok(Some(Self { directory }))
    }

    pub(super) fn regions(&self, memory: &mut dyn MemoryInterface, out: &mut String) -> Result<()> {
        let Directory { region: shape, regions, .. } = &self.directory;
        for (slot, entry) in entries(memory, regions, shape.bytes)?.iter().enumerate() {
            let state = entry.get(shape.state)? as u32;
            if state & OPEN != 0 {
                let (key, start) = (entry.get(shape.key)?, entry.get(shape.start)?);
                let names = ["get", "put", "accumulate", "word atomics"];
                let (len, rights) =
                    (entry.get(shape.len)?, flags(entry.get(shape.rights)?, &names));
                write!(
                    out,
                    "slot {slot}: key {key:#x}, {len} bytes at {start:#x}; rights: {rights}"
                )?;
            } else if state & CLAIMED != 0 {
                write!(out, "slot {slot}: being opened or closed")?;
            } else {
                continue;
            }
            writeln!(out, "; pins: {}", state / PIN)?;
        }
        Ok(())
    }

    pub(super) fn operations(
        &self,
        memory: &mut dyn MemoryInterface,
        out: &mut String,
    ) -> Result<()> {
        let Directory { operation: shape, operations, regions, .. } = &self.directory;
        let present = operations.iter().enumerate().filter(|(_, table)| table.job == regions.job);
        for (context, table) in present {
            let mut lines = Vec::new();
            for (slot, entry) in (0u32..).zip(entries(memory, table, shape.bytes)?) {
                let state = entry.get(shape.state)? as u8;
                let Some(awaited) = awaited(state) else { continue };
                let rank = Rank(entry.get(shape.rank)? as u32);
                let remote = peer(rank.context(entry.get(shape.context)? as u8));
                let serial = entry.get(shape.serial)?;
                let token = (serial as u32) << 16 | slot;
                let mut line = format!("token {token:#x} with {remote} waits for {awaited}");
                if STREAMING.contains(&state) {
                    write!(
                        line,
                        ", after {} of {} bytes",
                        entry.get(shape.done)?,
                        entry.get(shape.len)?
                    )?;
                }
                lines.push((serial, line));
            }
            lines.sort();
            lines.iter().try_for_each(|(_, line)| writeln!(out, "context {context}: {line}"))?;
        }
        Ok(())
    }
}

/// What an operation waits for, unless its slot is free.
pub(super) fn awaited(state: u8) -> Option<String> {
    match STATES.get(usize::from(state)) {
        Some(known) => known.map(String::from),
        None => Some(format!("something unknown (state {state})")),
    }
}

fn entries(memory: &mut dyn MemoryInterface, table: &Table<U32>, bytes: U32) -> Result<Vec<Entry>> {
    let (slots, bytes) = (table.slots.get() as usize, bytes.get() as usize);
    ensure!(
        slots <= MOST_SLOTS && (1..=LONGEST_ENTRY).contains(&bytes),
        "the directory is damaged: a table has {slots} entries of {bytes} bytes"
    );
    if slots == 0 {
        return Ok(Vec::new());
    }
    let table = read(memory, join(table.address.map(U32::get)), slots * bytes)?;
    Ok(table.chunks(bytes).map(|entry| Entry(entry.into())).collect())
}
