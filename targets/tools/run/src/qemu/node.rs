//! A node's RAM and the input of its UART, as the launcher has them.
#![expect(unsafe_code, reason = "shares a node's RAM with QEMU")]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result};
use kernel_rma_boot::handoff::{Live, Mailbox};
use kernel_rma_boot::pc;
use kernel_rma_hal::torus::REGISTER_BYTES;
use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::program::{Kernel, Setup};

pub(super) struct Node {
    /// The RAM, for QEMU to map.
    pub(super) file: File,
    pub(super) ram: MmapRaw,
    /// The address at which the node sees its RAM.
    start: u64,
    /// Where the handoff block lies in `ram`, if the node has one.
    handoff: Option<usize>,
    uart: PipeWriter,
}

impl Node {
    /// Makes `memory` bytes of RAM with `contents` at their address. Also gives QEMU's end of the
    /// UART's input.
    pub(super) fn new(
        kernel: &Kernel,
        memory: u64,
        contents: Option<(u64, Vec<u8>)>,
    ) -> Result<(Self, PipeReader)> {
        let (file, start) = (
            File::from(memfd_create("rma-node", MemfdFlags::CLOEXEC)?),
            kernel.board.first_address(),
        );
        file.set_len(memory)?;
        let (input, uart) = io::pipe()?;
        rustix::io::ioctl_fionbio(&uart, true)?;
        let mut node = Self { ram: MmapRaw::map_raw(&file)?, file, start, handoff: None, uart };

        let page = |address: u64, size: usize| {
            let offset = node.offset(address, size).filter(|offset| offset % 4096 == 0);
            offset.context("a section that the launcher needs is not on a page of RAM")
        };
        page(kernel.registers, REGISTER_BYTES)?;
        if let Setup::Handoff(block) = kernel.setup {
            node.handoff = Some(page(block, kernel.handoff_bytes.max(size_of::<Live>()))? as usize);
        }
        if let Some((address, bytes)) = contents {
            node.file.write_all_at(&bytes, address - start)?;
        }
        Ok((node, input))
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
        // A full pipe holds an interrupt already, and a closed one belongs to a node that has ended.
        let _ = (&self.uart).write(&[0]);
    }
}
