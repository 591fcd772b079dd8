//! What a halted node's memory says about it, as text.
//!
//! Nothing that is read is trusted: the node may be hung because its memory is wrong.

mod events;
mod regions;
mod rings;
mod runtime;
#[cfg(test)]
mod tests;
mod unit;

use std::fmt::{self, Write};

use anyhow::{Context, Result};
use kernel_rma::Endpoint;
use kernel_rma::inspect::format::SYMBOL;
use kernel_rma_image::{Location, Symbols};
use probe_rs::MemoryInterface;

use crate::image::Image;
use crate::load;
use crate::node::Cpu;
use runtime::Runtime;
use unit::Unit;

/// The symbol that the boot crate's linker scripts have for the unit's registers.
const REGISTERS: &str = "__rma_registers";

/// What to look at.
pub(crate) struct Report<'a> {
    pub(crate) image: &'a Image,
    /// Where the unit's registers are, if not where the image has them.
    pub(crate) registers: Option<u64>,
    /// How many events to show.
    pub(crate) events: usize,
}

/// A report. A part that could not be made says why in its place.
#[derive(Default)]
pub(crate) struct Text {
    pub(crate) text: String,
    /// How many parts are like that.
    pub(crate) errors: usize,
}

impl Text {
    fn part<T>(&mut self, title: &str, write: impl FnOnce(&mut String) -> Result<T>) -> Option<T> {
        let mut body = String::new();
        let outcome = write(&mut body);
        if let Err(error) = &outcome {
            body += &format!("error: {error:#}");
            self.errors += 1;
        }
        self.text += &format!("{}{title}\n", if self.text.is_empty() { "" } else { "\n" });
        let lines = if body.is_empty() { "none" } else { &body }.lines();
        self.text.extend(lines.map(|line| format!("  {}\n", line.trim_end())));
        outcome.ok()
    }

    fn unit(&mut self, memory: &mut dyn MemoryInterface, address: Option<u64>) {
        let unknown = "the image does not say where its registers are: give --board";
        let unit = self.part("unit", |out| Unit::read(memory, address.context(unknown)?, out));
        if let Some(unit) = unit.filter(Unit::has_had_a_job) {
            self.part("rings", |out| rings::write(&unit, memory, out));
            self.part("regions, as the unit has them", |out| regions::write(&unit, memory, out));
        }
    }

    fn runtime(&mut self, memory: &mut dyn MemoryInterface, address: Option<u64>, events: usize) {
        let runtime = self.part("runtime", |out| Runtime::read(memory, address, out));
        if let Some(runtime) = runtime.flatten() {
            self.part("regions", |out| runtime.regions(memory, out));
            self.part("operations in flight", |out| runtime.operations(memory, out));
            self.part("events", |out| events::write(&runtime.directory, events, out));
        }
    }
}

impl Report<'_> {
    pub(crate) fn make(&self, cpus: &[Cpu], memory: &mut dyn MemoryInterface) -> Text {
        let mut text = Text::default();
        text.part("cores", |out| {
            self.cores(cpus, out)?;
            load::check(memory, self.image)
        });
        text.unit(memory, self.registers.or_else(|| self.image.symbol(REGISTERS)));
        text.runtime(memory, self.image.symbol(SYMBOL), self.events);
        text
    }

    fn cores(&self, cpus: &[Cpu], out: &mut String) -> Result<()> {
        let symbols =
            Symbols::read(&self.image.bytes).context("cannot read the debug information")?;
        for (number, &Cpu { pc, link, stack }) in cpus.iter().enumerate() {
            writeln!(out, "core {number}: pc {pc:#x}, link {link:#x}, sp {stack:#x}")?;
            let mut lines = Location::lines("in", &symbols.locations(pc));
            lines.extend(Location::lines("the latest call was in", &symbols.callers(link)));
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        Ok(())
    }
}

/// Names a node and its context, but leaves out context 0.
fn peer(Endpoint { rank, context }: Endpoint) -> impl fmt::Display {
    fmt::from_fn(move |f| match context {
        0 => write!(f, "node {rank}"),
        _ => write!(f, "node {rank} context {context}"),
    })
}

/// A packet's kind, by its name in the wire format.
fn packet(kind: u8) -> String {
    kernel_rma::inspect::format::packet(kind).map_or(format!("kind {kind:#x}"), String::from)
}

/// The names of the bits that are set, from the lowest, and any others as a number.
fn flags(bits: u64, names: &[&str]) -> String {
    let set = names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
    let others = Some(bits >> names.len() << names.len()).filter(|&others| others != 0);
    let words = set.map(|(_, &name)| name.into()).chain(others.map(|bits| format!("{bits:#x}")));
    let words: Vec<String> = words.collect();
    if words.is_empty() { "none".into() } else { words.join(", ") }
}

/// A 64-bit number from its low and high halves.
fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
