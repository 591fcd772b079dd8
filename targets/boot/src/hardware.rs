//! Where the cores and devices are: as the board's description says, or else as QEMU has them.

use crate::uart::Uart;

/// All of it is known at compile time, so an image has only the drivers that its board needs.
#[allow(dead_code, reason = "each architecture reads the fields of its own devices")]
pub(crate) struct Hardware {
    /// How many cores run the kernel: one or two.
    pub(crate) cores: usize,
    /// Their hart ids or affinities, unless the start-up code finds them. A lone core is there twice.
    pub(crate) ids: Option<[usize; 2]>,
    pub(crate) uart: Uart,
    pub(crate) console: usize,
    /// What sets the UART's speed. `None` keeps the loader's.
    pub(crate) divisor: Option<u32>,
    /// The CLINT, the HPET or the CMSDK timer. A Cortex-M that has none uses SysTick.
    pub(crate) timer: usize,
    pub(crate) timer_source: usize,
    /// The counters beside a CMSDK timer.
    pub(crate) counters: usize,
    /// The PLIC, the GIC's distributor or the I/O APIC.
    pub(crate) controller: usize,
    /// The PLIC's context for each core.
    pub(crate) contexts: [usize; 2],
    /// A GICv2's.
    pub(crate) cpu_interface: usize,
    /// A GICv3's.
    pub(crate) redistributors: usize,
    /// The controller's number for the unit's interrupt.
    pub(crate) unit_source: usize,
    /// Whether that source is the UART's, and a received byte stands in for the unit's interrupt.
    pub(crate) stand_in: bool,
    /// SiFive's test finisher. A RISC-V node that has none ends by semihosting.
    pub(crate) finisher: Option<usize>,
    /// SiFive's composable cache. A RISC-V core that has none uses Zicbom, with lines of `cache_line`.
    pub(crate) ccache: Option<usize>,
    pub(crate) cache_line: usize,
}

const NOTHING: Hardware = Hardware {
    cores: 2,
    ids: None,
    uart: Uart::Absent,
    console: 0,
    divisor: None,
    timer: 0,
    timer_source: 0,
    counters: 0,
    controller: 0,
    contexts: [0; 2],
    cpu_interface: 0,
    redistributors: 0,
    unit_source: 0,
    stand_in: false,
    finisher: None,
    ccache: None,
    cache_line: 64,
};

/// `virt`, `mps2-an386` or `pc`.
#[allow(dead_code, reason = "a description takes its place")]
const QEMU: Hardware = core::cfg_select! {
    target_arch = "aarch64" => Hardware {
        uart: Uart::Pl011,
        console: 0x900_0000,
        timer_source: 27,
        controller: 0x800_0000,
        cpu_interface: 0x801_0000,
        redistributors: 0x80a_0000,
        unit_source: 33,
        stand_in: true,
        ..NOTHING
    },
    target_arch = "arm" => Hardware {
        uart: Uart::Cmsdk,
        console: 0x4000_4000,
        divisor: Some(crate::clock::rate_or(25_000_000) / 115_200),
        timer: 0x4000_0000,
        timer_source: 8,
        counters: 0x4002_8000,
        unit_source: 0,
        stand_in: true,
        ..NOTHING
    },
    target_arch = "x86_64" => Hardware {
        uart: Uart::Ns16550Port,
        console: 0x3f8,
        divisor: Some(1),
        timer: 0xfed0_0000,
        controller: 0xfec0_0000,
        unit_source: 4,
        stand_in: true,
        ..NOTHING
    },
    _ => Hardware {
        ids: Some([0, 1]),
        uart: Uart::Ns16550 { stride: 1, width: 1 },
        console: 0x1000_0000,
        timer: 0x200_0000,
        controller: 0xc00_0000,
        contexts: [0, 2],
        unit_source: 10,
        stand_in: true,
        finisher: Some(0x10_0000),
        ..NOTHING
    },
};

pub(crate) const HARDWARE: Hardware = core::cfg_select! {
    feature = "board" => include!(concat!(env!("OUT_DIR"), "/hardware.rs")),
    _ => QEMU,
};
