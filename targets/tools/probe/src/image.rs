//! The ELF file that a node runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kernel_rma_board::Description;
use kernel_rma_boot::handoff;
use object::elf::{FileHeader32, FileHeader64, PF_X, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectKind, ObjectSection, ObjectSymbol};

/// The section of the two words that a Cortex-M reads at reset. On most chips they lie in flash,
/// and a core that is started at the entry point needs neither.
const RESET_SECTION: &str = ".reset";

/// The kinds of core that a node can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    Riscv32,
    Riscv64,
    Aarch64,
    CortexM,
    X86_64,
}

impl Architecture {
    /// Its name as a target, and in a board's description.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Riscv32 => "riscv32",
            Self::Riscv64 => "riscv64",
            Self::Aarch64 => "aarch64",
            Self::CortexM => "cortex-m",
            Self::X86_64 => "x86_64",
        }
    }

    pub(crate) fn pointer_bytes(self) -> usize {
        if matches!(self, Self::CortexM | Self::Riscv32) { 4 } else { 8 }
    }
}

/// Bytes of the file, and where they belong in the node.
pub(crate) struct Segment<'a> {
    pub(crate) address: u64,
    pub(crate) bytes: &'a [u8],
    pub(crate) is_code: bool,
}

pub(crate) struct Image {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
    pub(crate) architecture: Architecture,
    pub(crate) entry: u64,
}

impl Image {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || {
            ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
            let bytes = fs::read(path)?;
            ensure!(bytes.starts_with(&object::elf::ELFMAG), "it is not an ELF file");
            let elf = object::File::parse(&*bytes).context("the ELF file is damaged")?;
            let architecture = match elf.architecture() {
                object::Architecture::Riscv32 => Architecture::Riscv32,
                object::Architecture::Riscv64 => Architecture::Riscv64,
                object::Architecture::Aarch64 => Architecture::Aarch64,
                object::Architecture::Arm => Architecture::CortexM,
                object::Architecture::X86_64 => Architecture::X86_64,
                other => bail!("its architecture is {other:?}, which no node has"),
            };
            ensure!(elf.is_little_endian(), "it is big-endian");
            ensure!(elf.kind() == ObjectKind::Executable, "it is not a linked kernel");
            let entry = elf.entry();
            let image = Self { path: path.into(), bytes, architecture, entry };
            ensure!(image.segments()?.iter().any(|segment| segment.is_code), "it has no code");
            Ok(image)
        };
        read().with_context(|| format!("cannot read the image {}", path.display()))
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<u64> {
        let elf = object::File::parse(&*self.bytes).ok()?;
        elf.symbol_by_name(name).map(|symbol| symbol.address())
    }

    pub(crate) fn section_size(&self, name: &str) -> Option<usize> {
        let elf = object::File::parse(&*self.bytes).ok()?;
        object::ObjectSection::size(&elf.section_by_name(name)?).try_into().ok()
    }

    /// The description that it was built from, if any.
    pub(crate) fn description(&self) -> Result<Option<Description>> {
        let elf = object::File::parse(&*self.bytes)?;
        let data = |name| elf.section_by_name(name).map(|section| section.data()).transpose();
        let Some(text) = data(handoff::BOARD_SECTION)? else { return Ok(None) };
        let devicetree = data(handoff::DEVICETREE_SECTION)?.unwrap_or_default();
        let description = Description::with_devicetree(str::from_utf8(text)?, devicetree);
        description.map(Some).context("the image's board description")
    }

    /// What a loader writes.
    pub(crate) fn segments(&self) -> Result<Vec<Segment<'_>>> {
        let mut segments = match self.architecture.pointer_bytes() {
            4 => segments::<FileHeader32<LE>>(&self.bytes),
            _ => segments::<FileHeader64<LE>>(&self.bytes),
        }
        .context("the ELF file is damaged")?;
        let elf = object::File::parse(&*self.bytes)?;
        let reset = elf.section_by_name(RESET_SECTION).map(|section| section.address());
        segments.retain(|segment| segment.is_code || Some(segment.address) != reset);
        Ok(segments)
    }
}

fn segments<H: FileHeader<Endian = LE>>(file: &[u8]) -> Result<Vec<Segment<'_>>> {
    let headers = H::parse(file)?.program_headers(LE, file)?.iter();
    let loaded =
        headers.filter(|header| header.p_type(LE) == PT_LOAD && header.file_range(LE).1 > 0);
    let segment = |header: &H::ProgramHeader| {
        let bytes = header.data(LE, file).ok().context("a segment lies outside the file")?;
        let address: u64 = header.p_paddr(LE).into();
        address.checked_add(bytes.len() as u64).context("a segment passes the last address")?;
        Ok(Segment { address, bytes, is_code: header.p_flags(LE) & PF_X != 0 })
    };
    loaded.map(segment).collect()
}
