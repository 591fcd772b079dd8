//! Reads the file that describes a kernel-rma board, as `docs/bring-up.md` specifies it.
//!
//! ```
//! let board: kernel_rma_board::Description = r#"
//!     version = 2
//!     architecture = "riscv64"
//!     clock = "10 MHz"
//!     cores = 1
//!     ram = { start = 0x8040_0000, size = "8 MiB" }
//!     console = { kind = "ns16550", address = 0x1000_0000 }
//!     timer = { kind = "clint", address = 0x200_0000 }
//!     interrupts = { kind = "plic", address = 0xc00_0000, contexts = [0] }
//!     unit = { registers = 0x8100_0000, interrupt = 20, coherent = true }
//!     torus = { shape = "2x2", coordinates = "unit" }
//! "#
//! .parse()?;
//! assert_eq!(board.ram, 0x8040_0000..0x80c0_0000);
//! # Ok::<(), kernel_rma_board::Error>(())
//! ```

mod console;
mod coordinates;
mod devicetree;
mod error;
mod hardware;
mod parse;
mod ram;
mod value;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

pub use console::{Console, Uart};
pub use coordinates::{Coordinates, Straps};
pub use error::Error;
pub use hardware::{Cache, Controller, Cores, Hardware, Timer};
use kernel_rma_hal::Topology;
pub use ram::Bank;

const PAGE: u64 = 4 << 10;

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
    /// The bank of RAM that holds the image and its stacks.
    pub ram: Range<u64>,
    /// All banks, with that one first.
    pub banks: Vec<Bank>,
    /// The bytes of each core's stack. `None` is the linker script's choice.
    pub stack: Option<u64>,
    /// The address of the DMA unit's registers, which lie outside RAM.
    pub registers: u64,
    /// The cores and devices. Version 1 has those of QEMU's boards, and does not name them.
    pub hardware: Option<Hardware>,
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
    /// The devicetree that it names, likewise.
    pub devicetree: Option<PathBuf>,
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

    /// Whether it is RV32 or RV64.
    pub fn is_riscv(self) -> bool {
        matches!(self, Self::Riscv32 | Self::Riscv64)
    }

    /// The first address at which the start-up code cannot reach a device.
    fn device_limit(self) -> u64 {
        self.address_limit().max(0xffff_f000)
    }

    /// The same for RAM.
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
    /// Reads the file at `path`, and the devicetree that it names. An error names the file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let beside = |file: &Path| path.with_file_name("").join(file);
        let bytes = read_shorter_than(1, "description", path);
        let text = bytes.and_then(|bytes| io::read_to_string(&*bytes));
        let text = text.map_err(|error| Error::new(None, error.to_string()).in_file(path))?;
        let load = |file: &Path| read_shorter_than(16, "devicetree", &beside(file));
        let mut board = parse::description(&text, load).map_err(|error| error.in_file(path))?;
        board.chip_file = board.chip_file.as_deref().map(beside);
        board.devicetree = board.devicetree.as_deref().map(beside);
        Ok(board)
    }

    /// Reads `text`, with these bytes in place of the devicetree that it names. An image has both.
    pub fn with_devicetree(text: &str, devicetree: &[u8]) -> Result<Self, Error> {
        parse::description(text, |_| Ok(devicetree.into()))
    }
}

impl FromStr for Description {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse::description(text, |_| Err(io::Error::other("the text is not from a file")))
    }
}

fn read_shorter_than(mebibytes: u64, what: &str, path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = File::open(path)?.take(mebibytes << 20).read_to_end(&mut bytes)?;
    let too_long = || io::Error::other(format!("a {what} is shorter than {mebibytes} MiB"));
    ((length as u64) < mebibytes << 20).then_some(bytes).ok_or_else(too_long)
}
