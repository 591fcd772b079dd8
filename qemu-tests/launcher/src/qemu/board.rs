//! The machines that QEMU emulates for a node.

use object::Architecture;

pub(crate) struct Board {
    pub(crate) name: &'static str,
    pub(crate) architecture: Architecture,
    pub(super) emulator: &'static str,
    /// The Debian package that has the emulator.
    pub(super) package: &'static str,
    pub(super) arguments: &'static [&'static str],
    pub(super) ram_start: u64,
    /// QEMU puts a device tree at the top of RAM, and refuses an image that reaches into the last
    /// aligned block of this size. The node is free to overwrite it.
    pub(super) reserved_block: u64,
}

pub(crate) const BOARDS: &[Board] = &[Board {
    name: "riscv64",
    architecture: Architecture::Riscv64,
    emulator: "qemu-system-riscv64",
    package: "qemu-system-misc",
    arguments: &["-machine", "virt", "-smp", "2", "-bios", "none"],
    ram_start: 0x8000_0000,
    reserved_block: 2 << 20,
}];
