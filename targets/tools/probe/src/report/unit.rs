//! The unit's registers, where the driver has them.

use std::fmt::Write;
use std::mem::offset_of;

use anyhow::{Result, ensure};
use kernel_rma::hal::torus::REGISTER_BYTES;
use kernel_rma::hal::torus::format::{LOST_PAGE_BITS, LOST_RUNS, MAGIC, VERSION};
use kernel_rma::hal::torus::registers::Registers;
use kernel_rma::hal::{Topology, WaitNote};
use probe_rs::MemoryInterface;
use zerocopy::little_endian::U32;

use super::{flags, join};
use crate::memory::fetch;

pub(super) const CONTEXTS: usize = offset_of!(Registers, contexts);
pub(super) const PACKET_SLOTS: usize = offset_of!(Registers, packet_slots);
pub(super) const TRANSFER_SLOTS: usize = offset_of!(Registers, transfer_slots);
pub(super) const RINGS: usize = offset_of!(Registers, rings);
pub(super) const TABLE: usize = offset_of!(Registers, table);
pub(super) const REGIONS: usize = offset_of!(Registers, regions);
const DIMENSIONS: usize = offset_of!(Registers, dimensions);
const MESHES: usize = offset_of!(Registers, meshes);
const LENGTHS: usize = offset_of!(Registers, lengths);
const STATE: usize = offset_of!(Registers, state);
const SYNCED: usize = offset_of!(Registers, synced);
const LOSSES: usize = offset_of!(Registers, losses);
const LOST: usize = offset_of!(Registers, lost);
const LOST_SHOWN: usize = offset_of!(Registers, lost_shown);
const RAISED: usize = offset_of!(Registers, raised);
const RESET_DONE: usize = offset_of!(Registers, reset_done);
const CLEARED: usize = offset_of!(Registers, cleared);
const COMMAND: usize = offset_of!(Registers, command);
const SYNC: usize = offset_of!(Registers, sync);
const NOTE: usize = offset_of!(Registers, note);

/// By the value of `FAULT`. Only version 1 has the last.
const FAULTS: [&str; 7] = [
    "",
    "a setting is out of range, or the rings or the table lie outside memory",
    "an index of the driver's is further from the unit's than the ring allows",
    "a descriptor is bad, or needs a feature that the unit lacks",
    "a region leads outside memory",
    "a packet was for a context that its target lacks",
    "the lost nodes make too many runs",
];

/// A copy of the block of registers.
pub(super) struct Unit([U32; REGISTER_BYTES / 4]);

impl Unit {
    /// Reads the registers and writes them out.
    pub(super) fn read(
        memory: &mut dyn MemoryInterface,
        at: u64,
        out: &mut String,
    ) -> Result<Self> {
        let unit = Self(fetch(memory, at)?);
        let [magic, version] = unit.words(0);
        ensure!(magic == MAGIC, "no unit answers at {at:#x}: MAGIC is {magic:#x}, not {MAGIC:#x}");
        // Stored dumps have earlier versions, which lack some registers and move none.
        let is_known = (1..=VERSION).contains(&version);
        ensure!(is_known, "its version is {version}, and this tool knows 1 to {VERSION}");
        writeln!(out, "version {version}, at {at:#x}")?;
        for (name, value, meaning) in unit.rows() {
            writeln!(out, "{name:15} {value:>11}  {meaning}")?;
        }
        let note = WaitNote(unit.words(NOTE));
        writeln!(out, "the node {note}")?;
        note.unhandled().map_or(Ok(()), |message| writeln!(out, "the node {message}"))?;
        Ok(unit)
    }

    pub(super) fn word(&self, offset: usize) -> u32 {
        self.0[offset / 4].get()
    }

    pub(super) fn words<const N: usize>(&self, offset: usize) -> [u32; N] {
        std::array::from_fn(|index| self.word(offset + 4 * index))
    }

    pub(super) fn address(&self, offset: usize) -> u64 {
        join(self.words(offset))
    }

    /// Whether the driver has ever written its settings.
    pub(super) fn has_had_a_job(&self) -> bool {
        self.word(COMMAND) != 0
    }

