//! A board behind a debug probe, through probe-rs.

#[cfg(test)]
mod debug_module;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kernel_rma_board::Cores;
use probe_rs::config::{Registry, TargetSelector};
use probe_rs::probe::list::{Accessibility, Lister, ProbeListItem};
use probe_rs::probe::{DebugProbeSelector, Probe};
use probe_rs::{Core, CoreType, MemoryInterface, Permissions, RegisterValue, Session};
use probe_rs_target::CoreAccessOptions;

use super::{Cpu, Live, Node, THUMB};
use crate::image::Architecture;

pub(crate) const NO_PROBE: &str = "no debug probe is attached";

/// How long a core may take to halt.
const PATIENCE: Duration = Duration::from_secs(2);

/// A line for each probe that is attached.
pub(crate) fn list() -> Vec<String> {
    Lister::new().list_all_with_access().iter().map(describe).collect()
}

fn describe(ProbeListItem { info, accessibility }: &ProbeListItem) -> String {
    let denied = *accessibility == Accessibility::PermissionDenied;
    let note = if denied { ": this user may not open it, so add a udev rule" } else { "" };
    // The name and the serial number are the device's own words.
    format!("{info}{note}").replace(char::is_control, "?")
}

/// Opens the probe that `selector` names, or the only one.
pub(crate) fn open(lister: &Lister, selector: Option<&DebugProbeSelector>) -> Result<Probe> {
    match (&lister.list_with_access(selector)[..], selector) {
        ([], None) => bail!("{NO_PROBE}: plug one in, or give --qemu or --dump"),
        ([], Some(selector)) => bail!("{NO_PROBE} that is {selector}"),
        ([only], _) => {
            lister.open(&only.info).with_context(|| format!("cannot open {}", describe(only)))
        }
        (several, _) => {
            let names: Vec<String> = several.iter().map(describe).collect();
            bail!("choose one of these probes with --probe:\n  {}", names.join("\n  "))
        }
    }
}

/// What probe-rs is told about the chip.
pub(crate) struct Chip {
    registry: Registry,
    selector: TargetSelector,
}

impl Chip {
    /// The chip with this name, in `file` or among probe-rs's own. A file of one chip needs no
    /// name, and with neither, probe-rs asks the chip.
    pub(crate) fn find(name: Option<&str>, file: Option<&Path>) -> Result<Self> {
        let (registry, name) = match file {
            Some(file) => Self::read(file, name)
                .with_context(|| format!("cannot use the chip file {}", file.display()))?,
            None => (Registry::from_builtin_families(), name.map(String::from)),
        };
        let target = name.map(|name| registry.get_target_by_name(name)).transpose()?;
        Ok(Self { selector: target.map_or(TargetSelector::Auto, Into::into), registry })
    }

    fn read(file: &Path, name: Option<&str>) -> Result<(Registry, Option<String>)> {
        ensure!(fs::metadata(file)?.is_file(), "it is not a regular file");
        let mut registry = Registry::new();
        let family = registry.add_target_family_from_yaml(&fs::read_to_string(file)?)?;
        let chips = registry.get_targets_by_family_name(&family)?;
        let name = match (name, &chips[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => bail!("choose one of its chips with --chip: {}", chips.join(", ")),
        };
        Ok((registry, Some(name.into())))
    }
}

pub(crate) struct Board {
    session: Session,
    architecture: Architecture,
    /// The cores of the image's architecture, by probe-rs's numbers.
    cores: Vec<usize>,
    /// Those that `halt` found running.
    stopped: Vec<usize>,
}

impl Board {
    pub(crate) fn attach(probe: Probe, chip: Chip, architecture: Architecture) -> Result<Self> {
        let session =
            probe.attach_with_registry(chip.selector, Permissions::new(), &chip.registry).context(
                "cannot attach to the chip: check its power and cable, and name it with --chip",
            )?;
        let fits = |kind: CoreType| match architecture {
            Architecture::Riscv32 => kind == CoreType::Riscv,
            Architecture::Riscv64 => kind == CoreType::Riscv64,
            Architecture::Aarch64 => kind == CoreType::Armv8a,
            Architecture::CortexM => kind.is_cortex_m(),
            Architecture::X86_64 => false,
        };
        let cores = session.list_cores().into_iter().filter(|&(_, kind)| fits(kind));
        let cores: Vec<usize> = cores.map(|(number, _)| number).collect();
        let name = &session.target().name;
        ensure!(
            !cores.is_empty(),
            "{name} has no {} core, which the image is for",
            architecture.name()
        );
        Ok(Self { session, architecture, cores, stopped: Vec::new() })
    }

