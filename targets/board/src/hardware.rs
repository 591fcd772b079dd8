//! The cores and the devices that the start-up code drives.

use kernel_rma_hal::torus::format::LINE;

use crate::parse::{Map, Sources};
use crate::value::Value;
use crate::{Architecture, Console, Error, PAGE};

const MOST_CORES: u32 = 4096;

/// What version 2 of a description adds to version 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hardware {
    /// The cores that may run the image.
    pub cores: Cores,
    /// Where it prints.
    pub console: Console,
    /// Its clock and alarms.
    pub timer: Timer,
    /// Its interrupt controller.
    pub controller: Controller,
    /// That controller's number for the unit's interrupt.
    pub unit_interrupt: u32,
    /// Whether the unit sees the CPU's caches.
    pub coherent: bool,
    /// How a RISC-V core cleans and invalidates them. Other processors have only one way.
    pub cache: Option<Cache>,
    /// The address of SiFive's test finisher, which takes a RISC-V node's exit status.
    pub finisher: Option<u64>,
}

/// The first runs the program, and the second its task. Any others stay parked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cores {
    /// How many there are.
    pub count: usize,
    /// Their hart ids, or their affinities on aarch64. Empty if the start-up code is to find them.
    pub ids: Vec<u64>,
}

/// A timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the keys of docs/bring-up.md")]
pub enum Timer {
    /// RISC-V's core-local interruptor, which has the cores' signals too.
    Clint { address: u64 },
    /// The virtual generic timer of aarch64.
    Generic { interrupt: u32 },
    /// A PC's high-precision event timer.
    Hpet { address: u64 },
    /// A CMSDK timer, and the counters of an MPS2's FPGA.
    Cmsdk { address: u64, interrupt: u32, counters: u64 },
    /// A Cortex-M's own.
    SysTick,
}

/// An interrupt controller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the keys of docs/bring-up.md")]
pub enum Controller {
    /// RISC-V's platform-level one, with the machine-mode context of each core.
    Plic { address: u64, contexts: Vec<u32> },
    /// Arm's generic one, version 2.
    GicV2 { address: u64, cpu_interface: u64 },
    /// Version 3 or 4.
    GicV3 { address: u64, redistributors: u64 },
    /// A Cortex-M's own.
    Nvic,
    /// A PC's.
    IoApic { address: u64 },
}

/// A way to maintain a RISC-V core's caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the keys of docs/bring-up.md")]
pub enum Cache {
    /// The `cbo` instructions.
    Zicbom { line: u32 },
    /// The flush register of SiFive's composable cache.
    SifiveCcache { address: u64 },
}

impl Hardware {
    pub(crate) fn read(sources: &Sources<'_>, map: &Map) -> Result<Self, Error> {
        let architecture = map.architecture;
        let cores = sources.required("cores", &[], |value| Cores::read(value, architecture))?;
        let ids = &cores.ids;
        let console = sources.required("console", ids, |table| Console::read(table, map))?;
        let timer = sources.required("timer", ids, |table| Timer::read(table, map))?;
        let controller =
            sources.required("interrupts", ids, |table| Controller::read(table, map, &cores))?;
        let unit_interrupt = sources.required("unit.interrupt", ids, |value| {
            let source = controller.source(value)?;
            let is_taken = matches!(timer, Timer::Cmsdk { interrupt, .. } if interrupt == source);
            value.ensure(!is_taken, "that is the timer's").map(|()| source)
        })?;
        let coherent = sources.required("unit.coherent", ids, |value| value.boolean())?;
        let (mut cache, mut finisher) = (None, None);
        if architecture.is_riscv() {
            let read = |table: &Value<'_>| Cache::read(table, map);
            // One that is not needed is still checked, unless it is the devicetree's.
            if !coherent || sources.written("cache").is_some() {
                cache = Some(sources.required("cache", ids, read)?);
            }
            finisher = sources.optional("finisher", ids, |value| map.device(value, 4))?;
        }
        Ok(Self { cores, console, timer, controller, unit_interrupt, coherent, cache, finisher })
    }
}

impl Cores {
    fn read(value: &Value<'_>, architecture: Architecture) -> Result<Self, Error> {
        let bits: u64 = match architecture {
            Architecture::Riscv32 | Architecture::Riscv64 => 0x7ff,
            Architecture::Aarch64 => 0xff_00ff_ffff,
            _ => 0,
        };
        let Some(items) = value.list("").ok().filter(|_| bits != 0) else {
            let count = value.within(1..=MOST_CORES, "a number of cores")? as usize;
            let numbered = if architecture.is_riscv() { count as u64 } else { 0 };
            return Ok(Self { count, ids: (0..numbered).collect() });
        };
        let count = items.len();
        value.ensure((1..=MOST_CORES as usize).contains(&count), "it lists 1 to 4096 cores")?;
        let mut ids = Vec::new();
        for item in items {
            let id: u64 = item.number("a core's id")?;
            item.ensure(id & !bits == 0, format!("{id:#x} has bits outside {bits:#x}"))?;
            item.ensure(!ids.contains(&id), format!("{id} is there twice"))?;
            ids.push(id);
        }
        Ok(Self { count, ids })
    }
}

