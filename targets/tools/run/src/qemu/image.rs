//! One kernel of a job, with the memory and the environment that its nodes get.

use std::ffi::OsStr;

use anyhow::{Result, bail, ensure};
use kernel_rma_boot::handoff::RANK_VARIABLE;
use kernel_rma_image::Strings;

use super::{DEFAULT_MEMORY, cache, described, texts};
use crate::Launch;
use crate::program::{Kernel, Kind, Program, Setup};

/// A kernel that some of the nodes run.
pub(super) struct Image<'a> {
    pub(super) program: &'a Program,
    pub(super) kernel: &'a Kernel,
    pub(super) memory: u64,
    /// The board's RAM is this many times `memory`: twice, if the node emulates a cache.
    copies: u64,
    /// The variables that all its nodes have, as the handoff block has them.
    pub(super) environment: String,
    pub(super) strings: Strings,
}

impl<'a> Image<'a> {
    pub(super) fn new(launch: &Launch, program: &'a Program) -> Result<Self> {
        let Kind::Kernel(kernel) = &program.kind else {
            bail!("--with is for bare-metal kernels, and {} is not one", program.path.display())
        };
        let copies = cache::copies(launch, kernel)?;
        Ok(Self {
            program,
            kernel,
            memory: memory(launch, kernel, copies)?,
            copies,
            environment: environment(launch, program)?,
            strings: Strings::read(&program.bytes)?,
        })
    }

    /// The size of the board's RAM, of which the node is told of `memory` bytes.
    pub(super) fn board_memory(&self) -> u64 {
        let Kernel { board, image, .. } = self.kernel;
        let blocks = (image.end - board.ram_start).div_ceil(board.reserved_block) + 1;
        let least = blocks * board.reserved_block;
        let asked = (self.memory * self.copies).next_multiple_of(1 << 20);
        board.low_memory + board.fixed_memory.unwrap_or(least.max(asked))
    }
}

/// A node's RAM, if the image fits in it.
fn memory(
    launch: &Launch,
    Kernel { board, image, setup, .. }: &Kernel,
    copies: u64,
) -> Result<u64> {
    if let Setup::Described(description) = setup {
        return described::memory(launch, board, description);
    }
    ensure!(
        image.start == board.ram_start,
        "the kernel is linked at {:#x}, and the board starts it at {:#x}",
        image.start,
        board.ram_start
    );
    let taken = image.end - image.start;
    // Enough for the image, and for an arena that most programs can start in.
    let needed = (taken.div_ceil(1 << 20) + 1).saturating_mul(1 << 20);
    let fixed_memory = board.fixed_memory.map(|bytes| bytes / copies);
    let memory = launch.memory.or(fixed_memory).unwrap_or(DEFAULT_MEMORY);
    let most = board.most_memory / copies;
    if memory.max(needed) > most {
        let (name, most) = (board.name, most >> 20);
        ensure!(
            needed >> 20 <= most,
            "the kernel needs {} MiB, and a {name} node has {most}",
            needed >> 20
        );
        bail!("too much memory: a {name} node has at most --memory {most}M");
    }
    ensure!(
        memory > taken,
        "too little memory: a node has {} KiB, and this kernel and its stacks take {} KiB before \
         it has any arena: try --memory {}M",
        memory >> 10,
        taken.div_ceil(1 << 10),
        needed >> 20
    );
    Ok(memory.next_multiple_of(4 << 10))
}

/// The program's path is in `_`, as a shell has it.
pub(crate) fn environment(launch: &Launch, program: &Program) -> Result<String> {
    let mut variables = launch.variables();
    variables.insert("_".into(), program.path.to_string_lossy().into_owned().into());
    variables.remove(OsStr::new(RANK_VARIABLE));
    texts("variable", variables.into_iter().map(|pair| <[_; 2]>::from(pair).join("=".as_ref())))
}