    /// The cores that an image expects at its entry point after a reset, with the program's first.
    /// No firmware is there to start the second one later, and a Cortex-M's image knows of only one.
    fn expected_cores(&self, described: Option<&Cores>) -> Result<Vec<usize>> {
        let first = |count: usize| self.cores.iter().copied().take(count).collect();
        let count = described.map_or(2, |cores| cores.count.min(2));
        let ids = described.map(|cores| &cores.ids[..]).filter(|ids| !ids.is_empty());
        let ids = &ids.unwrap_or(&[0, 1])[..count];
        match self.architecture {
            Architecture::CortexM | Architecture::X86_64 => Ok(first(1)),
            Architecture::Aarch64
                if ids[0] == 0 && ids.get(1).is_none_or(|id| [1, 0x100].contains(id)) =>
            {
                Ok(first(count))
            }
            // probe-rs knows no affinities. The image parks the cores that it does not expect.
            Architecture::Aarch64 => Ok(self.cores.clone()),
            Architecture::Riscv32 | Architecture::Riscv64 => {
                let is = |number: usize, id: u64| {
                    let options = &self.session.target().cores[number].core_access_options;
                    matches!(options, CoreAccessOptions::Riscv(it) if u64::from(it.hart_id.unwrap_or(0)) == id)
                };
                let hart = |&id: &u64| self.cores.iter().copied().find(|&number| is(number, id));
                let name = &self.session.target().name;
                ensure!(
                    hart(&ids[0]).is_some(),
                    "{name} has no hart {}, which runs the image",
                    ids[0]
                );
                Ok(ids.iter().filter_map(hart).collect())
            }
        }
    }

    /// Visits each core but those that are powered down.
    fn each_core<T>(
        &mut self,
        mut visit: impl FnMut(&mut Core<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        for &number in &self.cores {
            let result = match self.session.core(number) {
                Err(probe_rs::Error::CoreDisabled(_)) if number != self.cores[0] => continue,
                core => core.map_err(Into::into).and_then(|mut core| visit(&mut core)),
            };
            results.push(result.with_context(|| format!("cannot control core {number}"))?);
        }
        Ok(results)
    }
}

impl Node for Board {
    fn memory(&mut self) -> Result<Box<dyn MemoryInterface + '_>> {
        Ok(Box::new(self.session.core(self.cores[0])?))
    }

    fn halt(&mut self) -> Result<Vec<Cpu>> {
        let mut stopped = Vec::new();
        let cpus = self.each_core(|core| {
            // Not `core_halted`, which on RISC-V may remember another hart's answer.
            if !core.status()?.is_halted() {
                stopped.push(core.id());
                core.halt(PATIENCE)?;
            }
            Ok(Cpu {
                pc: core.read_core_reg(core.program_counter())?,
                link: core.read_core_reg(core.return_address())?,
                stack: core.read_core_reg(core.stack_pointer())?,
            })
        });
        self.stopped.extend(stopped);
        cpus
    }

    fn resume(&mut self) -> Result<()> {
        self.stopped.drain(..).try_for_each(|number| Ok(self.session.core(number)?.run()?))
    }
}

impl Live for Board {
    /// A core's reset may be its own, or the whole chip's, which sets free those halted before.
    fn reset(&mut self) -> Result<()> {
        self.each_core(|core| Ok(core.reset_and_halt(PATIENCE)?))
            .context("cannot reset the chip")?;
        self.halt().map(|_| self.stopped.clear())
    }

    /// The first core comes last, so that the others wait when it signals them.
    fn start(&mut self, entry: u64, described: Option<&Cores>) -> Result<()> {
        let architecture = self.architecture;
        let value = |value: u64| match architecture.pointer_bytes() {
            4 => RegisterValue::U32(value as u32),
            _ => RegisterValue::U64(value),
        };
        let expected = self.expected_cores(described)?;
        let started = self.each_core(|core| {
            if !expected.contains(&core.id()) {
                return Ok(None);
            }
            if architecture == Architecture::CortexM {
                let status = core.registers().psr().context("it has no program status")?;
                core.write_core_reg(status, value(THUMB))?;
            }
            core.write_core_reg(core.program_counter(), value(entry & !1))?;
            Ok(Some(core.id()))
        })?;
        self.stopped =
            expected.into_iter().rev().filter(|&core| started.contains(&Some(core))).collect();
        self.resume()
    }
}
