//! A riscv64 kernel that starts in supervisor mode, behind QEMU's OpenSBI.
//!
//! Such a kernel is usually linked at its virtual addresses, where QEMU cannot load it. So QEMU gets
//! a flat image, which it puts after the firmware, and all addresses move by the same distance.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use kernel_rma_boot::handoff;
use kernel_rma_hal::torus::REGISTER_BYTES;
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, LittleEndian as LE, Object};
use rustix::fs::{MemfdFlags, memfd_create};

use super::{BOARDS, Board};
use crate::program::{Kernel, Kind, Program, Setup};

/// One hart: OpenSBI draws lots among several for the one that starts the kernel. With no room
/// for a second, QEMU would leave the barriers out.
const BOARD: Board = Board {
    arguments: &["-machine", "virt", "-smp", "1,maxcpus=2", "-bios", "default"],
    ..BOARDS[0]
};
/// Where OpenSBI starts the kernel.
const START: u64 = BOARD.ram_start + (2 << 20);
/// How far from the kernel's start its other parts may lie.
const REACH: u64 = 1 << 32;

/// Makes `program` name its flat image, which lasts as long as the file that this returns.
pub(crate) fn flatten(program: &mut Program) -> Result<File> {
    let name = program.path.display();
    let kernel = match &mut program.kind {
        Kind::Kernel(kernel) if kernel.board.architecture == Architecture::Riscv64 => kernel,
        _ => bail!("--sbi needs a bare-metal kernel for riscv64, and {name} is not"),
    };
    let image = File::from(memfd_create("rma-image", MemfdFlags::CLOEXEC)?);
    load(&program.bytes, kernel, &image)
        .with_context(|| format!("cannot start {name} behind OpenSBI"))?;
    program.path = format!("/proc/{}/fd/{}", std::process::id(), image.as_raw_fd()).into();
    Ok(image)
}

/// Writes the segments to `image`, and gives `kernel` its physical addresses.
fn load(elf: &[u8], kernel: &mut Kernel, image: &File) -> Result<()> {
    let file = ElfFile64::<LE>::parse(elf).context("the ELF file is damaged")?;
    let entry = file.entry();
    ensure!(entry != BOARD.ram_start, "it is linked where the firmware lies: leave out --sbi");
    let offset = |address: u64| {
        address.checked_sub(entry).filter(|&offset| offset < REACH).with_context(|| {
            format!("{address:#x} is not in the 4 GiB from its entry point, {entry:#x}")
        })
    };
    let Setup::Handoff(handoff) = kernel.setup else {
        bail!("it is built from a board description, and starts in machine mode")
    };
    let (registers, handoff) = (offset(kernel.registers)?, offset(handoff)?);
    let mut end = (registers + REGISTER_BYTES as u64).max(handoff + kernel.handoff_bytes as u64);
    for segment in file.elf_program_headers().iter().filter(|s| s.p_type(LE) == PT_LOAD) {
        let start = offset(segment.p_paddr(LE))?;
        end = end.max(start.saturating_add(segment.p_memsz(LE)));
        let data = segment.data(LE, elf).ok().context("the ELF file is damaged")?;
        if !data.is_empty() {
            ensure!(
                start + data.len() as u64 <= registers.min(handoff),
                "loading it would overwrite {} or {}: put them after its data, as NOLOAD",
                handoff::REGISTER_SECTION,
                handoff::SECTION
            );
            image.write_all_at(data, start)?;
        }
    }
    (kernel.board, kernel.image) = (&BOARD, BOARD.ram_start..START.saturating_add(end));
    (kernel.registers, kernel.setup) = (START + registers, Setup::Handoff(START + handoff));
    Ok(())
}
