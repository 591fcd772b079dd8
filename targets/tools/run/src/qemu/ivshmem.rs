//! The memory that nodes share through QEMU's `ivshmem` device, where their kernel asks for that.
//!
//! QEMU makes a guest's atomic instruction atomic on the host only if it runs several harts, each on
//! a thread of its own. It does so for every job but one that counts instructions.
//!
//! Invariant: the file stays mapped for as long as the segment's view lives.
#![expect(unsafe_code, reason = "formats shared memory")]

use std::fs::File;
use std::process::Command;
use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use kernel_rma_boot::ivshmem::WINDOW_BYTES;
use kernel_rma_hal::shared::{Plan, Segment};
use kernel_rma_hal::{Rank, WaitNote};
use kernel_rma_linux::Linux;
use memmap2::MmapRaw;
use object::Architecture;
use rustix::fs::{MemfdFlags, memfd_create};

use super::DEFAULT_MEMORY;
use crate::program::Kernel;
use crate::{Launch, Traffic, child};

pub(super) struct Ivshmem {
    segment: Segment,
    memory: MmapRaw,
    file: File,
}

impl Ivshmem {
    /// `None` for kernels of the torus.
    pub(super) fn new<'a>(
        launch: &Launch,
        kernels: impl Iterator<Item = &'a Kernel> + Clone,
    ) -> Result<Option<Self>> {
        if !kernels.clone().any(|kernel| kernel.ivshmem) {
            return Ok(None);
        }
        for Kernel { ivshmem, board, .. } in kernels {
            ensure!(*ivshmem, "some of the kernels use ivshmem, and others the torus");
            let is_riscv = board.architecture == Architecture::Riscv64;
            ensure!(
                is_riscv,
                "only riscv64 nodes can use ivshmem, and a kernel is for {}",
                board.name
            );
        }
        ensure!(
            !launch.icount,
            "with --icount, QEMU's atomics are not atomic between nodes over ivshmem"
        );
        ensure!(
            !launch.symmetric,
            "--symmetric is not for ivshmem, which each node maps elsewhere"
        );
        ensure!(
            launch.seed == 0 && launch.faults.is_empty(),
            "seeds and faults are for the model of the torus, and the kernel uses ivshmem"
        );

        let nodes = launch.topology.nodes();
        // By default half of the window, which leaves room for the gaps between arenas.
        let arena =
            launch.memory.unwrap_or(DEFAULT_MEMORY.min(WINDOW_BYTES / 2 / u64::from(nodes)));
        let plan = Plan::new(launch.topology, arena.try_into()?).direct(launch.direct);
        // A PCI device's memory has a power of two as its size.
        let bytes = plan.bytes().map(|bytes| (bytes as u64).next_power_of_two());
        let bytes = bytes.filter(|&bytes| bytes <= WINDOW_BYTES).with_context(|| {
            let (each, all) = (arena >> 20, WINDOW_BYTES >> 30);
            format!("too much memory: {nodes} arenas of {each} MiB do not fit ivshmem's {all} GiB")
        })?;
        let file = File::from(memfd_create("rma-ivshmem", MemfdFlags::CLOEXEC)?);
        file.set_len(bytes)?;
        let memory = MmapRaw::map_raw(&file).context("cannot map the nodes' shared memory")?;
        let start = NonNull::new(memory.as_mut_ptr()).context("it is mapped at address zero")?;
        // SAFETY: the memory is new, and the module's invariant.
        let segment =
            unsafe { Segment::format(NonNull::slice_from_raw_parts(start, memory.len()), plan) }?;
        Ok(Some(Self { segment, memory, file }))
    }

    /// Gives the device to the QEMU of `command`.
    pub(super) fn plug(&self, command: &mut Command) -> Result<()> {
        let size = self.memory.len();
        let descriptor = child::pass_descriptor(command, self.file.try_clone()?.into());
        command.args(["-device", "ivshmem-plain,memdev=shared", "-object"]).arg(format!(
            "memory-backend-file,id=shared,share=on,size={size},mem-path=/proc/self/fd/{descriptor}"
        ));
        Ok(())
    }

    /// Lets nobody wait any more for a node that has ended.
    pub(super) fn retire(&self, rank: Rank) {
        self.segment.retire(rank, &Linux::default());
    }

    pub(super) fn wait_note(&self, rank: Rank) -> Option<WaitNote> {
        self.segment.wait_note(rank)
    }

    /// What follows the place of the job in its report.
    pub(super) fn description(&self) -> &'static str {
        if self.segment.plan().direct {
            " over ivshmem"
        } else {
            " over ivshmem without direct access"
        }
    }

    pub(super) fn traffic(&self) -> Traffic {
        let statistics = self.segment.statistics();
        Traffic { packets: statistics.packets, bytes: statistics.bytes }
    }
}
