//! Finds a program, and reads from its file where it runs.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kernel_rma_board::Description;
use kernel_rma_boot::{handoff, ivshmem};
use kernel_rma_hal::torus::REGISTER_BYTES;
use kernel_rma_image::Strings;
use object::elf::SHF_ALLOC;
use object::{Architecture, Object, ObjectKind, ObjectSection, SectionFlags};
use rustix::fs::{Access, access};

use crate::qemu::{BOARDS, Board, StandIn, multiboot};

/// Where a Cortex-M finds its first instruction, at address zero.
const RESET_SECTION: &str = ".reset";
/// The start of a script.
const SHEBANG: &[u8] = b"#!";

pub(crate) struct Program {
    /// Absolute, so that nothing takes it for an option or searches for it.
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Host,
    Kernel(Kernel),
    /// A kernel for the tiles of Tenstorrent's chip.
    Blackhole,
}

/// The addresses of a bare-metal image.
pub(crate) struct Kernel {
    pub(crate) board: &'static Board,
    /// All that it occupies, with its stacks.
    pub(crate) image: Range<u64>,
    pub(crate) registers: u64,
    /// The size of its handoff block, if it has one.
    pub(crate) handoff_bytes: usize,
    /// Whether it shares memory with its peers, and so uses no torus unit.
    pub(crate) ivshmem: bool,
    /// Whether it can play a non-coherent cache.
    pub(crate) plays_a_cache: bool,
    /// Where it looks for word of that cache, if it has no handoff block.
    pub(crate) cache_word: Option<u64>,
    pub(crate) setup: Setup,
}

/// How a kernel learns about its node.
pub(crate) enum Setup {
    /// From the launcher, in the block at this address.
    Handoff(u64),
    /// It was built from this, and runs on that machine.
    Described(Box<Description>, &'static StandIn),
}

impl Program {
    pub(crate) fn read(name: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", name.display());
        let path = std::path::absolute(locate(name)).with_context(unreadable)?;
        let metadata = fs::metadata(&path).with_context(unreadable)?;
        ensure!(metadata.is_file(), "{} is not a regular file", name.display());
        let bytes = fs::read(&path).with_context(unreadable)?;
        let kind = classify(&bytes).with_context(|| format!("cannot run {}", name.display()))?;
        Ok(Self { path, bytes, kind })
    }

    pub(crate) fn is_script(&self) -> bool {
        self.bytes.starts_with(SHEBANG)
    }

    /// The error for a program of this machine that did not start.
    pub(crate) fn explain_start(&self, error: io::Error) -> anyhow::Error {
        // The file itself has been read, so what is missing is the program that runs it.
        let cause = if self.is_script() && error.kind() == io::ErrorKind::NotFound {
            let line = self.bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
            anyhow!("its first line, \"{}\", names no interpreter that exists", line.escape_ascii())
        } else {
            error.into()
        };
        cause.context(format!("cannot start {}", self.path.display()))
    }
}

/// A bare name that is not in the working directory is looked up in `PATH`, as `mpiexec` does.
fn locate(name: &Path) -> PathBuf {
    let bare = name.parent() == Some(Path::new("")) && !name.is_file();
    let search = env::var_os("PATH").filter(|_| bare).unwrap_or_default();
    let files = env::split_paths(&search).map(|dir| dir.join(name)).filter(|path| path.is_file());
    // The first executable one, as in a shell. A kernel need not be executable.
    let found = files.min_by_key(|path| access(path, Access::EXEC_OK).is_err());
    found.unwrap_or_else(|| name.into())
}

fn classify(bytes: &[u8]) -> Result<Kind> {
    if bytes.starts_with(SHEBANG) {
        return Ok(Kind::Host);
    }
    ensure!(
        bytes.starts_with(&object::elf::ELFMAG),
        "it is not an ELF file, nor a script whose first two bytes are #!"
    );
    let elf = object::File::parse(bytes).context("the ELF file is damaged")?;
    let executable = matches!(elf.kind(), ObjectKind::Executable | ObjectKind::Dynamic);
    ensure!(executable, "it is an ELF file, but not an executable");

    if elf.section_by_name(kernel_rma_boot::tile::SECTION).is_some() {
        return Ok(Kind::Blackhole);
    }
    let architecture = elf.architecture();
    let board = BOARDS.iter().find(|board| board.architecture == architecture);
    let section = |name, size| {
        elf.section_by_name(name).filter(|section| section.size() >= size).map(|s| s.address())
    };
    let setup = match elf.section_by_name(handoff::BOARD_SECTION) {
        Some(text) => {
            let devicetree = elf.section_by_name(handoff::DEVICETREE_SECTION);
            let devicetree = devicetree.map_or(Ok(&[][..]), |section| section.data())?;
            let description =
                Description::with_devicetree(str::from_utf8(text.data()?)?, devicetree);
            let description = description.context("its board description")?;
            let stand_in = StandIn::find(&description)?;
            Some(Setup::Described(Box::new(description), stand_in))
        }
        None => section(handoff::SECTION, handoff::LEAST_BYTES as u64).map(Setup::Handoff),
    };
    let reserved = section(handoff::REGISTER_SECTION, REGISTER_BYTES as u64).zip(setup);
    match (board, reserved) {
        (Some(board), Some((registers, setup))) => {
            let ivshmem = elf.section_by_name(ivshmem::SECTION).is_some();
            let plays_a_cache = elf.section_by_name(handoff::cache::SECTION).is_some();
            let handoff = elf.section_by_name(handoff::SECTION);
            let (image, handoff_bytes) = (extent(&elf), handoff.map_or(0, |s| s.size() as usize));
            let mut kernel = Kernel {
                board: if let Setup::Described(_, stand_in) = setup {
                    stand_in.board
                } else {
                    board
                },
                image,
                registers,
                handoff_bytes,
                ivshmem,
                plays_a_cache,
                cache_word: section(handoff::cache::WORD_SECTION, 8),
                setup,
            };
            if architecture == Architecture::X86_64 {
                multiboot::relocate(bytes, &elf, &mut kernel);
            }
            Ok(Kind::Kernel(kernel))
        }
        (_, None) if runs_here(architecture) => Ok(Kind::Host),
        (Some(board), None) => bail!(
            "it is for {}, but has no {} section: link it with kernel-rma-boot's linker script",
            board.name,
            handoff::SECTION
        ),
        (None, _) => bail!(
            "its architecture is {architecture:?}, not this machine's ({}) or a node's ({})",
            env::consts::ARCH,
            BOARDS.iter().map(|board| board.name).collect::<Vec<_>>().join(", ")
        ),
    }
}

fn runs_here(architecture: Architecture) -> bool {
    use Architecture::*;
    matches!(
        (env::consts::ARCH, architecture),
        ("x86_64", X86_64)
            | ("x86", I386)
            | ("aarch64", Aarch64)
            | ("arm", Arm)
            | ("riscv64", Riscv64)
            | ("powerpc64", PowerPc64)
            | ("loongarch64", LoongArch64)
            | ("s390x", S390x)
    )
}

/// From the lowest to the highest address of any section in RAM.
pub(crate) fn extent(elf: &object::File<'_>) -> Range<u64> {
    let allocated = |flags| match flags {
        SectionFlags::Elf { sh_flags } => sh_flags & u64::from(SHF_ALLOC) != 0,
        _ => false,
    };
    let elsewhere = [Ok(Strings::SECTION), Ok(RESET_SECTION)];
    let ranges = elf
        .sections()
        .filter(|section| allocated(section.flags()) && !elsewhere.contains(&section.name()))
        .map(|section| section.address()..section.address().saturating_add(section.size()));
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}
