//! Chooses the machine of QEMU's that has the devices of a described board.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use kernel_rma_board::{Controller, Description, Hardware, Uart};

use super::{BOARDS, Board};

/// What a description must agree with, for QEMU to stand in for its board.
pub(crate) struct StandIn {
    pub(crate) board: &'static Board,
    /// QEMU's name for it.
    pub(super) machine: &'static str,
    console: u64,
    timer: Option<u64>,
    controller: Option<u64>,
    /// The interrupts that its own console and timer leave free.
    free_lines: Range<u32>,
    most_cores: u64,
    /// RAM that the launcher does not share, and so the unit cannot reach.
    pub(super) private_ram: &'static [Range<u64>],
}

const SIFIVE_U: Board = Board {
    // Its Ethernet chip is always there, and QEMU warns unless that has a peer. This one is cut off.
    arguments: &["-machine", "sifive_u", "-bios", "none", "-nic", "user,restrict=on"],
    ..BOARDS[0]
};

const RISCV_VIRT: StandIn = StandIn {
    board: &BOARDS[0],
    machine: "virt",
    console: 0x1000_0000,
    timer: Some(0x200_0000),
    controller: Some(0xc00_0000),
    free_lines: 12..53,
    most_cores: 8,
    private_ram: &[],
};

/// An architecture's usual machine comes before its others.
const STAND_INS: &[StandIn] = &[
    RISCV_VIRT,
    StandIn { board: &BOARDS[3], ..RISCV_VIRT },
    StandIn {
        board: &SIFIVE_U,
        machine: "sifive_u",
        console: 0x1001_0000,
        free_lines: 6..54,
        most_cores: 5,
        ..RISCV_VIRT
    },
    StandIn {
        board: &BOARDS[1],
        console: 0x900_0000,
        timer: None,
        controller: Some(0x800_0000),
        free_lines: 34..288,
        ..RISCV_VIRT
    },
    StandIn {
        board: &BOARDS[2],
        machine: "mps2-an386",
        console: 0x4000_4000,
        timer: Some(0x4000_0000),
        controller: None,
        free_lines: 13..32,
        most_cores: 1,
        private_ram: &[0..4 << 20, 0x2000_0000..0x2040_0000],
    },
    StandIn {
        board: &BOARDS[4],
        machine: "pc",
        console: 0x3f8,
        timer: Some(0xfed0_0000),
        controller: Some(0xfec0_0000),
        free_lines: 16..24,
        ..RISCV_VIRT
    },
];

impl StandIn {
    pub(crate) fn find(described: &Description) -> Result<&'static Self> {
        let name = described.architecture.name();
        let candidates = || STAND_INS.iter().filter(|it| it.board.name == name);
        let fits = |it: &&Self| described.hardware.as_ref().is_none_or(|hardware| it.has(hardware));
        let found = candidates().find(fits).with_context(|| {
            let known: Vec<_> = candidates().map(Self::devices).collect();
            format!("no machine of QEMU's has the devices of its description: {}", known.join("; "))
        })?;
        described.hardware.as_ref().map_or(Ok(()), |hardware| found.check(hardware)).and(Ok(found))
    }

    fn has(&self, Hardware { console, timer, controller, .. }: &Hardware) -> bool {
        (console.uart == Uart::Absent || console.address == self.console)
            && (timer.address().is_none() || timer.address() == self.timer)
            && controller.address() == self.controller
    }

    fn devices(&self) -> String {
        let devices = [
            ("console", Some(self.console)),
            ("timer", self.timer),
            ("interrupts", self.controller),
        ];
        let place =
            |(name, address): (&str, Option<u64>)| Some(format!("{name} at {:#x}", address?));
        let places: Vec<_> = devices.into_iter().filter_map(place).collect();
        format!("{} has its {}", self.machine, places.join(", "))
    }

    fn check(&self, hardware: &Hardware) -> Result<()> {
        let Self { machine, free_lines, most_cores, .. } = self;
        ensure!(
            free_lines.contains(&hardware.unit_interrupt),
            "its description gives the unit interrupt {}, and QEMU's {machine} has only {} to {} free",
            hardware.unit_interrupt,
            free_lines.start,
            free_lines.end - 1
        );
        ensure!(
            hardware.cores.ids.iter().take(2).all(|id| id < most_cores),
            "its description starts a core that QEMU's {machine} lacks: that has 0 to {}",
            most_cores - 1
        );
        Ok(())
    }

    /// QEMU's options for the image of `described`, beside those of the board.
    pub(super) fn arguments(&self, described: &Description) -> Vec<String> {
        let ids = described.hardware.iter().flat_map(|hardware| hardware.cores.ids.iter().take(2));
        // With one processor, QEMU would leave the barriers out.
        let cores = ids.fold(2, |cores, id| cores.max(id + 1)).min(self.most_cores);
        let mut options = vec![("-smp", cores.to_string())];
        if described.architecture.is_riscv() {
            // QEMU starts harts at the start of its RAM, wherever the image's entry is.
            let start = |hart| format!("loader,addr={:#x},cpu-num={hart}", described.ram.start);
            options.extend((0..cores).map(|hart| ("-device", start(hart))));
        }
        if let Some(Hardware { controller, coherent, finisher, .. }) = &described.hardware {
            if let Controller::GicV3 { .. } = controller {
                options.push(("-machine", "gic-version=3".into()));
            }
            if self.board.name == "aarch64" && !coherent {
                // The usual processor's cache lines are too long for that.
                options.push(("-cpu", "cortex-a76".into()));
            }
            if described.architecture.is_riscv() && finisher.is_none() {
                options.push(("-semihosting-config", "enable=on".into()));
            }
        }
        options.into_iter().flat_map(|(name, value)| [name.into(), value]).collect()
    }
}
