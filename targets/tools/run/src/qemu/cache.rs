//! The launcher's part in a non-coherent cache: it gives the node a second copy of its RAM, and says
//! so. The boot crate does the rest.

use anyhow::{Result, ensure};
use kernel_rma_boot::handoff::cache::{DECLARED, NONE, UNDECLARED};
use kernel_rma_model::Cache;

use crate::Launch;
use crate::program::{Kernel, Setup};

/// What the handoff block says about the cache.
pub(super) fn word(launch: &Launch) -> u32 {
    match launch.faults.clone().take_cache() {
        None => NONE,
        Some(Cache::Undeclared) => UNDECLARED,
        Some(_) => DECLARED,
    }
}

/// How many copies of its RAM a node that runs `kernel` needs.
pub(super) fn copies(launch: &Launch, kernel: &Kernel) -> Result<u64> {
    if word(launch) == NONE {
        return Ok(1);
    }
    ensure!(
        kernel.plays_a_cache && matches!(kernel.setup, Setup::Handoff(_)),
        "a non-coherent cache under QEMU needs a kernel that is built with the feature \
         `emulated-cache` of kernel-rma-boot, and not from a board description"
    );
    Ok(2)
}
