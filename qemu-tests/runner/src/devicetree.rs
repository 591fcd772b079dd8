//! Descriptions that take their devices from QEMU's own devicetrees, and a board that is not `virt`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kernel_rma_board::Description;
use libtest_mimic::Trial;

use crate::board::{NO_ARGUMENTS, run};
use crate::job::Finished;
use crate::{Executables, Kind, Programs};

/// A description that the project ships, and QEMU's options for the machine that it describes.
const MACHINES: [(&str, &str); 4] = [
    ("riscv64", "virt -smp 2 -bios none"),
    ("riscv32", "virt -smp 2 -bios none"),
    ("aarch64", "virt,gic-version=3 -cpu a64fx -smp 2"),
    (Devicetree::OTHER_BOARD, "sifive_u -smp 3 -bios none"),
];

/// A shipped description, and a copy that leaves its devices to a devicetree.
#[derive(Clone, Debug)]
pub struct Devicetree {
    name: &'static str,
    shipped: Description,
    /// The copy's file.
    pub path: PathBuf,
}

impl Devicetree {
    /// The board that is not `virt`.
    pub const OTHER_BOARD: &str = "sifive_u";

    /// Writes the copy of the description `name` and its devicetree into `folder`, if QEMU has one.
    pub fn write(name: &str, text: &str, emulator: &Path, folder: &Path) -> Result<Option<Self>> {
        let Some((name, machine)) = MACHINES.into_iter().find(|it| it.0 == name) else {
            return Ok(None);
        };
        let mut qemu = Command::new(emulator);
        qemu.current_dir(folder).args(["-nodefaults", "-display", "none", "-machine"]);
        qemu.args(machine.split(' ')).args(["-machine", &format!("dumpdtb=test-{name}.dtb")]);
        Finished::run(&mut qemu)?.expect(0, NO_ARGUMENTS)?;

        // An aarch64 machine's tree does not give the counter's rate.
        let clock = if name == "aarch64" { "cores" } else { "clock" };
        let left_out = [clock, "cores", "console", "timer", "interrupts", "finisher"];
        let stays = |line: &&str| left_out.iter().all(|key| !line.starts_with(key));
        let lines: Vec<_> = text.lines().filter(stays).collect();
        let path = folder.join(format!("test-{name}-devicetree.toml"));
        std::fs::write(&path, format!("devicetree = 'test-{name}.dtb'\n{}", lines.join("\n")))?;
        Ok(Some(Self { name, shipped: text.parse()?, path }))
    }

    /// The tests. `images` are `self-test` and `accumulate`, built from the copy.
    pub fn trials(
        self,
        target: &'static str,
        launcher: PathBuf,
        images: Executables,
    ) -> Vec<Trial> {
        let (programs, name) = (Programs::installed(target, Kind::Qemu, launcher), self.name);
        let passes = |(program, image): (String, PathBuf)| {
            let last = if program == "self-test" { "[3] self-test passed" } else { "ok: 4 nodes" };
            programs.trial(&format!("board::{name}::{program}"), move |programs| {
                run(programs, "no-straps", &image)?.expect(0, &[last])
            })
        };
        let mut trials: Vec<_> = images.into_iter().map(passes).collect();
        let test = format!("board::{name}::the_devicetree_says_what_the_description_does");
        trials.push(programs.trial(&test, move |_| self.agrees()));
        trials
    }

    fn agrees(&self) -> Result<()> {
        let mut copy = Description::read(&self.path)?;
        copy.devicetree.take().context("the copy names no devicetree")?;
        ensure!(copy == self.shipped, "{copy:#x?} is not {:#x?}", self.shipped);
        Ok(())
    }
}
