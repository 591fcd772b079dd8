//! The UART on which a node prints.

use crate::parse::Map;
use crate::value::{HERTZ, Value};
use crate::{Architecture, Error};

const USUAL_BAUD: u32 = 115_200;

/// A node's UART.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Console {
    /// Its kind.
    pub uart: Uart,
    /// The address of its first register, or its first I/O port.
    pub address: u64,
    /// What sets its speed, in the UART's own terms. `None` keeps the loader's.
    pub divisor: Option<u32>,
}

/// A kind of UART.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Uart {
    /// There is none.
    Absent,
    /// A 16550 in memory.
    Ns16550 {
        /// The distance between its registers.
        stride: u8,
        /// The bytes of an access.
        width: u8,
    },
    /// A 16550 among a PC's I/O ports.
    Ns16550Port,
    /// Arm's PL011.
    Pl011,
    /// SiFive's.
    Sifive,
    /// That of Arm's Cortex-M System Design Kit.
    Cmsdk,
    /// Any that a loader has set up, and that takes a byte whenever `status & mask == ready`.
    Polled {
        /// The address of its status register.
        status: u64,
        /// The bits that say whether it has room.
        mask: u32,
        /// Their value when it has.
        ready: u32,
        /// The bytes of an access.
        width: u8,
    },
}

impl Console {
    pub(crate) fn read(table: &Value<'_>, map: &Map) -> Result<Self, Error> {
        let kind = table.kind(&["ns16550", "pl011", "sifive", "cmsdk", "polled", "none"])?;
        let has_port = map.architecture == Architecture::X86_64 && table.optional("port").is_some();
        let table = table.clone().table(match kind {
            "none" => &["kind"],
            "ns16550" if has_port => &["kind", "port", "clock", "baud"],
            "ns16550" => &["kind", "address", "stride", "width", "clock", "baud"],
            "polled" => &["kind", "address", "status", "ready", "busy", "width"],
            _ => &["kind", "address", "clock", "baud"],
        })?;
        let (uart, alignment) = match kind {
            "none" => return Ok(Self { uart: Uart::Absent, address: 0, divisor: None }),
            "ns16550" if has_port => (Uart::Ns16550Port, 1),
            "ns16550" => {
                let width = bytes(&table, "width", 1)?;
                let stride = bytes(&table, "stride", width)?;
                table.ensure(width <= stride, "its `width` is more than its `stride`")?;
                (Uart::Ns16550 { stride, width }, width)
            }
            "pl011" => (Uart::Pl011, 4),
            "sifive" => (Uart::Sifive, 4),
            "cmsdk" => (Uart::Cmsdk, 4),
            _ => {
                let width = bytes(&table, "width", 4)?;
                (polled(&table, width, map)?, width)
            }
        };
        let address = match uart {
            Uart::Ns16550Port => table.required("port")?.within(1..=0xfff8, "a port")?.into(),
            _ => map.device(&table.required("address")?, alignment.into())?,
        };
        Ok(Self { uart, address, divisor: divisor(&table, uart)? })
    }
}

fn bytes(table: &Value<'_>, key: &str, usual: u8) -> Result<u8, Error> {
    let Some(value) = table.optional(key) else { return Ok(usual) };
    let what = "1, 2 or 4 bytes";
    Some(value.number(what)?).filter(|n| [1, 2, 4].contains(n)).ok_or_else(|| value.expected(what))
}

fn polled(table: &Value<'_>, width: u8, map: &Map) -> Result<Uart, Error> {
    let status = map.device(&table.required("status")?, width.into())?;
    let bits = |value: Value<'_>| value.within(1..=u32::MAX >> (32 - 8 * width), "a mask");
    let (mask, ready) = match (table.optional("ready"), table.optional("busy")) {
        (Some(ready), None) => bits(ready).map(|mask| (mask, mask))?,
        (None, Some(busy)) => (bits(busy)?, 0),
        _ => return Err(table.error("it takes either `ready` or `busy`")),
    };
    Ok(Uart::Polled { status, mask, ready, width })
}

fn divisor(table: &Value<'_>, uart: Uart) -> Result<Option<u32>, Error> {
    let baud = table.optional("baud");
    let Some(clock) = table.optional("clock") else {
        return baud.map_or(Ok(None), |baud| Err(baud.error("it needs the UART's `clock` too")));
    };
    let baud = baud.map_or(Ok(USUAL_BAUD), |baud| baud.within(50..=50_000_000, "a speed"))?;
    let cycles_per_bit = clock.amount(&HERTZ)? as f64 / f64::from(baud);
    // The cycles of a bit that each step of the divisor stands for, and its range.
    let (step, range) = match uart {
        Uart::Pl011 => (16.0 / 64.0, 64..=0xffff << 6),
        Uart::Sifive => (1.0, 16..=1 << 16),
        Uart::Cmsdk => (1.0, 16..=0xf_ffff),
        _ => (16.0, 1..=0xffff),
    };
    let steps = (cycles_per_bit / step).round() as u32;
    let error = (f64::from(steps) * step / cycles_per_bit - 1.0).abs();
    let rule = format!("this UART cannot make {baud} baud from it, to within 3%");
    clock.ensure(range.contains(&steps) && error <= 0.03, rule)?;
    Ok(Some(steps - u32::from(uart == Uart::Sifive)))
}
