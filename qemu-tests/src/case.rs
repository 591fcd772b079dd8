//! One line of a suite's table, and the runs that it stands for.

use core::fmt::{self, Display};

use kernel_rma_hal::Environment;
use kernel_rma_start::println;

use crate::{Failure, Outcome};

bitflags::bitflags! {
    /// Where a case runs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Targets: u8 {
        /// Bare-metal riscv64 nodes.
        const RISCV64 = 1;
        /// Linux processes with direct access to one another.
        const DIRECT = 1 << 1;
        /// Linux processes with `--no-direct`.
        const NO_DIRECT = 1 << 2;
        /// The simulator.
        const SIM = 1 << 3;
        /// Bare-metal aarch64 nodes.
        const AARCH64 = 1 << 4;
        /// Bare-metal cortex-m nodes.
        const CORTEX_M = 1 << 5;
        /// Bare-metal riscv32 nodes.
        const RISCV32 = 1 << 6;
        /// Bare-metal x86_64 nodes.
        const X86_64 = 1 << 7;
        /// Bare metal, under QEMU.
        const QEMU = Self::RISCV64.bits() | Self::AARCH64.bits() | Self::CORTEX_M.bits()
            | Self::RISCV32.bits() | Self::X86_64.bits();
        /// Linux processes.
        const HOST = Self::DIRECT.bits() | Self::NO_DIRECT.bits();
        /// The torus driver.
        const TORUS = Self::QEMU.bits() | Self::SIM.bits();
    }
}

const TARGETS: usize = Targets::all().bits().count_ones() as usize;
/// All that the board has.
const CORTEX_M_MIB: u32 = 16;

/// How and where a case runs. By default: on two nodes, on every target, and it must pass.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    name: &'static str,
    shapes: &'static [&'static str],
    sim_shapes: &'static [&'static str],
    /// For each target, why the case does not apply to it.
    excused: [Option<&'static str>; TARGETS],
    memory_mib: Option<u32>,
    timeout_seconds: u32,
    seeds: u32,
    quirks: &'static str,
    faults: &'static str,
    icount: bool,
    qemu: &'static str,
    status: u8,
    /// For each target.
    prints: [&'static [&'static str]; TARGETS],
}