    fn rows(&self) -> Vec<(&'static str, String, String)> {
        let row = |name, offset, meaning: &dyn Fn(u32) -> String| {
            (name, self.word(offset).to_string(), meaning(self.word(offset)))
        };
        let plain = |name, offset| row(name, offset, &|_| String::new());
        let address = |name, offset| (name, format!("{:#x}", self.address(offset)), String::new());
        let behind = |done: usize, value: u32| {
            if self.word(done) == value { "" } else { "the unit has not carried it out" }.into()
        };
        let mut rows = vec![
            row("FEATURES", offset_of!(Registers, features), &|bits| {
                flags(bits.into(), &["put", "get", "blind put", "echo"])
            }),
            plain("MAX_CONTEXTS", offset_of!(Registers, max_contexts)),
            plain("RANK", offset_of!(Registers, rank)),
            row("DIMENSIONS", DIMENSIONS, &|count| self.shape(count)),
            plain("MAX_SLOTS", offset_of!(Registers, max_slots)),
            row("STATE", STATE, &|state| match state {
                0 => "no job yet".into(),
                _ if state % 2 == 1 => format!("job {} runs", state.div_ceil(2)),
                _ => format!("job {} has stopped", state / 2),
            }),
            row("FAULT", offset_of!(Registers, fault), &|code| {
                (*FAULTS.get(code as usize).unwrap_or(&"unknown")).into()
            }),
            plain("SYNCED", SYNCED),
            plain("SIGNALS", offset_of!(Registers, signals)),
            plain("LANDED", offset_of!(Registers, landed)),
            plain("LATE", offset_of!(Registers, late)),
            row("LOSSES", LOSSES, &|count| self.losses(count)),
            row("COMMAND", COMMAND, &|command| behind(STATE, command)),
            row("SYNC", SYNC, &|ticket| behind(SYNCED, ticket)),
            plain("ARM", offset_of!(Registers, arm)),
            plain("CONTEXTS", CONTEXTS),
            plain("PACKET_SLOTS", PACKET_SLOTS),
            plain("TRANSFER_SLOTS", TRANSFER_SLOTS),
            address("RINGS", RINGS),
            address("TABLE", TABLE),
            plain("REGIONS", REGIONS),
        ];
        if self.version() >= 2 {
            rows.extend([
                row("RAISED", RAISED, &|raised| {
                    let level = if raised == self.word(CLEARED) { "low" } else { "high" };
                    format!("the interrupt is {level}")
                }),
                plain("CLEARED", CLEARED),
                plain("RESET_DONE", RESET_DONE),
                row("RESET", offset_of!(Registers, reset), &|ticket| behind(RESET_DONE, ticket)),
            ]);
        }
        rows
    }

    fn version(&self) -> u32 {
        self.word(offset_of!(Registers, version))
    }

    fn shape(&self, dimensions: u32) -> String {
        let lengths: [u32; Topology::MAX_DIMENSIONS] = self.words(LENGTHS);
        match lengths.get(..dimensions as usize).map(Topology::torus) {
            Some(Ok(torus)) => format!("shape {}", torus.with_meshes(self.word(MESHES) as u8)),
            _ => format!("no shape, with LENGTHS {lengths:?}"),
        }
    }

    /// The runs of the page that is shown. Turning it would disturb the node.
    fn losses(&self, count: u32) -> String {
        let page =
            if self.version() >= 2 { self.word(LOST_SHOWN) % (1 << LOST_PAGE_BITS) } else { 0 };
        let shown = (count as usize).saturating_sub(page as usize * LOST_RUNS).min(LOST_RUNS);
        let runs = (0..shown).map(|run| match self.words(LOST + 8 * run) {
            [first, last] if first == last => format!("node {first}"),
            [first, last] => format!("nodes {first} to {last}"),
        });
        let others = count as usize - shown;
        let others = (others > 0).then(|| format!("{others} runs on other pages"));
        runs.chain(others).collect::<Vec<String>>().join(", ")
    }
}
