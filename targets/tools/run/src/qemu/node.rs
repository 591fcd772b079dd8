//! A node's RAM and the way to interrupt it, as the launcher has them.
#![expect(unsafe_code, reason = "shares a node's RAM with QEMU")]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result, ensure};
use kernel_rma_boot::handoff::{Live, Mailbox};
use kernel_rma_boot::pc;
use kernel_rma_hal::torus::REGISTER_BYTES;
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, memfd_create};

use super::image::Image;
use super::line::Line;
use crate::program::Setup;

pub(super) struct Node {
    /// The RAM, for QEMU to map.
    pub(super) file: File,
    ram: MmapRaw,
    /// What the unit sees in its place, if the node emulates a cache.
    units_copy: Option<MmapRaw>,
    /// The address at which the node sees its RAM.
    start: u64,
    /// Where the handoff block lies in `ram`, if the node has one.
    handoff: Option<usize>,
    uart: PipeWriter,
    /// The unit's interrupt, unless a byte to the UART stands in for it.
    pub(super) line: Option<Line>,
}

impl Node {
    /// Makes the RAM for `image`, with `contents` at their address. Also gives QEMU's end of the
    /// UART's input.
    pub(super) fn new(
        image: &Image<'_>,
        contents: Option<(u64, Vec<u8>)>,
    ) -> Result<(Self, PipeReader)> {
        let kernel = image.kernel;
        let (file, start) = (
            File::from(memfd_create("rma-node", MemfdFlags::CLOEXEC)?),
            kernel.board.first_address(),
        );
        file.set_len(image.board_memory())?;
        let (input, uart) = io::pipe()?;
        rustix::io::ioctl_fionbio(&uart, true)?;
        let (ram, (units_copy, handoff, line)) = (MmapRaw::map_raw(&file)?, Default::default());
        let mut node = Self { file, ram, units_copy, start, handoff, uart, line };

        let page = |address: u64, size: usize| {
            let offset = node.offset(address, size).filter(|offset| offset % 4096 == 0);
            offset.context("a section that the launcher needs is not on a page of RAM")
        };
        let registers = page(kernel.registers, REGISTER_BYTES)? as usize;
        if let Setup::Handoff(block) = kernel.setup {
            node.handoff = Some(page(block, kernel.handoff_bytes.max(size_of::<Live>()))? as usize);
        }
        if image.cache_distance() != 0 {
            node.units_copy = Some(node.map_units_copy(image.cache_distance(), registers)?);
        }
        if let Some((address, bytes)) = contents {
            node.file.write_all_at(&bytes, address - start)?;
        }
        Ok((node, input))
    }

    /// The RAM from `distance` on, but for the page at `registers`, which no cache holds.
    fn map_units_copy(&self, distance: u64, registers: usize) -> Result<MmapRaw> {
        let is_a_page = rustix::param::page_size() == REGISTER_BYTES;
        ensure!(is_a_page, "an emulated cache needs a host with pages of 4 KiB");
        let copy = MmapOptions::new().offset(distance).map_raw(&self.file)?;
        ensure!(registers < copy.len(), "the unit's registers lie past the node's RAM");
        // SAFETY: it replaces one page of a mapping that nothing uses yet, and that unmaps it.
        let page = unsafe {
            libc::mmap(
                copy.as_mut_ptr().add(registers).cast(),
                REGISTER_BYTES,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED | libc::MAP_FIXED,
                self.file.as_raw_fd(),
                registers.try_into()?,
            )
        };
        ensure!(page != libc::MAP_FAILED, io::Error::last_os_error());
        Ok(copy)
    }

    /// The memory that the unit reaches.
    pub(super) fn units_view(&self) -> Option<NonNull<[u8]>> {
        let view = self.units_copy.as_ref().unwrap_or(&self.ram);
        Some(NonNull::slice_from_raw_parts(NonNull::new(view.as_mut_ptr())?, view.len()))
    }

    /// Where `size` bytes at the node's `address` lie in its RAM, if they do.
    pub(super) fn offset(&self, address: u64, size: usize) -> Option<u64> {
        let offset = address.checked_sub(self.start)?;
        (offset.checked_add(size as u64)? <= self.ram.len() as u64).then_some(offset)
    }

    fn live(&self) -> Option<&Live> {
        // SAFETY: `new` saw that the block starts on a page and lies within the mapping, which lasts
        // as long as `self`. `Live` holds only atomics, for which any bytes are a value.
        self.handoff.map(|offset| unsafe { &*self.ram.as_mut_ptr().add(offset).cast() })
    }

    /// The word that is set while the model does not watch this node's doorbells.
    pub(super) fn asleep(&self) -> Option<&AtomicU32> {
        self.live().map(|live| &live.model_asleep)
    }

    pub(super) fn mailbox(&self) -> Option<&Mailbox> {
        self.live().map(|live| &live.mailbox)
    }

    /// The exit status that an x86_64 node has left in its RAM.
    pub(super) fn status_of_pc(&self) -> Option<u8> {
        let mut word = [0; 4];
        self.file.read_exact_at(&mut word, self.offset(pc::STATUS_ADDRESS, 4)?).ok()?;
        pc::status(u32::from_le_bytes(word))
    }

    pub(super) fn interrupt(&self) {
        if let Some(line) = &self.line {
            return line.set(true);
        }
        // A full pipe holds an interrupt already, and a closed one belongs to a node that has ended.
        let _ = (&self.uart).write(&[0]);
    }
}
