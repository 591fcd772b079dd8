//! The banks of RAM.

use std::ops::Range;

use crate::value::{BYTES, Value};
use crate::{Architecture, Error, PAGE};

/// The size of the guard below a stack, to which stacks are aligned.
pub(crate) const GUARD: u64 = 64 << 10;
const MOST_BANKS: usize = 64;

/// A range of RAM.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bank {
    /// What the program may use of it. A bank at address zero may lose its first pages.
    pub addresses: Range<u64>,
    /// Whether the unit reaches it.
    pub dma: bool,
}

/// Reads one table, or from version 2 on a list of them. The first bank holds the image.
pub(crate) fn banks(
    value: &Value<'_>,
    architecture: Architecture,
    version: u64,
) -> Result<Vec<Bank>, Error> {
    let tables = match version == 1 || value.is_table() {
        true => vec![value.clone()],
        false => value.list("a table, or a list of tables")?,
    };
    value.ensure(tables.len() <= MOST_BANKS, format!("there are more than {MOST_BANKS} banks"))?;
    let mut banks: Vec<Bank> = Vec::new();
    for table in tables {
        let is_first = banks.is_empty();
        let table = table.table(match (version, is_first) {
            (1, _) => &["start", "size", "stack"],
            (_, true) => &["start", "size", "stack", "dma"],
            (_, false) => &["start", "size", "dma"],
        })?;
        let Range { start, end } = addresses(&table, architecture, version, is_first)?;
        for Bank { addresses: other, .. } in &banks {
            let rule = format!("{start:#x}..{end:#x} overlaps the bank at {:#x}", other.start);
            table.ensure(end <= other.start || other.end <= start, rule)?;
        }
        let dma = table.optional("dma").map_or(Ok(true), |dma| dma.boolean())?;
        banks.push(Bank { addresses: start..end, dma });
    }
    value.ensure(banks.iter().any(|bank| bank.dma), "there is no bank that the unit reaches")?;
    Ok(banks)
}

fn addresses(
    table: &Value<'_>,
    architecture: Architecture,
    version: u64,
    holds_image: bool,
) -> Result<Range<u64>, Error> {
    let (first, length) = (table.required("start")?, table.required("size")?);
    let alignment = if holds_image { GUARD } else { PAGE };
    let (name, limit) = (architecture.name(), architecture.address_limit());
    let start = first.address(alignment, limit, name)?;
    first.ensure(version > 1 || start != 0, "RAM at address zero needs `version = 2`")?;
    let end = start.saturating_add(size(&length, PAGE)?);
    length.ensure(end <= limit, format!("RAM would end past {limit:#x}, the limit of {name}"))?;
    let lowest = match architecture {
        // The start-up code comes first, and no Rust value lies at the null address.
        Architecture::Riscv32 | Architecture::Riscv64 if holds_image => 0,
        // A PC's firmware and its legacy devices have the rest.
        Architecture::X86_64 => 1 << 20,
        _ => alignment,
    };
    length.ensure(lowest < end, format!("{name} uses no RAM below {lowest:#x}"))?;
    Ok(start.max(lowest)..end)
}

fn size(value: &Value<'_>, step: u64) -> Result<u64, Error> {
    let bytes = value.amount(&BYTES)?;
    let rule = format!("{bytes} bytes are not one or more times {} KiB", step >> 10);
    value.ensure(bytes > 0 && bytes.is_multiple_of(step), rule).map(|()| bytes)
}

/// On RISC-V, a stack of less than 64 KiB has guards of one page.
pub(crate) fn stack(value: &Value<'_>, architecture: Architecture) -> Result<u64, Error> {
    let small = architecture.is_riscv() && value.amount(&BYTES)? < GUARD;
    size(value, if small { PAGE } else { GUARD })
}
