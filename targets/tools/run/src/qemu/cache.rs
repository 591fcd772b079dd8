//! The launcher's part in a non-coherent cache: it gives the unit a copy of the node's RAM, and tells
//! the node where that is. The node's cache hooks move lines between the two.

use anyhow::{Result, ensure};
use kernel_rma_boot::handoff::cache::{self, DECLARED, NONE, UNDECLARED};
use kernel_rma_model::Cache;

use crate::Launch;
use crate::program::Kernel;

/// Which cache the node is to play.
pub(super) fn kind(launch: &Launch) -> u32 {
    match launch.faults.clone().take_cache() {
        None => NONE,
        Some(Cache::Undeclared) => UNDECLARED,
        Some(_) => DECLARED,
    }
}

/// How many copies of its RAM a node that runs `kernel` needs.
pub(super) fn copies(launch: &Launch, kernel: &Kernel) -> Result<u64> {
    if kind(launch) == NONE {
        return Ok(1);
    }
    ensure!(
        kernel.plays_a_cache,
        "under QEMU the kernel must play a non-coherent cache, and this one cannot. Build it with \
         the feature `emulated-cache` of kernel-rma-boot; a C program with the library of \
         `cargo xtask install --dev`; or a kernel of your own with the section {}, as \
         docs/faults.md says",
        cache::SECTION
    );
    Ok(2)
}

/// The options of QEMU that tell an image with no handoff block of its cache.
pub(super) fn arguments(launch: &Launch, kernel: &Kernel, distance: u64) -> Vec<String> {
    let word = cache::pack(kind(launch), distance);
    let store = |address| format!("loader,addr={address:#x},data={word:#x},data-len=8");
    kernel.cache_word.into_iter().flat_map(|address| ["-device".into(), store(address)]).collect()
}
