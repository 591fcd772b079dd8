//! Reads the file that describes a kernel-rma board, as `docs/bring-up.md` specifies it.
//!
//! ```
//! let board: kernel_rma_board::Description = r#"
//!     version = 1
//!     architecture = "riscv64"
//!     clock = "10 MHz"
//!     ram = { start = 0x8040_0000, size = "8 MiB" }
//!     unit = { registers = 0x8100_0000 }
//!     torus = { shape = "2x2", coordinates = "unit" }
//! "#
//! .parse()?;
//! assert_eq!(board.ram, 0x8040_0000..0x80c0_0000);
//! # Ok::<(), kernel_rma_board::Error>(())
//! ```

mod coordinates;
mod error;
mod parse;
mod value;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use coordinates::{Coordinates, Straps};
pub use error::Error;
use kernel_rma_hal::Topology;

/// The environment variable that names the description to a build.
pub const VARIABLE: &str = "KERNEL_RMA_BOARD";

/// What all boards of one machine have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The processor.
    pub architecture: Architecture,
    /// How often the timer's counter ticks in a second.
    pub clock: u32,
    /// The program's arguments.
    pub arguments: Vec<String>,
    /// The RAM that holds the image, its stacks and its arena.
    pub ram: Range<u64>,
    /// The bytes of each core's stack. `None` is the linker script's choice.
    pub stack: Option<u64>,
    /// The address of the DMA unit's registers, which lie outside `ram`.
    pub registers: u64,
    /// The shape of the machine.
    pub topology: Topology,
    /// How a node learns where it is.
    pub coordinates: Coordinates,
    /// How long a node waits for the others to start.
    pub wait: Duration,
    /// The chip's name for probe-rs.
    pub chip: Option<String>,
    /// A probe-rs target description. [`read`](Self::read) makes it relative to the file's folder.
    pub chip_file: Option<PathBuf>,
}

/// A processor that the boot crate can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Architecture {
    /// RV64GC in machine mode.
    Riscv64,
    /// 64-bit Arm at EL1.
    Aarch64,
    /// Armv7E-M.
    CortexM,
    /// RV32GC in machine mode.
    Riscv32,
    /// x86-64 in ring 0.
    X86_64,
}

impl Architecture {
    const ALL: [Self; 5] =
        [Self::Riscv64, Self::Aarch64, Self::CortexM, Self::Riscv32, Self::X86_64];

    /// Its name in a description, which is that of its target too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Riscv64 => "riscv64",
            Self::Aarch64 => "aarch64",
            Self::CortexM => "cortex-m",
            Self::Riscv32 => "riscv32",
            Self::X86_64 => "x86_64",
        }
    }

    /// The first address that the start-up code cannot reach.
    fn address_limit(self) -> u64 {
        match self {
            Self::Riscv64 => 1 << 56,
            Self::Aarch64 => 1 << 39,
            // The processor's own registers lie there.
            Self::CortexM => 0xe000_0000,
            // The end of RAM must be an address too.
            Self::Riscv32 => 0xffff_f000,
            // The I/O APIC and the processor's other devices lie there.
            Self::X86_64 => 0xfec0_0000,
        }
    }
}

impl Description {
    /// Reads the file at `path`. An error names it.
    pub fn read(path: &Path) -> Result<Self, Error> {
        const LONGEST: u64 = 1 << 20;
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(LONGEST).read_to_string(&mut text));
        let parsed = match read {
            Ok(len) if (len as u64) < LONGEST => text.parse(),
            Ok(_) => Err(Error::new(None, "a description is shorter than 1 MiB")),
            Err(error) => Err(Error::new(None, error.to_string())),
        };
        let mut board: Self = parsed.map_err(|error| error.in_file(path))?;
        board.chip_file = board.chip_file.map(|file| path.with_file_name("").join(file));
        Ok(board)
    }
}