impl Case {
    #[doc(hidden)]
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            shapes: &["2"],
            sim_shapes: &[],
            excused: [None; TARGETS],
            memory_mib: None,
            timeout_seconds: 120,
            seeds: 3,
            quirks: "",
            faults: "",
            icount: false,
            qemu: "",
            status: 0,
            prints: [&[]; TARGETS],
        }
    }

    /// Runs once on each of `shapes`: a number of nodes such as `"5"`, or a torus such as `"4x2m"`.
    pub fn shapes(self, shapes: &'static [&'static str]) -> Self {
        Self { shapes, ..self }
    }

    /// Also runs on `shapes` that only the simulator has room for, with one seed.
    pub fn sim_shapes(self, sim_shapes: &'static [&'static str]) -> Self {
        Self { sim_shapes, ..self }
    }

    /// Does not run on `targets`, where it is reported as ignored, with `reason`.
    pub fn except(mut self, targets: Targets, reason: &'static str) -> Self {
        targets.iter().for_each(|target| self.excused[slot(target)] = Some(reason));
        self
    }

    /// Runs on `targets` alone. On the others it is reported as ignored, with `reason`.
    pub fn only(self, targets: Targets, reason: &'static str) -> Self {
        self.except(!targets, reason)
    }

    /// Gives each node this much memory, or on cortex-m as much of it as there is.
    pub fn memory_mib(self, mebibytes: u32) -> Self {
        Self { memory_mib: Some(mebibytes), ..self }
    }

    /// Counts as hung after this long, in place of two minutes.
    pub fn timeout_seconds(self, timeout_seconds: u32) -> Self {
        Self { timeout_seconds, ..self }
    }

    /// Runs in the simulator with this many seeds, in place of three.
    pub fn seeds(self, seeds: u32) -> Self {
        Self { seeds, ..self }
    }

    /// Runs in the simulator with `rma-run --quirk NAMES`, such as `"non-coherent"`.
    pub fn quirks(self, names: &'static str) -> Self {
        Self { quirks: names, ..self }
    }

    /// Runs under this fault plan, which Linux processes cannot have.
    pub fn faults(self, faults: &'static str) -> Self {
        Self { faults, ..self }.except(Targets::HOST, "it needs the model's faults")
    }

    /// Runs under QEMU with exact instruction counts.
    pub fn icount(self) -> Self {
        Self { icount: true, ..self }
    }

    /// Adds these words to QEMU's command line, such as `"-cpu cortex-a76"`.
    pub fn qemu(self, words: &'static str) -> Self {
        Self { qemu: words, ..self }
    }

    /// Must end the job with this exit status.
    pub fn exits_with(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// Must print each of these, within a line. A final `$` stands for the end of the line.
    pub fn prints(self, texts: &'static [&'static str]) -> Self {
        self.prints_on(Targets::all(), texts)
    }

    /// On `targets`, must print these instead.
    pub fn prints_on(mut self, targets: Targets, texts: &'static [&'static str]) -> Self {
        targets.iter().for_each(|target| self.prints[slot(target)] = texts);
        self
    }

    #[doc(hidden)]
    #[inline(never)] // Else the suite's frame would hold the variables of all its cases.
    pub fn run<V: Environment, E: Display>(
        env: &mut V,
        case: impl FnOnce(&mut V) -> Result<(), E>,
    ) -> Outcome {
        case(env).map_err(|error| {
            println!(env, "{error}");
            Failure::new("the case failed")
        })
    }

    /// Prints a line for each run on the target that the arguments name. Its fields, between tabs:
    /// the case; the run's label; the reason to skip it, if any; the launcher's options; the faults; the exit
    /// status; and the texts that it prints.
    #[doc(hidden)]
    pub fn list(env: &impl Environment, cases: &[Self]) -> Outcome {
        let targets = match (env.argument(0), env.argument(1)) {
            (Some("--list"), Some("riscv64")) => Targets::RISCV64,
            (Some("--list"), Some("aarch64")) => Targets::AARCH64,
            (Some("--list"), Some("cortex-m")) => Targets::CORTEX_M,
            (Some("--list"), Some("riscv32")) => Targets::RISCV32,
            (Some("--list"), Some("x86_64")) => Targets::X86_64,
            (Some("--list"), Some("host")) => Targets::HOST,
            (Some("--list"), Some("sim")) => Targets::SIM,
            _ => {
                cases.iter().for_each(|case| println!(env, "{}", case.name));
                return Err(Failure::new("name one of the cases above"));
            }
        };
        for case in cases {
            if case.shapes.is_empty() || case.seeds == 0 || !case.excused.contains(&None) {
                return Err(Failure::new(format_args!("{} would never run", case.name)));
            }
            targets.iter().for_each(|target| case.list_on(env, target));
        }
        Ok(())
    }

    fn list_on(&self, env: &impl Environment, target: Targets) {
        let Self { name, faults, status, .. } = self;
        if let Some(reason) = self.excused[slot(target)] {
            let label = if target == Targets::NO_DIRECT { "no-direct" } else { "" };
            return println!(env, "{name}\t{label}\t{reason}\t\t\t0");
        }
        let simulated = target == Targets::SIM;
        let usual = self.shapes.iter().map(|shape| (shape, if simulated { self.seeds } else { 1 }));
        let large = self.sim_shapes.iter().map(|shape| (shape, simulated.into()));
        for (shape, seeds) in usual.chain(large) {
            for seed in 1..=seeds {
                let label = fmt::from_fn(|f| match target {
                    Targets::SIM => write!(f, "{shape},seed{seed}"),
                    Targets::NO_DIRECT => write!(f, "{shape},no-direct"),
                    _ => f.write_str(shape),
                });
                let options = fmt::from_fn(|f| self.options(f, target, shape, seed));
                let texts = fmt::from_fn(|f| {
                    self.prints[slot(target)].iter().try_for_each(|t| write!(f, "\t{t}"))
                });
                println!(env, "{name}\t{label}\t\t{options}\t{faults}\t{status}{texts}");
            }
        }
    }

    fn options(
        &self,
        f: &mut fmt::Formatter<'_>,
        target: Targets,
        shape: &str,
        seed: u32,
    ) -> fmt::Result {
        let option = if shape.parse::<u32>().is_ok() { "-n" } else { "--torus" };
        write!(f, "{option} {shape} --timeout {}", self.timeout_seconds)?;
        let most = if target == Targets::CORTEX_M { CORTEX_M_MIB } else { u32::MAX };
        self.memory_mib.map_or(Ok(()), |asked| write!(f, " --memory {}M", asked.min(most)))?;
        if Targets::QEMU.contains(target) {
            self.qemu.split_whitespace().try_for_each(|word| write!(f, " --qemu-arg={word}"))?;
        }
        match target {
            _ if self.icount && Targets::QEMU.contains(target) => f.write_str(" --icount"),
            Targets::NO_DIRECT => f.write_str(" --no-direct"),
            Targets::SIM if self.quirks.is_empty() => write!(f, " --seed {seed}"),
            Targets::SIM => write!(f, " --seed {seed} --quirk {}", self.quirks),
            _ => Ok(()),
        }
    }
}

fn slot(target: Targets) -> usize {
    target.bits().trailing_zeros() as usize
}
