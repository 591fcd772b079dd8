//! One kernel of a job, with the memory and the environment that its nodes get.

use std::ffi::OsStr;

use anyhow::{Result, bail, ensure};
use kernel_rma_boot::handoff::RANK_VARIABLE;
use kernel_rma_image::Strings;

use super::line::Pin;
use super::{DEFAULT_MEMORY, cache, described, machine, texts};
use crate::Launch;
use crate::program::{Kernel, Kind, Program, Setup};

/// A kernel that some of the nodes run.
pub(super) struct Image<'a> {
    pub(super) program: &'a Program,
    pub(super) kernel: &'a Kernel,
    pub(super) memory: u64,
    /// How many copies of it the board has: two, if the node emulates a cache.
    copies: u64,
    /// Where the unit's interrupt comes in, unless a byte to the UART stands in for it.
    pub(super) pin: Option<Pin>,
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
        let hardware = match &kernel.setup {
            Setup::Described(description, _) => description.hardware.as_ref(),
            Setup::Handoff(_) => None,
        };
        let pin = |hardware| Pin::find(hardware, machine(kernel));
        Ok(Self {
            program,
            kernel,
            memory: memory(launch, kernel, copies)?,
            copies,
            pin: hardware.map(pin).transpose()?,
            environment: environment(launch, program)?,
            strings: Strings::read(&program.bytes)?,
        })
    }

    /// The size of the board's RAM, of which the node is told of `memory` bytes.
    pub(super) fn board_memory(&self) -> u64 {
        let Kernel { board, image, .. } = self.kernel;
        let blocks = (image.end - board.ram_start).div_ceil(board.reserved_block) + 1;
        let least = blocks * board.reserved_block;
        let one_copy = board.low_memory + least.max(self.memory.next_multiple_of(1 << 20));
        board.fixed_memory.unwrap_or(one_copy * self.copies)
    }

    /// How far the unit's copy of RAM lies past the CPU's, or zero if they share it.
    pub(super) fn cache_distance(&self) -> u64 {
        self.board_memory() / self.copies * (self.copies - 1)
    }
}

/// A node's RAM, if the image fits in it.
fn memory(
    launch: &Launch,
    Kernel { board, image, setup, .. }: &Kernel,
    copies: u64,
) -> Result<u64> {
    if let Setup::Described(description, stand_in) = setup {
        return described::memory(launch, stand_in, description, copies);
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
    let most = board.most_memory_of(copies);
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
