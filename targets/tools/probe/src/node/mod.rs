//! Access to a node through a debug probe, QEMU or a dump, all behind one interface.

pub(crate) mod dump;
mod qemu;
mod remote;
pub(crate) mod usb;

use anyhow::Result;
use kernel_rma_board::Cores;
use probe_rs::MemoryInterface;
pub(crate) use qemu::Qemu;

/// In a Cortex-M's program status: the core runs Thumb code, as it must.
const THUMB: u64 = 1 << 24;

/// Where a halted core is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cpu {
    pub(crate) pc: u64,
    pub(crate) link: u64,
    pub(crate) stack: u64,
}

/// A node that can be looked at.
pub(crate) trait Node {
    /// Its memory as the first core sees it, whether it runs or not.
    fn memory(&mut self) -> Result<Box<dyn MemoryInterface + '_>>;

    /// Halts the cores that run, and says where each core is.
    fn halt(&mut self) -> Result<Vec<Cpu>>;

    /// Lets those cores go on.
    fn resume(&mut self) -> Result<()>;
}

/// A node that can also be started.
pub(crate) trait Live: Node {
    /// Has every core halted as it is after a reset.
    fn reset(&mut self) -> Result<()>;

    /// Starts the cores that the image expects at `entry`, after a reset. The others stay halted.
    /// `described` are the cores of its description.
    fn start(&mut self, entry: u64, described: Option<&Cores>) -> Result<()>;
}

/// Runs `look` while the node is halted, and leaves the node as it was.
pub(crate) fn halted<T>(
    node: &mut dyn Node,
    look: impl FnOnce(&[Cpu], &mut dyn MemoryInterface) -> Result<T>,
) -> Result<T> {
    let seen = node.halt().and_then(|cpus| look(&cpus, &mut *node.memory()?));
    let resumed = node.resume();
    seen.and_then(|seen| resumed.map(|()| seen))
}
