//! The machines that QEMU emulates for a node.

use std::env;
use std::path::PathBuf;

use object::Architecture;

pub(crate) struct Board {
    pub(crate) name: &'static str,
    pub(crate) architecture: Architecture,
    pub(super) emulator: &'static str,
    /// The Debian package that has the emulator.
    pub(super) package: &'static str,
    pub(super) arguments: &'static [&'static str],
    pub(super) ram_start: u64,
    /// The bytes of RAM below that, which a PC keeps for its firmware.
    pub(super) low_memory: u64,
    /// The size of RAM, on a board that has only one. A node may be told of less.
    pub(super) fixed_memory: Option<u64>,
    /// The most RAM that a node can address.
    pub(super) most_memory: u64,
    /// A node's RAM has a whole aligned block of this size past its image. On RISC-V QEMU puts a
    /// device tree there, which the node is free to overwrite.
    pub(super) reserved_block: u64,
}

impl Board {
    /// The address of the first byte of QEMU's RAM.
    pub(super) fn first_address(&self) -> u64 {
        self.ram_start - self.low_memory
    }

    /// The most RAM that a node can have, if QEMU is to hold so many `copies` of it.
    pub(super) fn most_memory_of(&self, copies: u64) -> u64 {
        (self.low_memory + self.most_memory) / copies - self.low_memory
    }

    /// The emulator in `PATH`, or else the one that `cargo xtask` has unpacked for this user, which
    /// it does where apt could install QEMU only by removing another package.
    pub(super) fn find_emulator(&self) -> PathBuf {
        let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|d| d.is_absolute());
        let data = chosen.or_else(|| Some(env::home_dir()?.join(".local/share")));
        let search = env::var_os("PATH").unwrap_or_default();
        let directories =
            env::split_paths(&search).chain(data.map(|d| d.join("kernel-rma/qemu/bin")));
        let found = directories.map(|d| d.join(self.emulator)).find(|path| path.is_file());
        found.unwrap_or_else(|| self.emulator.into())
    }
}

/// It is how an Arm node gives its exit status.
const SEMIHOSTING: &str = "-semihosting";

pub(crate) const BOARDS: &[Board] = &[
    Board {
        name: "riscv64",
        architecture: Architecture::Riscv64,
        emulator: "qemu-system-riscv64",
        package: "qemu-system-misc",
        arguments: &["-machine", "virt", "-smp", "2", "-bios", "none"],
        ram_start: 0x8000_0000,
        low_memory: 0,
        fixed_memory: None,
        most_memory: 1 << 40,
        reserved_block: 2 << 20,
    },
    Board {
        name: "aarch64",
        architecture: Architecture::Aarch64,
        emulator: "qemu-system-aarch64",
        package: "qemu-system-arm",
        arguments: &["-machine", "virt,gic-version=2", "-cpu", "a64fx", "-smp", "2", SEMIHOSTING],
        ram_start: 0x4000_0000,
        low_memory: 0,
        fixed_memory: None,
        // The board's devices start at 256 GiB.
        most_memory: 255 << 30,
        reserved_block: 2 << 20,
    },
    Board {
        name: "cortex-m",
        architecture: Architecture::Arm,
        emulator: "qemu-system-arm",
        package: "qemu-system-arm",
        // Its Ethernet chip is always there, and QEMU warns unless that has a peer. This one is cut off.
        arguments: &["-machine", "mps2-an386", "-nic", "user,restrict=on", SEMIHOSTING],
        ram_start: 0x2100_0000,
        low_memory: 0,
        fixed_memory: Some(16 << 20),
        most_memory: 16 << 20,
        reserved_block: 1 << 20,
    },
    Board {
        name: "riscv32",
        architecture: Architecture::Riscv32,
        emulator: "qemu-system-riscv32",
        package: "qemu-system-misc",
        arguments: &["-machine", "virt", "-smp", "2", "-bios", "none"],
        ram_start: 0x8000_0000,
        low_memory: 0,
        fixed_memory: None,
        // The end of RAM must be an address too.
        most_memory: 2047 << 20,
        reserved_block: 2 << 20,
    },
    Board {
        name: "x86_64",
        architecture: Architecture::X86_64,
        emulator: "qemu-system-x86_64",
        package: "qemu-system-x86",
        arguments: &pc_arguments("acpi=off"),
        ram_start: 2 << 20,
        low_memory: 2 << 20,
        fixed_memory: None,
        // Past 3 GiB, a PC's RAM has a gap for devices.
        most_memory: 3070 << 20,
        reserved_block: 2 << 20,
    },
];

/// QEMU's arguments for a PC, with one more `option` of the machine.
pub(super) const fn pc_arguments(option: &'static str) -> [&'static str; 10] {
    [
        "-machine",
        "pc,smm=off,vmport=off",
        "-machine",
        option,
        "-smp",
        "2",
        // This small firmware starts a PVH kernel at once, and leaves the node's RAM alone.
        "-bios",
        "qboot.rom",
        "-device",
        "isa-debug-exit,iobase=0xf4",
    ]
}
