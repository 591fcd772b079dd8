//! Makes a dump of a node.

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use kernel_rma_boot::handoff::{self, Header};
use probe_rs::MemoryInterface;
use tempfile::NamedTempFile;

use crate::image::Image;
use crate::memory::{Bytes, Interface, read};
use crate::node::dump::Dump;
use crate::node::{Node, halted};
use crate::report::Report;

/// How much is read at once. A stack's guard, which a core may not read, is made of such pages.
const PAGE: u64 = 4096;
/// A handoff block that claims more has been overwritten.
const LARGEST_RAM: u64 = 1 << 40;

/// Memory that notes in a dump all that is read from it.
struct Tap<'a> {
    memory: &'a mut dyn MemoryInterface,
    dump: Dump,
}

impl Bytes for Tap<'_> {
    fn get(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.memory.read_mem_32bit(address, bytes)?;
        self.dump.add(address, bytes);
        Ok(())
    }

    fn set(&mut self, _: u64, _: &[u8]) -> Result<()> {
        bail!("making a dump changes nothing")
    }
}

/// How much of a node goes into a dump, beside what its report needs.
pub(crate) enum Extent {
    Nothing,
    /// The RAM that the launcher has told the node of.
    Handoff,
    Banks(Vec<Range<u64>>),
}

/// Writes a new file, or none. Gives how many bytes of memory it has, and how many could not be read.
pub(crate) fn capture(
    node: &mut dyn Node,
    report: &Report<'_>,
    extent: Extent,
    path: &Path,
    signal: &AtomicUsize,
) -> Result<(u64, u64)> {
    let unwritable = || format!("cannot write the dump {}", path.display());
    let mut file = create_beside(path).with_context(unwritable)?;
    let (dump, missed) = halted(node, |cpus, memory| {
        let mut tap = Tap { memory, dump: Dump::new(cpus) };
        let memory = &mut Interface(&mut tap);
        report.make(cpus, memory);
        let banks = match extent {
            Extent::Nothing => Vec::new(),
            Extent::Handoff => vec![ram(memory, report.image)?],
            Extent::Banks(banks) => banks,
        };
        let pages = banks.into_iter().flat_map(|Range { start, end }| {
            (start..end).step_by(PAGE as usize).map(move |at| (at, PAGE.min(end - at)))
        });
        let mut missed = 0;
        for (at, len) in pages {
            // Relaxed: the number is all that the signal handler passes.
            ensure!(signal.load(Ordering::Relaxed) == 0, "interrupted, so there is no dump");
            missed += read(memory, at, len as usize).map_or(len, |_| 0);
        }
        Ok((tap.dump, missed))
    })?;
    file.write_all(&dump.encode())
        .and_then(|()| file.as_file().sync_all())
        .with_context(unwritable)?;
    file.persist_noclobber(path).with_context(unwritable)?;
    Ok((dump.bytes(), missed))
}

fn create_beside(path: &Path) -> Result<NamedTempFile> {
    ensure!(path.symlink_metadata().is_err(), "it exists already");
    let path = std::path::absolute(path)?;
    Ok(NamedTempFile::new_in(path.parent().context("it is not a file's name")?)?)
}

fn ram(memory: &mut dyn MemoryInterface, image: &Image) -> Result<Range<u64>> {
    let mut find = || {
        let block = image.symbol("__rma_handoff")?.checked_add(handoff::OFFSET as u64)?;
        let bytes = image.section_size(handoff::SECTION)?.checked_sub(handoff::OFFSET)?;
        let block = read(memory, block, bytes).ok()?;
        let ram = image.symbol("__ram_start")?..Header::parse(&block)?.0.memory_end.get();
        (1..=LARGEST_RAM).contains(&ram.end.saturating_sub(ram.start)).then_some(ram)
    };
    find().context("the node does not say where its RAM is: give --board or --brief")
}