impl Timer {
    fn read(table: &Value<'_>, map: &Map) -> Result<Self, Error> {
        let kind = table.kind(match map.architecture {
            Architecture::Riscv32 | Architecture::Riscv64 => &["clint"],
            Architecture::Aarch64 => &["generic"],
            Architecture::X86_64 => &["hpet"],
            Architecture::CortexM => &["systick", "cmsdk"],
        })?;
        let table = table.clone().table(match kind {
            "systick" => &["kind"],
            "generic" => &["kind", "interrupt"],
            "cmsdk" => &["kind", "address", "interrupt", "counters"],
            _ => &["kind", "address"],
        })?;
        let address = |key, alignment| map.device(&table.required(key)?, alignment);
        let interrupt = |range| table.required("interrupt")?.within(range, "an interrupt");
        Ok(match kind {
            "clint" => Self::Clint { address: address("address", PAGE)? },
            "generic" => Self::Generic { interrupt: interrupt(16..=31)? },
            "hpet" => Self::Hpet { address: address("address", 1 << 10)? },
            "systick" => Self::SysTick,
            _ => Self::Cmsdk {
                address: address("address", 4)?,
                interrupt: interrupt(0..=239)?,
                counters: address("counters", 4)?,
            },
        })
    }

    /// Where its registers are, unless they are the core's own.
    pub fn address(&self) -> Option<u64> {
        match *self {
            Self::Clint { address } | Self::Hpet { address } | Self::Cmsdk { address, .. } => {
                Some(address)
            }
            Self::Generic { .. } | Self::SysTick => None,
        }
    }
}

impl Controller {
    fn read(table: &Value<'_>, map: &Map, cores: &Cores) -> Result<Self, Error> {
        let kind = table.kind(match map.architecture {
            Architecture::Riscv32 | Architecture::Riscv64 => &["plic"],
            Architecture::Aarch64 => &["gic-v2", "gic-v3"],
            Architecture::X86_64 => &["io-apic"],
            Architecture::CortexM => &["nvic"],
        })?;
        let table = table.clone().table(match kind {
            "plic" => &["kind", "address", "contexts"],
            "gic-v2" => &["kind", "address", "cpu-interface"],
            "gic-v3" => &["kind", "address", "redistributors"],
            "nvic" => &["kind"],
            _ => &["kind", "address"],
        })?;
        if kind == "nvic" {
            return Ok(Self::Nvic);
        }
        let at = |key| map.device(&table.required(key)?, PAGE);
        let address = at("address")?;
        Ok(match kind {
            "plic" => {
                Self::Plic { address, contexts: contexts(&table.required("contexts")?, cores)? }
            }
            "gic-v2" => Self::GicV2 { address, cpu_interface: at("cpu-interface")? },
            "gic-v3" => Self::GicV3 { address, redistributors: at("redistributors")? },
            _ => Self::IoApic { address },
        })
    }

    /// Reads the number of a device's interrupt.
    fn source(&self, value: &Value<'_>) -> Result<u32, Error> {
        match self {
            Self::Plic { .. } => value.within(1..=1023, "a source of the PLIC"),
            Self::GicV2 { .. } | Self::GicV3 { .. } => {
                value.within(32..=1019, "an SPI's number plus 32")
            }
            Self::Nvic => value.within(0..=239, "an interrupt of the NVIC"),
            // Its register of selection has eight bits.
            Self::IoApic { .. } => value.within(0..=119, "a pin of the I/O APIC"),
        }
    }

    /// Where its registers are, unless they are the core's own.
    pub fn address(&self) -> Option<u64> {
        match *self {
            Self::Plic { address, .. }
            | Self::GicV2 { address, .. }
            | Self::GicV3 { address, .. }
            | Self::IoApic { address } => Some(address),
            Self::Nvic => None,
        }
    }
}

fn contexts(list: &Value<'_>, cores: &Cores) -> Result<Vec<u32>, Error> {
    let items = list.list("each core's context for machine mode, such as [0, 2]")?;
    let rule = format!("it has {} for {} cores", items.len(), cores.count);
    list.ensure(items.len() == cores.count, rule)?;
    let mut contexts = Vec::new();
    for item in items {
        let context = item.within(0..=15_871, "a context")?;
        item.ensure(!contexts.contains(&context), format!("{context} is there twice"))?;
        contexts.push(context);
    }
    Ok(contexts)
}

impl Cache {
    fn read(table: &Value<'_>, map: &Map) -> Result<Self, Error> {
        if table.kind(&["zicbom", "sifive-ccache"])? == "zicbom" {
            let value = table.clone().table(&["kind", "line"])?.required("line")?;
            // The driver keeps what the CPU writes and what the unit writes only that far apart.
            let line = value.within(4..=LINE as u32, "a line's bytes")?;
            value.ensure(line.is_power_of_two(), format!("{line} is not a power of two"))?;
            return Ok(Self::Zicbom { line });
        }
        let address = table.clone().table(&["kind", "address"])?.required("address")?;
        Ok(Self::SifiveCcache { address: map.device(&address, PAGE)? })
    }
}
